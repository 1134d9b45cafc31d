//! `replay --fixed` and `verify` say which faults the hardened design was put through.

use std::fs;

use serde_json::{Value, json};

use crate::shell::Shell;

/// Writes `edited.json`, with the scenario of a saved trace, and these flaws and steps.
fn edited(saved: &str, flaws: &[&str], steps: Value) -> Shell {
    let file = format!("{}/../traces/{saved}.json", env!("CARGO_MANIFEST_DIR"));
    let saved: Value = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    let trace = json!({
        "stackwright-trace": 1, "flaws": flaws, "scenario": saved["scenario"], "steps": steps,
    });
    let shell = Shell::new();
    fs::write(shell.path("edited.json"), trace.to_string()).unwrap();
    shell
}

fn restack() -> Value {
    json!({ "do": "restack", "branches": ["main", "layer-1", "layer-2"] })
}

fn lose(request: &str) -> Value {
    json!({ "do": "lose-request", "worker": 1, "request": request })
}

/// The exit code, and how many faults were placed of how many.
fn tally(shell: &Shell) -> Value {
    let (code, result) = shell.json("replay --fixed edited.json");
    json!([code, result["placed"], result["faults"]])
}

#[test]
fn a_fault_on_a_request_that_no_design_sends_is_bad_input() {
    for steps in
        [json!([restack(), lose("land")]), json!([restack(), lose("land"), lose("publish")])]
    {
        let (code, text) =
            edited("push-loop", &["push-loop"], steps).run("replay --fixed edited.json");
        assert_eq!(code, 2, "{text}");
        assert!(text.contains("step 2, ") && text.contains("never sends `land`"), "{text}");
    }
}

#[test]
fn a_fault_that_the_hardened_design_rules_out_is_named_and_alone_shows_nothing() {
    // Only a design that moves one branch at a time has anything left to send after a publish.
    let served = json!({ "do": "serve", "worker": 1, "request": "publish" });
    let between = json!({ "do": "enqueue", "branch": "layer-1" });
    let mut steps = vec![restack(), served, between, lose("publish")];
    let shell = edited("push-loop", &["push-loop"], json!(steps));
    assert_eq!(tally(&shell), json!([3, 0, 1]));
    let (_, text) = shell.run("replay --fixed edited.json");
    assert!(
        text.contains("rules out step 4, ") && text.contains("never sends `publish`"),
        "{text}"
    );

    steps.insert(1, lose("pin"));
    assert_eq!(tally(&edited("push-loop", &["push-loop"], json!(steps))), json!([0, 1, 2]));
}

#[test]
fn a_fault_on_the_second_of_two_requests_moves_to_the_one_that_replaces_them() {
    let served = json!({ "do": "serve", "worker": 1, "request": "publish" });
    let shell = edited("push-loop", &["push-loop"], json!([restack(), served, lose("publish")]));
    assert_eq!(tally(&shell), json!([0, 1, 1]));
}

#[test]
fn a_flake_waits_for_its_checks_to_start() {
    let steps = json!([
        { "do": "enqueue", "branch": "pr-1" },
        { "do": "report", "branch": "pr-1", "attempt": 1, "result": "flake" },
    ]);
    assert_eq!(tally(&edited("no-confirm", &[], steps)), json!([0, 1, 1]));
}

#[test]
#[ignore = "nightly"]
fn nightly_verify_counts_the_faults_that_it_placed_for_each_flaw() {
    let (code, result) = Shell::new().json("verify");
    let flaws = result["flaws"].as_array().unwrap();
    let no_seal = flaws.iter().find(|flaw| flaw["name"] == "no-seal").unwrap();
    // A crash, a cancellation, and the dead worker's publish arriving late.
    assert_eq!(json!([code, no_seal["placed"], no_seal["faults"]]), json!([0, 3, 3]));
}
