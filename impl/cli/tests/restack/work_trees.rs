//! A clean work tree follows its branch, and no work is ever lost.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK};

#[test]
fn clean_work_trees_follow_here_and_elsewhere() {
    let project = Project::stack();
    project.sh("git switch c && git worktree add ../other b").exits(0);
    project.write("notes.txt", "untracked");
    project.run(RESTACK).exits(0);
    project.assert_restacked();
    assert_eq!(project.git("status --porcelain"), "?? notes.txt");
    let other = project.beside("other");
    assert_eq!(
        (other.git("status --porcelain"), other.read("main.txt")),
        ("".into(), "main\n".into())
    );
}

#[test]
fn uncommitted_work_stops_the_restack_before_any_job() {
    let project = Project::stack();
    project.git("worktree add -q ../other b");
    let other = project.beside("other");
    other.write("b.txt", "unsaved");
    assert_snapshot!(project.run(RESTACK).transcript());
    other.git("add b.txt");
    project.assert_refused(RESTACK, 1, "work_tree");
    assert_eq!(other.read("b.txt"), "unsaved");
    assert_eq!(project.json("jobs", 0), serde_json::json!([]));
}

#[test]
fn uncommitted_work_on_a_branch_that_stays_put_is_no_obstacle() {
    let project = Project::stack();
    project.git("rebase -q main a");
    project.write("a.txt", "unsaved");
    project.run(RESTACK).exits(0);
    project.assert_restacked();
    assert_eq!(project.read("a.txt"), "unsaved");
}

#[test]
fn an_untracked_file_in_the_way_is_not_overwritten() {
    let project = Project::stack();
    project.git("switch -q b");
    project.write("main.txt", "mine");
    let document = project.assert_refused(RESTACK, 1, "refused");
    assert!(document["failure"]["message"].as_str().unwrap().contains("main.txt"));
    assert_eq!(project.read("main.txt"), "mine");
    project.assert_tidy();
}

#[test]
fn a_layer_that_git_is_rebasing_is_left_alone() {
    let project = Project::stack();
    project.sh("git rebase --exec false a b").exits(1);
    project.assert_refused(RESTACK, 1, "work_tree");
}
