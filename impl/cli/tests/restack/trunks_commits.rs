//! A restack never copies the trunk's own commits into a layer, whichever copy of the trunk is stale.

use insta::assert_snapshot;

use crate::project::Project;

const NOTHING: [&str; 0] = [];
const PUBLISH: &str = "restack main a --remote origin";

/// `a` has one commit, on `main`'s `secret`, and nothing is pushed.
fn built_on_a_secret(flags: &str) -> Project {
    let project = Project::init(flags);
    project.commit("password.txt", "secret");
    project.git("switch -qc a");
    project.commit("a.txt", "a");
    project.git("switch -q main");
    project
}

/// Someone else takes the last commit off the remote's trunk, and may add another.
fn purge(origin: &Project, then_adds: bool) {
    let admin = origin.clone_as("admin", "");
    admin.git("reset -q --hard HEAD~");
    if then_adds {
        admin.commit("later.txt", "later");
    }
    admin.git("push -qf origin main");
}

#[test]
fn a_commit_that_the_remote_has_purged_is_left_out_whichever_ref_still_knows_it() {
    for then_adds in [true, false] {
        for since in [
            "true",
            "git fetch",
            "git fetch; git switch a; git branch -D main",
            "git fetch; git reset --hard origin/main",
            "git reset --hard HEAD~",
        ] {
            let project = built_on_a_secret("");
            let origin = project.publish();
            purge(&origin, then_adds);
            project.sh(since).exits(0);
            assert_eq!(project.dropped_by(PUBLISH), ["a: secret (trunk)"], "{since}");
            origin.assert_stack("main", &[("a", "a")]);
        }
    }
}

#[test]
fn the_local_trunk_alone_shows_what_was_purged() {
    let origin = built_on_a_secret("").publish();
    let clone = origin.clone_as("clone", "");
    clone.sh("git branch a origin/a; git update-ref -d refs/remotes/origin/main").exits(0);
    purge(&origin, false);
    assert_eq!(clone.dropped_by(PUBLISH), ["a: secret (trunk)"]);
    origin.assert_stack("main", &[("a", "a")]);
}

#[test]
fn a_local_restack_leaves_a_purged_commit_out_too() {
    for (since, trunk) in [("git reset --hard origin/main", "main"), ("true", "origin/main")] {
        let project = built_on_a_secret("");
        purge(&project.publish(), false);
        project.sh(&format!("git fetch; {since}")).exits(0);
        assert_eq!(project.dropped_by(&format!("restack {trunk} a")), ["a: secret (trunk)"]);
        project.assert_stack(trunk, &[("a", "a")]);
    }
}

#[test]
fn a_layer_that_is_ahead_of_the_local_trunk_stays_until_it_must_move() {
    for catch_up in ["rebase", "merge"] {
        let project = built_on_a_secret("");
        let colleague = project.publish().clone_as("colleague", "");
        colleague.commit("theirs.txt", "theirs");
        colleague.git("push -q");
        project.sh(&format!("git fetch; git switch a; git {catch_up} origin/main")).exits(0);
        let before = project.branches();
        assert_eq!(project.dropped_by("restack main a"), NOTHING);
        assert_eq!(project.branches(), before);

        project.commit_on("main", "local.txt", "local");
        assert_eq!(project.dropped_by("restack main a")[0], "a: theirs (trunk)");
        project.assert_stack("main", &[("a", "a")]);
    }
}

#[test]
fn the_local_trunk_s_unpushed_commits_are_not_copied_to_the_remote() {
    let project = Project::init("");
    project.git("branch a");
    let origin = project.publish();
    project.commit("unpushed.txt", "unpushed");
    project.sh("git switch a; git merge main").exits(0);
    project.commit("a.txt", "a");
    let colleague = origin.clone_as("colleague", "");
    colleague.commit("theirs.txt", "theirs");
    colleague.git("push -q");
    assert_eq!(project.dropped_by(PUBLISH), ["a: unpushed (trunk)"]);
    origin.assert_stack("main", &[("a", "a")]);
    assert_eq!(project.subjects("main"), "base, unpushed");
}

#[test]
fn the_old_commits_of_a_trunk_that_was_amended_or_rebased_are_left_out() {
    for rewrite in [
        "git mv password.txt other.txt; echo safe >other.txt; git commit -a --amend -m safe",
        "git rebase --onto HEAD~ HEAD",
    ] {
        let project = built_on_a_secret("");
        project.sh(rewrite).exits(0);
        assert_eq!(project.dropped_by("restack main a"), ["a: secret (trunk)"]);
        project.assert_stack("main", &[("a", "a")]);
    }
}

#[test]
fn a_commit_made_on_the_trunk_by_mistake_belongs_to_the_branch_that_took_it() {
    // One script runs within one second, so only `HEAD`'s reflog has the order.
    let more = "git switch topic; echo >more; git add .; git commit -m more; git switch main";
    for flags in ["", "--ref-format=reftable"] {
        for (script, subjects) in [
            ("git branch topic; git reset --hard HEAD~".to_owned(), "mine"),
            (format!("git branch topic; git reset --hard HEAD~; {more}"), "mine, more"),
            (format!("git reset --hard HEAD~; git branch topic main@{{1}}; {more}"), "mine, more"),
            ("git switch -c topic; git branch -f main HEAD~".to_owned(), "mine"),
        ] {
            let project = Project::init(flags);
            project.commit("mine.txt", "mine");
            project.sh(&script).exits(0);
            project.commit_on("main", "main.txt", "main");
            assert_eq!(project.dropped_by("restack main topic"), NOTHING, "{script}");
            project.assert_stack("main", &[("topic", subjects)]);
        }
    }
}

