//! Holds two designs to a property that Stackwright does not have.

use own_design::BottomOnly;
use stackwright_core::Host;
use stackwright_model::{Bounds, Design, Model, Property, Search, Story, Verdict, View};
use stackwright_sim::{Replay, Replayed};

fn stays_stacked(view: &dyn View) -> bool {
    view.contains("layer-2", "layer-1")
}

fn search(design: Design) -> Verdict {
    // A user's push or a host that tears can break this property under any design.
    let mut bounds = Bounds::of(Model::Restack);
    (bounds.pushes, bounds.host) = (0, Some(Host::Atomic));
    Search::new(bounds, design.always(stays_stacked)).prefer(Property::Custom).run().verdict
}

#[test]
fn the_shipped_design_keeps_the_layers_stacked() {
    assert!(matches!(search(Design::hardened()), Verdict::Holds));
}

#[test]
fn pushing_only_the_bottom_layer_unstacks_them() {
    let design = Design::new(BottomOnly).always(stays_stacked);
    let Verdict::Violated(trace) = search(design.clone()) else { panic!("no counterexample") };
    println!("{}", Story::new(&trace, &design).unwrap());

    let replay = Replay::new(&trace).protocol(BottomOnly).always(stays_stacked);
    assert_eq!(replay.run().unwrap(), Replayed::Violated(Property::Custom));
}
