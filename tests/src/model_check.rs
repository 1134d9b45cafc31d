//! The exhaustive searches.

use stackwright_core::{Host, Method};
use stackwright_model::{Bounds, Design, Flaw, Model, Property, Search, Story, Verdict};
use stackwright_sim::{Replay, Replayed, prove};

fn assert_holds(bounds: Bounds) {
    match Search::new(bounds, Design::hardened()).run().verdict {
        Verdict::Holds => {}
        Verdict::Violated(trace) => {
            panic!("{bounds}\n{}\n{trace}", Story::new(&trace, &Design::hardened()).unwrap())
        }
        Verdict::Inconclusive(why) => panic!("{bounds}: {why}"),
    }
}

#[test]
fn the_hardened_restack_holds() {
    assert_holds(Bounds::of(Model::Restack));
}

#[test]
fn undo_and_the_following_of_local_branches_hold() {
    assert_holds(Bounds::of(Model::Undo));
}

#[test]
fn the_hardened_stack_merge_holds() {
    assert_holds(Bounds::of(Model::Merge));
}

#[test]
fn the_hardened_queue_holds() {
    assert_holds(Bounds::of(Model::Queue));
}

/// Each is a count of pull requests, which is also that of slots, then of faults and of pushes.
fn assert_chains_hold(sizes: &[[u8; 3]]) {
    for &[depth, faults, pushes] in sizes {
        let mut bounds = Bounds::of(Model::Chain);
        (bounds.prs, bounds.slots, bounds.faults, bounds.pushes) = (depth, depth, faults, pushes);
        assert_holds(bounds);
    }
}

#[test]
fn a_chain_of_two_holds_with_a_fault_and_with_a_push() {
    assert_chains_hold(&[[2, 1, 0], [2, 0, 1]]);
}

#[test]
#[ignore = "slow"]
fn a_chain_of_three_holds() {
    assert_chains_hold(&[[3, 0, 0]]);
}

#[test]
fn heads_that_move_ahead_of_the_base_land_or_are_put_back() {
    for model in [Model::Merge, Model::Queue] {
        let mut bounds = Bounds::of(model);
        (bounds.heads_first, bounds.host) = (true, Some(Host::Unfenced));
        assert_holds(bounds);
    }
}

#[test]
fn contents_stay_right_however_people_rewrite_a_stack() {
    assert_holds(Bounds::of(Model::Content));
}

#[test]
fn all_three_hold_together() {
    assert_holds(Bounds::of(Model::Combined));
}

#[test]
#[ignore = "nightly"]
fn nightly_the_hardened_restack_holds_with_three_workers_and_with_two_of_everything() {
    for (workers, faults, pushes) in [(3, 1, 1), (2, 2, 2)] {
        let mut bounds = Bounds::of(Model::Restack);
        (bounds.workers, bounds.faults, bounds.pushes) = (workers, faults, pushes);
        assert_holds(bounds);
    }
}

#[test]
fn landing_by_merge_and_by_squash_holds() {
    for model in [Model::Merge, Model::Queue] {
        for method in [Method::Merge, Method::Squash] {
            let mut bounds = Bounds::of(model);
            (bounds.method, bounds.workers) = (method, 1);
            assert_holds(bounds);
        }
    }
}

#[test]
fn every_flaw_is_found_reproduced_and_survived() {
    for flaw in Flaw::all() {
        let proof = prove(flaw).unwrap();
        assert!(proof.trace.is_some() && proof.reproduced && proof.fixed, "{flaw}: {proof:?}");
        let adapted = proof.adapted.unwrap();
        assert_eq!(adapted.placed + adapted.unplaced.len(), adapted.faults, "{flaw}");
    }
}

#[test]
fn the_properties_that_no_flaw_names_can_fail_too() {
    for (flaw, property) in [
        (Flaw::AnyStaleReceipt, Property::SuccessMeansPublished),
        (Flaw::NoSeal, Property::FailureMeansUntouched),
    ] {
        let verdict =
            Search::new(flaw.bounds(), Design::flawed([flaw])).prefer(property).run().verdict;
        let Verdict::Violated(trace) = verdict else { panic!("{flaw}: {verdict:?}") };
        assert_eq!(Replay::new(&trace).run().unwrap(), Replayed::Violated(property));
    }
}

#[test]
fn a_preferred_property_that_holds_does_not_hide_another() {
    let search = Search::new(Flaw::PushLoop.bounds(), Design::flawed([Flaw::PushLoop]));
    let Verdict::Violated(trace) = search.prefer(Property::RebaseOnce).run().verdict else {
        panic!("it holds")
    };
    assert_eq!(trace.violates, Some(Property::NoHalfPublish));
}

#[test]
fn a_search_that_is_cut_short_is_inconclusive() {
    let outcome = Search::new(Bounds::of(Model::Restack), Design::hardened()).max_states(500).run();
    assert!(matches!(outcome.verdict, Verdict::Inconclusive(_)), "{outcome:?}");
    assert_eq!(outcome.states, 500);
}

#[test]
fn the_number_of_states_does_not_depend_on_the_threads() {
    let states = |threads| {
        Search::new(Bounds::of(Model::Restack), Design::hardened()).threads(threads).run().states
    };
    assert_eq!(states(1), states(3));
}
