//! SIGKILL before each change to the file system, in turn.

use std::process::Stdio;

use super::{land, push_on, resolve, stops};
use crate::kill_at_step::{Ending, kill_at_step_counting};
use crate::project::Project;

/// A tree does not depend on the time, as a commit's id does.
fn trees(project: &Project) -> String {
    project.git("for-each-ref '--format=%(refname) %(tree)' refs/heads")
}

/// Plain git must see all old or all new, and one more run must finish. `exits` are that run's codes.
fn survives(project: &Project, words: &str, exits: &[i32]) {
    let sandbox = project.beside("");
    sandbox.sh("tar cf saved.tar --exclude=saved.tar .; true");
    let restore = || sandbox.sh("rm -rf repo origin.git .local; tar xf saved.tar").exits(0);
    let old = trees(project);
    project.run(words).exits(0);
    let rest = || project.sh("git status --porcelain --branch; git config --local --list").stdout;
    let (new, finished, mut seen) = (trees(project), rest(), [0, 0]);
    for step in 0.. {
        restore();
        let mut command = project.stackwright(words);
        let counts = |path: &std::path::Path| !path.to_string_lossy().contains("jobs.sqlite");
        if let Ending::Exited(code) =
            kill_at_step_counting(command.stdout(Stdio::null()), step, counts)
        {
            assert_eq!(code, 0);
            break;
        }
        let now = trees(project);
        assert!(now == old || now == new, "torn at step {step}");
        seen[usize::from(now == new)] += 1;
        let again = project.run(words);
        assert!(exits.contains(&again.code), "step {step}: {}", again.stderr);
        assert_eq!((trees(project), rest()), (new.clone(), finished.clone()), "step {step}");
        assert_eq!(project.git("status --porcelain"), "", "step {step}");
        project.assert_tidy();
    }
    assert!(seen[0] > 5 && seen[1] > 5, "{seen:?} kills before and after the commit point");
}

#[test]
#[ignore = "nightly"]
fn nightly_a_sync_survives_every_kill() {
    let project = Project::in_memory().with_main("").with_stack();
    let mate = project.publish().clone_as("mate", "");
    // The probe kills `sync --push`, whose remote must outlive it.
    project.git("switch -q a");
    land(&mate, "--squash", "a");
    push_on(&mate, "b", "mate.txt", "mate");
    survives(&project, "sync", &[0]);
}

#[test]
#[ignore = "nightly"]
fn nightly_a_move_survives_every_kill() {
    survives(&Project::in_memory().with_main("").with_stack(), "move b --onto main", &[0]);
}

#[test]
#[ignore = "nightly"]
fn nightly_a_resolution_survives_every_kill() {
    let project = Project::in_memory().with_main("").with_stack();
    project.commit("b.txt", "contested");
    resolve(&stops(&project, "restack main a b c --resolve", &["b.txt"]), "b.txt", "resolved");
    // After the very last step there is nothing left to carry on with.
    survives(&project, "restack --continue", &[0, 2]);
}
