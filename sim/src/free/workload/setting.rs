//! Chooses a run's nodes and branches.

use fastrand::Rng;

use super::{METHODS, Work, edit, pick};
use crate::free::script::{Branch, Edit, Setting};

/// Branches that people share. The repository's configuration names the last two.
const LONG_LIVED: [&str; 8] =
    ["develop", "release/1.0", "1.x", "2.0", "v2", "3.1-stable", "team/web", "qa"];

/// Topics whose names come close to those.
const TOPICS: [&str; 6] = ["1234", "v2-parser", "release-notes", "x.1", "1-.2", "1.fix"];

pub(super) fn choose(rng: &mut Rng, work: Work) -> Setting {
    let (layers, changes, nodes) = match work {
        Work::LocalStack | Work::RemoteStack | Work::Rewritten | Work::HostedRewritten => {
            (rng.usize(2..4), 0, rng.u8(1..3))
        }
        Work::Week => (rng.usize(2..5), 0, rng.u8(1..3)),
        Work::LocalQueue | Work::HostedQueue => (0, rng.usize(1..6), rng.u8(1..5)),
        Work::Mixed | Work::HostedMixed => (2, rng.usize(1..3), rng.u8(1..4)),
    };
    let mut branches = |names: &[&str]| -> Vec<_> {
        names
            .iter()
            .map(|&name| Branch {
                name: name.into(),
                first: None,
                edit: edit(rng),
                long_lived: false,
                unpushed: false,
                forks: false,
            })
            .collect()
    };
    let (mut layers, mut changes) = (
        branches(&["a", "b", "c", "d"][..layers]),
        branches(&["p", "q", "r", "s", "t"][..changes]),
    );
    if let Some(first) = changes.first_mut().filter(|_| rng.bool()) {
        first.long_lived = rng.bool();
        first.name = pick(rng, if first.long_lived { &LONG_LIVED[..] } else { &TOPICS }).into();
    }
    let trunk = match (rng.u8(..10), layers.last_mut()) {
        (0 | 1, _) => None,
        (2, Some(top)) => {
            top.edit = Edit::Shared;
            Some(Edit::Shared)
        }
        (2 | 3, _) => Some(edit(rng)),
        _ => Some(Edit::Plain),
    };
    let is_rewritten = matches!(work, Work::Rewritten | Work::HostedRewritten);
    for layer in layers.iter_mut().filter(|_| is_rewritten) {
        let edits = [Edit::Plain, Edit::Plain, Edit::Shared, Edit::Delete, layer.edit];
        layer.first = rng.bool().then(|| pick(rng, &edits));
        layer.edit = pick(rng, &edits);
    }
    if work == Work::Week {
        let pushed = rng.usize(..3 * layers.len());
        for (index, layer) in layers.iter_mut().enumerate() {
            layer.first = (rng.u8(..4) == 0).then_some(Edit::Plain);
            (layer.unpushed, layer.forks) = (index >= pushed, index > 1 && rng.u8(..3) == 0);
        }
    }
    let hosted = matches!(work, Work::HostedQueue | Work::HostedMixed | Work::HostedRewritten);
    Setting {
        level: (is_rewritten || work == Work::Week) && rng.bool(),
        tracks: work == Work::Week,
        hosted,
        github: false,
        unchecked: !hosted && rng.u8(..12) == 0,
        watcher: !hosted && rng.u8(..3) == 0,
        hook: rng.u8(..12) == 0,
        nodes: (0..nodes).map(|_| if rng.u8(..4) == 0 { rng.i32(-600..600) } else { 0 }).collect(),
        survivors: rng.u8(1..=nodes),
        method: pick(rng, &METHODS),
        batch: rng.u8(1..4),
        spare_slots: pick(rng, &[0, 0, 1, 2, 3]),
        journal: rng.u8(..16) == 0,
        layers,
        changes,
        trunk,
    }
}
