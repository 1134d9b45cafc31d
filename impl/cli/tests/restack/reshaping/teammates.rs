//! A sync must not reverse what someone meant, or write to a branch that is not the layer's.

use super::{land, push_on, team};
use crate::project::Project;

/// A teammate's branch `feat` on `origin`, fetched here.
fn their_branch(project: &Project, mate: &Project) {
    mate.git("switch -qc feat main");
    mate.commit("feat.txt", "theirs");
    mate.git("push -qu origin feat");
    project.git("fetch -q");
}

#[test]
fn a_commit_that_a_teammate_has_taken_off_is_not_pushed_back() {
    let (project, origin, mate) = team();
    project.commit("secret.txt", "secret");
    project.run("sync --push").exits(0);
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");
    project.git("reset -q --keep origin/c");
    project.commit("more.txt", "more");
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c, more")]);
}

#[test]
fn a_reset_gives_up_one_s_own_commit_and_nobody_else_s() {
    let (project, origin, mate) = team();
    project.commit("mistake.txt", "mistake");
    project
        .sh("stackwright sync --push; git reset -q --hard HEAD~; stackwright sync --push")
        .exits(0);
    origin.assert_stack("b", &[("c", "c")]);
    push_on(&mate, "c", "mate.txt", "mate");
    project.sh("git pull -q; git reset -q --hard HEAD~; stackwright sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c, mate")]);
}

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
fn a_commit_that_one_has_taken_off_the_remote_by_hand_is_not_pushed_back() {
    let (project, ..) = team();
    project.commit("secret.txt", "secret");
    project.sh("git push -q; git push -qf origin HEAD~:c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");

    let (project, ..) = team();
    project.amend("c", "c.txt", "amended");
    project.sh("git push -qf; git push -qf origin origin/c@{1}:c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");
}

/// Runs a script after a teammate has pushed to `c`.
fn after_a_teammate(script: &str) -> (Project, Project) {
    let (project, origin, mate) = team();
    push_on(&mate, "c", "mate.txt", "mate");
    let commit = "own() { echo own > own.txt; git add own.txt; git commit -qm own; }";
    project.sh(&format!("{commit}; {script}")).exits(0);
    (project, origin)
}

#[test]
fn a_reset_to_an_earlier_tip_leaves_a_teammate_s_commit_to_be_taken_in_again() {
    for script in [
        "own; stackwright sync; git reset -q --hard c@{1}",
        "own; git pull -q --rebase; git reset -q --hard ORIG_HEAD",
        "git pull -q; git reset -q --hard HEAD~; own",
        "git pull -q; git reset -q --hard HEAD~; own; stackwright sync; stackwright undo",
    ] {
        let (project, origin) = after_a_teammate(script);
        project.run("sync --push").exits(0);
        assert_eq!(origin.git("show c:mate.txt c:own.txt"), "mate\nown", "{script}");
    }
}

#[test]
fn any_other_reset_past_a_teammate_s_commit_stops_a_sync() {
    let (project, _) = after_a_teammate(
        "git switch -q main; own; git push -q origin main; git switch -q c
         stackwright sync; git reset -q --hard HEAD~",
    );
    project.assert_refused("sync --push", 1, "stale_refs");

    // Taking it in again would bring back one's own commit too.
    for since in ["", "; git commit -q --allow-empty -m more"] {
        let script = format!("git pull -q; own; git push -q; git reset -q --hard HEAD~2{since}");
        after_a_teammate(&script).0.assert_refused("sync --push", 1, "stale_refs");
    }
}

#[test]
fn a_teammate_s_commit_can_be_squashed_or_dropped_on_purpose() {
    let (project, origin) = after_a_teammate(
        "git pull -q; echo edited > mate.txt; git commit -qam edit
         git reset -q --soft b; git commit -qm squash",
    );
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "squash")]);

    let (project, origin) = after_a_teammate(
        "git pull -q; git reset -q --hard HEAD~; git pull -q; own; git rebase -q --onto HEAD~2 HEAD~",
    );
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c, own")]);

    let (project, origin) = after_a_teammate("git pull -q; git rebase -q --onto HEAD~ c c");
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c")]);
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
fn a_reset_may_take_a_layer_off_a_teammate_s_branch() {
    for lands in [false, true] {
        let (project, origin, mate) = team();
        their_branch(&project, &mate);
        project.git("switch -q --no-track -c mine origin/feat");
        project.commit("mine.txt", "mine");
        project.git("push -qu origin mine");
        if lands {
            land(&mate, "--squash", "feat");
            push_on(&mate, "main", "feat.txt", "edited");
        }
        project
            .sh("git fetch -qp; git reset -q --hard origin/main; git cherry-pick mine@{1}")
            .exits(0);
        project.run("sync --push").exits(0);
        origin.assert_stack("main", &[("mine", "mine")]);
    }
}

