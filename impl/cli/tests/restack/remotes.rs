//! Publishing on a remote, whatever the server and other people do meanwhile.

use insta::assert_snapshot;

use crate::project::Project;
use crate::reports::assert_told;

const PUBLISH: &str = "restack main a b c --remote origin";

/// Shell for a hook: leaves unless the push has branch `b` in it. It then does its work once.
const ONCE_ON_PUBLISH: &str = "grep -q refs/heads/b && mkdir \"$HOME/fired\" 2>/dev/null || exit 0";

fn published() -> (Project, Project) {
    let project = Project::stack();
    let origin = project.publish();
    (project, origin)
}

/// A clone with a commit on `branch` that has not been pushed.
fn colleague(origin: &Project, branch: &str) -> Project {
    let clone = origin.clone_as("colleague", "");
    clone.commit_on(branch, "theirs.txt", "theirs");
    clone
}

/// Makes the server move `a` alone and die, as a crash in its ref transaction does. Then `after`
/// runs there.
fn tear(origin: &Project, after: &str) {
    let body = format!(
        "updates=$(cat)\necho \"$updates\" | {ONCE_ON_PUBLISH}\n\
         cp \"$GIT_QUARANTINE_PATH\"/pack/* objects/pack\n\
         unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES\n\
         git update-ref refs/heads/a $(echo \"$updates\" | grep 'refs/heads/a$' | cut -d' ' -f2)\n\
         {after}\nkill -9 $PPID"
    );
    origin.git("config receive.unpackLimit 1");
    origin.script("hooks/pre-receive", &body);
}

#[test]
fn the_remote_moves_onto_its_own_trunk_and_local_branches_follow() {
    let (project, origin) = published();
    colleague(&origin, "main").git("push -q");
    project.sh("git branch -D a && git switch c").exits(0);
    let main = project.tip("main");
    assert_snapshot!(project.run("restack main a b c --remote origin").transcript());
    origin.assert_restacked();
    assert_eq!(project.tip("b c origin/a origin/c"), origin.tip("b c a c"));
    assert_eq!((project.tip("main"), project.git("status --porcelain")), (main, "".into()));
    origin.assert_tidy();
    project.assert_tidy();
    assert_eq!(project.json(PUBLISH, 0)["job"], serde_json::Value::Null);
}

#[test]
fn unpushed_and_amended_commits_are_published_and_undo_restores_both_sides() {
    let (project, origin) = published();
    project.amend("a", "a.txt", "amended");
    project.commit_on("c", "c.txt", "more c");
    let before = (project.branches(), origin.branches());
    project.run("restack --remote origin").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c, more c")]);
    assert_eq!(origin.git("show c:a.txt"), "amended");
    assert_eq!(project.branches(), origin.branches());
    project.run("undo").exits(0);
    assert_eq!((project.branches(), origin.branches()), before);
    project.assert_tidy();
}

#[test]
fn a_local_restack_can_be_published_afterwards() {
    let (project, origin) = published();
    project.run("restack main a b c").exits(0);
    let local = project.branches();
    project.run(PUBLISH).exits(0);
    assert_eq!((origin.branches(), project.branches()), (local.clone(), local));
}

#[test]
fn a_commit_that_was_only_fetched_is_never_overwritten() {
    let (project, origin) = published();
    colleague(&origin, "b").git("push -q");
    let theirs = origin.branches();
    let refusal = project.run(PUBLISH).transcript();
    assert_snapshot!(refusal);
    project.git("fetch -q");
    project.commit_on("b", "b.txt", "ours");
    assert_eq!(project.assert_refused(PUBLISH, 1, "stale_refs")["state"], "stale_refs");
    assert_eq!(origin.branches(), theirs);

    project.sh(refusal.split('`').find(|part| part.starts_with("git ")).unwrap()).exits(0);
    project.run(PUBLISH).exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b, theirs, ours"), ("c", "c")]);
}

#[test]
fn a_push_that_races_the_publish_wins_and_nothing_moves() {
    let (project, origin) = published();
    let clone = colleague(&origin, "b");
    let others = origin.tip("a c");
    let race =
        format!("{ONCE_ON_PUBLISH}\nenv -u GIT_DIR -u GIT_WORK_TREE git -C ../colleague push -q");
    project.script(".git/hooks/pre-push", &race);
    assert_eq!(project.assert_refused(PUBLISH, 1, "stale_refs")["failure"]["branches"][0], "b");
    assert_eq!((origin.tip("b"), origin.tip("a c")), (clone.tip("b"), others));
    assert_told(&project, &["someone pushes layer-2.2 to layer-2", "ended as stale_refs"]);
    origin.assert_tidy();
}

