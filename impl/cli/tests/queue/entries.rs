//! Adding, removing and listing entries.

use crate::project::{CHECK, Project, eventually};

/// Leaves the entries in a batch that no process is running.
pub(crate) fn abandon_a_batch(project: &Project, check: &str) {
    let _killed = project.spawn(&["queue", "run", "--check", check]);
    eventually("the check begins", || project.path("began").exists());
}

pub(crate) const HANGS: &str = r#"touch "$OUT/began"; sleep 600"#;

#[test]
fn bad_input_queues_nothing() {
    let project = Project::new();
    project.branches(&["a"]);
    for (arguments, code) in [
        (&["queue", "add", "a", "missing"][..], "unknown_branch"),
        (&["queue", "add", "a", "no..name"], "unknown_branch"),
        (&["queue", "add", "a", "--base", "missing"], "unknown_branch"),
        (&["queue", "add", "a", "a"], "repeated_branch"),
        (&["queue", "add", "a", "main"], "repeated_branch"),
        (&["queue", "add", "mq/staging/main"], "invalid_branch"),
        (&["queue", "remove", "a"], "not_queued"),
        (&["queue", "run", "--batch", "0"], "usage"),
        (&["queue", "run", "--batch", "65"], "usage"),
        (&["queue", "run", "--check", " "], "usage"),
        (&["queue", "run", "--check", "true", "--check-timeout", "soon"], "usage"),
    ] {
        assert_eq!(project.expect(2, arguments)["failure"]["code"], code, "{arguments:?}");
    }
    assert_eq!(project.states(), "");
}

#[test]
fn adding_again_keeps_the_place_unless_the_head_moved() {
    let project = Project::queued(&["a", "b"]);
    assert_eq!(project.expect(0, &["queue", "add", "a"])[0]["already"], true);
    assert_eq!(project.states(), "a:queued b:queued");
    project.commits(&[("a", "a", "more", "")]);
    project.expect(0, &["queue", "add", "a"]);
    project.drain(0, CHECK);
    assert_eq!(project.states(), "a:removed b:merged a:merged");
    assert_eq!(project.files(), "a b more readme");
}

#[test]
fn an_entry_in_an_abandoned_batch_can_be_removed_or_queued_again() {
    let project = Project::queued(&["a", "b", "c"]);
    abandon_a_batch(&project, HANGS);
    assert_eq!(project.expect(0, &["queue", "remove", "a"])[0]["state"], "removed");
    project.sh("rm ../began");
    abandon_a_batch(&project, HANGS);
    project.commits(&[("b", "b", "more", "")]);
    project.expect(0, &["queue", "add", "b"]);
    assert_eq!(project.states(), "a:removed b:removed c:queued b:queued");
    project.drain(0, CHECK);
    assert_eq!(project.files(), "b c more readme");
    project.assert_tidy();
}

#[test]
fn a_commit_pushed_after_queueing_is_neither_tested_nor_landed() {
    let project = Project::queued(&["a", "b"]);
    project.commits(&[("a", "a", "unapproved", "")]);
    project.drain(0, r#"! test -f unapproved || touch "$OUT/staged""#);
    assert_eq!(project.states(), "a:removed b:merged");
    assert_eq!(
        project.entries()[0]["reason"],
        "its branch moved or was deleted after it was queued"
    );
    assert!(!project.path("staged").exists());
    assert_eq!(project.files(), "b readme");
}

#[test]
fn a_waiting_run_takes_new_entries_and_stops_cleanly() {
    let project = Project::new();
    let mut run = project.spawn(&["queue", "run", "--check", CHECK]);
    project.branches(&["a"]);
    project.expect(0, &["queue", "add", "a"]);
    eventually("it lands", || project.states() == "a:merged");
    assert_eq!(run.terminate(), Some(0));
}

#[test]
fn a_branchs_name_reaches_no_shell() {
    let project = Project::new();
    let name = "ü/$(touch${IFS}$OUT/ran);'x";
    project.commits(&[(name, "main", "file", "")]);
    project.expect(0, &["queue", "add", name]);
    project.drain(0, CHECK);
    assert_eq!(project.states(), format!("{name}:merged"));
    assert!(!project.path("ran").exists());
}
