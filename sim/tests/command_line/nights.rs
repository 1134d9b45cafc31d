//! `run`, left alone for a long time.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::shell::Shell;

fn number(result: &Value, key: &str) -> u64 {
    result[key].as_u64().unwrap()
}

fn digest(result: &Value) -> u64 {
    u64::from_str_radix(result["digest"].as_str().unwrap(), 16).unwrap()
}

/// Starts a campaign, and waits for it to log a line with these words.
fn start_until(shell: &Shell, line: &str, words: &str) -> (Child, String) {
    let mut command = shell.command(line);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    (child, log.find(|line| line.contains(words)).unwrap())
}

#[test]
fn each_night_starts_at_a_seed_of_its_own_unless_it_is_given_one() {
    let shell = Shell::new();
    let nights = [(); 2].map(|()| shell.json("run --for 1ms").1);
    assert_ne!(nights[0]["first_seed"], nights[1]["first_seed"]);
    let night = &nights[0];
    assert_eq!(number(night, "first_seed") + number(night, "runs"), number(night, "next_seed"));
    assert_eq!(shell.json("run --for 1ms --seeds 77..").1["first_seed"], 77);
}

#[test]
fn a_shard_goes_on_with_exactly_the_seeds_that_it_has_not_run() {
    let shell = Shell::new();
    let whole = shell.json("run --seeds 5..45 --shard 2/3").1;
    assert_eq!([&whole["first_seed"], &whole["next_seed"], &whole["runs"]], [5, 45, 13]);
    let first = shell.json("run --seeds=5..45 --shard 2/3 --threads 4 --for 0s").1;
    let go_on = "stackwright-sim run --shard 2/3 --threads 4 --for 0s --json --seeds 8..45";
    assert_eq!((&first["next_seed"], &first["go_on"]), (&json!(8), &json!(go_on)));
    let rest = shell.json("run --seeds 8..45 --shard 2/3").1;
    assert_eq!(digest(&first).wrapping_add(digest(&rest)), digest(&whole));
}

#[cfg(unix)]
#[test]
fn progress_is_logged_and_after_ctrl_c_every_seed_below_the_next_has_run() {
    let shell = Shell::new();
    let (child, _) = start_until(&shell, "run --seeds 9.. --threads 3 --json", "next seed");
    let mut kill = std::process::Command::new("sh");
    assert!(kill.args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    let night: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &night["interrupted"]), (Some(3), &json!(true)));
    let again = shell.json(&format!("run --seeds 9..{}", night["next_seed"])).1;
    assert_eq!((&again["runs"], &again["digest"]), (&night["runs"], &night["digest"]));
}

#[test]
fn a_trace_outlives_a_campaign_that_is_killed() {
    let shell = Shell::new();
    let line = "run --flaw push-loop --seeds 0.. --keep-going --threads 1";
    let (mut child, logged) = start_until(&shell, line, "fails");
    child.kill().unwrap();
    child.wait().unwrap();
    let (_, file) = logged.rsplit_once(": ").unwrap();
    assert_eq!(shell.run(&format!("replay {file}")).0, 1);
}

#[test]
fn failures_are_grouped_with_one_trace_for_each_kind_under_the_verdict() {
    let shell = Shell::new();
    let line = "run --flaw push-loop --flaw no-lease --seeds 0..80 --keep-going --out found";
    let (code, result) = shell.json(line);
    let groups = result["violations"].as_array().unwrap();
    let kinds: BTreeSet<_> = groups.iter().map(|group| group["property"].as_str()).collect();
    let failed: u64 = groups.iter().map(|group| number(group, "count")).sum();
    assert_eq!((code, kinds.len(), failed), (1, groups.len(), number(&result, "failed")));
    assert!(kinds.len() > 1 && failed > kinds.len() as u64, "{result}");
    let (_, text) = shell.run(line);
    assert!(text.starts_with(&format!("violated: {failed} of 80 runs failed.\n")), "{text}");
    assert_eq!(shell.path("found").read_dir().unwrap().count(), kinds.len());
}

#[test]
fn a_campaign_that_misses_a_required_path_is_inconclusive_and_names_it() {
    let shell = Shell::new();
    let (code, result) = shell.json("run --seed 1");
    let missed = result["never_reached"][0].as_str().unwrap();
    assert_eq!(code, 0);
    let (code, text) = shell.run("run --seed 1 --require-marks");
    assert!(code == 3 && text.starts_with("inconclusive: "), "{text}");
    assert!(text.contains(&format!("Required, and never reached: {missed}")), "{text}");
}
