//! Picks a repository for a seed. Most are small, because bugs show there, and a few are large.

use fastrand::Rng;
use stackwright_core::{Host, MAX_LAYERS, Method};
use stackwright_model::internals::LINES;
use stackwright_model::{BranchSpec, Edit, Scenario};

use super::mix::one_of;

const MAX_PRS: usize = 48;

/// Whether some seed's repository has a branch of this name.
pub(super) fn can_have(name: &str) -> bool {
    let is_one_of = |prefix, most| (1..=most).any(|number| name == format!("{prefix}-{number}"));
    ["main", "release"].contains(&name)
        || is_one_of("layer", MAX_LAYERS)
        || is_one_of("pr", MAX_PRS + 1)
}

fn size(rng: &mut Rng, largest: usize) -> usize {
    match rng.u16(..1000) {
        0..300 => 1,
        300..700 => 2,
        700..965 => rng.usize(3..=5),
        965..995 => rng.usize(6..=12),
        995..999 => rng.usize(13..largest),
        _ => largest,
    }
}

/// The odds, out of 100, of each kind of change. Each kind is absent from many runs.
#[derive(Clone, Debug)]
pub(super) struct Content {
    edits: Vec<(Edit, u8)>,
    /// Whether people rewrite the stack between jobs, and queue any of its layers.
    pub(super) rewrites: bool,
    /// Whether such a stack lands, or else is restacked. No run does both: where work that has landed
    /// is taken back, two restacks can both be right, and the comparison needs one. Free runs do.
    pub(super) lands: bool,
}

impl Content {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let kinds = [
            (Edit::Broken, 20),
            (Edit::Half, 50),
            (Edit::Fix, 10),
            (Edit::Hangs, 5),
            (Edit::Line(0), 30),
            (Edit::Rename, 15),
        ];
        let rewrites = rng.u8(..4) == 0;
        let takes_back = [(Edit::Delete, 25), (Edit::Revert, 15)].into_iter().filter(|_| rewrites);
        Self {
            edits: kinds.into_iter().chain(takes_back).filter(|_| rng.u8(..5) < 2).collect(),
            rewrites,
            lands: rng.bool(),
        }
    }

    pub(super) fn edit(&self, rng: &mut Rng) -> Edit {
        match self.edits.iter().find(|(_, odds)| rng.u8(..100) < *odds) {
            Some((Edit::Line(_), _)) => Edit::Line(rng.u8(..if self.rewrites { 2 } else { LINES })),
            Some(&(edit, _)) => edit,
            None => Edit::Plain,
        }
    }

    /// An edit for a base, which is seldom red.
    pub(super) fn base_edit(&self, rng: &mut Rng) -> Edit {
        match self.edit(rng) {
            // The same revert in a layer would look as if it had landed.
            Edit::Revert if !self.lands => Edit::Plain,
            Edit::Broken | Edit::Hangs | Edit::Half if rng.u8(..3) > 0 => Edit::Plain,
            edit => edit,
        }
    }
}

/// Up to two commits, and more often two where people rewrite them.
fn commits(rng: &mut Rng, content: &Content, rewrites: bool) -> Vec<Edit> {
    let count = [0, 2, 2, 2].get(rng.usize(..if rewrites { 6 } else { 24 })).copied().unwrap_or(1);
    (0..count).map(|_| content.edit(rng)).collect()
}

pub(super) fn scenario(rng: &mut Rng, content: &Content) -> Scenario {
    let (stack, queue) = one_of(
        rng,
        [(true, false), (true, false), (true, false), (false, true), (false, true), (true, true)],
    );
    let bases = if queue && rng.u8(..8) == 0 { &["main", "release"][..] } else { &["main"] };
    let base = |name: &&str| BranchSpec {
        commits: Vec::from_iter(content.rewrites.then_some(Edit::Plain)),
        later: vec![content.base_edit(rng)],
        ..BranchSpec::base(name)
    };
    let mut branches: Vec<_> = bases.iter().map(base).collect();

    let mut beneath = "main".to_owned();
    for number in 1..=if stack { size(rng, MAX_LAYERS) } else { 0 } {
        let layer = BranchSpec::pull(format!("layer-{number}"), &beneath, Edit::Plain);
        beneath.clone_from(&layer.name);
        branches.push(BranchSpec { commits: commits(rng, content, content.rewrites), ..layer });
    }
    let prs = if queue { size(rng, MAX_PRS) + rng.usize(..2) } else { 0 };
    for number in 1..=prs {
        let pull =
            BranchSpec::pull(format!("pr-{number}"), bases[rng.usize(..bases.len())], Edit::Plain);
        branches.push(BranchSpec {
            commits: commits(rng, content, false),
            read_only: rng.u8(..8) == 0,
            ..pull
        });
    }
    // Drawn from a copy, so that the other scenarios' seeds keep their meaning.
    let heads_first = rng.clone().u8(..8) == 0;
    branches[bases.len()..].iter_mut().for_each(|branch| branch.leads = heads_first);
    let mut aside = Rng::with_seed(rng.clone().u64(..));
    let (slots, has_priorities) =
        (one_of(&mut aside, [0, 1, 1, 2, 2, 3, 4, 8]), aside.u8(..4) == 0);
    for branch in branches[bases.len()..].iter_mut().filter(|_| has_priorities) {
        branch.priority = aside.i32(-1..2);
    }
    if let [_, first, .., last] = &mut branches[..]
        && !stack
        && bases.len() == 1
        && slots == 0
        && aside.bool()
    {
        (first.commits, last.commits) = (vec![Edit::Half], vec![Edit::Half]);
    }
    // A red base whose fix is behind an entry that it does not mend.
    if let [base, first, .., last] = &mut branches[..]
        && !stack
        && bases.len() == 1
        && aside.u8(..12) == 0
    {
        (base.later, first.commits, last.commits) =
            (vec![Edit::Broken], vec![Edit::Hangs], vec![Edit::Fix]);
    }
    Scenario {
        slots,
        host: if rng.bool() { Host::Atomic } else { Host::Unfenced },
        workers: one_of(rng, [1, 1, 2, 2, 2, 3, 4]),
        method: one_of(rng, [Method::Rebase, Method::Rebase, Method::Merge, Method::Squash]),
        batch: one_of(rng, [1, 1, 2, 3, 4, 8]).max(prs as u8 / 4),
        branches,
    }
}
