//! Telling the repository's hooks what a job has moved. A row says that this is owed until it is done.

use stackwright_core::restack::{self, Rewrite};
use stackwright_core::{Candidate, Job, batch, merge};

use super::Task;
use crate::{CommitId, Forge, PortError};

impl<G, S, F: Forge, C> Task<'_, G, S, F, C> {
    /// Tells of a stack merge's layer, which its row forgets once it is recorded.
    pub(super) async fn announce_layer(&self) -> Result<(), PortError> {
        if let Job::Merge(row) = &self.job.record.row
            && let merge::Phase::Recording(landed) = &row.phase
        {
            self.announce_landing(&format!("{}-{}", self.layout.key(), row.round), landed).await?;
        }
        Ok(())
    }

    /// Tells of a batch or a restack. Its refs are gone by now, so a hook that mirrors finds none.
    pub(super) async fn announce_end(&self) -> Result<(), PortError> {
        match (&self.job.record.row, self.job.published()) {
            (
                Job::Batch(batch::Batch {
                    phase: batch::Phase::CleaningUp(batch::Ending::Merged(landed)),
                    ..
                }),
                _,
            ) => self.announce_landing(self.layout.key(), landed).await,
            (
                Job::Restack(row @ restack::Restack { phase: restack::Phase::CleaningUp(_), .. }),
                Some(rewrite),
            ) => self.announce_restack(row, rewrite).await,
            (Job::Batch(_) | Job::Restack(_) | Job::Merge(_), _) => Ok(()),
        }
    }

    async fn announce_landing(
        &self,
        key: &str,
        landed: &Candidate<CommitId>,
    ) -> Result<(), PortError> {
        let mut moves =
            vec![(self.job.spec.plan.base().to_owned(), landed.inputs.base, landed.commit())];
        // Work that the base had already is not landed, so no branch followed it.
        if landed.commit() != landed.inputs.base {
            for member in landed.members.iter().filter(|it| it.follows && it.head != it.commit) {
                moves.push((self.branch(member.position)?.to_owned(), member.head, member.commit));
            }
            self.forge.after_moves(key, &moves).await;
        }
        Ok(())
    }

    async fn announce_restack(
        &self,
        row: &restack::Restack<CommitId>,
        rewrite: &Rewrite<CommitId>,
    ) -> Result<(), PortError> {
        let mut moves = Vec::new();
        for layer in rewrite.layers().filter(|layer| layer.old != layer.new) {
            moves.push((self.branch(layer.position)?.to_owned(), layer.old, layer.new));
        }
        if self.job.spec.remote.is_none() && !moves.is_empty() {
            self.forge.after_moves(self.layout.key(), &moves).await;
        }
        // An undo is a reset, and makes no new version of any commit.
        if self.job.spec.undoes.is_none() {
            let Rewrite { old, new } = row.as_followed(rewrite);
            let exists =
                |&(old, new): &(_, _)| ![old, new].iter().any(|&it| self.job.spec.is_absent(it));
            let (old, new) = old.into_iter().zip(new).filter(exists).unzip();
            let rebase = Rewrite { old, new };
            self.forge.after_rewrite(self.layout.key(), &rebase).await;
        }
        Ok(())
    }
}
