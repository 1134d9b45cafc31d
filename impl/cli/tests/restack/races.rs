//! Other programs at work in the same repository.

use std::process::Stdio;

use crate::project::{Project, RESTACK};

#[test]
fn simultaneous_runs_restack_once() {
    let project = Project::stack();
    let start =
        |_| project.stackwright(RESTACK).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let runs = Vec::from_iter((0..4).map(start));
    let codes = Vec::from_iter(runs.into_iter().map(|run| run.unwrap().wait().unwrap().code()));
    assert!(codes.contains(&Some(0)) && codes.iter().all(|code| matches!(code, Some(0 | 1))));
    project.assert_restacked();
    assert_eq!(project.git("reflog --format=%gs b").matches("stackwright").count(), 1);
    project.run("resume").exits(0);
    project.assert_tidy();
}

#[test]
fn no_push_is_lost_while_git_packs_refs_and_collects_garbage() {
    let bare = Project::stack().clone_as("bare.git", "--bare");
    let append = "append() { old=$(git rev-parse $1); \
                  git update-ref refs/heads/$1 $(git commit-tree -p $old -m $2 $old^{tree}) $old; }";
    let rival = format!(
        "{append}; for n in 1 2 3 4 5 6 7 8; do append main main$n; \
         append c pushed$n && echo pushed$n; git pack-refs --all; git gc -q; done"
    );
    let mut command = bare.command("sh");
    let mut rival =
        command.args(["-c", &rival]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while rival.try_wait().unwrap().is_none() {
        let run = bare.run(RESTACK);
        assert!(matches!(run.code, 0 | 1), "{}", run.stderr);
        bare.sh("git merge-base --is-ancestor a b && git merge-base --is-ancestor b c").exits(0);
    }
    let pushed = String::from_utf8(rival.wait_with_output().unwrap().stdout).unwrap();
    bare.run(RESTACK).exits(0);
    let in_c = Vec::from_iter(["c"].into_iter().chain(pushed.lines())).join(", ");
    bare.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", &in_c)]);
    bare.git("fsck");
    bare.run("resume").exits(0);
    bare.assert_tidy();
}
