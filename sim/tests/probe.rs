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
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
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
    let counts = ["kill_points", "torn", "unrecovered"].map(|key| &report[key]);
    // Each branch takes two steps, and both kills between them leave its lock behind.
    assert_eq!(counts, [10, 4, 4]);

    let violations = report["violations"].as_array().unwrap();
    assert_eq!(report["lost_pushes"], violations.len() - 8);
    let case = |it: &Value| it["case"].as_str().unwrap().to_owned();
    let lost = violations.iter().map(case).filter(|it| it.starts_with("lost:"));
    assert_eq!(lost.filter(|it| !it.starts_with("lost:read:")).count(), 6);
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
    assert_eq!(report["kill_points"], 3);
}

#[test]
fn a_command_that_fails_hangs_or_moves_nothing_is_bad_input() {
    let cases = [
        ("-- false", "exited with code 1"),
        ("--timeout 200ms -- sleep 600", "did not end within 200ms"),
        ("-- true", "moved no branch"),
        ("--property no-such -- true", "the probe judges no-half-publish"),
        ("--queue --property rerun-recovers -- true", "not judged in this mode"),
        ("--queue --layers 2 -- true", "cannot be used with"),
    ];
    for (arguments, cause) in cases {
        let (code, report) = shell(&format!("stackwright-sim probe {arguments}"));
        assert_eq!(code, Some(2));
        assert!(report["error"].as_str().unwrap().contains(cause), "{report}");
    }
}

#[test]
fn a_finding_on_a_remote_has_a_history_a_page_and_a_kept_trial() {
    let folder = tempfile::tempdir().unwrap();
    let tool = "git rebase -q main layer-1 && git push -qf origin layer-1";
    let (code, report) = shell(&format!(
        "stackwright-sim probe --remote --layers 1 --property no-lost-push --recover : \
         --out '{0}' --keep '{0}' -- sh -c '{tool}'",
        folder.path().display()
    ));
    assert_eq!((code, &report["trials"]), (Some(1), &7.into()));
    assert_eq!(report["properties"], Value::from(["no-lost-push"]));
    let violation = &report["violations"][0];
    let path = |key: &str| Path::new(violation[key].as_str().unwrap());
    assert!(path("kept").join("origin.git/HEAD").exists());
    let (page, push) = (std::fs::read_to_string(path("page")).unwrap(), &violation["history"][1]);
    assert_eq!(push, "someone pushes c4 (adds stackwright-probe-push.txt) to origin/layer-1");
    assert!(path("page").starts_with(&folder) && page.contains(push.as_str().unwrap()));

    let (code, again) = shell(violation["reproduce"].as_str().unwrap());
    assert_eq!((code, &again["violations"][0]["history"]), (Some(1), &violation["history"]));
}

#[test]
fn a_queue_s_finding_reproduces() {
    let tool = "'git merge -q -m all $PROBE_BRANCHES'";
    let (code, report) =
        shell(&format!("stackwright-sim probe --queue --ignore no-lost-push -- sh -c {tool}"));
    let violation = &report["violations"][0];
    assert_eq!((code, &violation["property"]), (Some(1), &"lands-only-green".into()));
    let (_, again) = shell(violation["reproduce"].as_str().unwrap());
    assert_eq!(again["violations"], Value::from([violation.clone()]));
}

#[test]
fn a_command_that_pushes_is_not_called_safe_without_a_remote_to_judge() {
    let (code, report) = shell(
        r#"stackwright-sim probe --layers 1 --setup 'git pack-refs --all; git init -q --bare ../far' -- \
           sh -c 'printf "$(git rev-parse main) refs/heads/%s\n" layer-1 main >new; mv new .git/packed-refs
                  git push -qf ../far layer-1'"#,
    );
    assert_eq!((code, &report["pushed_elsewhere"]), (Some(3), &true.into()));
}

#[test]
fn a_probe_that_is_killed_takes_an_untraced_command_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut probe = Command::new(PROGRAM)
        .args(["probe", "--remote", "--", "sh", "-c", r#"{ sleep 60; echo alive; } >"$0""#])
        .arg(&pipe)
        .env("TMPDIR", folder.path())
        .spawn()
        .unwrap();
    // Opening it waits for the command to start, and reading it for the command to end.
    let pipe = std::fs::File::open(pipe).unwrap();
    probe.kill().unwrap();
    probe.wait().unwrap();
    assert_eq!(std::io::read_to_string(pipe).unwrap(), "");
}
