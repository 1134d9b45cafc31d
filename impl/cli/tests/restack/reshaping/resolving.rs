use super::{resolve, stops, team, undoably};
use crate::project::{Project, RESTACK};

const RESOLVE: &str = "restack main a b c --resolve";
const CONTINUE: &str = "restack --continue";

fn conflicting() -> Project {
    let project = Project::stack();
    project.commit("a.txt", "contested");
    project.commit("c.txt", "contested too");
    project
}

#[test]
fn no_branch_moves_until_every_layer_is_ready() {
    let project = conflicting();
    project.git("tag a main~");
    let tree = stops(&project, RESOLVE, &["a.txt"]);
    assert!(!tree.path.starts_with(&project.path) && tree.read("a.txt").contains("<<<<<<<"));
    resolve(&tree, "a.txt", "first");
    resolve(&stops(&project, CONTINUE, &["c.txt"]), "c.txt", "second");
    undoably(&project, CONTINUE, &[]);
    project.assert_stack("main", &[("heads/a", "a"), ("b", "b"), ("c", "c")]);
    assert_eq!(project.git("show c:a.txt c:c.txt"), "first\nsecond");
    assert!(!tree.path.exists() && project.git("worktree list").lines().count() == 1);
    project.assert_refused(CONTINUE, 2, "nothing_to_resolve");
}

#[test]
fn half_done_work_is_neither_taken_nor_lost() {
    let project = conflicting();
    let tree = stops(&project, RESOLVE, &["a.txt"]);
    stops(&project, CONTINUE, &["a.txt"]);
    tree.git("add --update");
    stops(&project, CONTINUE, &["a.txt"]);
    tree.write("a.txt", "not added\n");
    stops(&project, RESOLVE, &["a.txt"]);
    assert_eq!(tree.read("a.txt"), "not added\n");
    project.git("branch other main");
    project.assert_refused("restack main other --resolve", 1, "resolving");
    tree.sh("git add a.txt; touch new.txt").exits(0);
    stops(&project, CONTINUE, &["new.txt"]);
    tree.git("add new.txt");
    tree.git("reset -q --hard");
    stops(&project, CONTINUE, &["a.txt"]);
    assert!(tree.read("a.txt").contains("<<<<<<<"), "a reset does not drop the commit");

    let before = project.branches();
    project.run("restack --abort").exits(0);
    assert!(!tree.path.exists() && project.branches() == before);
    project.assert_refused("restack --abort", 2, "nothing_to_resolve");
}

#[test]
fn resolutions_outlast_a_commit_garbage_collection_and_the_folder() {
    let project = conflicting();
    let tree = stops(&project, RESOLVE, &["a.txt"]);
    resolve(&tree, "a.txt", "first");
    tree.git("commit -qm 'my own words'");
    stops(&project, CONTINUE, &["c.txt"]);
    std::fs::remove_dir_all(&tree.path).unwrap();
    project.sh("git worktree prune; git gc -q --prune=now").exits(0);
    project.commit_on("b", "late.txt", "late");
    resolve(&stops(&project, CONTINUE, &["c.txt"]), "c.txt", "second");
    tree.run(CONTINUE).exits(0);
    project.assert_stack("main", &[("a", "a"), ("b", "b, late"), ("c", "c")]);
    assert_eq!(project.git("show c:a.txt"), "first");
}

#[test]
fn rerere_remembers() {
    let project = conflicting();
    project.git("config rerere.enabled true");
    resolve(&stops(&project, RESOLVE, &["a.txt"]), "a.txt", "first");
    stops(&project, CONTINUE, &["c.txt"]);
    project.run("restack --abort").exits(0);
    assert_eq!(stops(&project, RESOLVE, &["a.txt"]).read("a.txt"), "first\n");
}

#[test]
fn a_remote_gets_the_whole_stack_or_nothing() {
    let (project, origin, mate) = team();
    super::push_on(&mate, "main", "b.txt", "contested");
    let before = origin.branches();
    let tree = stops(&project, "restack --remote origin --resolve", &["b.txt"]);
    resolve(&tree, "b.txt", "resolved");
    super::push_on(&mate, "c", "mate.txt", "mate");
    project.assert_refused(CONTINUE, 1, "stale_refs");
    assert!(before.contains(&origin.tip("a")));
    project.git("pull -q --ff-only");
    project.run(CONTINUE).exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c, mate")]);
}

#[test]
fn a_merge_commit_s_resolution_and_other_edits_are_carried() {
    let project = Project::stack();
    project.commit("a.txt", "contested");
    project.sh("git switch a; git merge main").exits(1);
    project.write("a.txt", "merged\n");
    project.commit("extra.txt", "merge");
    project.commit_on("main", "news.txt", "news");
    resolve(&stops(&project, RESOLVE, &["a.txt"]), "a.txt", "merged");
    stops(&project, CONTINUE, &["a.txt"]);
    project.run(CONTINUE).exits(0);
    assert_eq!(project.git("show c:a.txt c:extra.txt c:news.txt"), "merged\nmerge\nnews");
}

#[test]
fn a_bare_repository_resolves_too_and_a_clean_stack_needs_no_work_tree() {
    let bare = conflicting().clone_as("bare.git", "--bare");
    resolve(&stops(&bare, RESOLVE, &["a.txt"]), "a.txt", "contested");
    resolve(&stops(&bare, CONTINUE, &["c.txt"]), "c.txt", "second");
    assert_eq!(bare.dropped_by(CONTINUE), ["a: a (empty)"]);

    let project = Project::stack();
    project.run(&format!("{RESTACK} --resolve")).exits(0);
    project.assert_restacked();
}

#[test]
fn a_layer_that_is_added_meanwhile_is_not_left_behind() {
    let project = Project::stack();
    project.commit("a.txt", "contested");
    project.git("switch -q c");
    resolve(&stops(&project, "restack --resolve", &["a.txt"]), "a.txt", "resolved");
    project.git("switch -qc d");
    project.commit("d.txt", "d");
    project.assert_refused(CONTINUE, 1, "stale_refs");
    project.run("restack --resolve").exits(0);
    project.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c"), ("d", "d")]);
}
