//! Requests that read or move the branches and the outcome refs.

use stackwright_core::{
    self as core, Answer, Mark, Outcome, Position, Raced, Refs, Sighting, Stale, Transaction,
};

use super::{Performed, Task};
use crate::{
    Clock, CommitId, Git, Lease, PortError, RefUpdate, Side, Target, Transacted, branch_ref,
};

const MARKER_PREFIX: &str = "stackwright v1 ";

fn word(mark: Mark) -> &'static str {
    match mark {
        Mark::Armed => "armed",
        Mark::Published => "published",
        Mark::Sealed => "sealed",
        Mark::Closed => "closed",
    }
}

pub(super) fn lease(lease: core::Lease<CommitId>) -> Lease {
    match lease {
        core::Lease::Any => Lease::Any,
        core::Lease::Absent => Lease::Absent,
        core::Lease::At(commit) => Lease::At(commit),
    }
}

impl<G: Git, S, F, C: Clock> Task<'_, G, S, F, C> {
    /// An object that no ref has ever held. `git push` drops a ref that is at its target already,
    /// and its lease with it, so a value that could recur would fence nothing.
    pub(super) async fn fresh_marker(&self, word: &str) -> Result<CommitId, PortError> {
        let text =
            format!("{MARKER_PREFIX}{word} {} {:016x}\n", self.layout.key(), self.clock.nonce());
        self.git.write_marker(&text, self.clock.now()).await
    }

    async fn read_outcome(&self, round: u32) -> Result<Option<Outcome<CommitId>>, PortError> {
        let name = [self.layout.outcome(round)];
        let Some(object) = self.git.read(Side::Public, &name).await?.pop().flatten() else {
            return Ok(None);
        };
        let text = self.git.read_marker(object).await?;
        let said = text.strip_prefix(MARKER_PREFIX).and_then(|rest| rest.split(' ').next());
        let marks = [Mark::Armed, Mark::Published, Mark::Sealed, Mark::Closed];
        match marks.into_iter().find(|&mark| said == Some(word(mark))) {
            Some(mark) => Ok(Some(Outcome { mark, object })),
            None => {
                Err(PortError::new(format!("{} points at {object}, which is no outcome", name[0])))
            }
        }
    }

    pub(super) async fn arm(&self, round: u32) -> Performed {
        let armed = self.fresh_marker(word(Mark::Armed)).await?;
        let create = RefUpdate {
            name: self.layout.outcome(round),
            lease: Lease::Absent,
            target: Target::Set(armed),
        };
        Ok(match self.git.transact(Side::Public, &[create], &self.reason()).await? {
            Transacted::Applied => Answer::Armed(armed),
            Transacted::Stale(stale) => {
                stale.first().and_then(|&(_, actual)| actual).map_or(Answer::Silence, Answer::Armed)
            }
            Transacted::Refused(reason) => Answer::Refused(reason),
        })
    }

    pub(super) async fn transact(&self, transaction: &Transaction<CommitId>) -> Performed {
        let mut updates = Vec::new();
        for one in &transaction.moves {
            let target = if one.changes() { Target::Set(one.to) } else { Target::Keep };
            updates.push(RefUpdate {
                name: branch_ref(self.branch(one.position)?),
                lease: lease(one.lease),
                target,
            });
        }
        if let Some(outcome) = transaction.outcome {
            updates.push(RefUpdate {
                name: self.layout.outcome(outcome.round),
                lease: lease(outcome.lease),
                target: Target::Set(self.fresh_marker(word(outcome.mark)).await?),
            });
        }
        let failed = match self.git.transact(Side::Public, &updates, &self.reason()).await? {
            Transacted::Applied => return Ok(Answer::Done),
            Transacted::Refused(reason) => return Ok(Answer::Refused(reason)),
            Transacted::Stale(failed) => failed,
        };
        let mut stale = Stale { branches: Vec::new(), outcome: None };
        for (index, actual) in failed {
            if let Some(one) = transaction.moves.get(index) {
                stale.branches.push(Raced { position: one.position, actual });
            } else if let Some(outcome) = transaction.outcome {
                stale.outcome = self.read_outcome(outcome.round).await?.map(|outcome| outcome.mark);
            }
        }
        Ok(Answer::Stale(stale))
    }

    pub(super) async fn read_refs(&self, round: u32, wanted: &[(Position, CommitId)]) -> Performed {
        // The outcome ref comes first: once it fences, no late request can outdate the branches.
        let outcome = self.read_outcome(round).await?;
        let names = wanted.iter().map(|&(position, _)| self.branch(position).map(branch_ref));
        let tips = self.git.read(Side::Public, &names.collect::<Result<Vec<_>, _>>()?).await?;
        let mut branches = Vec::new();
        for (&(position, commit), tip) in wanted.iter().zip(tips) {
            let carries = match tip {
                Some(tip) => self.git.contains(tip, commit).await?,
                None => false,
            };
            branches.push(Sighting { position, tip, carries });
        }
        Ok(Answer::Refs(Refs { outcome, branches }))
    }
}
