//! Counterexamples show that flaws are real. These paths show that the hardened model is too.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use stackwright_model::internals::ActionKind;
use stackwright_model::{Action, Fault, InjectedFault, Label};
use stackwright_sim::{Replay, Replayed, seeded_trace};
use strum::IntoEnumIterator;

/// The kinds of transition that a step is an instance of.
fn kinds(step: &Action) -> Vec<String> {
    let mut kinds = vec![format!("{:?}", ActionKind::from(step))];
    kinds.extend(step.fault().map(|fault| format!("fault {fault:?}")));
    match step {
        Action::Serve { hitch: Some(InjectedFault::Lenient), .. } => kinds.push("lenient".into()),
        Action::Serve { request, .. } => kinds.push(format!("serve {request}")),
        Action::ServeLate { request, .. } => kinds.push(format!("late {request}")),
        _ => {}
    }
    kinds
}

#[test]
fn sampled_paths_replay_on_disk_and_cover_every_kind_of_transition() {
    let mut every: BTreeSet<_> = ActionKind::iter().map(|kind| format!("{kind:?}")).collect();
    every.extend(Fault::iter().map(|fault| format!("fault {fault:?}")));
    every.extend(Label::iter().map(|label| format!("serve {label}")));
    every.extend(
        Label::iter().filter(|label| label.can_be_late()).map(|label| format!("late {label}")),
    );
    every.insert("lenient".into());

    let uncovered = RefCell::new(every);
    let config = ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let sample = |seed: u64| {
        let trace = seeded_trace(seed, &[]).unwrap();
        prop_assert_eq!(trace.violates, None);
        // A disk replay is slow, so it is spent on the paths with something new, and a few others.
        let kinds: BTreeSet<_> = trace.steps.iter().flat_map(kinds).collect();
        if seed.is_multiple_of(100) || !uncovered.borrow().is_disjoint(&kinds) {
            prop_assert_eq!(Replay::new(&trace).run().unwrap(), Replayed::Holds);
            uncovered.borrow_mut().retain(|kind| !kinds.contains(kind));
        }
        Ok(())
    };
    TestRunner::new(config).run(&any::<u64>(), sample).unwrap();
    assert_eq!(uncovered.into_inner(), BTreeSet::new());
}
