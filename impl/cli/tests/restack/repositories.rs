//! Each kind of repository works, or gets a clear refusal.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK};

fn with_layers(clone: Project) -> Project {
    clone.sh("for layer in a b c; do git branch $layer origin/$layer; done").exits(0);
    clone
}

#[test]
fn reftables_work() {
    let probe = Project::nowhere().beside("");
    if probe.sh("git init --ref-format=reftable probe").code != 0 {
        return eprintln!("skipped: reftables need git 2.45");
    }
    let project = Project::init("--ref-format=reftable").with_stack();
    project.amend("a", "a.txt", "amended");
    let before = project.branches();
    project.run("restack").exits(0);
    project.assert_restacked();
    project.assert_tidy();
    assert_eq!(project.git("status --porcelain"), "");

    project.write(".git/reftable/tables.list.lock", "");
    let stopped = project.assert_refused("undo", 1, "locked");
    assert!(stopped["failure"]["lock"].as_str().unwrap().ends_with("tables.list.lock"));
    project.sh("rm .git/reftable/tables.list.lock").exits(0);
    project.run("undo").exits(0);
    assert_eq!(project.branches(), before);
}

#[test]
fn sha_256_is_refused() {
    let project = Project::init("--object-format=sha256").with_stack();
    project.assert_refused(RESTACK, 2, "unsupported_repository");
    assert_snapshot!(project.run(RESTACK).transcript());
}

#[test]
fn a_shallow_clone_works_once_it_reaches_the_fork() {
    let project = Project::init("");
    project.commit("base.txt", "older");
    project.commit("base.txt", "fork");
    let project = project.with_stack();
    let clone = with_layers(project.clone_as("clone", "--depth 1 --no-single-branch"));
    clone.assert_refused(RESTACK, 1, "shallow_clone");
    assert_snapshot!(clone.run(RESTACK).transcript());
    clone.git("fetch -q --depth 2");
    assert_eq!(clone.git("rev-parse --is-shallow-repository"), "true");
    clone.git("switch -q b");
    clone.run("restack").exits(0);
    clone.assert_restacked();
}

#[test]
fn a_partial_clone_fetches_what_it_needs_or_says_that_it_cannot() {
    let project = Project::init("");
    let text = |first, last| format!("{first}\n2\n3\n4\n5\n{last}");
    project.commit("shared.txt", &text(1, 6));
    let project = project.with_stack();
    project.commit("shared.txt", &text(0, 6));
    project.commit_on("c", "shared.txt", &text(1, 7));
    project.sh("git switch main && git config uploadpack.allowFilter true").exits(0);
    let clone = with_layers(project.clone_as("clone", "--filter=blob:none"));

    project.beside("").sh("mv repo away").exits(0);
    clone.assert_refused(RESTACK, 1, "partial_clone");
    project.beside("").sh("mv away repo").exits(0);
    clone.run(RESTACK).exits(0);
    assert_eq!(clone.git("show c:shared.txt"), text(0, 7));
}

#[test]
fn work_trees_share_their_jobs() {
    let project = Project::stack();
    project.git("worktree add -q ../other b");
    let other = project.beside("other");
    other.write("deep/folder/file", "");
    other.run("-C deep/folder restack").exits(0);
    project.assert_restacked();
    assert_eq!(project.json("jobs", 0)[0]["state"], "completed");
}
