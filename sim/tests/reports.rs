//! `replay`, given the report of a real job.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

fn saved(name: &str) -> String {
    let folder = env!("CARGO_MANIFEST_DIR");
    fs::read_to_string(format!("{folder}/../traces/report-of-a-{name}.json")).unwrap()
}

fn altered(name: &str, alter: impl FnOnce(&mut Value)) -> String {
    let mut report = serde_json::from_str(&saved(name)).unwrap();
    alter(&mut report);
    report.to_string()
}

/// The exit code, and all that is printed.
fn replay(report: &str, flags: &[&str]) -> (i32, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, report).unwrap();
    let mut sim = Command::new(env!("CARGO_BIN_EXE_stackwright-sim"));
    let output = sim.arg("replay").arg(file.path()).args(flags).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[test]
fn a_killed_restack_is_told_as_a_crash_after_the_publish_however_the_file_is_saved() {
    let report = saved("killed-restack");
    let (code, text) = replay(&report, &[]);
    assert_eq!(code, 0, "{text}");
    let crash = "publishes layer-1 and layer-2; the reply is delayed\n  14. worker 1 crashes\n";
    assert!(text.contains(crash), "{text}");
    assert_eq!(replay(&format!("\u{feff}{}", report.replace('\n', "\r\n\r\n")), &[]), (0, text));
}

#[test]
fn a_batch_is_told_with_its_culprit() {
    let (code, text) = replay(&saved("batch-with-a-culprit"), &[]);
    assert_eq!(code, 0, "{text}");
    assert!(
        text.contains("queues pr-2, which is broken") && text.contains("pr-2 ejected"),
        "{text}"
    );
    assert!(!text.contains("flake"), "{text}");
}

#[test]
fn the_first_event_that_the_design_does_not_allow_is_named() {
    for (changed, pointer, value, event) in [
        // The publish has no lease.
        (19, "/sent/transact/moves/0/lease", json!("any"), 19),
        // It publishes something other than what was built.
        (19, "/sent/transact/moves/1/to", json!("#6"), 19),
        // The outcome ref is sealed, and nobody sealed it.
        (24, "/answered/stale/outcome", json!("sealed"), 24),
        // With a branch at someone else's commit, the answer is no receipt.
        (24, "/answered/stale/branches/1/actual", json!("#99"), 25),
        // The row is read, or replaced, at a version that it does not have.
        (2, "/read/version", json!(200), 2),
        (25, "/wrote/version", json!(0), 25),
        (25, "/wrote/version", json!(200), 25),
        // A swap loses with no rival.
        (25, "/wrote/won", json!(false), 25),
    ] {
        let report = altered("killed-restack", |report| {
            *report["events"][changed - 1]["what"].pointer_mut(pointer).unwrap() = value;
        });
        let (code, text) = replay(&report, &["--json"]);
        let document: Value = serde_json::from_str(&text).unwrap();
        assert_eq!((code, &document["verdict"]), (3, &json!("diverged")), "{text}");
        assert_eq!(document["divergence"]["event"], event, "{text}");
        let (_, text) = replay(&report, &[]);
        assert!(
            text.contains(&format!("event {event} ")) && text.contains("in the model"),
            "{text}"
        );
    }
}

#[test]
fn a_misfit_says_which_field_differs_and_an_answer_needs_a_request() {
    let unleased = |report: &mut Value| {
        report["events"][18]["what"]["sent"]["transact"]["moves"][0]["lease"] = json!("any");
    };
    let (_, text) = replay(&altered("killed-restack", unleased), &[]);
    assert!(text.contains(r#"at /transact/moves/0/lease the report has "any""#), "{text}");
    let unasked = |report: &mut Value| drop(report["events"].as_array_mut().unwrap().remove(2));
    let (code, text) = replay(&altered("killed-restack", unasked), &[]);
    assert!(code == 3 && text.contains("event 3 "), "{text}");
}

#[test]
fn the_report_of_a_job_that_is_still_running_replays() {
    for events in [1, 3, 8, 19, 24] {
        let cut = |report: &mut Value| report["events"].as_array_mut().unwrap().truncate(events);
        let (code, text) = replay(&altered("killed-restack", cut), &[]);
        assert_eq!((code, text.contains("crashes")), (0, events > 19), "{text}");
    }
}

#[test]
fn a_damaged_report_is_bad_input_with_its_cause() {
    let set = |pointer: &str, value: Value| {
        altered("killed-restack", |report| *report.pointer_mut(pointer).unwrap() = value)
    };
    for (report, cause) in [
        (saved("killed-restack")[..900].to_owned(), "cut off"),
        (set("/stackwright-report", json!(2)), "format version 2"),
        (set("/branches", json!(0)), "`branches` must be"),
        (set("/events", json!([])), "event 1 must be the job's admission"),
        (set("/stackwright-report", json!("1")), r#"format version "1""#),
        (String::new(), "it is empty"),
        (set("/events/0/what/admitted/row/restack/host", json!("\u{1b}[2J")), "\\u{1b}[2J"),
        (set("/events/7/what/answered/armed", json!("abc")), "a commit must be"),
    ] {
        let (code, text) = replay(&report, &[]);
        assert!(code == 2 && text.contains(cause), "{code}: {text}");
    }
}
