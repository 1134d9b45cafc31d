//! What an operator can do to the queues.

use super::{Node, Platform, Refusal};
use crate::{Amendment, Catalogue, Git, JobId, PortError, Store, Timer};

impl<P: Platform> Node<P> {
    /// Stops or resumes the landings of every queue. Checks that are running go on, and count.
    pub async fn set_paused(&self, paused: bool) -> Result<(), PortError> {
        self.ports.store.set_paused(paused).await?;
        self.ports.clock.wake();
        Ok(())
    }

    /// Gives queued branches another priority. One that is in a batch stays there.
    pub async fn prioritize(&self, branches: &[String], priority: i32) -> Result<(), Refusal> {
        for branch in self.ports.git.own_names(branches).await? {
            if !self.ports.store.prioritize(&branch, priority).await? {
                return Err(Refusal::NotQueued(branch));
            }
        }
        Ok(())
    }

    /// Has each blocked batch make way for a fresh one, and names them.
    pub async fn retry(&self) -> Result<Vec<JobId>, PortError> {
        let mut retried = Vec::new();
        for job in self.unfinished().await?.iter().filter(|job| job.block().is_some()) {
            self.try_again(job.id, 0).await?;
            retried.push(job.id);
        }
        self.ports.clock.wake();
        Ok(retried)
    }

    /// A cancelled batch gives its entries back, and the next one starts afresh with this count.
    pub(super) async fn try_again(&self, batch: JobId, retries: u8) -> Result<(), PortError> {
        self.ports.store.amend(batch, &Amendment::Retries(retries)).await?;
        self.ports.store.cancel(batch).await.map(drop)
    }
}
