//! `replay`, given the report of a real job.

mod chaos;
mod host;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use stackwright_model::internals::Report;
use stackwright_sim::{Replay, Tier};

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

/// The exit code, and the JSON document.
fn judged(report: &str, flags: &[&str]) -> (i32, Value) {
    let (code, text) = replay(report, &[&["--json"], flags].concat());
    (code, serde_json::from_str(&text).unwrap())
}

/// The killed restack, with one value of one event replaced.
fn edited(event: usize, pointer: &str, value: Value) -> String {
    altered("killed-restack", |report| {
        *report["events"][event - 1]["what"].pointer_mut(pointer).unwrap() = value;
    })
}

fn cut(events: usize) -> String {
    altered("killed-restack", |report| report["events"].as_array_mut().unwrap().truncate(events))
}

#[test]
fn a_killed_restack_is_told_as_a_crash_after_the_publish_however_the_file_is_saved() {
    let report = saved("killed-restack");
    let (code, text) = replay(&report, &[]);
    assert_eq!(code, 0, "{text}");
    insta::assert_snapshot!(text);
    assert_eq!(replay(&format!("\u{feff}{}", report.replace('\n', "\r\n\r\n")), &[]), (0, text));
}

#[test]
fn a_batch_is_told_with_its_culprit_and_with_its_row_reads_on_request() {
    let (code, text) = replay(&saved("batch-with-a-culprit"), &[]);
    assert_eq!(code, 0, "{text}");
    insta::assert_snapshot!(text);
    let (_, verbose) = replay(&saved("batch-with-a-culprit"), &["--verbose"]);
    assert_eq!(verbose.matches("reads the row").count(), 24, "{verbose}");
}

#[test]
fn the_jobs_of_one_report_are_told_together() {
    let (code, text) = replay(&saved("chain-of-batches"), &[]);
    assert_eq!(code, 0, "{text}");
    assert!(text.contains("job 2: a batch opens with pr-2 on main, behind a batch"), "{text}");
    // Each move of the base is one job's landing.
    assert!(!text.contains("someone") && !text.contains(". (guess)"), "{text}");
}

#[test]
fn the_repository_is_left_as_the_report_leaves_it_and_the_saved_trace_replays() {
    let folder = tempfile::tempdir().unwrap();
    let [keep, out, page] = ["keep", "out", "page.html"].map(|name| folder.path().join(name));
    let [keep, out, page] = [&keep, &out, &page].map(|path| path.to_str().unwrap());
    let flags = ["--keep", keep, "--out", out, "--html", page];
    let (code, document) = judged(&saved("killed-restack"), &flags);
    assert_eq!((code, &document["verdict"]), (0, &json!("holds")), "{document}");

    let mut git = Command::new("git");
    let log = git.args(["-C", &format!("{keep}/repo.git"), "log", "--format=%s", "layer-2"]);
    assert_eq!(log.output().unwrap().stdout, b"layer-2.1'\nlayer-1.1'\nmain.1\nroot\n");
    assert!(fs::read_to_string(page).unwrap().contains("branch-2.txt"));
    let again = fs::read_to_string(document["trace"].as_str().unwrap()).unwrap();
    assert_eq!(replay(&again, &[]), replay(&saved("killed-restack"), &[]));
}

