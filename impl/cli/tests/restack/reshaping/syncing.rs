use serde_json::Value;

use super::{land, push_on, resolve, stops, team, undoably};
use crate::project::{Project, dropped};

fn names(project: &Project) -> String {
    project.git("branch '--format=%(refname:short)'").replace('\n', " ")
}

#[test]
fn one_job_moves_the_trunk_takes_in_commits_and_deletes_what_has_landed() {
    for merge in ["--squash", "--no-ff"] {
        for is_fetched in [false, true] {
            let (project, origin, mate) = team();
            land(&mate, merge, "a");
            push_on(&mate, "b", "mate.txt", "mate");
            project.commit("more.txt", "more");
            if is_fetched {
                project.git("fetch -q --prune");
            }
            let remote = origin.branches();
            undoably(&project, "sync", &[&origin]);
            assert_eq!((names(&project), origin.branches()), ("b c main".into(), remote));
            assert_eq!(project.tip("main"), origin.tip("main"));
            project.assert_stack("main", &[("b", "b, mate"), ("c", "c, more")]);
            assert_eq!(project.git("status --porcelain"), "");
            assert_eq!(project.json("sync", 0)["job"], Value::Null);

            project.run("restack --remote origin").exits(0);
            assert_eq!(origin.branches(), project.branches());
        }
    }
}

#[test]
fn a_push_publishes_it_all_and_one_undo_restores_both_sides() {
    let (project, origin, mate) = team();
    land(&mate, "--squash", "a");
    push_on(&mate, "c", "mate.txt", "mate");
    project.commit("more.txt", "more");
    project.git("switch -qc d");
    project.commit("d.txt", "d");
    let document = undoably(&project, "sync --push", &[&origin]);
    assert_eq!(dropped(&document), ["a: a (landed)"]);
    assert_eq!(origin.branches(), project.branches());
    origin.assert_stack("main", &[("b", "b"), ("c", "c, mate, more"), ("d", "d")]);
}

#[test]
fn the_current_branch_gives_way_when_it_has_landed() {
    for (merge, is_fetched) in [("--squash", false), ("--no-ff", false), ("--no-ff", true)] {
        let (project, _, mate) = team();
        project.git("switch -q a");
        land(&mate, merge, "a");
        if is_fetched {
            project.git("fetch -q");
        }
        project.run("sync").exits(0);
        assert_eq!(
            (names(&project), project.git("branch --show-current")),
            ("b c main".into(), "b".into())
        );
        project.assert_stack("main", &[("b", "b"), ("c", "c")]);
    }
}

#[test]
fn the_work_tree_leaves_a_landed_layer_only_together_with_the_branches() {
    for (storage, is_trunk_free) in
        [("files", true), ("files", false), ("reftable", true), ("reftable", false)]
    {
        let flags = if storage == "files" { "" } else { "--ref-format=reftable" };
        if Project::nowhere().beside("").sh(&format!("git init {flags} probe")).code != 0 {
            return eprintln!("skipped: reftables need git 2.45");
        }
        let project = Project::init(flags);
        project.git("switch -qc a");
        project.commit("a.txt", "a");
        let mate = project.publish().clone_as("mate", "");
        land(&mate, "--squash", "a");
        push_on(&mate, "main", "new.txt", "new");
        project.sh("git switch -q a; git config branch.a.description mine").exits(0);
        if !is_trunk_free {
            project.git("worktree add -q ../elsewhere main");
        }

        project.write("new.txt", "untracked");
        assert_eq!(project.run("sync").code, 1);
        assert_eq!(project.git("branch --show-current"), "a");
        project.sh("rm new.txt").exits(0);

        project.run("sync").exits(0);
        let now = if is_trunk_free { "main".to_owned() } else { project.tip("main") };
        assert_eq!(project.git("branch --show-current"), if is_trunk_free { "main" } else { "" });
        assert_eq!(
            project.git("reflog -1 --format=%gs"),
            format!("checkout: moving from a to {now}")
        );
        assert_eq!(project.git("rev-parse HEAD"), project.tip("main"));
        assert_eq!(
            (project.git("status --porcelain"), project.read("new.txt")),
            (String::new(), "new\n".into())
        );
        assert!(!project.git("config --list").contains("branch.a."));
    }
}