#[test]
fn a_rejecting_hook_is_quoted() {
    let (project, origin) = published();
    origin.script("hooks/update", "[ $1 != refs/heads/b ] || { echo b is frozen; exit 1; }");
    let before = (project.branches(), origin.branches());
    let run = project.run(PUBLISH).exits(1);
    assert!(run.stderr.contains("b is frozen") && run.stderr.contains("No branch was moved."));
    assert_eq!((project.branches(), origin.branches()), before);
    origin.assert_tidy();
}

#[test]
fn a_server_that_forbids_every_forced_push_still_lets_the_job_end() {
    let (project, origin) = published();
    let policy = "case \"$2 $3\" in *0000000000*) ;; *) git merge-base --is-ancestor $2 $3;; esac";
    origin.script("hooks/update", policy);
    assert_eq!(project.assert_refused(PUBLISH, 1, "refused")["state"], "failed");
    origin.assert_tidy();
}

#[test]
fn a_server_without_atomic_pushes_is_refused() {
    let (project, origin) = published();
    origin.git("config receive.advertiseAtomic false");
    let before = origin.branches();
    let refusal = project.assert_refused(PUBLISH, 1, "refused");
    assert!(refusal["failure"]["message"].as_str().unwrap().contains("does not support atomic"));
    assert_eq!(origin.branches(), before);
}

#[test]
fn a_server_that_takes_only_branches_gets_the_outcome_ref_as_one() {
    let only_branches = "echo $1 >> \"$HOME/seen\"; case $1 in refs/heads/*) ;; *) exit 1;; esac";
    for (hides, hook) in [(false, only_branches), (true, "echo $1 >> \"$HOME/seen\"")] {
        let (project, origin) = published();
        origin.script("hooks/update", hook);
        if hides {
            origin.git("config transfer.hideRefs refs/stackwright");
        }
        project.run(PUBLISH).exits(0);
        origin.assert_restacked();
        assert!(project.beside("").read("seen").contains("refs/heads/_stackwright/v1/outcomes/1-"));
        origin.assert_tidy();
        project.assert_tidy();
    }
}

#[test]
fn a_lost_reply_is_settled_by_reading_the_remote() {
    let (project, origin) = published();
    let die = format!("[ $1 = committed ] || exit 0\n{ONCE_ON_PUBLISH}\nkill -9 $PPID");
    origin.script("hooks/reference-transaction", &die);
    project.run(PUBLISH).exits(0);
    assert!(project.beside("fired").path.exists());
    origin.assert_restacked();
    assert_eq!(project.branches(), origin.branches());
    origin.assert_tidy();
}

#[test]
fn a_remote_that_vanishes_leaves_the_outcome_unknown_until_the_next_run() {
    let (project, origin) = published();
    project.commit_on("c", "c.txt", "more c");
    origin.script("hooks/post-receive", &format!("{ONCE_ON_PUBLISH}\nmv HEAD HEAD.away"));
    let unknown = project.assert_refused(PUBLISH, 3, "git_failed");
    assert_eq!(unknown["state"], "publishing");
    assert_snapshot!(unknown["failure"]["untouched"].as_str().unwrap(), @"It is not known yet whether the branches on origin have moved.");
    origin.sh("mv HEAD.away HEAD").exits(0);
    assert_eq!(project.json(PUBLISH, 0)["job"], 1);
    assert_eq!(project.branches(), origin.branches());
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c, more c")]);
}

#[test]
fn a_torn_push_is_rolled_forward() {
    let (project, origin) = published();
    tear(&origin, "");
    project.run(PUBLISH).exits(0);
    assert_told(&project, &["the host crashes after moving only layer-1"]);
    assert!(project.beside("fired").path.exists());
    origin.assert_restacked();
    origin.assert_tidy();
}

#[test]
fn a_push_into_a_tear_is_kept_and_reported() {
    let (project, origin) = published();
    let clone = colleague(&origin, "b");
    clone.git("push -q origin b:refs/waiting/b");
    tear(&origin, "git update-ref refs/heads/b refs/waiting/b");
    let before = project.branches();
    assert_snapshot!(project.run(PUBLISH).transcript());
    assert_eq!((origin.tip("b"), project.branches()), (clone.tip("b"), before));
    assert_eq!(project.json("jobs", 0)[0]["state"], "diverged");
    assert_told(&project, &["after moving only layer-1", "someone pushes", "ended as diverged"]);
}

