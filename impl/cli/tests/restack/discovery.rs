//! Finding the current branch's stack with no set-up.

use insta::assert_snapshot;

use crate::project::Project;

/// The trunk and layers that `restack` finds from a branch.
#[track_caller]
pub(crate) fn found_from(project: &Project, branch: &str) -> String {
    project.git(&format!("switch -q {branch}"));
    let plan = project.json("restack --dry-run", 0);
    let layers = plan["branches"].as_array().unwrap().iter().map(|layer| &layer["name"]);
    Vec::from_iter([&plan["trunk"]].into_iter().chain(layers).map(|name| name.as_str().unwrap()))
        .join(" ")
}

#[track_caller]
fn assert_found_from_every_layer(project: &Project) {
    for layer in ["a", "b", "c"] {
        assert_eq!(found_from(project, layer), "main a b c", "from {layer}");
    }
}

#[test]
fn restacks_the_layers_above_and_beneath_and_nothing_beside() {
    let project = Project::stack();
    project.git("switch -qc other main~");
    project.commit("other.txt", "other");
    project.git("branch backup c");
    let bystanders = project.tip("other backup");
    project.git("switch -q b");
    project.run("restack").exits(0);
    project.assert_restacked();
    assert_eq!(project.tip("other backup"), bystanders);
    assert_found_from_every_layer(&project);
}

#[test]
fn a_layer_that_was_amended_or_grew_stays_in_its_stack() {
    let project = Project::stack();
    project.git("branch backup a");
    project.amend("a", "a.txt", "amended");
    assert_found_from_every_layer(&project);
    project.commit_on("b", "b.txt", "more b");
    assert_found_from_every_layer(&project);
    project.run("restack").exits(0);
    project.assert_stack("main", &[("a", "a"), ("b", "b, more b"), ("c", "c")]);
    project.commit_on("a", "a.txt", "more a");
    assert_found_from_every_layer(&project);
}

#[test]
fn a_fresh_clone_needs_no_reflog_of_its_own() {
    let project = Project::stack();
    project.amend("a", "a.txt", "amended");
    project.git("switch -q main");
    let clone = project.clone_as("clone", "");
    clone.sh("for layer in a b c; do git branch $layer origin/$layer; done").exits(0);
    assert_found_from_every_layer(&clone);
    clone.commit_on("b", "b.txt", "more b");
    assert_found_from_every_layer(&clone);
}

#[test]
fn layers_that_were_split_off_one_branch_are_found() {
    let project = Project::init("");
    project.git("switch -qc c");
    for subject in ["a1", "a2", "b", "c"] {
        project.commit(subject, subject);
    }
    project.sh("git branch a c~2 && git branch b c~1").exits(0);
    assert_found_from_every_layer(&project);
    project.amend("a", "a2", "amended");
    assert_found_from_every_layer(&project);
}

#[test]
fn a_name_that_was_reused_or_a_cherry_pick_makes_no_layer() {
    let project = Project::stack();
    project.sh("git switch -c reused a && git reset --hard main").exits(0);
    project.commit("reused.txt", "reused");
    project.sh("git switch -c backport main && git cherry-pick a").exits(0);
    project.commit_on("a", "a.txt", "more a");
    assert_found_from_every_layer(&project);
}

#[test]
fn the_trunk_is_origin_s_head_or_else_a_usual_name() {
    let project = Project::stack();
    project.git("branch -m main master");
    assert_eq!(found_from(&project, "b"), "master a b c");
    project.git("branch -m master develop");
    project.assert_refused("restack", 2, "no_trunk");
    assert_eq!(project.json("restack --dry-run --trunk develop", 0)["trunk"], "develop");
    project.publish();
    project.git("remote set-head origin develop");
    project.git("branch main develop~");
    assert_eq!(found_from(&project, "b"), "develop a b c");
    project.git("branch -D develop");
    assert_eq!(found_from(&project, "b"), "origin/develop a b c");
}

#[test]
fn a_fork_above_is_for_the_person_to_choose() {
    let project = Project::stack();
    project.git("switch -qc sibling a");
    project.commit("sibling.txt", "sibling");
    assert_eq!(found_from(&project, "sibling"), "main a sibling");
    assert_eq!(found_from(&project, "b"), "main a b c");
    project.git("switch -q a");
    assert_snapshot!(project.run("restack").transcript());
    project.git("switch -q main");
    assert_snapshot!("status_on_the_trunk", project.run("status").transcript());
}

#[test]
fn the_trunk_and_a_detached_head_are_in_no_stack() {
    let project = Project::stack();
    project.assert_refused("restack", 2, "no_stack");
    project.git("switch -q --detach b");
    project.assert_refused("restack", 2, "no_stack");
}

#[test]
fn a_layer_that_was_squashed_anew_or_amended_and_merged_stays_in_its_stack() {
    let project = Project::stack();
    project.sh("git switch a && git reset --soft HEAD~ && git commit -m anew").exits(0);
    assert_found_from_every_layer(&project);
    let restacked = project.run("restack").exits(0).transcript();
    let named = "Dropped from b (replaced or dropped by a lower layer):\n  [id] a\n[exit 0]\n";
    assert!(restacked.ends_with(named), "{restacked}");

    project.amend("a", "a.txt", "amended");
    project.sh("git switch main && git merge a && git switch c").exits(0);
    project.run("restack").exits(0);
    project.assert_stack("main", &[("b", "b"), ("c", "c")]);
    assert_eq!(project.read("a.txt"), "amended\n");
}

#[test]
fn a_layer_is_refused_as_the_trunk_of_what_it_was_built_on() {
    let project = Project::stack();
    project.assert_refused("restack b a", 2, "out_of_order");
    project.assert_refused("restack a main", 2, "out_of_order");
    project.run("restack a b c").exits(0);
}

#[test]
fn the_trunk_is_the_configured_one_or_the_only_remote_s_and_never_an_alias() {
    let project = Project::stack();
    project.git("branch -m main line");
    project.git("symbolic-ref refs/heads/master refs/heads/line");
    assert_eq!(found_from(&project, "b"), "line a b c");
    project.git("symbolic-ref -d refs/heads/master");
    project.git("config stackwright.trunk lime");
    project.assert_refused("restack", 2, "no_trunk");
    project.git("config stackwright.trunk refs/heads/line");
    assert_eq!(found_from(&project, "b"), "line a b c");
    project.git("config --unset stackwright.trunk");
    project.publish();
    project.sh("git remote rename origin hub && git remote set-head hub line").exits(0);
    assert_eq!(found_from(&project, "b"), "line a b c");
    project.git("config stackwright.trunk hub/line");
    assert_eq!(found_from(&project, "b"), "hub/line a b c");
}

#[test]
fn a_bare_repository_s_head_is_the_trunk_in_its_work_trees_too() {
    let project = Project::stack();
    project.git("branch -m main line");
    let bare = project.clone_as("bare.git", "--bare");
    assert_eq!(bare.json("status", 0)["trunk"], "line");
    bare.git("worktree add -q ../tree b");
    assert_eq!(found_from(&bare.beside("tree"), "b"), "line a b c");
}