#[test]
fn a_reset_past_a_teammate_s_merge_keeps_the_edit_in_it() {
    let (project, origin, mate) = team();
    push_on(&mate, "main", "first.txt", "first");
    mate.sh("git switch -q c; git merge -q --no-commit main; echo fix > fix.txt; git add fix.txt
         git commit -qm merge; git push -q")
        .exits(0);
    project.sh("git pull -q; git reset -q --hard HEAD~; stackwright sync --push").exits(0);
    assert_eq!(origin.git("show c:fix.txt"), "fix");
}

#[test]
fn a_rollback_to_the_tip_before_a_push_is_not_reversed() {
    for publish in ["stackwright sync --push", "stackwright restack --remote origin", "git push -q"]
    {
        for by_mate in [false, true] {
            let (project, origin, mate) = team();
            push_on(&mate, "c", "mate.txt", "mate");
            project.run("sync --push").exits(0);
            project.commit("secret.txt", "secret");
            project.sh(publish).exits(0);
            let who = if by_mate { &mate } else { &project };
            who.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
            for command in
                ["restack --remote origin", "restack --remote origin --resolve", "sync --push"]
            {
                project.assert_refused(command, 1, "stale_refs");
            }
            project.git("reset -q --keep origin/c");
            project.commit("more.txt", "more");
            project.sh(publish).exits(0);
            origin.assert_stack("b", &[("c", "c, mate, more")]);
        }
    }
}

#[test]
fn a_restack_takes_no_teammate_s_commit_off_the_remote_after_a_reset() {
    let (project, _) = after_a_teammate("git pull -q; git reset -q --hard HEAD~; own");
    project.assert_refused("restack --remote origin", 1, "stale_refs");
}

#[test]
fn a_reset_keeps_a_teammate_s_branch_that_was_merged_into_the_layer() {
    for merge in ["--no-ff -m merge", "--ff-only"] {
        let (project, _, mate) = team();
        mate.git("switch -qc fix origin/c");
        mate.commit("fix.txt", "fix");
        mate.git("push -q origin fix");
        project.sh(&format!("git fetch -q; git merge -q {merge} origin/fix")).exits(0);
        project.commit("own.txt", "own");
        project.sh("git push -q; git reset -q --hard HEAD~2").exits(0);
        project.assert_refused("sync --push", 1, "stale_refs");
    }
}

#[test]
fn a_reset_to_before_a_sync_leaves_a_teammate_s_amendment_to_be_taken_in_again() {
    let (project, origin, mate) = team();
    mate.amend("c", "c.txt", "amended");
    mate.git("push -qf origin c");
    project.sh("stackwright sync; git reset -q --hard c@{1}; stackwright sync --push").exits(0);
    assert_eq!(origin.git("show c:c.txt"), "amended");
}

#[test]
fn a_reset_past_a_squash_is_a_reset_past_what_was_squashed() {
    let (project, _) = after_a_teammate(
        "git pull -q; git reset -q --soft b; git commit -qm squash; git reset -q --hard b; own",
    );
    project.assert_refused("sync --push", 1, "stale_refs");
}

#[test]
fn a_teammate_s_commit_that_a_rebase_has_dropped_stays_dropped() {
    let (project, origin) = after_a_teammate(
        "git pull -q; git rebase -q --onto HEAD~ c c; own; git reset -q --hard HEAD~",
    );
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c")]);

    let (project, origin, mate) = team();
    push_on(&mate, "b", "mate.txt", "mate");
    project.run("sync --push").exits(0);
    let drop = r#"grep -v " mate$" "$1" > "$1.new"; mv "$1.new" "$1""#;
    project
        .sh(&format!("git -c sequence.editor='f() {{ {drop}; }}; f' rebase -qi --update-refs main"))
        .exits(0);
    project.run("sync --push").exits(0);
    origin.assert_stack("a", &[("b", "b"), ("c", "c")]);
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
fn two_pushes_that_are_undone_in_turn_are_no_rollback() {
    for publish in ["sync --push", "restack --remote origin"] {
        let (project, origin, mate) = team();
        project.amend("c", "c.txt", "amended");
        project.run(publish).exits(0);
        push_on(&mate, "main", "news.txt", "news");
        for command in [publish, "undo 2", "undo 1", publish] {
            project.run(command).exits(0);
        }
        assert_eq!(origin.git("show c:c.txt"), "amended");
    }
}

#[test]
fn a_restack_keeps_a_teammate_s_amendment_after_a_reset() {
    for take_in in ["stackwright sync", "git pull -q --rebase"] {
        let (project, _, mate) = team();
        mate.amend("c", "c.txt", "amended");
        mate.git("push -qf origin c");
        project.sh(&format!("{take_in}; git reset -q --hard c@{{1}}")).exits(0);
        project.assert_refused("restack --remote origin", 1, "stale_refs");
    }
}

#[test]
fn a_rollback_from_a_clone_that_has_not_fetched_is_not_reversed() {
    let (project, origin, mate) = team();
    project.commit("kept.txt", "kept");
    project.commit("secret.txt", "secret");
    project.git("push -q");
    push_on(&mate, "main", "news.txt", "news");
    mate.git("fetch -q");
    project.run("restack --remote origin").exits(0);
    mate.git("push -qf origin origin/c~:refs/heads/c");
    project.assert_refused("restack --remote origin", 1, "stale_refs");
    assert_eq!(origin.git("log -1 --format=%s c"), "kept");
}

#[test]
fn a_restack_goes_on_once_what_was_rolled_back_is_dropped_here_too() {
    let (project, origin, mate) = team();
    project.commit("secret.txt", "secret");
    project.run("restack --remote origin").exits(0);
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    push_on(&mate, "main", "news.txt", "news");
    project.sh("git fetch -q; git rebase -q --update-refs origin/main").exits(0);
    project.sh("git reset -q --soft HEAD~2; git commit -qC c@{1}~").exits(0);
    project.assert_refused("restack --remote origin", 1, "stale_refs");
    project.sh("git reset -q --hard c@{2}~; stackwright restack --remote origin").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
}

#[test]
fn a_commit_that_is_handed_up_to_the_next_layer_keeps_its_place() {
    let (project, origin, mate) = team();
    project.commit_on("b", "handed.txt", "handed");
    project.sh("git switch -q c; stackwright sync --push; git branch -f b b~").exits(0);
    push_on(&mate, "c", "mate.txt", "mate");
    project.run("sync --push").exits(0);
    origin.assert_stack("a", &[("b", "b"), ("c", "handed, c, mate")]);
}
