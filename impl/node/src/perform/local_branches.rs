//! The request that moves the branches in the worker's own repository.

use stackwright_core::{Answer, Move, Raced, Stale};

use super::{Performed, Task};
use crate::{CommitId, Git, Lease, RefUpdate, Side, Target, Transacted, branch_ref};

impl<G: Git, S, F, C> Task<'_, G, S, F, C> {
    pub(super) async fn follow(&self, moves: &[Move<CommitId>], ticket: CommitId) -> Performed {
        let mut updates = Vec::new();
        for one in moves {
            updates.push(self.ref_update(branch_ref(self.branch(one.position)?), one));
        }
        let name = self.layout.ticket();
        updates.push(RefUpdate { name, lease: Lease::At(ticket), target: Target::Delete });
        let failed = match self.git.transact(Side::Private, &updates, &self.reason()).await? {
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
