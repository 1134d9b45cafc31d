//! Asking for a restack to be undone: by another restack, which publishes its rewrite backwards.

use stackwright_core::restack::{LocalTip, Rewrite};
use stackwright_core::{Job, Position};

use super::admission::require_all;
use super::{Node, Platform, Refusal};
use crate::perform::read_job;
use crate::{
    Catalogue, Clock, CommitId, Git, JobId, JobSpec, RarePath, Side, Store, StoredJob, branch_ref,
};

const PAGE: usize = 16;

/// What came of asking for an undo.
#[derive(Clone, Debug)]
pub struct Undoing {
    /// The restack that is undone.
    pub target: StoredJob,
    /// The job that does it. There is none if the branches are back already.
    pub job: Option<JobId>,
}

fn moved(job: &StoredJob) -> Option<&Rewrite<CommitId>> {
    job.published().filter(|rewrite| rewrite.layers().any(|layer| layer.old != layer.new))
}

impl<P: Platform> Node<P> {
    /// Admits the job that undoes a restack, by default the last, or gives it if it is unfinished.
    pub async fn undo(&self, target: Option<JobId>) -> Result<Undoing, Refusal> {
        let target = match target {
            Some(id) => self.ports.store.load(id).await?.ok_or(Refusal::UnknownJob(id))?,
            None => self.last_restack().await?,
        };
        let job = match self.admitted_before(|job| job.spec.undoes == Some(target.id)).await? {
            Some(job) => Some(job.id),
            None => self.admit_undo(&target).await?,
        };
        Ok(Undoing { target, job })
    }

    /// The last restack that moved a branch, or may have. An undo does not count, so that asking
    /// again never takes a second step.
    async fn last_restack(&self) -> Result<StoredJob, Refusal> {
        let counts = |job: &StoredJob| {
            job.restack().is_some()
                && job.spec.undoes.is_none()
                && (moved(job).is_some() || !job.record.row.has_ended() || job.has_diverged())
        };
        let mut before = None;
        loop {
            let page = self.ports.store.jobs(before, PAGE).await?;
            before = Some(page.last().ok_or(Refusal::NoRestack)?.id);
            if let Some(job) = page.into_iter().find(counts) {
                return Ok(job);
            }
        }
    }

    async fn admit_undo(&self, target: &StoredJob) -> Result<Option<JobId>, Refusal> {
        let (git, row) = (&self.ports.git, &target.record.row);
        if !row.has_ended() {
            return Err(Refusal::Unfinished(target.id));
        }
        let Some(back) = moved(target).filter(|_| self.can_run(target)).map(Rewrite::reversed)
        else {
            return Err(Refusal::NotUndoable {
                job: target.id,
                kind: row.kind(),
                state: row.state(),
            });
        };
        let (plan, remote) = (&target.spec.plan, target.spec.remote.as_deref());
        // A half-updated work tree would look changed.
        git.recover().await?;
        let tips = read_job(git, &target.spec, &back, self.config.host).await?;
        let tips = require_all(plan.branches(), tips, remote)?;
        if back.layers().zip(&tips[1..]).all(|(it, &tip)| it.old == it.new || tip == it.new) {
            self.ports.clock.mark(RarePath::UndoneAlready);
            return Ok(None);
        }

        let mut row = self.restack_row(remote);
        if remote.is_some() {
            row.local = self.local_way_back(target, &back).await?;
        }
        self.check_work_trees(plan, &row.as_followed(&back)).await?;
        let mut needed = back.new[1..].to_vec();
        needed.extend(row.local.iter().filter_map(|local| local.to));
        needed.retain(|&it| !target.spec.is_absent(it));
        for &commit in &needed {
            if !git.contains(commit, commit).await? {
                return Err(Refusal::Expired(target.id));
            }
        }
        // Their reflog entries may be about to expire.
        git.keep(&needed, "stackwright: undo").await?;

        row.given = Some(back);
        let (remote, undoes) = (target.spec.remote.clone(), Some(target.id));
        let mut reshaped = target.spec.reshaped.clone();
        if let Some(it) = &mut reshaped {
            it.dropped.clear();
            it.layers.iter_mut().for_each(|layer| layer.taken = None);
        }
        let spec = JobSpec { remote, undoes, reshaped, ..self.spec(plan.clone(), "") };
        self.admit(spec, Job::Restack(row)).await.map(Some)
    }

    /// How the local branches return to where a restack on a remote found them.
    async fn local_way_back(
        &self,
        target: &StoredJob,
        back: &Rewrite<CommitId>,
    ) -> Result<Vec<LocalTip<CommitId>>, Refusal> {
        let recorded = target.restack().map_or(&[][..], |row| &row.local);
        let (mut way, mut moved_since) = (Vec::new(), Vec::new());
        let mut tips = self.local_tips(&target.spec.plan).await?;
        // A sync may also have moved the trunk and deleted layers, and its undo has created them.
        for &LocalTip { position, from, to } in recorded {
            if position == Position::BASE {
                let trunk = [branch_ref(target.spec.plan.base())];
                tips.extend(
                    self.ports.git.read(Side::Private, &trunk).await?[0].map(|it| (position, it)),
                );
            } else if [Some(from), to].contains(&Some(CommitId::ZERO))
                && tips.iter().all(|it| it.0 != position)
            {
                tips.push((position, CommitId::ZERO));
            }
        }
        for (position, tip) in tips {
            let (published, replaced) = (back.old[position.index()], back.new[position.index()]);
            let was = recorded.iter().find(|local| local.position == position);
            let left_at = was.and_then(|local| local.to).unwrap_or(published);
            let found_at = was.map_or(replaced, |local| local.from);
            if tip == left_at || tip == found_at {
                way.push(LocalTip { position, from: tip, to: Some(found_at) });
            } else if left_at != found_at {
                moved_since.push(target.spec.plan.branches()[position.index()].clone());
            }
        }
        if moved_since.is_empty() { Ok(way) } else { Err(Refusal::MovedSince(moved_since)) }
    }
}