#[test]
fn local_branches_follow_once_their_work_tree_lets_them() {
    let (project, origin) = published();
    project.git("switch -q c");
    project.write("main.txt", "untracked");
    let stopped = project.assert_refused(PUBLISH, 1, "work_tree");
    assert_eq!(stopped["failure"]["untouched"], "The branches on origin have moved.");
    project.git("clean -qf");
    project.run("resume").exits(0);
    assert_eq!(project.branches(), origin.branches());
}

#[test]
fn a_layer_that_is_on_neither_side_is_bad_input() {
    let (project, _origin) = published();
    project.assert_refused("restack main a b c d --remote origin", 2, "unknown_branch");
}

#[test]
fn undo_keeps_an_unpushed_commit_that_needed_no_rewrite_and_can_be_redone() {
    let (project, origin) = published();
    project.run(PUBLISH).exits(0);
    project.commit_on("c", "c.txt", "unpushed");
    for trunk_moves in [false, true] {
        if trunk_moves {
            colleague(&origin, "main").git("push -q");
        }
        let both = || (project.branches(), origin.branches());
        let before = both();
        project.run(PUBLISH).exits(0);
        let after = both();
        let undo = project.json("undo", 0)["job"].clone();
        assert_eq!(both(), before);
        let redo = project.json(&format!("undo {undo}"), 0)["job"].clone();
        assert_eq!(both(), after);
        project.run(&format!("undo {redo}")).exits(0);
        assert_eq!(both(), before);
    }
}

#[test]
fn a_tear_is_rolled_forward_though_the_next_push_is_refused() {
    let (project, origin) = published();
    tear(&origin, "touch \"$HOME/torn\"");
    origin.script("hooks/update", "! rm \"$HOME/torn\" 2>/dev/null");
    project.run(PUBLISH).exits(0);
    assert!(project.beside("fired").path.exists() && !project.beside("torn").path.exists());
    origin.assert_restacked();
    origin.assert_tidy();
}

#[test]
fn every_local_branch_follows_after_a_lock_stopped_the_job_at_its_start() {
    let (project, origin) = published();
    project.commit_on("b", "b.txt", "more b");
    project.write(".git/packed-refs.lock", "");
    project.assert_refused(PUBLISH, 1, "locked");
    project.sh("rm .git/packed-refs.lock").exits(0);
    project.run("resume").exits(0);
    project.assert_stack("main", &[("a", "a"), ("b", "b, more b"), ("c", "c")]);
    assert_eq!(project.branches(), origin.branches());
}

#[test]
fn no_local_branch_follows_if_one_has_gained_a_commit() {
    let (project, origin) = published();
    let commit = "git update-ref refs/heads/b $(git commit-tree -p b -m meanwhile b^{tree})";
    project.script(".git/hooks/pre-push", &format!("{ONCE_ON_PUBLISH}\n{commit}"));
    let others = project.tip("a c");
    let run = project.run(PUBLISH).exits(0);
    origin.assert_restacked();
    assert_eq!((project.tip("a c"), project.subjects("a..b").as_str()), (others, "b, meanwhile"));
    assert!(run.stdout.contains("differ from origin: a, b, c"), "{}", run.stdout);
}

#[test]
fn the_whole_stack_is_published_after_a_teammate_s_commit_is_pulled_as_the_hint_says() {
    let (project, origin) = published();
    project.git("switch -q c");
    project.run("restack").exits(0);
    colleague(&origin, "a").git("push -q");
    let refusal = project.run("restack --remote origin").exits(1).stderr;
    project.sh(refusal.split('`').find(|part| part.starts_with("git ")).unwrap()).exits(0);
    project.run("restack --remote origin").exits(0);
    origin.assert_stack("main", &[("a", "a, theirs"), ("b", "b"), ("c", "c")]);
    assert_eq!(project.branches(), origin.branches());
}

#[test]
fn a_reset_that_is_published_is_not_taken_for_an_undo() {
    let (project, origin) = published();
    project.git("switch -q c");
    let (old, base) = (project.tip("a"), project.tip("main~"));
    project.run("restack main a --remote origin").exits(0);
    let restacked = origin.tip("a");
    // With the trunk rewound, the old tip is up to date, and is published as it is.
    origin.git(&format!("update-ref refs/heads/main {base}"));
    project.git(&format!("branch -f a {base}"));
    project.git(&format!("branch -f a {old}"));
    project.run("restack main a --remote origin").exits(0);
    assert_eq!(origin.tip("a"), old);
    assert!(project.json("jobs", 0)[0]["undoes"].is_null());
    project.run("undo").exits(0);
    assert_eq!(origin.tip("a"), restacked);
}
