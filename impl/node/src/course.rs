//! The ref transactions that a rehearsed restack makes if nothing gets in its way.
//!
//! This is only a forecast, which lets their files be written early. The core decides what is sent.

use stackwright_core::Position;
use stackwright_core::restack::Rewrite;

use crate::{CommitId, Layout, Lease, RefUpdate, Target};

/// A restack of the node's own branches that has just been admitted.
#[derive(Debug)]
pub struct Course {
    pub(crate) layout: Layout,
    /// The full names, the trunk's first.
    pub(crate) branches: Vec<String>,
    pub(crate) rewrite: Rewrite<CommitId>,
    /// The old tips that the job holds on to.
    pub(crate) kept: Vec<CommitId>,
}

impl Course {
    /// Each transaction's updates, in order, given the markers that were made in the rehearsal.
    pub fn transactions(&self, [ticket, armed, published]: [CommitId; 3]) -> Vec<Vec<RefUpdate>> {
        let Self { layout, branches, rewrite: Rewrite { old, new }, kept } = self;
        let set = |name, lease, value| RefUpdate { name, lease, target: Target::Set(value) };
        let pins = |tips: &[CommitId]| {
            let pin = |(position, &tip)| set(layout.pin(position), Lease::Any, tip);
            Vec::from_iter(Position::number(tips).map(pin))
        };
        let pin = [pins(old), vec![set(layout.ticket(), Lease::Absent, ticket)]].concat();
        let arm = vec![set(layout.outcome(0), Lease::Absent, armed)];
        let holds = kept.iter().map(|&tip| set(layout.kept(tip), Lease::Any, tip));
        let rewrite = [pins(new), holds.collect()].concat();
        let moves = branches.iter().zip(old.iter().zip(new)).filter(|(_, (old, new))| old != new);
        let moves = moves.map(|(name, (&old, &new))| set(name.clone(), Lease::At(old), new));
        let publish = moves.chain([set(layout.outcome(0), Lease::At(armed), published)]).collect();
        let delete = |update: &RefUpdate| RefUpdate { target: Target::Delete, ..update.clone() };
        let clean_up = pin.iter().chain(&arm).chain(&rewrite).map(delete).collect();
        vec![pin, arm, rewrite, publish, clean_up]
    }
}
