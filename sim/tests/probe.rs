//! The `probe` command's exit codes and JSON, and the commands that it prints.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_stackwright-sim");

/// Runs a line as a user's shell would, and asks for JSON.
fn shell(line: &str) -> (Option<i32>, Value) {
    let folder = Path::new(PROGRAM).parent().unwrap().display();
    let output = Command::new("sh")
        .args(["-c", &line.replacen(" probe ", " probe --json ", 1)])
        .env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()))
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .output()
        .unwrap();
    assert!(output.stderr.is_empty() || output.status.code() == Some(2), "{output:?}");
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn each_printed_command_reproduces_its_finding_alone() {
    let (code, report) = shell(
        r#"stackwright-sim probe --layers 2 --timeout 90s --setup 'git tag "it'\''s" main' -- \
           sh -c 'for b in 1 2; do git branch -f layer-$b "it'\''s"; done'"#,
    );
    assert_eq!((code, report["verdict"].as_str()), (Some(1), Some("violated")));
    let counts = ["kill_points", "torn", "unrecovered", "lost_pushes"].map(|key| &report[key]);
    // Each branch takes two steps, and both kills between them leave its lock behind.
    assert_eq!(counts, [8, 4, 4, 4]);

    let violations = report["violations"].as_array().unwrap();
    for property in ["no-half-publish", "rerun-recovers", "no-lost-push"] {
        let violation = violations.iter().rfind(|it| it["property"] == property).unwrap();
        let (code, again) = shell(violation["reproduce"].as_str().unwrap());
        assert_eq!((code, &again["violations"]), (Some(1), &Value::from([violation.clone()])));
    }
}

#[test]
fn a_tool_with_one_commit_point_holds() {
    let (code, report) = shell(
        r#"stackwright-sim probe --layers 1 --setup 'git pack-refs --all' -- \
           sh -c 'printf "$(git rev-parse main) refs/heads/%s\n" layer-1 main >new; mv new .git/packed-refs'"#,
    );
    assert_eq!((code, report["verdict"].as_str()), (Some(0), Some("holds")));
    assert_eq!(report["kill_points"], 2);
}

#[test]
fn a_command_that_fails_hangs_or_moves_nothing_is_bad_input() {
    let cases = [
        ("-- false", "exited with code 1"),
        ("--timeout 200ms -- sleep 600", "did not end within 200ms"),
        ("-- true", "moved no branch"),
    ];
    for (arguments, cause) in cases {
        let (code, report) = shell(&format!("stackwright-sim probe {arguments}"));
        assert_eq!(code, Some(2));
        assert!(report["error"].as_str().unwrap().contains(cause), "{report}");
    }
}
