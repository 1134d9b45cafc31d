//! A sync must not reverse what someone meant, or write to a branch that is not the layer's.

use super::{land, push_on, team, their_branch};
use crate::project::Project;

#[test]
fn a_layer_that_a_teammate_has_detached_stays_detached() {
    let (project, origin, mate) = team();
    mate.sh("for b in a b c; do git switch -q $b; done; stackwright move b --onto main; stackwright sync --push").exits(0);
    project.run("sync --push").exits(0);
    origin.assert_stack("main", &[("b", "b"), ("c", "c")]);
    assert_eq!(origin.branches(), project.branches());
}

#[test]
fn a_branch_that_only_shares_a_name_is_left_alone() {
    let (project, _, mate) = team();
    their_branch(&project, &mate);
    project.git("switch -q --no-track -c feat main");
    project.commit("mine.txt", "mine");
    project.assert_refused("sync --push", 1, "stale_refs");
}

#[test]
fn a_teammate_s_branch_is_neither_pushed_to_nor_restacked_and_may_land() {
    let (project, origin, mate) = team();
    their_branch(&project, &mate);
    let theirs = origin.tip("feat");
    project.git("switch -qc mine origin/feat");
    project.commit("mine.txt", "mine");
    project.run("sync --push").exits(0);
    origin.assert_stack(&theirs, &[("mine", "mine")]);
    push_on(&mate, "main", "news.txt", "news");
    project.sh("git switch -q feat; git switch -q main; stackwright sync --push").exits(0);
    assert_eq!(origin.tip("feat"), theirs);

    land(&mate, "--squash", "feat");
    project.sh("git switch -q mine; stackwright sync --push").exits(0);
    origin.assert_stack("main", &[("mine", "mine")]);
}

#[test]
fn layers_that_were_merged_and_pulled_by_hand_all_go_with_their_settings() {
    let (project, origin, mate) = team();
    mate.sh("git merge -q --no-ff origin/b; git push -q").exits(0);
    project.git("fetch -q origin main:main");
    project.run("sync --push").exits(0);
    assert_eq!(project.git("branch --list a b"), "");
    origin.assert_stack("main", &[("c", "c")]);
    project.sh("git config branch.a.merge").exits(1);
}

#[test]
fn a_merged_layer_whose_copy_has_a_further_commit_stays() {
    let (project, _, mate) = team();
    mate.sh("git merge -q --no-ff origin/a; git push -q").exits(0);
    push_on(&mate, "a", "late.txt", "late");
    project.sh("git fetch -q; stackwright sync").exits(0);
    project.assert_stack("main", &[("a", "late")]);
}

#[test]
fn a_layer_that_a_restack_has_emptied_is_no_trunk() {
    let (project, _, mate) = team();
    land(&mate, "--squash", "a");
    project.sh("stackwright restack --remote origin; stackwright sync").exits(0);
    assert_eq!(project.git("branch --list a"), "");
}

#[test]
fn a_clone_of_a_fork_takes_its_trunk_from_the_original() {
    let (project, origin, _) = team();
    let upstream = origin.clone_as("upstream", "");
    project.git("remote add -f upstream ../upstream");
    upstream
        .sh("git merge -q --squash origin/a; git commit -qm 'land a'; git push -q origin :a")
        .exits(0);
    project.run("sync --push").exits(0);
    assert_eq!(
        (origin.git("branch --list a"), project.tip("main")),
        (String::new(), upstream.tip("main"))
    );
}

#[test]
fn a_trunk_commit_that_only_a_restack_has_fetched_never_becomes_a_layer_s() {
    for (is_purged, again) in [
        (false, "restack --remote origin"),
        (true, "restack --remote origin"),
        (true, "restack --remote origin main a b c"),
        (true, "sync --push"),
    ] {
        let (project, origin, mate) = team();
        push_on(&mate, "main", "first.txt", "first");
        project.run("restack --remote origin").exits(0);
        if is_purged {
            mate.sh("git reset -q --hard HEAD~; git push -qf").exits(0);
        }
        push_on(&mate, "main", "second.txt", "second");
        project.run(again).exits(0);
        origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
    }
}

#[test]
fn a_merge_of_the_parent_that_a_layer_was_moved_off_is_for_a_person_to_judge() {
    let (project, _, mate) = team();
    project.run("move b --onto main").exits(0);
    push_on(&mate, "a", "more.txt", "more");
    mate.sh("git switch -q b; git merge -q --no-edit a; git push -q").exits(0);
    project.assert_refused("sync", 1, "stale_refs");
}

