//! Free runs: their determinism, their reach and their power.

use std::ops::Range;
use std::path::PathBuf;

use stackwright_sim::{FreeRuns, FreeTrace, NodeFlaw, Replayed, Runs, Summary, Tier};
use strum::IntoEnumIterator;

fn run(seeds: Range<u64>, adjust: impl FnOnce(&mut Runs)) -> Summary<FreeTrace> {
    let mut runs = Runs::new(seeds);
    adjust(&mut runs);
    runs.run_as::<FreeRuns>(|_| true).unwrap()
}

#[test]
fn the_shipped_node_survives_every_kind_of_fault() {
    let summary = run(0..300, |_| {});
    assert!(summary.failures.is_empty(), "{:?}", summary.failures);
    assert_eq!(Vec::from_iter(summary.faults.iter().filter(|(_, times)| **times == 0)), []);
}

#[test]
fn a_seed_gives_the_same_digest_in_either_tier_and_on_any_threads() {
    let digest = run(0..16, |_| {}).digest;
    assert_eq!(run(0..16, |runs| runs.threads = 5).digest, digest);
    assert_eq!(run(0..16, |runs| (runs.tier, runs.threads) = (Tier::Disk, 2)).digest, digest);
    assert_ne!(run(1..17, |_| {}).digest, digest);
}

#[test]
fn each_flaw_of_the_node_has_a_trace_that_the_shipped_node_survives() {
    for flaw in NodeFlaw::iter() {
        let file = crate::traces::folder().join(format!("free/{flaw}.json"));
        let text = std::fs::read_to_string(file).unwrap();
        let mut trace = FreeTrace::parse(&text).unwrap().unwrap();
        assert_eq!(
            (&trace.node_flaws[..], trace.to_string()),
            (&[flaw][..], text.replace('\r', ""))
        );
        let again =
            format!("if calls have moved, run `stackwright-sim run --flaw {flaw}` for a new one");
        let replayed = trace.replay(None).unwrap().replayed;
        assert_eq!(replayed, Replayed::Violated(flaw.property()), "{again}");
        trace.node_flaws.clear();
        let fixed = trace.replay(None).unwrap();
        assert_eq!(fixed.replayed, Replayed::Holds, "{}", fixed.story);
    }
}

#[test]
fn the_faults_that_free_runs_have_found_stay_closed() {
    let files =
        crate::traces::folder().join("free").read_dir().unwrap().map(|it| it.unwrap().path());
    let is_flaw = |file: &PathBuf| NodeFlaw::iter().any(|it| file.ends_with(format!("{it}.json")));
    let files = Vec::from_iter(files.filter(|file| !is_flaw(file)));
    assert!(files.len() >= 13);
    for file in files {
        let trace = FreeTrace::parse(&std::fs::read_to_string(file).unwrap()).unwrap().unwrap();
        let replay = trace.replay(None).unwrap();
        assert_eq!(
            (replay.replayed, replay.unplaced),
            (Replayed::Holds, vec![]),
            "{}",
            replay.story
        );
    }
}

#[test]
#[ignore = "nightly"]
fn nightly_every_flaw_of_the_node_is_found_within_four_thousand_seeds() {
    for flaw in NodeFlaw::iter() {
        let mut failures = run(0..4000, |runs| runs.node_flaws = vec![flaw]).failures;
        let failure = failures.pop().unwrap_or_else(|| panic!("no seed finds {flaw}"));
        assert_eq!(failure.replayed, Replayed::Violated(flaw.property()), "{flaw}");
        assert_eq!(
            failure.trace.replay(None).unwrap().replayed,
            failure.replayed,
            "{flaw}, shrunk"
        );
    }
}
