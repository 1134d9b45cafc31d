//! Names and paths cannot forge or reorder a line of the output.

use crate::project::Project;

const BRANCH: &str = "fix\u{202e}txt";

/// All that a command prints.
fn printed(project: &Project, arguments: &[&str]) -> String {
    let output = project.command(arguments).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_file_name_forges_no_row_and_a_branch_name_reverses_none() {
    let project = Project::new();
    let file = r#""a\nmerged   forged""#;
    project.commits(&[(BRANCH, "main", file, "one"), ("first", "main", file, "two")]);
    assert!(printed(&project, &["queue", "add", "first", BRANCH]).contains(r"fix\u{202e}txt"));
    project.drain(0, "true");
    let list = printed(&project, &["queue", "list"]);
    assert_eq!(list.lines().count(), 2, "{list}");
    assert!(list.contains(r"fix\u{202e}txt"), "{list}");

    project.sh(&format!("git checkout -q {BRANCH}"));
    for command in [&["queue", "list"][..], &["status"], &["restack", "main", BRANCH]] {
        let said = printed(&project, command);
        assert!(said.contains(r"a\nmerged   forged") && !said.contains('\u{202e}'), "{said}");
    }
    assert!(printed(&project, &["queue", "list", "--json"]).contains(r"fix\u202etxt"));
    assert_eq!(project.entries()[1]["branch"], BRANCH);
}

#[test]
fn an_argument_forges_no_line_of_an_error() {
    let project = Project::new();
    let odd = "a\nhint: forged\u{202e}";
    for command in [
        &["queue", "add", odd][..],
        &["queue", "remove", odd],
        &["restack", "main", odd],
        &["restack", odd, odd],
        &["-C", odd, "status"],
        &["serve", "--config", odd],
    ] {
        let said = printed(&project, command);
        assert!(said.contains(r"a\nhint: forged\u{202e}"), "{command:?}: {said}");
    }
}