#[test]
fn a_layer_stays_off_the_one_that_it_left_with_a_parent_that_has_landed() {
    for rebase in ["git rebase -q --onto origin/main b c; git push -qf origin c", "true"] {
        let (project, origin, mate) = team();
        mate.sh("git switch -q b; git switch -q c; git rebase -q --update-refs --onto main origin/a; git push -qf origin b c").exits(0);
        land(&mate, "--squash", "b");
        mate.sh(rebase).exits(0);
        project.run("sync --push").exits(0);
        origin.assert_stack("main", &[("c", "c")]);
    }
}

#[test]
fn a_teammate_s_pick_from_another_stack_is_taken_in() {
    let (project, origin, mate) = team();
    project.git("switch -qc fix main");
    project.commit("fix.txt", "fix");
    project.sh("git push -qu origin fix; git switch -q main").exits(0);
    mate.sh("git fetch -q; git switch -q c; git switch -qd origin/b; git cherry-pick origin/fix c; git push -qf origin HEAD:c").exits(0);
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "fix, c")]);
}

#[test]
fn a_teammate_s_rebase_is_taken_in_where_layers_edit_the_same_lines() {
    let renames = "git switch -q main; git mv lines moved; git commit -qm rename; git push -q
                   git rebase -q --update-refs main c; git push -qf origin a b c";
    let inserts = "git switch -qd a; echo new > lines; git commit -qam new
                   git rebase -q --update-refs -X theirs HEAD c; git push -qf origin b c";
    for edit in [renames, inserts] {
        let (project, origin, mate) = team();
        let stack = "git switch -q main; echo 0 > lines; git add lines; git commit -qm lines; git push -q origin main
                     for it in a b c; do git switch -qC $it; echo $it > lines; git commit -qam $it; done
                     git push -qf origin a b c";
        project.sh(stack).exits(0);
        mate.sh(&format!(
            "git pull -q; for it in a b c; do git branch -q $it origin/$it; done; {edit}"
        ))
        .exits(0);
        let files = origin.git("rev-parse c^{tree}");
        project.run("sync --push").exits(0);
        assert_eq!(project.git("rev-parse c^{tree}"), files, "{edit}");
        assert_eq!(project.git("log --format=%s main..c"), origin.git("log --format=%s main..c"));
    }
}

#[test]
fn a_layer_that_a_teammate_has_squashed_with_its_parent_is_for_a_person_to_judge() {
    let (project, _, mate) = team();
    mate.sh("git switch -q b; git reset -q --soft main; git commit -qm both; git push -qf")
        .exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");
}

#[test]
fn a_copy_that_has_lost_a_part_of_the_work_beneath_it_is_for_a_person_to_judge() {
    for rebase in ["main a~ b", "a~ a b", "main a c"] {
        let (project, _, mate) = team();
        project.commit_on("a", "second.txt", "second");
        project.sh("git switch -q c; stackwright sync --push").exits(0);
        mate.sh(&format!(
            "git fetch -q; for it in a b c; do git branch -q $it origin/$it; done
             git rebase -q --onto {rebase}; git push -qf"
        ))
        .exits(0);
        project.assert_refused("sync --push", 1, "stale_refs");
    }
}

#[test]
fn a_layer_that_a_teammate_has_amended_and_landed_is_deleted() {
    let (project, origin, mate) = team();
    mate.git("switch -q a");
    mate.amend("a", "a.txt", "amended");
    mate.sh("git push -qf; git switch -q main; git merge -q --squash a; git commit -qm landed; git push -q")
        .exits(0);
    project.run("sync --push").exits(0);
    assert_eq!(project.git("branch --list a"), "");
    origin.assert_stack("main", &[("b", "b"), ("c", "c")]);
    assert_eq!(origin.git("show c:a.txt"), "amended");
}

#[test]
fn what_a_teammate_took_out_of_a_layer_before_it_landed_is_for_a_person_to_judge() {
    let removals = ["git rm -q secret; git commit -qm remove", "git reset -q --hard HEAD~"];
    for (remove, fetch) in [(0, "true"), (0, "git fetch -q --prune"), (1, "true")] {
        let (project, origin, mate) = team();
        project.commit_on("a", "secret", "secret");
        if remove == 0 {
            project.commit_on("a", "more.txt", "more");
        }
        project.sh("git switch -q c; stackwright sync --push").exits(0);
        mate.sh(&format!("git fetch -q; git switch -q a; {}; git push -qf", removals[remove]))
            .exits(0);
        land(&mate, "--squash", "a");
        project.sh(fetch).exits(0);
        project.assert_refused("sync --push", 1, "stale_refs");

        let drop_it = "GIT_SEQUENCE_EDITOR='echo noop >' git rebase -q -i origin/main a";
        project.sh(&format!("{drop_it}; git switch -q c; stackwright sync --push")).exits(0);
        origin.assert_stack("main", &[("b", "b"), ("c", "c")]);
        assert_eq!(origin.git("branch --list a"), "");
    }
}

