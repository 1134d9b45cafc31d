//! What a broken chain leaves behind. If a commit further along it had passed, the checks before
//! that no longer matter, and that very commit can land with every entry that it holds.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Batch, Trial};
use crate::{Candidate, Commit, Inputs, MAX_BATCH, Method, Position, Staged, Verdict};

/// A candidate, and what its checks have said.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tested<C> {
    /// The candidate.
    pub candidate: Candidate<C>,
    /// The verdict on its last commit.
    pub verdict: Verdict,
}

impl<C: Commit> Trial<C> {
    pub(super) fn tested(&self, verdict: Verdict) -> Arc<Tested<C>> {
        Tested { candidate: self.candidate.clone(), verdict }.into()
    }
}

impl<C> Batch<C> {
    pub(super) fn verdict(&self) -> Option<Verdict> {
        self.tested.as_deref().map(|it| it.verdict)
    }
}

/// The candidate of a batch that has made way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Prefix<C> {
    tested: Tested<C>,
    entries: Vec<u64>,
    method: Method,
    /// Whether a check of it has failed, though a later one may have passed.
    has_failed: bool,
    /// Whether it failed or was cancelled, and did not merely lose the batch ahead.
    is_first: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Prefixes<C>(Vec<Prefix<C>>);

impl<C> Default for Prefixes<C> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// A commit that has passed, as one candidate of all the entries that it holds.
pub(super) type Green<C> = (Candidate<C>, Vec<u64>);

impl<C: Commit> Prefixes<C> {
    /// Puts what a batch leaves in place of all that was known of its entries.
    pub(super) fn replace(&mut self, entries: &[u64], row: &Batch<C>, is_cut_off: bool) {
        self.0.retain(|it| it.entries.iter().all(|entry| !entries.contains(entry)));
        self.0.extend(row.tested.as_deref().map(|tested| Prefix {
            tested: tested.clone(),
            entries: entries.to_vec(),
            method: row.settings.method,
            has_failed: tested.verdict == Verdict::Red
                || row.slot.is_some_and(|it| it.failed.is_some()),
            is_first: !is_cut_off || tested.verdict == Verdict::Red,
        }));
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|it| &it.entries).copied()
    }

    pub(super) fn forget(&mut self, entry: u64) {
        self.0.retain(|it| !it.entries.contains(&entry));
    }

    /// What is known of the entries' failures stays.
    pub(super) fn give_up_greens(&mut self) {
        for it in self.0.iter_mut().filter(|it| it.tested.verdict == Verdict::Green) {
            it.tested.verdict = Verdict::Pending;
        }
    }

    pub(super) fn any_passed(&self) -> bool {
        self.0.iter().any(|it| it.tested.verdict == Verdict::Green)
    }

    /// The last entry of each prefix that failed, and has landed within this candidate all the same.
    pub(super) fn forgiven(&self, landed: &Candidate<C>) -> Vec<u64> {
        let has_landed = |commit| landed.members.iter().any(|it| it.commit == commit);
        let red = self.0.iter().filter(|it| it.has_failed);
        let forgiven = red.filter(|it| has_landed(it.tested.candidate.commit()));
        forgiven.filter_map(|it| it.entries.last().copied()).collect()
    }

    /// Every green commit that is built on this candidate, and that one batch can hold.
    pub(super) fn beyond(
        &self,
        first: &Candidate<C>,
        entries: &[u64],
        method: Method,
    ) -> Vec<Green<C>> {
        let (mut pending, mut greens) = (vec![(first.clone(), entries.to_vec())], Vec::new());
        while let Some((lower, held)) = pending.pop() {
            let inputs = Inputs { base: lower.commit(), ..lower.inputs };
            for next in self.0.iter().filter(|it| {
                (it.tested.candidate.inputs, it.method) == (inputs, method)
                    && held.len() + it.entries.len() <= MAX_BATCH
                    && it.entries.iter().all(|entry| !held.contains(entry))
            }) {
                let (mut whole, all) = (lower.clone(), [&held[..], &next.entries].concat());
                let members =
                    (held.len() as u8 + 1..).map(Position).zip(&next.tested.candidate.members);
                whole
                    .members
                    .extend(members.map(|(position, &member)| Staged { position, ..member }));
                if next.tested.verdict == Verdict::Green {
                    greens.push((whole.clone(), all.clone()));
                }
                pending.push((whole, all));
            }
        }
        greens
    }

    /// The green commits that are built on one which failed or was cancelled, longest first.
    pub(super) fn greens(&self, method: Method) -> Vec<Green<C>> {
        let first =
            self.0.iter().filter(|it| it.is_first && it.method == method && self.any_passed());
        let mut all = Vec::from_iter(
            first.flat_map(|it| self.beyond(&it.tested.candidate, &it.entries, method)),
        );
        all.sort_by_key(|(_, entries)| Reverse(entries.len()));
        all
    }
}
