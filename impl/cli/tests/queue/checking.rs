//! Where the check comes from, and that nothing lands without one unasked.

use serde_json::json;

use crate::entries::{HANGS, abandon_a_batch};
use crate::project::{CHECK, Project, eventually, text};
use crate::service::Service;

const RUN: [&str; 3] = ["queue", "run", "--until-empty"];

fn set_check(project: &Project, check: &str) {
    let status = project.program("git").args(["config", "stackwright.check", check]).status();
    assert!(status.unwrap().success());
}

#[test]
fn with_no_check_nothing_lands() {
    let project = Project::queued(&["bad"]);
    project.branches(&["worse"]);
    for blank in [None, Some(" ")] {
        blank.inspect(|blank| set_check(&project, blank));
        for command in [&RUN[..], &["merge", "main", "worse", "--through", "worse"]] {
            assert_eq!(project.expect(2, command)["failure"]["code"], "check_needed");
        }
    }
    assert_eq!((project.files().as_str(), project.states().as_str()), ("readme", "bad:queued"));
}

#[test]
fn a_service_with_no_check_only_watches_and_says_so() {
    let project = Project::queued(&["bad"]);
    project.branches(&["a"]);
    project.sh("git commit -q --allow-empty -m moved");
    let service = Service::start(&project, "");
    let merge = json!({ "trunk": "main", "layers": ["a"], "through": "a" });
    assert_eq!(service.post("merge", merge).json(409)["failure"]["code"], "check_needed");
    // The workers have made a whole round by the time that a restack has ended.
    let restack = service.post("restack", json!({ "trunk": "main", "layers": ["a"] }));
    assert_eq!(service.ended(restack)["state"], "completed");
    assert!(text(&service.get("/api/v1/overview").json(200)["problems"][0]).contains("no check"));
    assert_eq!(project.states(), "bad:queued");

    project.drain(0, CHECK);
    assert_eq!((project.files().as_str(), project.states().as_str()), ("readme", "bad:ejected"));
}

#[test]
fn the_repository_s_check_judges_every_way_of_landing() {
    let project = Project::queued(&["a", "bad-1"]);
    project.branches(&["bad-2", "bad-3"]);
    set_check(&project, CHECK);
    project.expect(0, &RUN);
    let stopped = project.expect(1, &["merge", "main", "bad-2", "--through", "bad-2"]);
    assert_eq!(stopped["failure"]["code"], "checks_failed");
    let _service = Service::start(&project, "");
    project.expect(0, &["queue", "add", "bad-3"]);
    eventually("it is judged", || project.states() == "a:merged bad-1:ejected bad-3:ejected");
    assert_eq!(project.entries()[0]["unchecked"], false);
}

#[test]
fn the_command_line_and_the_file_come_before_the_repository_s_check() {
    let project = Project::queued(&["a"]);
    project.branches(&["b"]);
    set_check(&project, "false");
    project.drain(0, "true");
    let _service = Service::start(&project, "[queue]\ncheck = 'true'");
    project.expect(0, &["queue", "add", "b"]);
    eventually("it lands", || project.states() == "a:merged b:merged");
}

#[test]
fn what_lands_with_the_check_waived_is_shown_as_unchecked() {
    let project = Project::queued(&["bad"]);
    project.branches(&["layer"]);
    set_check(&project, CHECK);
    let ran = project.expect(0, &[&RUN[..], &["--no-check"]].concat());
    let merged = project.expect(0, &["merge", "main", "layer", "--through", "layer", "--no-check"]);

    let service = Service::start(&project, "");
    let [entries, jobs] =
        ["entries", "jobs"].map(|it| service.get(&format!("/api/v1/{it}")).json(200));
    for shown in
        [&ran["entries"][0], &merged, &project.entries()[0], &entries[0], &jobs[0], &jobs[1]]
    {
        assert_eq!(shown["unchecked"], true, "{shown}");
    }
    for (command, lines) in [(&["queue", "list"][..], 1), (&["jobs"], 2)] {
        let printed = project.command(command).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap().matches("unchecked").count(), lines);
    }
}

#[test]
fn a_job_s_check_is_in_the_store_and_nowhere_else() {
    let project = Project::queued(&["bad"]);
    abandon_a_batch(&project, &format!(r#"test -f "$OUT/began" || {{ {HANGS}; }}; {CHECK}"#));
    project.sh("! grep -r --exclude='jobs.sqlite*' 'sleep 600' .git");
    project.expect(0, &["resume"]);
    assert_eq!(project.states(), "bad:ejected");
}

#[test]
fn a_second_queue_with_another_check_says_so_and_undoes_nothing() {
    let project = Project::queued(&["a"]);
    let waits = r#"echo >> "$OUT/began"; until test -f "$OUT/go"; do sleep 0.01; done"#;
    let mut first = project.spawn(&[&RUN[..], &["--check", waits]].concat());
    eventually("the check begins", || project.path("began").exists());
    for other in [&["--check", "true"][..], &["--no-check"]] {
        for command in [&RUN[..], &["serve", "--listen", "127.0.0.1:0"]] {
            let refusal = project.expect(2, &[command, other].concat());
            assert_eq!(refusal["failure"]["code"], "check_differs");
        }
    }
    project.sh("touch ../go");
    assert!(first.0.wait().unwrap().success());
    assert_eq!((project.states().as_str(), project.read("began").as_str()), ("a:merged", "\n"));
}

#[test]
fn a_check_that_the_shell_cannot_read_is_no_verdict() {
    let project = Project::queued(&["a"]);
    assert_eq!(project.drain(1, "echo \"unterminated")["failure"]["code"], "check_not_started");
    project.drain(0, "true");
    assert_eq!(project.states(), "a:merged");
}