#[test]
fn settings_go_through_a_link_and_a_locked_file_stops_nothing() {
    for is_locked in [false, true] {
        let (project, _, mate) = team();
        project.sh("git config branch.a.description mine; mv .git/config ../real; ln -s ../../real .git/config").exits(0);
        if is_locked {
            project.write("../real.lock", "");
        }
        land(&mate, "--squash", "a");
        project.run("sync").exits(0);
        assert_eq!(
            (names(&project), project.read("../real").contains("mine")),
            ("b c main".into(), is_locked)
        );
    }
}

#[test]
fn a_trunk_that_is_ahead_never_passes_for_published() {
    let (project, origin, _) = team();
    project.commit_on("main", "own.txt", "unpushed");
    let own = project.tip("main");
    project.git("switch -q c");
    for _ in 0..2 {
        project.run("sync").exits(0);
        assert_eq!(project.git("rev-parse origin/main"), origin.tip("main"));
        assert_eq!(project.tip("main"), own);
    }
}

#[test]
fn unlanded_work_is_never_deleted() {
    let (project, _, mate) = team();
    project.git("branch fresh main");
    project.commit_on("a", "late.txt", "late");
    land(&mate, "--squash", "a");
    mate.git("push -q origin :c");
    project.run("sync").exits(0);
    assert_eq!(names(&project), "a b c fresh main");
    project.assert_stack("main", &[("a", "late"), ("b", "b"), ("c", "c")]);
    project.git("switch -q fresh");
    project.run("sync").exits(0);
    assert_eq!(project.tip("fresh"), project.tip("main"));
}

#[test]
fn a_layer_that_was_squashed_with_a_teammate_s_edit_of_it_is_deleted() {
    let (project, _, mate) = team();
    push_on(&mate, "a", "a.txt", "suggested");
    mate.sh("git switch -q main; git merge --squash a; git commit -qm 'land a'; git push -q")
        .exits(0);
    project.run("sync").exits(0);
    assert_eq!(names(&project), "b c main");
    assert_eq!(project.git("show c:a.txt"), "suggested");
}

#[test]
fn a_layer_whose_commit_was_resolved_to_nothing_has_not_landed() {
    let (project, _, mate) = team();
    push_on(&mate, "main", "a.txt", "rival");
    resolve(&stops(&project, "sync --resolve", &["a.txt"]), "a.txt", "rival");
    project.run("restack --continue").exits(0);
    assert_eq!(project.tip("a"), project.tip("main"));
}

#[test]
fn a_layer_that_was_squashed_into_the_one_beneath_is_not_created_again() {
    let (project, origin, mate) = team();
    mate.sh("git switch -q a; git merge -q --squash origin/b; git commit -qm both; git push -q origin a :b").exits(0);
    for _ in 0..2 {
        project.run("sync --push").exits(0);
        assert_eq!((names(&project), names(&origin)), ("a b c main".into(), "a c main".into()));
    }
}

#[test]
fn a_landed_layer_that_another_work_tree_has_is_kept() {
    let (project, _, mate) = team();
    project.git("worktree add -q ../other a");
    land(&mate, "--squash", "a");
    project.run("sync").exits(0);
    assert_eq!(project.tip("a"), project.tip("main"));
}

#[test]
fn a_teammate_s_commit_goes_on_what_was_amended_here_and_is_taken_only_once() {
    let (project, origin, mate) = team();
    project.amend("a", "a.txt", "amended");
    project.run("restack").exits(0);
    push_on(&mate, "a", "mate.txt", "mate");
    project.run("sync").exits(0);
    project.assert_stack("main", &[("a", "a, mate"), ("b", "b"), ("c", "c")]);
    project.amend("a", "mate.txt", "improved");
    push_on(&mate, "a", "again.txt", "again");
    project.run("sync --push").exits(0);
    origin.assert_stack("main", &[("a", "a, mate, again"), ("b", "b"), ("c", "c")]);
    assert_eq!(origin.git("show c:a.txt c:mate.txt"), "amended\nimproved");
}

#[test]
fn what_an_undone_sync_had_taken_in_is_not_overwritten() {
    for is_rewritten in [false, true] {
        let (project, origin, mate) = team();
        project.run("sync --push").exits(0);
        push_on(&mate, "c", "mate.txt", "mate");
        if is_rewritten {
            project.amend("c", "c.txt", "amended");
        }
        project.run("sync").exits(0);
        project.run("undo").exits(0);
        project.commit("more.txt", "more");
        project.assert_refused("restack --remote origin", 1, "stale_refs");
        project.run("sync --push").exits(0);
        assert_eq!(origin.git("show c:mate.txt c:more.txt"), "mate\nmore");
    }
}