#[test]
fn a_commit_that_was_made_after_a_layer_s_last_push_outlives_its_landing() {
    for fetch in ["true", "git fetch -q --prune"] {
        let (project, origin, mate) = team();
        project.commit_on("a", "more.txt", "more");
        land(&mate, "--squash", "a");
        project.sh(&format!("{fetch}; stackwright sync --push")).exits(0);
        origin.assert_stack("main", &[("a", "more"), ("b", "b"), ("c", "c")]);
    }
}

#[test]
fn a_reset_to_a_copy_that_has_left_its_parent_gives_the_layer_above_none_of_that_one_s_work() {
    let (project, origin, mate) = team();
    mate.sh("git switch -q b; git rebase -q --onto main origin/a; git push -qf").exits(0);
    project.sh("git fetch -q; git branch -f b origin/b; stackwright sync --push").exits(0);
    origin.assert_stack("main", &[("b", "b"), ("c", "c")]);
}

#[test]
fn a_layer_that_began_on_an_older_trunk_and_was_deleted_there_has_not_landed_in_part() {
    let (project, _, mate) = team();
    project.git("switch -qc new main");
    push_on(&mate, "main", "news.txt", "news");
    project.git("pull -q origin main");
    project.commit("new.txt", "new");
    project.git("push -qu origin new");
    mate.git("push -q origin :new");
    project.run("sync").exits(0);
    project.assert_stack("main", &[("new", "new")]);
}

#[test]
fn a_reset_and_a_pick_leave_a_teammate_s_commit_to_the_layer_above() {
    let (project, _, mate) = team();
    push_on(&mate, "b", "theirs.txt", "theirs");
    project.sh("git switch -q b; git pull -q origin b").exits(0);
    project.commit("mine.txt", "mine");
    let drop_it = "git switch -q b; git reset -q --hard HEAD~2; git cherry-pick b@{1}";
    project.sh(&format!("git rebase -q b c; {drop_it}; stackwright restack main a b c")).exits(0);
    project.assert_stack("a", &[("b", "b, mine"), ("c", "theirs, c")]);
}

#[test]
fn a_teammate_s_first_commit_on_an_empty_layer_is_taken_in_after_a_rebase() {
    let (project, origin, mate) = team();
    project.sh("git switch -qc d; git push -qu origin d").exits(0);
    push_on(&mate, "main", "news.txt", "news");
    push_on(&mate, "d", "d.txt", "d");
    mate.sh("git rebase -q main; git push -qf").exits(0);
    project.run("sync --push").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c"), ("d", "d")]);
}

#[test]
fn a_hook_that_guards_the_trunk_s_tracking_branch_holds_up_no_restack() {
    let (project, origin, mate) = team();
    push_on(&mate, "main", "news.txt", "news");
    let hook = ".git/hooks/reference-transaction";
    project.sh(&format!("mkdir -p .git/hooks; printf '#!/bin/sh\\n! grep -q origin/main\\n' > {hook}; chmod +x {hook}")).exits(0);
    project.run("restack --remote origin").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
}

#[test]
fn a_commit_that_an_undo_took_back_is_taken_in_again_after_any_further_undo() {
    // Jobs 1 and 2 are the syncs, and 3 undoes the second.
    for undos in ["undo 2; stackwright undo 1", "undo 2; stackwright undo 3; stackwright undo 4"] {
        let (project, origin, mate) = team();
        push_on(&mate, "main", "first.txt", "first");
        project.run("sync").exits(0);
        push_on(&mate, "c", "mate.txt", "mate");
        project
            .sh(&format!("stackwright sync; stackwright {undos}; stackwright sync --push"))
            .exits(0);
        origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c, mate")]);
    }
}

#[test]
fn a_restack_that_is_undone_and_redone_can_be_published() {
    let (project, origin, _) = team();
    project.commit_on("main", "own.txt", "own");
    project
        .sh("git push -q; stackwright restack main a b c; stackwright undo 1; stackwright undo 2")
        .exits(0);
    project.run("restack main a b c --remote origin").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
}

