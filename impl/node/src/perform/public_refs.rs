//! Requests that read or move the branches, together with an outcome ref.

use stackwright_core::{
    self as core, Answer, Outcome, Position, Purpose, Raced, Refs, Sighting, Stale, Transaction,
};

use super::{Performed, Task};
use crate::tracking::Push;
use crate::{Clock, CommitId, Forge, Git, Lease, PortError, Transacted, Upstream};

pub(super) fn lease(lease: core::Lease<CommitId>) -> Lease {
    match lease {
        core::Lease::Any => Lease::Any,
        core::Lease::Absent => Lease::Absent,
        core::Lease::At(commit) => Lease::At(commit),
    }
}

impl<G, S, F, C> Task<'_, G, S, F, C> {
    /// The push that gives a branch this tip, unless the job creates no such tip on a remote.
    pub(super) fn push_of(&self, position: Position, new: CommitId) -> Option<Push> {
        let (spec, rewrite) = (&self.job.spec, self.job.restack()?.rewrite()?);
        let old = Some(rewrite.old[position.index()]).filter(|&it| !spec.is_absent(it));
        let remote = spec.remote.as_ref().filter(|_| old != Some(new) && !spec.is_absent(new))?;
        let there = |at| Upstream { remote: remote.clone(), branch: spec.name_on_host(at).into() };
        Some(Push { trunk: there(0), branch: there(position.index()), old, new })
    }
}

impl<G: Git, S, F: Forge, C: Clock> Task<'_, G, S, F, C> {
    async fn read_outcome(&self, round: u32) -> Result<Option<Outcome<CommitId>>, PortError> {
        Ok(self.find_outcome(round).await?.map(|(_, outcome)| outcome))
    }

    pub(super) async fn transact(&self, transaction: &Transaction<CommitId>) -> Performed {
        let mut updates = Vec::new();
        for one in &transaction.moves {
            updates.push(self.ref_update(self.host_ref(one.position)?, one));
        }
        if let Some(outcome) = transaction.outcome {
            updates
                .push(self.mark_outcome(outcome.round, lease(outcome.lease), outcome.mark).await?);
        }
        let failed = match self.move_branches(self.host(), &updates).await? {
            Transacted::Applied => {
                return self.await_heads(transaction, None).await.map(|()| Answer::Done);
            }
            Transacted::Refused(reason) => return Ok(Answer::Refused(reason)),
            Transacted::Stale(failed) => failed,
        };
        let mut stale = Stale { branches: Vec::new(), outcome: None };
        for (index, actual) in failed {
            if let Some(one) = transaction.moves.get(index) {
                let actual = self.tip_or_absence(one.position, actual);
                if actual == Some(one.to) {
                    self.note_arrival(one.position, one.to).await?;
                }
                stale.branches.push(Raced { position: one.position, actual });
            } else if let Some(outcome) = transaction.outcome {
                stale.outcome = self.read_outcome(outcome.round).await?.map(|outcome| outcome.mark);
            }
        }
        self.await_heads(transaction, Some(&stale)).await?;
        Ok(Answer::Stale(stale))
    }

    /// A branch is found to have its new tip, so git may never have heard the end of that push.
    async fn note_arrival(&self, position: Position, tip: CommitId) -> Result<(), PortError> {
        let Some(push) = self.push_of(position, tip) else { return Ok(()) };
        push.note_if_unheard(self.git).await
    }

    /// A pull request follows its branch after a moment, and what comes next must find it there.
    async fn await_heads(
        &self,
        transaction: &Transaction<CommitId>,
        stale: Option<&Stale<CommitId>>,
    ) -> Result<(), PortError> {
        if !matches!(transaction.purpose, Purpose::Lead | Purpose::Restore) {
            return Ok(());
        }
        let mut arrived = Vec::new();
        for one in transaction.moves.iter().filter(|one| one.position != Position::BASE) {
            let is_there = stale.is_none_or(|stale| {
                match stale.branches.iter().find(|it| it.position == one.position) {
                    Some(raced) => raced.actual == Some(one.to),
                    None => !one.changes(),
                }
            });
            if is_there {
                arrived.push((self.branch(one.position)?.to_owned(), one.to));
            }
        }
        self.forge.await_heads(&arrived).await
    }

    /// Whether a branch that is to go back to `new` has grown from its old tip, which holds `new` too.
    async fn is_on_old_tip(
        &self,
        position: Position,
        tip: CommitId,
        new: CommitId,
    ) -> Result<bool, PortError> {
        let rewrite = self.job.restack().and_then(|row| row.rewrite());
        let old = rewrite.map(|it| it.old[position.index()]);
        match old.filter(|&old| tip != new && old != new && !self.job.spec.is_absent(old)) {
            Some(old) => {
                Ok(self.git.contains(tip, old).await? && self.git.contains(old, new).await?)
            }
            None => Ok(false),
        }
    }

    pub(super) async fn read_refs(&self, round: u32, wanted: &[(Position, CommitId)]) -> Performed {
        // The outcome ref comes first: once it fences, no late request can outdate the branches.
        let outcome = self.read_outcome(round).await?;
        let names = wanted.iter().map(|&(position, _)| self.host_ref(position));
        let tips = self.git.read(self.host(), &names.collect::<Result<Vec<_>, _>>()?).await?;
        let mut branches = Vec::new();
        for (&(position, commit), tip) in wanted.iter().zip(tips) {
            let (tip, is_absent) =
                (self.tip_or_absence(position, tip), |it| self.job.spec.is_absent(it));
            let carries = match tip {
                Some(tip) if is_absent(tip) || is_absent(commit) => tip == commit,
                Some(tip) => {
                    self.git.contains(tip, commit).await?
                        && !self.is_on_old_tip(position, tip, commit).await?
                }
                None => false,
            };
            if carries {
                self.note_arrival(position, commit).await?;
            }
            branches.push(Sighting { position, tip, carries });
        }
        Ok(Answer::Refs(Refs { outcome, branches }))
    }
}
