//! How fast `queue run` drains a queue, and how many check runs a culprit costs.

#[expect(dead_code)]
#[path = "../tests/queue/project.rs"]
mod project;

use std::process::ExitCode;
use std::time::Instant;

use project::{CHECK, Project};

const ROUNDS: usize = 5;

fn queued(names: &[String]) -> Project {
    Project::queued(&names.iter().map(String::as_str).collect::<Vec<_>>())
}

fn changes(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("change-{number:04}")).collect()
}

/// The whole command, on a repository whose base is checked out.
fn seconds_to_drain(count: usize) -> f64 {
    let project = queued(&changes(count));
    let start = Instant::now();
    project.expect(0, &["queue", "run", "--until-empty", "--batch", "8", "--check", "true"]);
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(project.sh("git rev-list --count main"), (count + 1).to_string());
    seconds
}

/// The check runs up to the last that fails, which is the one that ejects the culprit.
fn runs_to_eject(count: usize, place: usize) -> u32 {
    let mut names = changes(count);
    names[place] = "bad".into();
    let project = queued(&names);
    let check = format!(r#"{CHECK} || {{ wc -l < "$OUT/runs" > "$OUT/spent"; false; }}"#);
    let size = count.to_string();
    project.expect(0, &["queue", "run", "--until-empty", "--batch", &size, "--check", &check]);
    assert_eq!(project.entries()[place]["state"], "ejected");
    project.read("spent").trim().parse().unwrap()
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

fn main() -> ExitCode {
    // The sizes take turns, so that a busy moment does not fall on one of them alone.
    let rounds = (0..ROUNDS).map(|_| (seconds_to_drain(100), seconds_to_drain(1000)));
    let (small, large): (Vec<_>, Vec<_>) = rounds.unzip();
    println!("100 changes: {small:.2?} s\n1,000 changes: {large:.2?} s");
    let (small, large) = (median(small), median(large));
    println!("medians: {small:.2} s and {large:.2} s (target: under 30 s)");
    println!("ratio: {:.1} (target: at most 12)", large / small);
    let mut holds = large < 30.0 && large <= 12.0 * small;

    for count in [2, 8, 16, 64] {
        let worst = (0..count).map(|place| runs_to_eject(count, place)).max().unwrap();
        let budget = count.ilog2() + 4;
        println!("one culprit among {count}: at most {worst} runs (target: at most {budget})");
        holds &= worst <= budget;
    }
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
