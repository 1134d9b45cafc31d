//! Deleting the refs of a job that is over.

use std::collections::BTreeSet;

use stackwright_core::{Answer, Host};

use super::{Performed, Ports, Task, host, tops};
use crate::layout::{OUTCOMES, PRIVATE, STAGING, among_branches, is_slot_of};
use crate::{
    Backend, Clock, CommitId, Forge, Git, Layout, Lease, PortError, RarePath, RefUpdate, Side,
    Store, Target, branch_ref,
};

/// The full names of the staging branches of the jobs that have not ended.
pub async fn staging_in_use(store: &impl Store) -> Result<BTreeSet<String>, PortError> {
    let mut in_use = BTreeSet::new();
    for id in store.active_jobs().await? {
        let job = store.load(id).await?;
        in_use.extend(job.and_then(|job| Layout::of(&job).staging().map(branch_ref)));
    }
    Ok(in_use)
}

/// The outcome refs under a prefix, in either of their places.
async fn list_outcomes(
    git: &impl Git,
    remote: Option<&str>,
    prefix: &str,
) -> Result<Vec<(String, CommitId)>, PortError> {
    let Some(other) = remote.and(among_branches(prefix)) else {
        return git.list(Side::Public, prefix).await;
    };
    // A remote sends every ref whatever is asked for, so it is asked once.
    let mut refs = git.list(host(remote), "refs/").await?;
    refs.retain(|(name, _)| name.starts_with(prefix) || name.starts_with(&other));
    Ok(refs)
}

impl<G: Git, S, F: Forge, C: Clock> Task<'_, G, S, F, C> {
    pub(super) async fn clean_up(&self, keep_pins: bool) -> Performed {
        // A clean-up that was killed after its commit point leaves locks and nothing to delete.
        self.git.recover().await?;
        let remote = self.job.spec.remote.as_deref();
        let outcomes = list_outcomes(self.git, remote, &self.layout.outcomes()).await?;
        let outcomes = outcomes.into_iter().map(|(name, _)| name);
        let mut names = Vec::from_iter(outcomes.chain(self.layout.staging().map(branch_ref)));
        // A restack in the worker's own repository has all its refs there, and one transaction serves.
        if self.job.restack().is_none_or(|row| row.host != Host::Atomic) {
            self.delete(self.host(), names.drain(..)).await?;
        }

        let private = self.git.list(Side::Private, &self.layout.private()).await?;
        if keep_pins {
            let commits = Vec::from_iter(private.iter().map(|&(_, commit)| commit));
            self.git.keep(&tops(self.git, &commits).await?, &self.reason()).await?;
        }
        names.extend(private.into_iter().map(|(name, _)| name));
        self.delete(Side::Private, names.into_iter()).await?;
        self.announce_end().await?;
        Ok(Answer::Done)
    }

    /// A host that refuses is left with litter and no danger: by now the outcome ref is decided, or
    /// nothing that leases it was ever sent.
    async fn delete(
        &self,
        side: Side<'_>,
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
    /// jobs had ended: those of the jobs on `remote`, or else on the node's own host. Refs of jobs in
    /// another store are left alone.
    pub async fn tidy(&self, remote: Option<&str>) -> Result<(), PortError> {
        self.git.recover().await?;
        let mut refs = self.git.list(Side::Private, PRIVATE).await?;
        refs.extend(list_outcomes(&self.git, remote, OUTCOMES).await?);
        if remote.is_none() {
            let staging = self.git.list(Side::Public, STAGING).await?;
            self.sweep_staging(&staging).await?;
            refs.extend(staging);
        }
        let owners: BTreeSet<_> = refs.iter().filter_map(|(name, _)| Layout::owner(name)).collect();
        for (id, key) in owners {
            if let Some(job) = self.store.load(id).await?
                && Layout::of(&job).key() == key
                && job.spec.remote.as_deref() == remote
                && let Some(clean_up) = job.record.row.clean_up_again()
            {
                self.clock.mark(RarePath::SweptJobRefs);
                self.perform(&job, &clean_up).await?;
            }
        }
        Ok(())
    }

    /// A batch's staging branch is named for its base and its slot, and not for the batch. One that opens
    /// meanwhile loses nothing, because it makes the branch again when it finds it gone.
    async fn sweep_staging(&self, staging: &[(String, CommitId)]) -> Result<(), PortError> {
        let (bases, in_use) = (self.store.bases().await?, staging_in_use(&self.store).await?);
        for (name, tip) in staging {
            if !in_use.contains(name) && bases.iter().any(|base| is_slot_of(base, name)) {
                self.clock.mark(RarePath::SweptStagingBranch);
                let delete = RefUpdate {
                    name: name.clone(),
                    lease: Lease::At(*tip),
                    target: Target::Delete,
                };
                self.git.transact(Side::Public, &[delete], "stackwright: tidy").await?;
            }
        }
        Ok(())
    }
}
