//! Moving the branches in the worker's own repository.

use stackwright_core::{Answer, Move, Raced, Stale};

use super::{Performed, Task};
use crate::{
    CommitId, Git, Lease, PortError, RefUpdate, Side, Successors, Target, Transacted, Verb,
    branch_ref,
};

impl<G: Git, S, F, C> Task<'_, G, S, F, C> {
    /// A sync takes a work tree off a layer that it deletes, to the lowest that is left or to the trunk.
    pub(super) async fn move_branches(
        &self,
        side: Side<'_>,
        updates: &[RefUpdate],
    ) -> Result<Transacted, PortError> {
        let (spec, reason) = (&self.job.spec, self.reason());
        let given = self.job.restack().and_then(|row| row.given.as_ref());
        let sync =
            spec.reshaped.as_ref().filter(|it| it.verb == Verb::Sync && spec.undoes.is_none());
        let deletes = updates
            .iter()
            .any(|it| it.target == Target::Delete && it.name.starts_with("refs/heads/"));
        match sync.zip(given).filter(|_| deletes && !matches!(side, Side::Remote(_))) {
            Some((sync, given)) => {
                let layers = spec.plan.heads().iter().filter(|&it| *it != sync.trunk);
                let branches = layers.chain([&sync.trunk]).map(|it| branch_ref(it)).collect();
                let successors = Successors { branches, or_else: given.new[0] };
                self.git.transact_and_switch(updates, &successors, &reason).await
            }
            None => self.git.transact(side, updates, &reason).await,
        }
    }

    pub(super) async fn follow(&self, moves: &[Move<CommitId>], ticket: CommitId) -> Performed {
        let mut updates = Vec::new();
        for one in moves {
            updates.push(self.ref_update(branch_ref(self.branch(one.position)?), one));
        }
        let name = self.layout.ticket();
        updates.push(RefUpdate { name, lease: Lease::At(ticket), target: Target::Delete });
        let failed = match self.move_branches(Side::Private, &updates).await? {
            Transacted::Applied => return Ok(Answer::Done),
            Transacted::Refused(reason) => return Ok(Answer::Refused(reason)),
            Transacted::Stale(failed) => failed,
        };
        // The one update that is no branch's is the ticket's.
        let raced = |(index, actual): (usize, _)| {
            moves.get(index).map(|one| Raced { position: one.position, actual })
        };
        let branches: Option<Vec<_>> = failed.into_iter().map(raced).collect();
        let stale = |branches| Answer::Stale(Stale { branches, outcome: None });
        Ok(branches.map_or(Answer::PinsMoved, stale))
    }
}