#[test]
fn a_history_that_breaks_a_property_is_violated_under_its_name() {
    let red = saved("chain-of-batches").replace(r#""status":"passed""#, r#""status":"failed""#);
    let blind = altered("killed-restack", |report| {
        report["events"][18]["what"]["sent"]["transact"]["moves"][1]["to"] = json!("#6");
    });
    let innocent = saved("batch-with-a-culprit").replace(r#""ejected":[2,"#, r#""ejected":[3,"#);
    for (report, property) in [
        (red, "lands-only-green"),
        (blind, "success-means-published"),
        (innocent, "eject-is-justified"),
        (edited(24, "/answered/stale/branches/1/actual", json!("#99")), "receipt-is-exact"),
        (edited(18, "/answered/authorized", json!(false)), "valid-at-decision"),
        (edited(16, "/read/cancelled", json!(true)), "cancel-is-heeded"),
    ] {
        let (code, document) = judged(&report, &[]);
        let named = &document["violations"][0]["property"];
        assert_eq!((code, named), (1, &json!(property)), "{document}");
        assert!(replay(&report, &[]).1.contains(&format!("Broken: {property}\n")));
        let (code, text) = replay(&report, &["--fixed"]);
        assert!(code == 0 && text.contains("This build does otherwise at event"), "{text}");
    }
}

#[test]
fn an_earlier_and_unrelated_difference_does_not_mend_an_incident() {
    let both = altered("killed-restack", |report| {
        report["events"][18]["what"]["sent"]["transact"]["moves"][1]["to"] = json!("#6");
        report["events"].as_array_mut().unwrap().drain(2..4);
    });
    assert_eq!(judged(&both, &[]).0, 1);
    let (code, text) = replay(&both, &["--fixed"]);
    assert!(code == 3 && text.contains("never put to this build"), "{text}");
}

#[test]
fn an_event_that_the_code_could_not_have_journalled_is_named_and_the_story_is_still_told() {
    let unasked = |report: &mut Value| drop(report["events"].as_array_mut().unwrap().remove(2));
    let unleased = edited(19, "/sent/transact/moves/0/lease", json!("any"));
    assert!(
        replay(&unleased, &[]).1.contains(r#"at /transact/moves/0/lease the report has "any""#)
    );
    for (report, event) in [
        (unleased, 19),
        // Nobody sealed it.
        (edited(24, "/answered/stale/outcome", json!("sealed")), 24),
        // The row is read, or replaced, at a version that it does not have.
        (edited(2, "/read/version", json!(200)), 2),
        (edited(25, "/wrote/version", json!(0)), 25),
        (edited(25, "/wrote/version", json!(200)), 25),
        // A swap loses with no rival.
        (edited(25, "/wrote/won", json!(false)), 25),
        (altered("killed-restack", unasked), 3),
    ] {
        let (code, document) = judged(&report, &[]);
        assert_eq!((code, &document["verdict"]), (3, &json!("diverged")), "{document}");
        assert_eq!(document["divergence"]["event"], event, "{document}");
        let (_, text) = replay(&report, &[]);
        assert!(text.contains(&format!("event {event} ")), "{text}");
        assert!(text.contains("ended as completed"), "{text}");
    }
}

#[test]
fn the_report_of_a_job_that_is_still_running_replays() {
    for events in [1, 3, 8, 19, 24] {
        let (code, text) = replay(&cut(events), &[]);
        assert_eq!((code, text.contains("crashes")), (0, events > 19), "{text}");
    }
}

#[test]
fn a_push_whose_result_is_not_on_record_is_told_with_both_of_its_outcomes() {
    let (_, text) = replay(&cut(19), &[]);
    assert!(text.contains("publishes layer-1 and layer-2; no reply is on record, and"), "{text}");
    assert!(text.contains("layer-1.1, or layer-1.1' if the last request took effect"), "{text}");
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
        (edited(19, "/sent/transact/moves/0/position", json!(3)), "event 19 has a `position`"),
        (set("/branches", json!(4)), "has a `tips` that is out of range"),
    ] {
        let (code, text) = replay(&report, &[]);
        assert!(code == 2 && text.contains(cause), "{code}: {text}");
    }
}

/// The pointer to each value that holds no other.
fn leaves(value: &Value, pointer: String, all: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| leaves(it, format!("{pointer}/{key}"), all))
        }
        Value::Array(items) => {
            all.push(pointer.clone());
            (0..).zip(items).for_each(|(at, it)| leaves(it, format!("{pointer}/{at}"), all));
        }
        _ => all.push(pointer),
    }
}

#[test]
fn no_edit_of_a_report_makes_a_replay_panic() {
    let mut dice = fastrand::Rng::with_seed(1);
    for name in ["killed-restack", "batch-with-a-culprit", "chain-of-batches", "torn-landing"] {
        let (whole, mut pointers): (Value, _) =
            (serde_json::from_str(&saved(name)).unwrap(), Vec::new());
        leaves(&whole, String::new(), &mut pointers);
        for _ in 0..250 {
            let mut report = whole.clone();
            for _ in 0..dice.u8(1..3) {
                let Some(value) = report.pointer_mut(dice.choice(&pointers).unwrap()) else {
                    continue;
                };
                match value {
                    Value::Number(_) => {
                        *value = json!(dice.choice([0, 1, 2, 3, 255, u32::MAX.into(), u64::MAX]))
                    }
                    Value::String(id) if id.starts_with('#') => {
                        *id = format!("#{}", dice.u8(1..16))
                    }
                    Value::Bool(holds) => *holds ^= true,
                    Value::Array(items) if !items.is_empty() => {
                        let item = items.remove(dice.usize(..items.len()));
                        (0..dice.u8(..3))
                            .for_each(|_| items.insert(dice.usize(..=items.len()), item.clone()));
                    }
                    _ => *value = Value::Null,
                }
            }
            if let Ok(Some(report)) = Report::parse(&report.to_string()) {
                Replay::report(&report, Tier::Memory, None).unwrap();
                assert!(report.until_divergence().unwrap().story().to_string().contains("1. "));
            }
        }
    }
}
