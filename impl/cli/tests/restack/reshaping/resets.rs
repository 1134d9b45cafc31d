//! A reset gives up one's own commits, and takes nobody else's off the remote.

use super::{land, push_on, team, their_branch};
use crate::project::Project;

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
fn a_restack_keeps_a_teammate_s_amendment_after_a_reset() {
    for take_in in ["stackwright sync", "git pull -q --rebase"] {
        let (project, _, mate) = team();
        mate.amend("c", "c.txt", "amended");
        mate.git("push -qf origin c");
        project.sh(&format!("{take_in}; git reset -q --hard c@{{1}}")).exits(0);
        project.assert_refused("restack --remote origin", 1, "stale_refs");
    }
}
