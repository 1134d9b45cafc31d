//! Reading branches' copies on their remotes, and remembering what has been taken in from them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Node, Platform, Refusal};
use crate::tracking::{Seen, track};
use crate::{
    CommitId, Git, PortError, PullVersion, Side, Store, StoredJob, Taken, Theirs, Upstream,
    branch_ref,
};

pub(super) type Fetched = BTreeMap<Upstream, Seen>;

impl<P: Platform> Node<P> {
    /// Where a branch is on its remote. If it `tracks`, the remote-tracking branch moves there.
    pub async fn fetch_one(
        &self,
        branch: &Upstream,
        tracks: bool,
    ) -> Result<Option<CommitId>, PortError> {
        Ok(self.fetch([branch].into_iter(), tracks).await?[branch].tip)
    }

    /// Asks each remote once. Unlike `git fetch`, it leaves no lock behind if it is killed.
    pub(super) async fn fetch(
        &self,
        branches: impl Iterator<Item = &Upstream>,
        tracks: bool,
    ) -> Result<Fetched, PortError> {
        let (git, mut fetched) = (&self.ports.git, Fetched::new());
        let branches = Vec::from_iter(BTreeSet::from_iter(branches));
        for group in branches.chunk_by(|one, next| one.remote == next.remote) {
            let names = Vec::from_iter(group.iter().map(|it| branch_ref(&it.branch)));
            let tracking = Vec::from_iter(group.iter().map(|it| it.tracking_ref()));
            // These come first, so that their leases keep an older answer from replacing a newer one.
            let tracked = git.read(Side::Private, &tracking).await?;
            let seen =
                git.read(Side::Remote(&group[0].remote), &names).await?.into_iter().zip(tracked);
            fetched.extend(
                group
                    .iter()
                    .zip(seen)
                    .map(|(&it, (tip, tracked))| (it.clone(), Seen { tip, tracked })),
            );
        }
        track(git, fetched.iter().filter(|(_, seen)| tracks && seen.tip.is_some())).await?;
        Ok(fetched)
    }

    /// Deletes the remote-tracking branches of those that are gone. Until it is known what has
    /// landed, they are the evidence that a branch was ever pushed.
    pub(super) async fn prune(&self, fetched: &Fetched) -> Result<(), PortError> {
        track(&self.ports.git, fetched.iter().filter(|(_, seen)| seen.tip.is_none())).await
    }

    /// What is known here of a branch's copy, which is at `tip`. `unfinished` are the jobs that had
    /// not ended before this call.
    pub(super) async fn theirs(
        &self,
        branch: &str,
        (copy, tip): (&Upstream, CommitId),
        unfinished: &[StoredJob],
    ) -> Result<Theirs, Refusal> {
        let (taken, undos) =
            (self.last_taken(branch).await?, self.undos(branch, copy, unfinished).await?);
        Ok(Theirs { tracking: copy.tracking_ref(), tip, taken, undos })
    }

    /// Whether a job has pushed this branch, and not only an earlier one of its name.
    pub(super) async fn has_published(&self, branch: &str) -> Result<bool, PortError> {
        for version in self.ports.store.versions(branch).await?.iter().rev() {
            if self.load(version.job).await?.spec.remote.is_some()
                && self.ports.git.has_held(&branch_ref(branch), version.new).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A sync that was undone does not count.
    pub(super) async fn last_taken(&self, branch: &str) -> Result<Option<Taken>, PortError> {
        for version in self.ports.store.versions(branch).await?.iter().rev() {
            let spec = self.load(version.job).await?.spec;
            let index = spec.plan.heads().iter().position(|it| it == branch);
            let taken = spec.reshaped.zip(index).and_then(|(it, index)| it.layers[index].taken);
            if let Some(tip) = taken
                && self.ports.git.has_held(&branch_ref(branch), version.new).await?
            {
                return Ok(Some(Taken { tip, result: version.new }));
            }
        }
        Ok(None)
    }

    /// How undos have moved a branch's copy. No reflog need show that: git may not have heard the end
    /// of the push, or may not track the branch. While one is undecided, nothing tells its push from
    /// a teammate's rollback.
    ///
    /// `unfinished` must be read first, so that an undo which ends meanwhile is in the versions.
    async fn undos(
        &self,
        branch: &str,
        copy: &Upstream,
        unfinished: &[StoredJob],
    ) -> Result<Vec<(CommitId, CommitId)>, Refusal> {
        let (mut jobs, mut earlier) = (unfinished.to_vec(), BTreeSet::new());
        // A branch that has been renamed here was most likely called as its copy is.
        for name in BTreeSet::from([branch, &copy.branch]) {
            for PullVersion { job, old, new, .. } in self.ports.store.versions(name).await? {
                if earlier.contains(&(new, old)) && jobs.iter().all(|it| it.id != job) {
                    jobs.push(self.load(job).await?);
                }
                earlier.insert((old, new));
            }
        }
        let mut undos = Vec::new();
        for job @ StoredJob { spec, .. } in &jobs {
            let is_undo = spec.undoes.is_some() && spec.remote.as_ref() == Some(&copy.remote);
            let mut layers = 1..=spec.plan.heads().len();
            let index = layers.find(|&at| is_undo && spec.name_on_host(at) == copy.branch);
            let Some((index, row)) = index.zip(job.restack()) else { continue };
            let undecided = || Refusal::JobActive { branch: branch.into(), job: job.id };
            let moves = row.end().ok_or_else(undecided)?.versions().into_iter();
            undos
                .extend(moves.filter(|it| it.position.index() == index).map(|it| (it.old, it.new)));
        }
        Ok(undos)
    }
}
