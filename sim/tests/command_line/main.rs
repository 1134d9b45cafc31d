//! `stackwright-sim`, as people and scripts use it.

mod explore;
mod fixed;
mod forecast;
mod free;
mod nights;
mod properties;
mod shell;
mod short_traces;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use shell::Shell;

fn subjects(repository: &Path, branch: &str) -> String {
    let output = Command::new("git")
        .arg("--git-dir")
        .arg(repository)
        .args(["log", "--format=%s", branch])
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>().join(", ")
}

#[test]
fn a_counterexample_is_told_as_a_story_with_the_command_that_replays_it() {
    let shell = Shell::new();
    let (code, text) = shell.run("check --flaw no-seal");
    assert_eq!(code, 1);
    insta::assert_snapshot!(text);
    let command = text.lines().last().unwrap().trim().strip_prefix("stackwright-sim ").unwrap();
    let (code, replayed) = shell.json(command);
    assert_eq!((code, &replayed["violations"][0]["property"]), (1, &json!("quiet-after-end")));
}

#[test]
fn plain_git_shows_the_half_published_stack_and_then_the_whole_one() {
    let shell = Shell::new();
    shell.push_loop();
    assert_eq!(shell.run("replay push-loop.json --keep torn").0, 1);
    assert_eq!(shell.run("replay push-loop.json --fixed --keep whole").0, 0);
    let (torn, whole) = (shell.path("torn/repo.git"), shell.path("whole/repo.git"));
    assert_eq!(
        subjects(&torn, "layer-1"),
        "Change 1 of layer-1, Change 1 of main, Start the project"
    );
    assert_eq!(
        subjects(&torn, "layer-2"),
        "Change 1 of layer-2, Change 1 of layer-1, Start the project"
    );
    assert_eq!(
        subjects(&whole, "layer-2"),
        "Change 1 of layer-2, Change 1 of layer-1, Change 1 of main, Start the project"
    );

    let (code, text) = shell.run("replay push-loop.json --fixed --keep torn");
    assert_eq!(
        (code, text.as_str()),
        (2, "error: torn is not empty, so nothing was written to it\n")
    );
    assert!(!subjects(&torn, "layer-2").contains("of main"));
}

#[test]
fn a_trace_replays_however_it_was_saved() {
    let shell = Shell::new();
    let text = shell.push_loop();
    let value: Value = serde_json::from_str(&text).unwrap();
    for variant in [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}\n\n"),
        value.to_string(),
        format!("{value:#}"),
    ] {
        fs::write(shell.path("variant.json"), variant).unwrap();
        let (code, replayed) = shell.json("replay variant.json");
        assert_eq!(
            (code, &replayed["verdict"], &replayed["steps"]),
            (1, &json!("violated"), &json!(13))
        );
    }
}

#[test]
fn a_damaged_trace_is_refused_with_where_and_why() {
    let shell = Shell::new();
    let text = shell.push_loop();
    let last = r#"{"do":"serve","worker":1,"request":"publish"}"#;
    let damaged = [
        ("truncated", text[..text.len() / 2].to_owned()),
        (
            "newer",
            text.replace("\"stackwright-trace\": 1", "\"stackwright-trace\": 2, \"novelty\": 1"),
        ),
        ("unknown-step", text.replace(last, r#"{"do":"dance"}"#)),
        ("unknown-key", text.replace(last, r#"{"do":"tidy","hard":true}"#)),
        ("impossible-step", text.replace(last, r#"{"do":"serve","worker":1,"request":"seal"}"#)),
        ("unknown-worker", text.replace(last, r#"{"do":"deliver","worker":0}"#)),
        ("unknown-branch", text.replace(last, r#"{"do":"amend","branch":"nowhere"}"#)),
        ("bad-branch-name", text.replace("layer-2", "../../escape")),
        ("no-violation", text.replace(last, r#"{"do":"revoke"}"#)),
        (
            "false-loop",
            text.replace(last, r#"{"do":"wait","seconds":1}"#)
                .replace(r#""no-half-publish","#, r#""comes-to-rest", "loop-after": 12,"#),
        ),
        ("not-a-trace", "{}".into()),
        ("huge", text.clone() + &" ".repeat(16 << 20)),
    ];
    let refuse = |(name, text): (&str, String)| {
        fs::write(shell.path(name), text).unwrap();
        let (code, message) = shell.run(&format!("replay {name} --keep kept"));
        assert_eq!(code, 2, "{message}");
        // The list of valid steps grows, and is not what this pins.
        message.split(", expected one of").next().unwrap().trim_end().to_owned() + "\n"
    };
    insta::assert_snapshot!(damaged.into_iter().map(refuse).collect::<String>());
    assert!(!shell.path("kept").exists());
}

#[test]
fn each_verdict_has_its_exit_code() {
    let shell = Shell::new();
    let verdict = |line| {
        let (code, result) = shell.json(line);
        (code, result["verdict"].clone())
    };
    assert_eq!(verdict("check restack --layers 1 --workers 1"), (0, json!("holds")));
    assert_eq!(verdict("check restack --design published"), (1, json!("violated")));
    assert_eq!(verdict("check restack --max-states 10"), (3, json!("inconclusive")));
    for bad in [
        "check --flaw nope",
        "check restack --workers 0",
        "run --seeds 9..3",
        "run --shard 0/2",
        "replay missing.json",
    ] {
        let (code, result) = shell.json(bad);
        assert!(code == 2 && result["error"].is_string(), "{bad}: {result}");
    }
}

#[test]
fn the_catalogue_names_each_flaws_model_and_property() {
    let (code, flaws) = Shell::new().json("flaws");
    let expected = json!({
        "name": "push-loop", "model": "restack", "property": "no-half-publish", "summary": "Moves the branches one at a time.", "published": false,
    });
    assert_eq!((code, &flaws[0]), (0, &expected));
}

#[test]
fn two_processes_agree_on_a_digest() {
    let shell = Shell::new();
    let digest = |line| shell.json(line).1["digest"].as_str().unwrap().to_owned();
    assert_eq!(
        digest("run --seeds 100..110 --threads 1"),
        digest("run --seeds 100..110 --threads 3 --git disk")
    );
}

#[test]
fn a_failing_seed_becomes_a_trace_that_replays_and_shrinks_no_further() {
    let shell = Shell::new();
    let (code, result) = shell.json("run --flaw no-lease --seeds 0..2000");
    let (seed, trace) =
        (&result["violations"][0]["seed"], result["violations"][0]["trace"].as_str().unwrap());
    assert_eq!((code, result["runs"].as_u64()), (1, seed.as_u64().map(|seed| seed + 1)));
    let (replayed, shrunk) =
        (shell.json(&format!("replay {trace}")), shell.json(&format!("shrink {trace}")));
    assert_eq!((replayed.0, shrunk.0, &replayed.1["steps"]), (1, 1, &shrunk.1["steps"]));
}
