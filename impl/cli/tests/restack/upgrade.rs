//! Repositories as version 0.1.0 left them, with finished and unfinished jobs.

use crate::project::Project;

fn released(name: &str) -> Project {
    let sandbox = Project::nowhere().beside("");
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1.tar.gz");
    sandbox.finish(sandbox.command("tar").args(["--no-same-owner", "-xzf", archive])).exits(0);
    sandbox.write("go", "");
    sandbox.beside(name)
}

#[test]
fn a_restack_can_be_undone_though_its_refs_are_gone() {
    let project = released("restacked");
    assert_ne!(project.git("for-each-ref refs/stackwright"), "");
    project.git("reflog expire --expire=now --all");
    let jobs = project.json("jobs", 0);
    assert_eq!([0, 1, 2].map(|at| jobs[at]["undoes"].as_u64()), [None, Some(1), None]);
    assert_eq!(project.git("for-each-ref refs/stackwright"), "");

    project.git("gc -q --prune=now");
    project.run("undo").exits(0);
    assert_eq!(project.tip("c"), jobs[0]["branches"][2]["old"]);
    project.git("fsck");
}

#[test]
fn an_undo_gives_back_an_unpushed_commit() {
    let project = released("published");
    project.git("reflog expire --expire=now --all");
    project.run("status").exits(0);
    project.git("gc -q --prune=now");
    project.run("undo").exits(0);
    assert_eq!(project.subjects("c"), "base, a, b, c, unpushed");
    assert_eq!(project.beside("published.git").subjects("c"), "base, a, b, c");
    project.assert_tidy();
}

#[test]
fn local_branches_that_had_yet_to_follow_do_so() {
    let project = released("following");
    project.run("resume").exits(0);
    assert_eq!(project.branches(), project.beside("following.git").branches());
    assert_eq!(project.subjects("c"), "base, main, a, b, c, unpushed");
    project.assert_tidy();
}

#[test]
fn an_unfinished_stack_merge_keeps_its_check() {
    let project = released("merging");
    assert_eq!(project.json("resume", 1)["failure"]["code"], "checks_failed");
    assert_eq!(project.subjects("main"), "base, main, a, b");
    assert!(!project.path.join(".git/stackwright/checks/v1/jobs").exists());
}

#[test]
fn an_unfinished_batch_keeps_its_check_and_an_old_landing_shows_as_unchecked() {
    let project = released("queued");
    project.run("resume").exits(0);
    let entries = project.json("queue list", 0);
    assert_eq!((&entries[0]["state"], &entries[0]["unchecked"]), (&"merged".into(), &true.into()));
    assert_eq!(entries[1]["state"], "ejected");

    // It has been a base, so a landing leaves it where it is.
    let shared = project.tip("shared");
    project.run("queue add shared").exits(0);
    project.run("queue run --until-empty --method squash --check true").exits(0);
    assert_eq!(project.tip("shared"), shared);
    assert_eq!(project.git("show main:a.txt"), "a");
}

#[test]
fn a_batch_in_flight_lands_before_a_chain_opens_behind_it() {
    let project = released("queued");
    project.run("queue add shared").exits(0);
    project.run("queue run --until-empty --slots 3 --check true").exits(0);
    let entries = project.json("queue list", 0);
    assert_eq!([1, 2].map(|entry| entries[entry]["state"] == "merged"), [true; 2], "{entries}");
}

#[test]
fn an_unfinished_job_that_had_no_check_lands_nothing_until_it_is_given_one() {
    let project = released("merging");
    project.sh("rm -r .git/stackwright/checks/v1/jobs").exits(0);
    project.assert_refused("resume", 2, "check_needed");
    project.assert_refused("merge main a b c --through c", 2, "check_needed");
    assert_eq!(project.json("merge main a b c --through c --no-check", 0)["job"], 1);
}

#[test]
fn a_job_that_the_release_began_has_a_report_that_holds() {
    for name in ["restacked", "published", "following", "merging", "queued"] {
        let project = released(name);
        crate::explanation::stories(|| project.stackwright(""));
        project.run("resume");
        crate::explanation::stories(|| project.stackwright(""));
    }
}
