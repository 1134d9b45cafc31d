//! Deleting the refs of a job that is over.

use std::collections::BTreeSet;

use stackwright_core::Answer;

use super::{Performed, Ports, Task};
use crate::layout::{OUTCOMES, PRIVATE, STAGING};
use crate::{
    Backend, Clock, Forge, Git, Layout, Lease, PortError, RefUpdate, Side, Store, Target,
    branch_ref,
};

impl<G: Git, S, F, C> Task<'_, G, S, F, C> {
    pub(super) async fn clean_up(&self, keep_pins: bool) -> Performed {
        // A clean-up that was killed after its commit point leaves locks and nothing to delete.
        self.git.recover().await?;
        let outcomes = self.git.list(Side::Public, &self.layout.outcomes()).await?;
        let outcomes = outcomes.into_iter().map(|(name, _)| name);
        self.delete(Side::Public, outcomes.chain(self.layout.staging().map(branch_ref))).await?;
        if !keep_pins {
            let private = self.git.list(Side::Private, &self.layout.private()).await?;
            self.delete(Side::Private, private.into_iter().map(|(name, _)| name)).await?;
        }
        Ok(Answer::Done)
    }

    /// A host that refuses is left with litter and no danger: by now the outcome ref is decided, or
    /// nothing that leases it was ever sent.
    async fn delete(
        &self,
        side: Side,
        names: impl Iterator<Item = String>,
    ) -> Result<(), PortError> {
        let updates: Vec<_> = names
            .map(|name| RefUpdate { name, lease: Lease::Any, target: Target::Delete })
            .collect();
        if !updates.is_empty() {
            self.git.transact(side, &updates, &self.reason()).await?;
        }
        Ok(())
    }
}

impl<G: Git, S: Store, F: Forge, C: Clock> Ports<G, S, F, C> {
    /// Releases abandoned locks, and deletes the refs that late requests created again after their
    /// jobs had ended. Refs of jobs in another store are left alone.
    pub async fn tidy(&self) -> Result<(), PortError> {
        self.git.recover().await?;
        let mut refs = self.git.list(Side::Private, PRIVATE).await?;
        refs.extend(self.git.list(Side::Public, OUTCOMES).await?);
        refs.extend(self.git.list(Side::Public, STAGING).await?);
        let owners: BTreeSet<_> = refs.iter().filter_map(|(name, _)| Layout::owner(name)).collect();
        for (id, key) in owners {
            if let Some(job) = self.store.load(id).await?
                && Layout::of(&job).key() == key
                && let Some(clean_up) = job.record.row.clean_up_again()
            {
                self.perform(&job, &clean_up).await?;
            }
        }
        Ok(())
    }
}
