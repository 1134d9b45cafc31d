//! `run --free`, and the traces that it writes.

use std::fs;

use serde_json::{Value, json};

use crate::shell::Shell;

/// Finds a flaw of the node, and gives the path of its trace.
fn found(shell: &Shell) -> String {
    let (code, run) = shell.json("run --flaw follow-one-by-one --seeds 40..200 --out .");
    assert_eq!((code, &run["violations"][0]["property"]), (1, &json!("local-branches-follow")));
    run["violations"][0]["trace"].as_str().unwrap().to_owned()
}

#[test]
fn a_failure_is_saved_as_a_trace_that_replays_and_that_the_shipped_node_survives() {
    let shell = Shell::new();
    let trace = found(&shell);
    let (code, story) = shell.run(&format!("replay {trace} --keep kept"));
    assert_eq!(code, 1, "{story}");
    for words in ["--remote origin", "was left behind", "Broken: local-branches-follow"] {
        assert!(story.contains(words), "no {words:?} in\n{story}");
    }
    assert!(shell.path("kept/remote.git/refs/heads/a").is_file());
    assert_eq!(shell.run(&format!("replay {trace} --fixed")).0, 0);
    assert_eq!(shell.run(&format!("shrink {trace}")).0, 1);
}

#[test]
fn it_gives_the_keys_of_a_run_in_step() {
    let shell = Shell::new();
    let [free, in_step] = ["run --free --seeds 0..3", "run --seeds 0..3"].map(|line| {
        let (code, run) = shell.json(line);
        assert_eq!((code, &run["next_seed"]), (0, &json!(3)));
        Vec::from_iter(run.as_object().unwrap().keys().cloned())
    });
    assert_eq!(free, in_step);
    assert_eq!(shell.run("run --free --seeds 0..3 --require-marks").0, 3);
}

#[test]
fn a_trace_is_read_however_it_is_saved_and_a_mistake_is_named() {
    let shell = Shell::new();
    let text = fs::read_to_string(shell.path(&found(&shell))).unwrap();
    let replay = |text: String| {
        fs::write(shell.path("edited.json"), text).unwrap();
        shell.run("replay edited.json")
    };
    assert_eq!(replay(format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"))).0, 1);
    for (right, wrong, cause) in [
        (r#""stackwright-free-run": 1"#, r#""stackwright-free-run": 2"#, "version 2"),
        (r#""survivors":1"#, r#""survivors":9"#, "a survivor"),
        (r#""layers":["a""#, r#""layers":["z""#, "unknown branch `z`"),
        (r#""acts""#, r#""deeds""#, "deeds"),
    ] {
        let (code, said) = replay(text.replace(right, wrong));
        assert!(code == 2 && said.contains(cause), "{wrong}: {said}");
    }
}

#[test]
fn a_trace_that_does_not_do_what_it_says_is_refused() {
    let shell = Shell::new();
    let text = fs::read_to_string(shell.path(&found(&shell))).unwrap();
    let trace: Value = serde_json::from_str(&text).unwrap();
    let stray = json!([{ "process": { "command": 77 }, "call": "commits", "nth": 0, "fault": "lost-reply" }]);
    for (edits, cause) in [
        (json!({ "acts": [], "faults": [] }), "does not break local-branches-follow"),
        (json!({ "acts": [], "faults": stray }), "fault 1, a lost-reply of command 77"),
        (json!({ "violates": "lands-only-green" }), "and not lands-only-green"),
    ] {
        let mut edited = trace.as_object().unwrap().clone();
        edited.extend(edits.as_object().unwrap().clone());
        fs::write(shell.path("edited.json"), Value::from(edited).to_string()).unwrap();
        for command in ["replay edited.json", "replay edited.json --fixed"] {
            let (code, said) = shell.run(command);
            assert!(code == 2 && said.contains(cause), "{command}: {said}");
        }
    }
}
