//! `merge` on a stack.

use serde_json::json;

use crate::project::{CHECK, Project, eventually, text};

/// The first layer's two commits edit one line, and `main` has moved on.
fn stack(top: &str) -> Project {
    let project = Project::new();
    project.commits(&[
        ("one", "main", "one", "draft"),
        ("one", "one", "one", "final"),
        ("two", "one", "two", ""),
        ("top", "two", top, ""),
    ]);
    project.sh("touch moved && git add . && git commit -qm moved");
    project
}

fn merge<'a>(through: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["merge", "main", "one", "two", "top", "--through", through], more].concat()
}

#[test]
fn lands_only_the_prefix_and_tests_each_layer() {
    for method in ["rebase", "merge", "squash"] {
        let project = stack("top");
        let top = project.tip("top");
        let done = project.expect(0, &merge("two", &["--check", CHECK, "--method", method]));
        assert_eq!(
            (&done["state"], &done["merged"]),
            (&json!("completed"), &json!(["one", "two"]))
        );
        assert_eq!((project.files().as_str(), project.tip("top")), ("moved one readme two", top));
        assert_eq!(project.read("passed").trim(), project.sh("git rev-parse main@{1} main"));
        project.assert_tidy();
    }
}

#[test]
fn a_red_layer_stops_the_merge_and_a_later_one_tests_it_afresh() {
    let project = stack("bad");
    let check = format!(r#"test -f "$OUT/mended" || {{ {CHECK}; }}"#);
    let arguments = merge("top", &["--check", &check]);
    for _ in 0..2 {
        let stopped = project.expect(1, &arguments);
        assert_eq!(stopped["failure"]["code"], "checks_failed");
        assert_eq!(stopped["merged"], json!(["one", "two"]));
        assert!(std::fs::exists(text(&stopped["failure"]["log"])).unwrap());
        assert_eq!(project.files(), "moved one readme two");
        project.sh("git rebase -q --onto two top~ top && git checkout -q main");
    }
    project.sh("touch ../mended");
    project.expect(0, &arguments);
    assert_eq!(project.files(), "bad moved one readme two");
}

#[test]
fn a_killed_merge_keeps_its_check_when_it_is_run_again_without() {
    let project = stack("bad");
    let check = format!(r#"test -f "$OUT/began" || {{ touch "$OUT/began"; sleep 600; }}; {CHECK}"#);
    let killed = project.spawn(&merge("top", &["--check", &check]));
    eventually("the check begins", || project.path("began").exists());
    drop(killed);
    assert_eq!(project.expect(1, &merge("one", &[]))["failure"]["code"], "job_active");
    assert_eq!(project.expect(1, &["queue", "add", "two"])["failure"]["code"], "job_active");

    let stopped = project.expect(1, &merge("top", &[]));
    assert_eq!(
        (&stopped["job"], &stopped["failure"]["code"]),
        (&json!(1), &json!("checks_failed"))
    );
    assert_eq!(project.files(), "moved one readme two");
    project.assert_tidy();
}

#[test]
fn resume_finishes_a_killed_merge_under_its_check() {
    let project = stack("bad");
    let check = format!(r#"test -f "$OUT/began" || {{ touch "$OUT/began"; sleep 600; }}; {CHECK}"#);
    let killed = project.spawn(&merge("top", &["--check", &check]));
    eventually("the check begins", || project.path("began").exists());
    drop(killed);
    assert_eq!(project.expect(1, &["resume"])["failure"]["code"], "checks_failed");
    assert_eq!(project.files(), "moved one readme two");
}

#[test]
fn a_conflict_or_a_dirty_trunk_moves_nothing() {
    let project = stack("top");
    project.sh("echo edit > readme");
    assert_eq!(project.expect(1, &merge("two", &["--check", CHECK]))["failure"]["code"], "refused");
    project.sh("echo other > one && git add . && git commit -qm clash");
    let refs = project.sh("git for-each-ref");
    let failure = &project.expect(1, &merge("two", &["--check", CHECK]))["failure"];
    assert!(text(&failure["message"]).ends_with("of `one` conflicts in one"), "{failure}");
    assert_eq!(project.sh("git for-each-ref"), refs);
}

#[test]
fn a_stack_that_is_misnamed_or_queued_is_not_admitted() {
    let project = stack("top");
    for (arguments, code) in [
        (&["merge", "main", "one", "--through", "two"][..], "usage"),
        (&["merge", "main", "one", "--through", "main"], "usage"),
        (&["merge", "main", "one", "gone", "--through", "one"], "unknown_branch"),
        (&["merge", "main", "one", "one", "--through", "one"], "repeated_branch"),
        (&["merge", "main", "two", "one", "--through", "two"], "out_of_order"),
    ] {
        assert_eq!(project.expect(2, arguments)["failure"]["code"], code, "{arguments:?}");
    }
    project.expect(0, &["queue", "add", "top"]);
    assert_eq!(project.expect(1, &merge("one", &[]))["failure"]["code"], "queued");
    assert_eq!(project.files(), "moved readme");
}

#[test]
fn an_old_version_of_an_amended_layer_never_lands() {
    let project = stack("top");
    project.sh("git switch -q one && echo amended > one && git commit -qa --amend --no-edit");
    project.sh("git switch -q main");
    assert_eq!(
        project.expect(1, &merge("two", &["--check", CHECK]))["failure"]["code"],
        "unhealthy"
    );
    assert_eq!(project.files(), "moved readme");
    project.expect(0, &["restack", "main", "one", "two", "top"]);
    project.expect(0, &merge("two", &["--check", CHECK]));
    assert_eq!(project.sh("cat one"), "amended");
}