#[test]
fn a_layer_keeps_its_own_commits_when_the_trunk_takes_its_merge_back() {
    let project = Project::stack();
    project.publish();
    project.sh("git merge a; git push; git reset --hard HEAD~; git push -f").exits(0);
    assert_eq!(project.dropped_by("restack main a b c"), NOTHING);
    project.assert_restacked();

    project.sh("git merge a; git push; git reset --hard HEAD~; git push -f").exits(0);
    project.commit("later.txt", "later");
    assert_eq!(project.dropped_by("restack main a b c"), NOTHING);
    project.assert_restacked();
}

#[test]
fn a_person_says_whose_a_commit_is_that_was_reset_off_the_trunk_beneath_a_layer() {
    for (choice, subjects) in [("commands", "secret, a"), ("commands_to_leave_out", "a")] {
        let project = built_on_a_secret("");
        project.git("switch -qc b a");
        project.commit("b.txt", "b");
        project.sh("git switch main; git reset --hard HEAD~").exits(0);
        assert_snapshot!("unclear", project.run("restack main a b").transcript());
        let failure = project.assert_refused("restack main a b", 1, "conflict")["failure"].take();
        assert_eq!(failure["commit"], project.tip("a~"));
        assert!(project.run("status main a b").stdout.contains("may be the trunk's"));
        for command in failure[choice].as_array().unwrap() {
            project.sh(command.as_str().unwrap()).exits(0);
        }
        project.assert_stack("main", &[("a", subjects), ("b", "b")]);
    }
}

#[test]
fn the_trunk_s_history_never_empties_a_layer() {
    let project = built_on_a_secret("");
    project.git("branch saved main");
    purge(&project.publish(), true);
    let document = project.assert_refused("restack main saved --remote origin", 1, "conflict");
    assert_eq!(document["failure"]["unclear"], serde_json::json!([project.tip("saved")]));
}

#[test]
fn a_layer_that_merged_the_trunk_in_loses_what_was_purged_beneath_a_landed_layer() {
    let project = built_on_a_secret("");
    project.git("switch -qc b a");
    project.commit("b.txt", "b");
    project.publish();
    project.sh("git switch main; git reset --hard HEAD~; git cherry-pick a; git push -f").exits(0);
    project.sh("git switch b; git merge main -m merge").exits(0);
    let dropped = project.dropped_by("restack main a b");
    assert_eq!(dropped, ["a: secret (trunk)", "a: a (landed)", "b: merge (merge)"]);
    project.assert_stack("main", &[("a", ""), ("b", "b")]);
}

#[test]
fn a_trunk_that_rewrote_a_commit_and_reset_it_or_did_it_again_leaves_the_choice_to_a_person() {
    let amended = built_on_a_secret("");
    amended.sh("git commit --amend -m reworded; git reset --hard HEAD~").exits(0);
    amended.assert_refused("restack main a", 1, "conflict");

    let redone = Project::init("");
    redone.write("password.txt", "secret\n");
    redone.commit("code.txt", "code");
    redone.sh("git branch a; git reset --soft HEAD~; git rm -f password.txt").exits(0);
    redone.git("commit -qm again");
    redone.commit_on("a", "a.txt", "a");
    redone.assert_refused("restack main a", 1, "conflict");
}

#[test]
fn a_fork_and_its_upstream_have_not_purged_what_one_is_ahead_by() {
    for (ahead, restack) in
        [("upstream", "restack main a"), ("origin", "restack main a"), ("upstream", PUBLISH)]
    {
        let project = built_on_a_secret("");
        project.publish().clone_as("upstream.git", "--bare");
        project.sh("git remote add upstream ../upstream.git; git fetch upstream").exits(0);
        project.git("switch -q --detach main");
        project.commit("theirs.txt", "theirs");
        project.sh(&format!("git push {ahead} HEAD:main; git rebase {ahead}/main a")).exits(0);
        let before = project.branches();
        assert_eq!(project.dropped_by(restack), NOTHING, "{ahead}: {restack}");
        assert_eq!(project.branches(), before);
    }
}

#[test]
fn a_job_that_is_resumed_leaves_a_purged_commit_out_and_names_it() {
    let project = built_on_a_secret("");
    let origin = project.publish();
    purge(&origin, false);
    project.git("reset -q --hard HEAD~");
    origin.script("hooks/pre-receive", "kill -9 $PPID");
    assert_ne!(project.run(PUBLISH).code, 0);
    origin.script("hooks/pre-receive", "true");
    let resumed = project.json("resume", 0);
    assert_eq!(crate::project::dropped(&resumed["jobs"][0]), ["a: secret (trunk)"]);
    origin.assert_stack("main", &[("a", "a")]);
}
