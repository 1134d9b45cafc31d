//! Seeded fault injection: its determinism, its reach and its power.

use std::ops::Range;

use stackwright_model::{Flaw, Property};
use stackwright_sim::{Replay, Replayed, Runs, Summary, Tier, seeded_trace};

fn run(seeds: Range<u64>, adjust: impl FnOnce(&mut Runs)) -> Summary {
    let mut runs = Runs::new(seeds);
    adjust(&mut runs);
    runs.run(|_| true).unwrap()
}

#[test]
fn the_hardened_design_survives_every_kind_of_fault_in_every_state() {
    let summary = run(0..1000, |_| {});
    assert!(summary.failures.is_empty(), "{:?}", summary.failures);
    assert!(summary.steps / summary.runs >= 100, "{} steps", summary.steps);
    let counts = summary.faults.iter().chain(&summary.recoveries).chain(&summary.sometimes);
    assert_eq!(counts.filter(|(_, times)| **times == 0).collect::<Vec<_>>(), []);
    assert_eq!(summary.phases.iter().filter(|(_, times)| **times == 0).collect::<Vec<_>>(), []);
}

#[test]
fn a_seed_gives_the_same_events_and_commits_in_either_tier_and_on_any_threads() {
    let memory = run(0..30, |_| {});
    assert!(memory.failures.is_empty());
    assert_eq!(run(0..30, |runs| runs.threads = 4).digest, memory.digest);
    assert_eq!(
        run(0..30, |runs| (runs.tier, runs.threads) = (Tier::Disk, 2)).digest,
        memory.digest
    );
    assert_ne!(run(1..31, |_| {}).digest, memory.digest);
}

#[test]
fn shards_add_up_to_the_whole_range() {
    let whole = run(5..28, |_| {});
    let shards = (1..=4).map(|index| run(5..28, |runs| runs.shard = (index, 4)));
    let sum = shards.fold((0, 0_u64), |(runs, digest), shard| {
        (runs + shard.runs, digest.wrapping_add(shard.digest))
    });
    assert_eq!(sum, (23, whole.digest));
}

#[test]
fn the_largest_runs_have_fifty_layers_and_dozens_of_entries() {
    let scenarios: Vec<_> =
        (0..6000).map(|seed| seeded_trace(seed, &[]).unwrap().scenario).collect();
    let most = |prefix| {
        scenarios
            .iter()
            .map(|one| one.branches.iter().filter(|spec| spec.name.starts_with(prefix)).count())
            .max()
    };
    assert_eq!(most("layer-"), Some(50));
    assert!(most("pr-") >= Some(36));
}

#[test]
fn every_flaw_is_found_within_two_thousand_seeds_and_half_within_fifty() {
    let first_failure = |flaw: Flaw| {
        let seed = (0..2000).find(|&seed| seeded_trace(seed, &[flaw]).unwrap().violates.is_some());
        let seed = seed.unwrap_or_else(|| panic!("no seed finds {flaw}"));
        let failure = run(seed..seed + 1, |runs| runs.flaws = vec![flaw]).failures.pop().unwrap();
        assert_eq!(failure.replayed, Replayed::Violated(flaw.property()), "{flaw}");
        assert_eq!(
            Replay::new(&failure.trace).tier(Tier::Memory).run().unwrap(),
            failure.replayed,
            "{flaw}, shrunk"
        );
        seed + 1
    };
    let mut needed: Vec<_> = Flaw::all().map(first_failure).collect();
    needed.sort_unstable();
    assert!(needed[needed.len() / 2] <= 50, "{needed:?}");
}

#[test]
fn a_campaign_stops_at_its_lowest_failing_seed() {
    let seeds = |keep_going| {
        let summary = run(0..40, |runs| {
            (runs.flaws, runs.threads, runs.keep_going) = (vec![Flaw::PushLoop], 4, keep_going)
        });
        summary.failures.iter().map(|failure| (failure.seed, failure.count)).collect::<Vec<_>>()
    };
    let fails = |&seed: &u64| seeded_trace(seed, &[Flaw::PushLoop]).unwrap().violates.is_some();
    let all: Vec<_> = (0..40).filter(fails).collect();
    assert!(all.len() > 1);
    assert_eq!(seeds(true), [(all[0], all.len() as u64)]);
    assert_eq!(seeds(false), [(all[0], 1)]);
}

#[test]
fn any_push_loop_failure_shrinks_to_two_layers_one_worker_and_at_most_25_steps() {
    let failures = (0..150)
        .map(|seed| seeded_trace(seed, &[Flaw::PushLoop]).unwrap())
        .filter(|trace| trace.violates.is_some());
    let shrunk: Vec<_> = failures.map(|trace| trace.shrunk().unwrap()).collect();
    assert!(shrunk.len() > 10);
    for trace in shrunk {
        let size = (trace.violates, trace.scenario.workers, trace.scenario.branches.len());
        assert!(
            size == (Some(Property::NoHalfPublish), 1, 3) && trace.steps.len() <= 25,
            "{trace}"
        );
    }
}
