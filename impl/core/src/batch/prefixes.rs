//! What a broken chain leaves behind. If a commit further along it had passed, the failure before
//! that no longer matters, and that very commit can land with every entry that it holds.

use serde::{Deserialize, Serialize};

use crate::{Candidate, Commit, MAX_BATCH, Position, Staged, Verdict};

/// A candidate, and what its checks have said.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tested<C> {
    /// The candidate.
    pub candidate: Candidate<C>,
    /// The verdict on its last commit.
    pub verdict: Verdict,
}

/// The candidates of batches that have made way, each with its members' numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Prefixes<C>(Vec<(Tested<C>, Vec<u64>)>);

impl<C> Default for Prefixes<C> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<C: Commit> Prefixes<C> {
    /// Puts what a batch leaves in place of all that was known of its entries.
    pub(super) fn replace(&mut self, entries: &[u64], left: Option<&Tested<C>>) {
        self.0.retain(|(_, own)| own.iter().all(|entry| !entries.contains(entry)));
        self.0.extend(left.map(|tested| (tested.clone(), entries.to_vec())));
    }

    pub(super) fn any_passed(&self) -> bool {
        self.0.iter().any(|(tested, _)| tested.verdict == Verdict::Green)
    }

    /// The longest green commit that is built on this candidate, as one candidate with its entries.
    pub(super) fn beyond(
        &self,
        first: &Candidate<C>,
        entries: &[u64],
    ) -> Option<(Candidate<C>, Vec<u64>)> {
        let (mut whole, mut entries, mut green) = (first.clone(), entries.to_vec(), 0);
        while let Some((next, own)) = self.0.iter().find(|(it, own)| {
            let inputs = it.candidate.inputs;
            (inputs.base, inputs.rules) == (whole.commit(), whole.inputs.rules)
                && entries.len() + own.len() <= MAX_BATCH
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

    /// The longest green commit that is built on a red one.
    pub(super) fn longest_green(&self) -> Option<(Candidate<C>, Vec<u64>)> {
        let red = self.0.iter().filter(|(it, _)| it.verdict == Verdict::Red && self.any_passed());
        red.filter_map(|(it, own)| self.beyond(&it.candidate, own)).max_by_key(|(_, all)| all.len())
    }
}