#[test]
fn an_undo_takes_back_what_a_sync_took_in_whatever_the_reflog_says_in_between() {
    for between in [
        "git commit -q --allow-empty -m wip; git reset -q --hard HEAD~",
        "git reset -q --hard c@{1}; git reset -q --hard c@{1}",
        "git reflog expire --expire=now refs/heads/c",
        "git switch -q main; git branch -qD c; git switch -q c",
    ] {
        let (project, origin, mate) = team();
        push_on(&mate, "c", "mate.txt", "mate");
        project.commit("more.txt", "more");
        project
            .sh(&format!(
                "stackwright sync --push; {between}; stackwright undo; stackwright sync --push"
            ))
            .exits(0);
        origin.assert_stack("b", &[("c", "c, mate, more")]);
    }
}

#[test]
fn a_layer_follows_its_copy_onto_its_grandparent() {
    let (project, origin, mate) = team();
    mate.sh("git switch -qC b main; git cherry-pick origin/b; git switch -qC c origin/a; git cherry-pick origin/c; git push -qf origin b c").exits(0);
    project.run("sync --push").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("c", "c")]);
    origin.assert_stack("main", &[("b", "b")]);
}

#[test]
fn a_locked_tracking_branch_stops_a_restack_before_it_has_a_job() {
    let (project, _, mate) = team();
    push_on(&mate, "main", "first.txt", "first");
    project.commit("more.txt", "more");
    project.write(".git/refs/remotes/origin/main.lock", "");
    assert_ne!(project.run("restack --remote origin main a b c").code, 0);
    assert_eq!(project.json("jobs", 0), serde_json::json!([]));
}

#[test]
fn an_undo_on_the_remote_hides_nobody_s_work_from_a_later_sync() {
    let undone = |change: fn(&Project, &Project)| {
        let (project, origin, mate) = team();
        change(&project, &mate);
        push_on(&mate, "main", "first.txt", "first");
        project.sh("stackwright restack --remote origin main a b c; stackwright undo").exits(0);
        (project, origin, mate)
    };
    let (project, origin, _) = undone(|project, _| project.amend("c", "c.txt", "amended"));
    project.run("sync --push").exits(0);
    assert_eq!(origin.git("show c:c.txt"), "amended");

    let (project, origin, _) = undone(|project, mate| {
        push_on(mate, "c", "mate.txt", "mate");
        project.git("pull -q");
    });
    project.sh("git reset -q --hard HEAD~; stackwright sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c, mate")]);

    let (project, _, mate) = undone(|_, _| {});
    project.commit("secret.txt", "secret");
    project.git("push -q");
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");
}

#[test]
fn an_undo_is_no_edit_of_a_copy_that_git_does_not_track() {
    let (project, origin, mate) = team();
    project.git("config remote.origin.fetch +refs/heads/main:refs/remotes/origin/main");
    project.amend("c", "c.txt", "amended");
    push_on(&mate, "main", "first.txt", "first");
    project.run("restack --remote origin main a b c").exits(0);
    project.sh("stackwright sync; stackwright undo 1; stackwright sync --push").exits(0);
    assert_eq!(origin.git("show c:c.txt"), "amended");
}

#[test]
fn an_undo_is_remembered_when_its_branch_is_renamed() {
    let (project, ..) = team();
    project.amend("c", "c.txt", "amended");
    project
        .sh("stackwright sync --push; stackwright undo; git branch -m z; stackwright sync")
        .exits(0);
    assert_eq!(project.read("c.txt").trim(), "amended");
}

#[test]
fn a_push_is_noted_though_the_remote_dies_before_it_answers() {
    let (project, origin, _) = team();
    origin.script(
        "hooks/reference-transaction",
        "if grep -q refs/heads/c && [ $1 = committed ]; then kill -9 $PPID; fi",
    );
    project.amend("c", "c.txt", "amended");
    project.run("sync --push").exits(0);
    assert_eq!(project.tip("origin/c"), origin.tip("c"));
}

#[test]
fn a_commit_that_is_handed_up_to_the_next_layer_keeps_its_place() {
    for is_restacked in [false, true] {
        let (project, origin, mate) = team();
        project.commit_on("b", "handed.txt", "handed");
        project.sh("git switch -q c; stackwright sync --push; git branch -f b b~").exits(0);
        if is_restacked {
            push_on(&mate, "main", "news.txt", "news");
            project.run("sync").exits(0);
        }
        push_on(&mate, "c", "mate.txt", "mate");
        if is_restacked {
            mate.sh("git reset -q --soft HEAD~; git commit -q --amend --no-edit").exits(0);
            mate.commit("later.txt", "mate");
            mate.git("push -qf origin c");
        }
        project.run("sync --push").exits(0);
        origin.assert_stack("a", &[("b", "b"), ("c", "handed, c, mate")]);
    }
}