#[test]
fn a_teammate_s_rewrite_is_taken_with_what_was_added_here() {
    let (project, _, mate) = team();
    mate.amend("a", "a.txt", "theirs");
    mate.git("push -qf");
    project.commit_on("a", "more.txt", "more");
    project.run("sync").exits(0);
    project.assert_stack("main", &[("a", "a, more"), ("b", "b"), ("c", "c")]);
    assert_eq!(project.git("show c:a.txt"), "theirs");
}

#[test]
fn two_rewrites_or_a_lost_commit_are_for_a_person_to_judge() {
    let (project, _, mate) = team();
    mate.amend("c", "c.txt", "theirs");
    mate.git("push -qf");
    project.amend("c", "c.txt", "ours");
    project.assert_refused("sync", 1, "stale_refs");
    project.git("reset -q --keep origin/c");
    project.run("sync").exits(0);

    let (project, _, mate) = team();
    mate.sh("git switch -q c; git reset -q --hard HEAD~").exits(0);
    mate.commit("mate.txt", "mate");
    mate.git("push -qf");
    project.assert_refused("sync --push", 1, "stale_refs");
}

#[test]
fn an_amendment_beneath_an_unrestacked_layer_outlasts_a_teammate_s_rebase() {
    let (project, origin, mate) = team();
    push_on(&mate, "main", "news.txt", "news");
    mate.sh("git switch -q a; git rebase -q main; git push -qf").exits(0);
    project.amend("a", "a.txt", "amended");
    project.run("sync --push").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
    assert_eq!(origin.git("show c:a.txt"), "amended");
}

#[test]
fn a_layer_that_was_moved_off_its_parent_does_not_take_in_that_one_s_new_commits() {
    let (project, _, mate) = team();
    project.run("move c --onto main").exits(0);
    push_on(&mate, "b", "mate.txt", "mate");
    mate.sh("git switch -q c; git rebase -q b; git push -qf").exits(0);
    project.assert_refused("sync", 1, "stale_refs");
}

#[test]
fn a_conflict_with_a_teammate_moves_not_even_the_trunk_until_it_is_resolved() {
    let (project, origin, mate) = team();
    push_on(&mate, "main", "news.txt", "news");
    push_on(&mate, "c", "c.txt", "theirs");
    project.commit("c.txt", "ours");
    project.assert_refused("sync", 1, "conflict");
    resolve(&stops(&project, "sync --push --resolve", &["c.txt"]), "c.txt", "both");
    project.run("restack --continue").exits(0);
    assert_eq!(origin.branches(), project.branches());
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c, theirs, ours")]);
}

#[test]
fn a_trunk_with_commits_of_its_own_stays_and_a_purged_one_follows() {
    let (project, origin, mate) = team();
    project.commit_on("main", "own.txt", "own");
    push_on(&mate, "main", "news.txt", "news");
    let own = project.tip("main");
    assert!(
        project.run("sync").exits(0).stdout.contains("main has commits that origin/main lacks")
    );
    assert_eq!(project.tip("main"), own);
    project.assert_stack("origin/main", &[("a", "a")]);

    project.git("reset -q --hard origin/main");
    mate.sh("git reset -q --hard HEAD~; git push -qf").exits(0);
    project.run("sync").exits(0);
    assert_eq!(project.tip("main"), origin.tip("main"));
    project.assert_restacked();
}

#[test]
fn on_the_trunk_a_push_leaves_private_stacks_private() {
    let (project, origin, _) = team();
    project.git("switch -qc private main");
    project.commit("private.txt", "private");
    project.git("switch -q main");
    project.run("sync --push").exits(0);
    origin.assert_restacked();
    assert_eq!(names(&origin), "a b c main");
}

#[test]
fn a_dry_run_writes_no_ref() {
    let (project, _, mate) = team();
    land(&mate, "--squash", "a");
    let before = project.git("for-each-ref");
    assert!(project.run("sync --push --dry-run").exits(0).stdout.contains("deleted"));
    assert_eq!(project.git("for-each-ref"), before);
}

#[test]
fn with_no_remote_it_only_restacks() {
    let project = Project::stack();
    project.assert_refused("sync --push", 2, "unknown_remote");
    project.assert_refused("sync --remote nowhere", 2, "unknown_remote");
    project.run("sync").exits(0);
    project.assert_restacked();
}
