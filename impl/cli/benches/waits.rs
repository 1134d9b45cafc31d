//! How long a change waits in `queue run` with 8 slots, beside the same binary with one.

#[expect(dead_code)]
#[path = "../tests/queue/project.rs"]
mod project;

use std::process::ExitCode;
use std::time::{Duration, Instant, UNIX_EPOCH};

use project::{Project, eventually};

const CHECK_SECONDS: f64 = 3.0;
const CHANGES: u32 = 24;
const BAD: [u32; 2] = [7, 16];
/// In checks.
const TARGET: f64 = 1.4;

/// Notes when each commit reaches the base.
const HOOK: &str = r#"#!/bin/sh
test "$1" = committed && grep ' refs/heads/main$' | sed "s/^[^ ]* //; s/ .*/ $(date +%s.%N)/" >> "$OUT/landings"
exit 0"#;

/// The good changes' waits, in checks and in order of length.
fn waits(slots: &str) -> Vec<f64> {
    let name = |number| format!("{}-{number}", if BAD.contains(&number) { "bad" } else { "good" });
    let (project, names) = (Project::new(), Vec::from_iter((0..CHANGES).map(name)));
    project.branches(&names);
    std::fs::write(project.path("repo/.git/hooks/reference-transaction"), HOOK).unwrap();
    project.sh("chmod +x .git/hooks/reference-transaction");
    let check = format!("sleep {CHECK_SECONDS}; ! ls bad*");
    let _running = project.spawn(&["queue", "run", "--slots", slots, "--check", &check]);

    let (start, mut queued) = (Instant::now(), Vec::new());
    for (second, name) in (1..).zip(&names) {
        std::thread::sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        queued.push((name, UNIX_EPOCH.elapsed().unwrap().as_secs_f64()));
        project.expect(0, &["queue", "add", name]);
    }
    eventually("the queue is empty", || {
        std::thread::sleep(Duration::from_secs(1));
        project
            .entries()
            .iter()
            .all(|entry| entry["state"] == "merged" || entry["state"] == "ejected")
    });

    let landings = project.read("landings");
    let landings = Vec::from_iter(landings.lines().map(|line| {
        let (commit, time) = line.split_once(' ').unwrap();
        (project.sh(&format!("git ls-tree --name-only {commit}")), time.parse::<f64>().unwrap())
    }));
    let wait = |(name, since): (&String, f64)| {
        let (_, time) =
            landings.iter().find(|(files, _)| files.lines().any(|file| file == name))?;
        Some((time - since) / CHECK_SECONDS)
    };
    let mut waits = Vec::from_iter(queued.into_iter().filter_map(wait));
    assert_eq!(waits.len(), CHANGES as usize - BAD.len());
    waits.sort_by(f64::total_cmp);
    waits
}

fn main() -> ExitCode {
    let [_, median] = ["1", "8"].map(|slots| {
        let waits = waits(slots);
        let (median, longest) = (waits[waits.len() / 2], waits[waits.len() - 1]);
        println!(
            "--slots {slots}: the median wait is {median:.2} checks, and the longest {longest:.2}"
        );
        median
    });
    println!("target: a median of at most {TARGET} with 8 slots");
    if median <= TARGET { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
