//! How fast `queue run` drains a queue, and how many check runs a culprit costs.

#[expect(dead_code)]
#[path = "../tests/queue/project.rs"]
mod project;

use std::process::{Command, ExitCode};
use std::time::Instant;

use project::{CHECK, Project};

const ROUNDS: usize = 5;
const OURS: &str = env!("CARGO_BIN_EXE_stackwright");

fn queued(names: &[String]) -> Project {
    Project::queued(&names.iter().map(String::as_str).collect::<Vec<_>>())
}

fn changes(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("change-{number:04}")).collect()
}

/// The whole command, on a repository whose base is checked out.
fn seconds_to_drain(program: &str, count: usize) -> f64 {
    let (project, names) = (Project::new(), changes(count));
    project.branches(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let run = |command: &mut Command| assert!(command.output().unwrap().status.success());
    run(project.program(program).args(["queue", "add"]).args(&names));
    let start = Instant::now();
    run(project.program(program).args("queue run --until-empty --batch 8 --check true".split(' ')));
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(project.sh("git rev-list --count main"), (count + 1).to_string());
    seconds
}

/// This build beside another, by turns.
fn compare(peer: &str) -> bool {
    [(100, 3 * ROUNDS), (1000, ROUNDS)].into_iter().all(|(count, rounds)| {
        let round = |_| (seconds_to_drain(OURS, count), seconds_to_drain(peer, count));
        let (ours, theirs) = (0..rounds).map(round).unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        let ratio = ours / theirs;
        println!("{count} changes: {ours:.2} s, the peer {theirs:.2} s, ratio {ratio:.2}");
        ratio <= 1.25
    })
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
    if let Ok(peer) = std::env::var("STACKWRIGHT_PEER") {
        return if compare(&peer) { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    // The sizes take turns, so that a busy moment does not fall on one of them alone.
    let rounds = (0..ROUNDS).map(|_| (seconds_to_drain(OURS, 100), seconds_to_drain(OURS, 1000)));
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
