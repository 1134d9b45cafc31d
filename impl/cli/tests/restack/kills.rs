//! SIGKILL before each of the binary's changes to the file system, in turn.

use std::fs;
use std::process::{Command, Stdio};

use crate::explanation::stories;
use crate::kill_at_step::{Ending, kill_at_step, kill_at_step_counting};
use crate::project::{Project, files};

fn two_layers() -> Project {
    let project = Project::in_memory().with_main("");
    for layer in ["a", "b"] {
        project.git(&format!("switch -qc {layer}"));
        project.commit(&format!("{layer}.txt"), layer);
    }
    project.commit_on("main", "base.txt", "main");
    project
}

fn copy(template: &Project) -> Project {
    let copy = template.beside("copy");
    let _there_is_none_yet = fs::remove_dir_all(&copy.path);
    for file in files(&template.path) {
        let name = file.strip_prefix(&template.path).unwrap();
        copy.write(name.to_str().unwrap(), fs::read(&file).unwrap());
    }
    fs::create_dir_all(copy.path.join("refs")).unwrap();
    copy
}

/// Each layer's tree. A commit's id depends on the time, and its tree does not.
fn trees(project: &Project) -> String {
    project.git("rev-parse a^{tree} b^{tree}")
}

type Killer = fn(&mut Command, usize) -> Ending;

/// Half of all steps are SQLite's writes of single pages, which are alike for every command.
fn kill_outside_sqlite(command: &mut Command, step: usize) -> Ending {
    kill_at_step_counting(command, step, |path| !path.to_string_lossy().contains("jobs.sqlite"))
}

/// Kills `words` at every step. Plain git must see all old or all new, and one more run must finish.
fn survives(kill: Killer, template: &Project, words: &str, check: impl Fn(&Project)) {
    let whole = copy(template);
    whole.run(words).exits(0);
    let (old, new) = (trees(template), trees(&whole));
    let (mut left_old, mut left_new, mut crashes) = (0, 0, 0);
    for step in 0.. {
        let project = copy(template);
        let mut command = project.stackwright(words);
        if let Ending::Exited(code) = kill(command.stdout(Stdio::null()), step) {
            assert_eq!(code, 0);
            break;
        }
        println!("killed at step {step}");
        let seen = trees(&project);
        assert!(seen == old || seen == new, "torn");
        *if seen == old { &mut left_old } else { &mut left_new } += 1;
        project.run(words).exits(0);
        assert_eq!(trees(&project), new);
        project.assert_tidy();
        check(&project);
        crashes += stories(|| project.stackwright("")).concat().matches(" crashes").count();
    }
    assert!(crashes > 10, "the reports show only {crashes} of the kills");
    assert!(
        left_old > 10 && left_new > 10,
        "{left_old} kills before the commit point, {left_new} after"
    );
}

#[test]
#[ignore = "nightly"]
fn nightly_a_bare_repository_survives_every_kill() {
    let bare = two_layers().clone_as("bare.git", "--bare");
    survives(kill_at_step, &bare, "restack main a b", |project| {
        assert_eq!(project.subjects("b"), "base, main, a, b");
    });
}

#[test]
#[ignore = "nightly"]
fn nightly_a_checked_out_layer_survives_every_kill() {
    let project = two_layers();
    project.git("switch -q b");
    project.write("notes.txt", "untracked");
    survives(kill_at_step, &project, "restack", |project| {
        assert_eq!(project.git("status --porcelain"), "?? notes.txt");
        assert_eq!(project.read(".git/logs/refs/heads/b").matches("stackwright").count(), 1);
    });
}

#[test]
#[ignore = "nightly"]
fn nightly_an_undo_survives_every_kill() {
    let project = two_layers();
    project.git("switch -q b");
    project.run("restack").exits(0);
    survives(kill_outside_sqlite, &project, "undo", |project| {
        assert_eq!(project.git("status --porcelain"), "");
    });
}
