//! Holds two designs to a property that Stackwright does not have.

use own_design::BottomOnly;
use stackwright_core::Host;
use stackwright_model::{Bounds, Design, Model, Property, Search, Story, Verdict, View};
use stackwright_sim::{Replay, Replayed, Runs};

const STAYS_STACKED: Property = Property::Own("stays-stacked");

fn stays_stacked(view: &dyn View) -> bool {
    view.contains("layer-2", "layer-1")
}

fn restacks(view: &dyn View) -> bool {
    view.moves().iter().any(|moved| moved.job.is_some())
}

fn with_properties(design: Design) -> Design {
    design.property("stays-stacked", stays_stacked).sometimes("restacks", restacks)
}

fn search(design: Design) -> Verdict {
    // A user's push or a host that tears can break this property under any design.
    let mut bounds = Bounds::of(Model::Restack);
    (bounds.pushes, bounds.host) = (0, Some(Host::Atomic));
    Search::new(bounds, design).prefer(STAYS_STACKED).run().verdict
}

#[test]
fn the_shipped_design_keeps_the_layers_stacked() {
    assert!(matches!(search(with_properties(Design::hardened())), Verdict::Holds));
}

#[test]
fn pushing_only_the_bottom_layer_unstacks_them() {
    let design = with_properties(Design::new(BottomOnly));
    let Verdict::Violated(trace) = search(design.clone()) else { panic!("no counterexample") };
    println!("{}", Story::new(&trace, &design).unwrap());

    let replay = Replay::new(&trace).protocol(BottomOnly).properties_of(&design);
    assert_eq!(replay.run().unwrap(), Replayed::Violated(STAYS_STACKED));
}

#[test]
fn seeded_runs_find_it_out_too() {
    let design = Design::new(BottomOnly).sometimes("restacks", restacks);
    let runs = Runs::new(0..50).protocol(BottomOnly).properties_of(&design);
    let summary = runs.run(|_| true).unwrap();
    assert_eq!(summary.failures[0].replayed, Replayed::Violated(Property::NoHalfPublish));
    assert!(summary.sometimes["restacks"] > 0);
}
