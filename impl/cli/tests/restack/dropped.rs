//! A restack names every commit that it drops, with why.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK, dropped};

const EVERY_KIND: [&str; 5] = [
    "a: a (landed)",
    "b: undone (reverted)",
    "c: b (replaced)",
    "c: merge (merge)",
    "c: twice (empty)",
];

fn with_every_kind() -> Project {
    let project = Project::init("");
    project.git("switch -qc a");
    project.commit("a.txt", "a");
    project.git("switch -qc b");
    project.commit("undone.txt", "undone");
    project.commit("b.txt", "b");
    project.commit_on("main", "main.txt", "main");
    project.sh("git switch -c c b; git merge main -m merge").exits(0);
    project.commit("twice.txt", "twice");
    project.commit("c.txt", "c");
    project.amend("b", "b.txt", "amended");
    project.sh("echo twice >twice.txt; git add .; git commit -m also").exits(0);
    project.sh("git switch main; git cherry-pick a b~2; git revert HEAD").exits(0);
    project
}

#[test]
fn each_is_named_in_text_and_json_and_for_a_dry_run() {
    let project = with_every_kind();
    let dry_run = format!("{RESTACK} --dry-run");
    let planned = project.json(&dry_run, 0);
    assert_eq!(dropped(&planned), EVERY_KIND);
    assert_eq!(planned["dropped"][0]["commit"], project.tip("a"));
    assert_snapshot!(project.run(&dry_run).transcript() + &project.run(RESTACK).transcript());
    assert!(!project.run("undo").exits(0).stdout.contains("Dropped"));
    assert_eq!(project.json(RESTACK, 0)["dropped"], planned["dropped"]);
}

#[test]
fn whichever_command_finishes_the_job_names_them() {
    for (finish, trunk_moves) in [(RESTACK, false), (RESTACK, true), ("resume", false)] {
        let project = with_every_kind();
        project.write(".git/refs/heads/b.lock", "");
        project.assert_refused(RESTACK, 1, "locked");
        std::fs::remove_file(project.path.join(".git/refs/heads/b.lock")).unwrap();
        if trunk_moves {
            project.commit("later.txt", "later");
        }
        let document = project.json(finish, 0);
        assert_eq!(dropped(document.pointer("/jobs/0").unwrap_or(&document)), EVERY_KIND);
    }
}

#[test]
fn the_right_one_is_named_among_commits_with_one_author_second_and_message() {
    let project = Project::init("");
    project.git("switch -qc a");
    project.sh("for n in 1 2 3; do echo $n >$n; git add .; git commit -m Bump; done").exits(0);
    project.sh("git switch main; echo 2 >2; echo >other; git add .; git commit -m 2").exits(0);
    let second = project.tip("a~");
    let document = project.json("restack main a", 0);
    assert_eq!(dropped(&document).len(), 1);
    assert_eq!(document["dropped"][0]["commit"], second);
}

#[test]
fn a_subject_cannot_steer_the_terminal() {
    let project = Project::init("");
    project.git("switch -qc a");
    project.commit("a.txt", "red\u{1b}[31m\u{202e}");
    project.sh("git switch main; git merge --squash a; git commit -m squash").exits(0);
    let text = project.run("restack main a").exits(0).stdout;
    assert!(text.ends_with(" red\\u{1b}[31m\\u{202e}\n"), "{text}");
}
