//! Stacks as people really have them: amended, rebased by hand, and partly landed.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK, files};

#[test]
fn moves_every_layer_and_no_other_branch() {
    let project = Project::stack();
    project.git("branch bystander b");
    let (old, main) = (project.tip("b"), project.tip("main"));
    assert_snapshot!(project.run(RESTACK).transcript());
    project.assert_restacked();
    project.assert_tidy();
    assert_eq!([project.tip("bystander"), project.tip("main")], [old.clone(), main]);
    assert_eq!(project.git("reflog -1 --format=%gs b"), "stackwright: restack 1");
    assert_eq!(project.tip("b@{1}"), old);
    project.git("fsck --strict");
}

#[test]
fn json_gives_each_branch_s_old_and_new_tip() {
    let project = Project::stack();
    let old = ["a", "b", "c"].map(|layer| (layer, project.tip(layer)));
    let run = project.run(&format!("--json {RESTACK}"));
    assert_snapshot!(run.transcript());
    let document: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let expected = old.map(
        |(name, old)| serde_json::json!({ "name": name, "old": old, "new": project.tip(name) }),
    );
    assert_eq!(document["branches"], serde_json::json!(expected));
}

#[test]
fn a_dry_run_writes_nothing() {
    let project = Project::stack();
    let (branches, before) = (project.branches(), files(&project.path));
    assert_snapshot!(project.run(&format!("{RESTACK} --dry-run")).transcript());
    assert_eq!(project.json(&format!("{RESTACK} --dry-run"), 0)["state"], "planned");
    assert_eq!((project.branches(), files(&project.path)), (branches, before));
}

#[test]
fn an_up_to_date_stack_is_left_untouched() {
    let project = Project::stack();
    project.run(RESTACK).exits(0);
    let state = || (project.branches(), files(&project.path), project.git("reflog --all"));
    let before = state();
    assert_snapshot!(project.run(RESTACK).transcript());
    assert_eq!(project.json(RESTACK, 0)["state"], "completed");
    assert_eq!(state(), before);
}

#[test]
fn an_amended_layer_s_old_commit_is_not_replayed() {
    let project = Project::stack();
    project.amend("a", "a.txt", "amended");
    let without_reflogs = project.clone_as("bare.git", "--bare");
    for project in [project, without_reflogs] {
        project.run(RESTACK).exits(0);
        project.assert_restacked();
        assert_eq!(project.git("show c:a.txt"), "amended");
    }
}

#[test]
fn a_layer_that_was_reworded_and_rebased_by_hand_is_not_duplicated() {
    let project = Project::stack();
    project.git("rebase -q main a");
    project.write("a.txt", "amended\n");
    project.git("commit -qa --amend -m reworded");
    let by_hand = project.tip("a");
    project.run(RESTACK).exits(0);
    project.assert_stack("main", &[("a", "reworded"), ("b", "b"), ("c", "c")]);
    assert_eq!(project.tip("a"), by_hand);
}

/// `a` has two commits that edit one line.
fn overlapping() -> Project {
    let project = Project::init("");
    project.git("switch -qc a");
    project.commit("a.txt", "first");
    project.commit("a.txt", "second");
    for layer in ["b", "c"] {
        project.git(&format!("switch -qc {layer}"));
        project.commit(&format!("{layer}.txt"), layer);
    }
    project.commit_on("main", "main.txt", "main");
    project
}

#[test]
fn a_bottom_layer_that_landed_in_any_way_is_dropped() {
    let ways = [
        "git merge --squash a && git commit -m squashed",
        "git cherry-pick main..a",
        "git merge --no-ff a",
    ];
    for way in ways {
        let project = overlapping();
        project.sh(way).exits(0);
        project.commit("a.txt", "edited since");
        project.run(RESTACK).exits(0);
        project.assert_stack("main", &[("a", ""), ("b", "b"), ("c", "c")]);
        assert_eq!(project.git("show c:a.txt"), "edited since");
    }
}

#[test]
fn a_layer_that_landed_in_part_keeps_the_rest() {
    let project = overlapping();
    project.git("cherry-pick a~1");
    project.run(RESTACK).exits(0);
    project.assert_stack("main", &[("a", "second"), ("b", "b"), ("c", "c")]);
}

#[test]
fn status_draws_each_layer_s_health() {
    let project = overlapping();
    project.sh("git merge --squash a && git commit -m squashed").exits(0);
    project.commit("c.txt", "contested");
    project.git("switch -q b");
    let before = files(&project.path);
    assert_snapshot!(project.run("status").transcript());
    assert_snapshot!("status_as_json", project.run("status main a b c --json").transcript());
    assert_eq!(files(&project.path), before);
}

#[test]
fn a_merge_commit_s_own_edit_is_carried() {
    let project = Project::stack();
    project.sh("git switch c && git merge --no-commit main").exits(0);
    project.commit("extra.txt", "merge");
    project.commit_on("main", "later.txt", "later");
    project.run(RESTACK).exits(0);
    project.git("merge-base --is-ancestor main c");
    assert_eq!(project.git("show c:extra.txt c:c.txt"), "merge\nc");
}

#[test]
fn a_remote_tracking_branch_can_be_the_trunk() {
    let project = Project::stack();
    project.publish();
    project.git("reset -q --hard main~");
    project.run("restack origin/main a b c").exits(0);
    project.assert_stack("origin/main", &[("a", "a"), ("b", "b"), ("c", "c")]);
    assert_eq!(project.subjects("main"), "base");
}
