//! Unfinished jobs, and undoing finished ones.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK};

const LOCK: &str = ".git/refs/heads/b.lock";

/// A stack whose restack a foreign lock has stopped, and the lock since removed.
fn interrupted() -> Project {
    let project = Project::stack();
    project.write(LOCK, "");
    project.assert_refused(RESTACK, 1, "locked");
    std::fs::remove_file(project.path.join(LOCK)).unwrap();
    project
}

#[test]
fn a_foreign_lock_is_named_and_kept_and_the_job_resumes() {
    let project = Project::stack();
    project.write(LOCK, "someone's");
    let stopped = project.run(RESTACK).transcript() + &project.run("status").transcript();
    assert_snapshot!(stopped);
    assert_eq!(project.read(LOCK), "someone's");
    std::fs::remove_file(project.path.join(LOCK)).unwrap();
    assert_eq!(project.json(RESTACK, 0)["job"], 1);
    project.assert_restacked();
    project.assert_tidy();
}

#[test]
fn running_again_restacks_onto_the_trunk_as_it_is_now() {
    let project = interrupted();
    project.commit("later.txt", "later");
    project.git("switch -q c");
    assert_eq!(project.json("restack", 0)["job"], 2);
    project.assert_restacked();
}

#[test]
fn a_commit_made_meanwhile_is_never_overwritten() {
    for (command, exit, state) in [("resume", 1, "stale_refs"), (RESTACK, 0, "completed")] {
        let project = interrupted();
        project.commit_on("b", "b.txt", "more b");
        assert_eq!(project.json(command, exit)["state"], state);
        assert_eq!(project.subjects("a..b"), "b, more b");
        project.assert_tidy();
    }
}

#[test]
fn another_restack_of_the_same_branches_must_wait() {
    let project = interrupted();
    assert_eq!(project.assert_refused("restack main a b", 1, "job_active")["failure"]["job"], 1);
    project.assert_refused("undo", 1, "job_active");
    assert_snapshot!(project.run("resume").transcript() + &project.run("resume").transcript());
    project.assert_restacked();
}

#[test]
fn cancelling_moves_nothing_and_frees_the_branches() {
    let project = interrupted();
    let before = project.branches();
    assert_snapshot!(project.run("cancel 1").transcript());
    assert_eq!(project.json("cancel 1", 0)["state"], "cancelled");
    assert_eq!(project.branches(), before);
    project.assert_tidy();
    project.run("restack main a b").exits(0);
    project.assert_refused("cancel 2", 1, "job_ended");
    project.assert_refused("undo 1", 2, "nothing_to_undo");
}

#[test]
fn undo_puts_branches_and_work_trees_back_once() {
    let project = Project::stack();
    project.git("switch -q c");
    let before = project.branches();
    project.run(RESTACK).exits(0);
    let transcript = ["undo", "undo", "jobs"].map(|words| project.run(words).transcript());
    assert_snapshot!(transcript.concat());
    assert_eq!(project.branches(), before);
    assert_eq!(project.git("status --porcelain"), "");
    project.assert_tidy();

    project.run("restack").exits(0);
    project.assert_restacked();
}

#[test]
fn undo_never_discards_later_work() {
    let project = Project::stack();
    project.run(RESTACK).exits(0);
    project.git("switch -q b");
    project.write("b.txt", "unsaved");
    project.assert_refused("undo", 1, "work_tree");
    project.git("commit -qam later");
    project.assert_refused("undo", 1, "stale_refs");
}

#[test]
fn undo_works_after_garbage_collection_and_can_be_undone() {
    let bare = Project::stack().clone_as("bare.git", "--bare");
    let before = bare.branches();
    bare.run(RESTACK).exits(0);
    let after = bare.branches();
    bare.git("gc -q --prune=now");
    bare.run("undo 1").exits(0);
    assert_eq!(bare.branches(), before);
    bare.git("gc -q --prune=now");
    bare.run("undo 2").exits(0);
    assert_eq!(bare.branches(), after);
    bare.git("fsck");
}

#[test]
fn resume_and_cancel_take_up_a_stack_merge_with_its_check() {
    for (command, landed) in [("resume", "base, main, a"), ("cancel 2", "base, main")] {
        let project = Project::stack();
        project.run(RESTACK).exits(0);
        let check = "mkdir \"$HOME/once\" && kill -9 $(cat \"$HOME/pid\") && sleep 600 || touch \"$HOME/again\"";
        let merge = format!("stackwright merge main a b c --through a --check '{check}'");
        project.sh(&format!("echo $$ > \"$HOME/pid\"; exec {merge}")).exits(-1);
        project.assert_refused("undo 1", 1, "job_active");
        project.run(command).exits(0);
        assert_eq!(project.subjects("main"), landed);
        assert!(command != "resume" || project.beside("again").path.exists());
    }
}
