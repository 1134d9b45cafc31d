//! Trees, moves, syncs and conflicts that are resolved in a work tree.

mod autostash;
#[cfg(target_os = "linux")]
mod kills;
mod moves;
#[cfg(target_os = "linux")]
mod progress;
mod publishing;
mod resets;
mod resolving;
mod rollbacks;
mod syncing;
mod teammates;
mod week;

use serde_json::Value;

use crate::project::Project;

/// A stack on `origin`, with `c` checked out, and a teammate's clone.
fn team() -> (Project, Project, Project) {
    let project = Project::stack();
    let origin = project.publish();
    project.git("switch -q c");
    let mate = origin.clone_as("mate", "");
    mate.sh("git config user.name Mate; git config user.email mate@example.com").exits(0);
    (project, origin, mate)
}

fn push_on(mate: &Project, branch: &str, file: &str, line: &str) {
    mate.sh(&format!("git fetch -q; git switch -q {branch}; git reset -q --hard @{{u}}")).exits(0);
    mate.commit(file, line);
    mate.git("push -q");
}

/// A teammate's branch `feat` on `origin`, fetched here.
fn their_branch(project: &Project, mate: &Project) {
    mate.git("switch -qc feat main");
    mate.commit("feat.txt", "theirs");
    mate.git("push -qu origin feat");
    project.git("fetch -q");
}

/// Lands a layer as a forge does, and deletes its branch there.
fn land(mate: &Project, merge: &str, layer: &str) {
    mate.sh(&format!(
        "git fetch -q; git switch -q main; git reset -q --hard @{{u}}; git merge {merge} origin/{layer}
         git diff --cached --quiet || git commit -qm 'land {layer}'; git push -q origin main :{layer}"
    ))
    .exits(0);
}

/// Runs a command that moves branches, undoes it, and redoes it. Each side must be back each time.
#[track_caller]
fn undoably(project: &Project, words: &str, sides: &[&Project]) -> Value {
    let look = || Vec::from_iter([project].iter().chain(sides).map(|it| it.branches()));
    let (before, document, after) = (look(), project.json(words, 0), look());
    assert_ne!(before, after);
    let undo = project.json("undo", 0)["job"].clone();
    assert_eq!(look(), before);
    project.json(&format!("undo {undo}"), 0);
    assert_eq!(look(), after);
    project.assert_tidy();
    document
}

/// The work tree in which a command has stopped.
#[track_caller]
fn stops(project: &Project, words: &str, files: &[&str]) -> Project {
    let failure = project.assert_refused(words, 1, "conflict")["failure"].take();
    assert_eq!(failure["files"], serde_json::json!(files), "{failure:#}");
    project.beside(failure["work_tree"].as_str().unwrap())
}

fn resolve(tree: &Project, file: &str, line: &str) {
    tree.write(file, format!("{line}\n"));
    tree.git("add --update");
}
