//! Traces written by hand, with only the steps that matter.

use std::fs;

use serde_json::{Value, json};

use crate::shell::Shell;

/// The manual's example: a push comes between a restack's rewrite and its publish.
fn race() -> Value {
    let manual = include_str!("../../../docs/traces.md").replace('\r', "");
    let section = manual.split("## Writing one").nth(1).unwrap();
    serde_json::from_str(section.split("```").nth(1).unwrap().trim_start_matches("json")).unwrap()
}

fn replay(trace: &Value, flags: &str) -> (i32, String) {
    let shell = Shell::new();
    fs::write(shell.path("short.json"), trace.to_string()).unwrap();
    shell.run(format!("replay short.json {flags}").trim_end())
}

fn assert_gives(trace: &Value, flags: &str, code: i32, words: &str) {
    let (actual, text) = replay(trace, flags);
    assert!(actual == code && text.contains(words), "{flags} gave {actual}:\n{text}");
}

#[test]
fn one_short_trace_runs_under_any_design() {
    let mut trace = race();
    assert_gives(&trace, "", 0, "placed: 1 of 1");
    assert_gives(&trace, "--flaw no-lease", 1, "Broken: no-lost-push");
    assert_gives(&trace, "--flaw no-base-test", 0, "a design with no-base-test");

    trace["flaws"] = json!(["no-lease"]);
    assert_gives(&trace, "", 1, "Broken: no-lost-push");
    assert_gives(&trace, "--design hardened", 0, "every property holds");
    trace["violates"] = json!("no-lost-push");
    assert_gives(&trace, "", 1, "Broken: no-lost-push");
    trace["violates"] = json!("rebase-once");
    assert_gives(&trace, "", 2, "it says that it breaks rebase-once");
}

#[test]
fn an_ending_that_was_not_expected_is_a_violation_that_says_how() {
    let mut trace = race();
    trace["expect"] = json!({
        "jobs": { "restack": "completed" }, "entries": { "layer-1": "merged" },
        "contains": { "layer-1": ["main"] },
        "has": { "layer-1": ["main.1"] }, "lacks": { "layer-1": ["layer-1.2"] },
    });
    let (code, text) = replay(&trace, "");
    assert!(code == 1 && text.contains("Broken: as-expected"), "{text}");
    for way in [
        r#"the last restack is "stale_refs", and not "completed""#,
        "layer-1 was never queued",
        "layer-1 does not contain main",
        "layer-1 lacks main.1",
        "layer-1 has layer-1.2",
    ] {
        assert!(text.contains(&format!("But {way}.")), "{way}:\n{text}");
    }
}

#[test]
fn a_queue_needs_only_its_entries_and_the_whole_trace_keeps_the_expectation() {
    let trace = json!({
        "stackwright-trace": 1,
        "scenario": { "branches": [
            { "name": "main" },
            { "name": "good", "on": "main", "commits": ["plain"] },
            { "name": "bad", "on": "main", "commits": ["broken"] },
        ] },
        "steps": [
            { "do": "enqueue", "branch": "good" }, { "do": "enqueue", "branch": "bad" },
            { "do": "serve", "worker": 1, "request": "start-checks" },
            { "do": "push", "branch": "main" },
        ],
        "expect": { "entries": { "good": "merged", "bad": "ejected" }, "has": { "main": ["main.1"] } },
    });
    let shell = Shell::new();
    fs::write(shell.path("short.json"), trace.to_string()).unwrap();
    let (code, text) = shell.run("replay short.json --out .");
    assert!(code == 0 && text.find("starts the checks") < text.find("pushes"), "{text}");
    let whole = fs::read_to_string(shell.path("replayed.json")).unwrap();
    assert_eq!(shell.run("replay replayed.json").0, 0);
    fs::write(shell.path("other.json"), whole.replace(r#""bad":"ejected""#, r#""bad":"merged""#))
        .unwrap();
    assert_eq!(shell.json("replay other.json").1["violations"][0]["property"], "as-expected");
}

#[test]
fn a_name_that_stands_for_nothing_is_bad_input() {
    for (expect, words) in [
        (json!({ "lacks": { "layr-1": [] } }), r#"no branch "layr-1""#),
        (json!({ "lacks": { "main": ["layer-1.9"] } }), r#"nobody writes a commit "layer-1.9""#),
        (json!({ "jobs": { "rebase": "failed" } }), r#"not "rebase""#),
        (json!({ "jobs": { "restack": "stale" } }), r#"no job is ever "stale""#),
        (json!({ "tips": {} }), "unknown field `tips`"),
    ] {
        let mut trace = race();
        trace["expect"] = expect;
        assert_gives(&trace, "", 2, words);
    }
    let mut trace = race();
    trace["steps"][1]["request"] = json!("land");
    assert_gives(&trace, "", 2, "never sends `land`");
}
