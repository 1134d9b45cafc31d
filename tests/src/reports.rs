//! Every job of a free run goes through its report, and comes out with the run's own verdict.

use std::collections::BTreeSet;
use std::ops::Range;

use stackwright_model::Flaw;
use stackwright_model::internals::Report;
use stackwright_sim::{FreeRuns, Replay, Replayed, Runs, Simulation, Tier};

fn parse(text: &str) -> Report {
    Report::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}")).unwrap()
}

/// Gives the states that jobs ended in, and the faults in their stories.
fn round_trip(seeds: Range<u64>) -> BTreeSet<&'static str> {
    let (mut runs, mut seen) = (FreeRuns::new(&Runs::new(seeds.clone())), BTreeSet::new());
    let (mut count, mut failures) = (0, Vec::new());
    for seed in seeds {
        let (replayed, reports) = runs.reports(seed).unwrap();
        assert_eq!(replayed, Replayed::Holds, "seed {seed}");
        for (job, (text, state)) in (1..).zip(&reports) {
            let report = parse(text);
            let tier = if seed % 16 == 0 { Tier::Disk } else { Tier::Memory };
            let replayed = Replay::report(&report, tier, None).unwrap();
            // Nothing in a free run touches a job's own refs.
            let blames_a_stranger = report.story().to_string().contains("another program");
            let last_row = report.steps.iter().rev().find_map(|step| step.row.as_ref());
            let ends_alike =
                job == reports.len() || last_row.is_some_and(|it| it.0.state() == *state);
            if replayed != Replayed::Holds || blames_a_stranger || !ends_alike {
                failures.push(format!(
                    "seed {seed}, report {job}: {replayed:?} {:?}\n{:#}",
                    report.violations,
                    report.story()
                ));
            }
            seen.extend(report.steps.iter().filter_map(|step| step.fault).chain([state.name()]));
            count += 1;
        }
    }
    println!("{count} reports");
    assert!(failures.is_empty(), "{} of {count} fail:\n{}", failures.len(), failures.join("\n"));
    seen
}

#[test]
fn every_job_of_a_free_run_round_trips() {
    let seen = round_trip(0..100);
    let states =
        ["completed", "stale_refs", "failed", "stopped", "merged", "ejected", "superseded"];
    for wanted in states.into_iter().chain(["crash", "lost-reply", "no-reply", "refusal"]) {
        assert!(seen.contains(wanted), "no report has {wanted}");
    }
}

#[test]
#[ignore = "nightly"]
fn nightly_every_job_of_thousands_of_free_runs_round_trips() {
    let seen = round_trip(0..4_000);
    for wanted in ["cancelled", "blocked", "tear", "late-request"] {
        assert!(seen.contains(wanted), "no report has {wanted}");
    }
}

#[test]
fn a_flaw_that_breaks_a_property_in_a_free_run_breaks_it_in_the_report() {
    use Flaw::*;
    for flaw in [PushLoop, BlindRowWrite, AuthorizeOnce, NoReconcile, StrandedHeads, IgnorePause] {
        let mut runs = Runs::new(0..0);
        runs.flaws = vec![flaw];
        let mut runs = FreeRuns::new(&runs);
        let mut all = (0..500).map(|seed| runs.reports(seed).unwrap());
        let (_, reports) = all.find(|(it, _)| *it == Replayed::Violated(flaw.property())).unwrap();
        let report = parse(&reports.last().unwrap().0);
        let broken = Vec::from_iter(report.violations.iter().map(|&(property, _)| property));
        assert!(broken.contains(&flaw.property()), "{flaw}: {broken:?}\n{}", report.story());
    }
}
