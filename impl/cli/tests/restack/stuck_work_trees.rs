//! A work tree that could not follow its branch cannot be committed from, until it is mended.

use crate::project::Project;

const COMMITS: [&str; 3] = ["commit --allow-empty -m x", "commit -am x", "commit -m x a.txt"];

#[track_caller]
fn assert_nothing_commits(project: &Project) {
    let before = project.branches();
    project.write("a.txt", "edited\n");
    for commit in COMMITS {
        let run = project.sh(&format!("git {commit}")).exits(128);
        assert!(run.stderr.contains("index.lock"), "{}", run.stderr);
    }
    assert_eq!(project.branches(), before);
}

#[track_caller]
fn assert_resume_mends(project: &Project) {
    project.run("resume").exits(0);
    project.assert_restacked();
    project.assert_tidy();
    assert_eq!(project.git("status --porcelain"), " M a.txt");
}

/// A stack whose trunk has a file that cannot be checked out, with `a` checked out.
fn with_failing_filter() -> Project {
    let project = Project::stack();
    project.git("switch -q a");
    project.write(".git/info/attributes", "main.txt filter=remote\n");
    for setting in ["clean cat", "smudge false", "required true"] {
        project.git(&format!("config filter.remote.{setting}"));
    }
    project
}

#[test]
fn a_full_disk_cannot_lead_to_a_commit_that_reverts_the_trunk() {
    let project = Project::stack();
    project.write("large", "line\n".repeat(1 << 20));
    project.commit("later.txt", "later");
    project.git("switch -q a");
    // An odd number of blocks, so the file is cut in the middle of a page.
    let run = project.sh("ulimit -f 2001; stackwright restack main a b c").exits(1);
    assert!(run.stderr.contains("stays locked"), "{}", run.stderr);
    assert!(run.stderr.contains("`stackwright resume`"), "{}", run.stderr);
    assert_nothing_commits(&project);
    assert_resume_mends(&project);
}

#[test]
fn a_failing_filter_locks_only_the_work_tree_that_it_stopped() {
    let project = with_failing_filter();
    project.git("worktree add -q ../top c");
    project.git("config extensions.worktreeConfig true");
    let top = project.beside("top");
    top.git("config --worktree filter.remote.smudge cat");
    assert_eq!(project.json("restack main a b c", 1)["failure"]["code"], "work_tree");
    assert_eq!(project.json("resume", 1)["failure"]["code"], "work_tree");
    assert_nothing_commits(&project);
    assert_eq!(top.read("main.txt"), "main\n");
    top.git("switch -qc onward");
    top.commit("onward.txt", "onward");

    project.git("config filter.remote.smudge cat");
    assert_resume_mends(&project);
}

#[test]
fn resume_mends_a_work_tree_that_no_job_in_the_store_knows_of() {
    let project = with_failing_filter();
    project.run("--store ../other.sqlite restack main a b c").exits(1);
    project.git("config filter.remote.smudge cat");
    project.run("resume").exits(0);
    assert_eq!(project.git("status --porcelain"), "");
    project.commit("more.txt", "more");
    assert_eq!(project.git("show HEAD:main.txt"), "main");
}
