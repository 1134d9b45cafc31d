//! What a broken chain leaves behind. If a commit further along it had passed, the checks before
//! that no longer matter, and that very commit can land with every entry that it holds.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Batch, Trial};
use crate::{Candidate, Commit, MAX_BATCH, Position, Staged, Verdict};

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

impl<C: Commit> Prefixes<C> {
    /// Puts what a batch leaves in place of all that was known of its entries.
    pub(super) fn replace(&mut self, entries: &[u64], left: Option<&Tested<C>>, is_cut_off: bool) {
        self.0.retain(|it| it.entries.iter().all(|entry| !entries.contains(entry)));
        self.0.extend(left.map(|tested| Prefix {
            tested: tested.clone(),
            entries: entries.to_vec(),
            is_first: !is_cut_off || tested.verdict == Verdict::Red,
        }));
    }

    pub(super) fn any_passed(&self) -> bool {
        self.0.iter().any(|it| it.tested.verdict == Verdict::Green)
    }

    /// The longest green commit that is built on this candidate, as one candidate with its entries.
    pub(super) fn beyond(
        &self,
        first: &Candidate<C>,
        entries: &[u64],
    ) -> Option<(Candidate<C>, Vec<u64>)> {
        let (mut whole, mut entries, mut green) = (first.clone(), entries.to_vec(), 0);
        while let Some(Prefix { tested: next, entries: own, .. }) = self.0.iter().find(|it| {
            let inputs = it.tested.candidate.inputs;
            (inputs.base, inputs.rules) == (whole.commit(), whole.inputs.rules)
                && entries.len() + it.entries.len() <= MAX_BATCH
        }) {
            let positions = (entries.len() as u8 + 1..).map(Position);
            let members = positions.zip(&next.candidate.members);
            whole.members.extend(members.map(|(position, &member)| Staged { position, ..member }));
            entries.extend(own);
            if next.verdict == Verdict::Green {
                green = entries.len();
            }
        }
        whole.members.truncate(green);
        entries.truncate(green);
        (green > 0).then_some((whole, entries))
    }

    /// The longest green commit that is built on one which failed or was cancelled.
    pub(super) fn longest_green(&self) -> Option<(Candidate<C>, Vec<u64>)> {
        let first = self.0.iter().filter(|it| it.is_first && self.any_passed());
        first
            .filter_map(|it| self.beyond(&it.tested.candidate, &it.entries))
            .max_by_key(|(_, all)| all.len())
    }
}
