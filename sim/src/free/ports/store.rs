//! The shipped SQL store. The judge reads it again after each write.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Answer, Job, Record, Request};
use stackwright_model::Flaw;
use stackwright_node::{
    Amendment, Catalogue, Claimed, Clock, CommitId, Enqueued, Entry, EntryId, EntryState, Evidence,
    JobId, JobSpec, Membership, NewBatch, NewEntries, PortError, PullVersion, Store, StoredJob,
    TimedEntry,
};

use crate::free::NodeFlaw;
use crate::free::judge::{Judge, PassFacts};
use crate::free::process::{Arrival, Link};
use crate::free::script::Call;
use crate::free::world::at_once;

macro_rules! read {
    ($link:expr, $what:literal, |$store:ident| $call:expr) => {
        $link
            .call(Call::ReadStore, $what, move |at| {
                let $store = at.store;
                at_once($call)
            })
            .await
    };
}

impl Arrival<'_> {
    fn show_job(&self, job: JobId) {
        self.world.judge.borrow_mut().read_job(self.world, job, &self.sender);
    }

    fn show_entries(&self) {
        self.world.judge.borrow_mut().read_entries(self.world);
    }
}

impl Link {
    fn journals(&self) -> bool {
        self.0.world.trace.setting.journal
    }

    /// A call that had no reply may arrive late, and must then be journalled in its own pass.
    fn leave_pass(&self) {
        if self.journals() {
            self.0.store.replace_with(|store| store.for_another_worker());
        }
    }

    async fn admit_whole(
        &self,
        spec: JobSpec,
        row: Job<CommitId>,
    ) -> Result<Result<JobId, Claimed>, PortError> {
        self.call(Call::WriteStore, "admit a job", move |at| {
            let admitted = at_once(at.store.admit(&spec, row))?;
            admitted.iter().for_each(|&job| at.show_job(job));
            Ok(admitted)
        })
        .await
    }

    async fn write(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
        journal: bool,
    ) -> Result<bool, PortError> {
        self.show(Judge::writes);
        let (record, has_ended) = (record.clone(), record.row.has_ended());
        let won = self
            .call(Call::WriteStore, "write a row", move |at| {
                let is_blind = at.world.trace.flaws.contains(&Flaw::BlindRowWrite);
                let version =
                    if is_blind { at.world.judge.borrow().job(job).version } else { version };
                let won = match journal {
                    true => at_once(at.store.save_in_pass(job, version, &record)),
                    false => at_once(at.store.save(job, version, &record)),
                }?;
                if won {
                    at.show_job(job);
                }
                Ok(won)
            })
            .await
            .inspect_err(|_| self.leave_pass())?;
        self.note(|pass| pass.has_written |= won);
        if won {
            self.show(|judge, _, id| judge.wrote(id, has_ended.then_some(job)));
        }
        Ok(won)
    }

    /// The job whose first move this rewrite reverses.
    async fn reversed_by(
        &self,
        spec: &JobSpec,
        given: &Rewrite<CommitId>,
    ) -> Result<Option<JobId>, PortError> {
        let Some(layer) = given.layers().find(|layer| layer.old != layer.new) else {
            return Ok(None);
        };
        let versions = self.versions(&spec.plan.branches()[layer.position.index()]).await?;
        Ok(versions
            .iter()
            .rfind(|was| (was.old, was.new) == (layer.new, layer.old))
            .map(|was| was.job))
    }
}

impl Store for Link {
    async fn admit(
        &self,
        spec: &JobSpec,
        row: Job<CommitId>,
    ) -> Result<Result<JobId, Claimed>, PortError> {
        let mut spec = spec.clone();
        let Job::Restack(whole) = &row else { return self.admit_whole(spec, row).await };
        let Some(given) = whole.given.as_ref().filter(|_| spec.undoes.is_none()) else {
            return self.admit_whole(spec, row).await;
        };
        if self.has(NodeFlaw::InferredUndo) {
            spec.undoes = self.reversed_by(&spec, given).await?;
        }
        if !self.has(NodeFlaw::LocalTipsLate) {
            return self.admit_whole(spec, row).await;
        }
        let (mut first, now) = (whole.clone(), spec.admitted);
        first.local.retain(|local| local.from == given.old[local.position.index()]);
        let admitted = self.admit_whole(spec, Job::Restack(first)).await?;
        if let Ok(job) = admitted {
            self.save(job, 0, &Record::new(row, now)).await?;
        }
        Ok(admitted)
    }

    async fn open_batch(&self, batch: NewBatch<'_>) -> Result<Option<JobId>, PortError> {
        let NewBatch { size, slots, settings, nonce, now, .. } = batch;
        let (base, check) = (batch.base.to_owned(), batch.check.cloned());
        self.call(Call::WriteStore, "open a batch", move |at| {
            let batch =
                NewBatch { base: &base, check: check.as_ref(), size, slots, settings, nonce, now };
            let opened = at_once(at.store.open_batch(batch))?;
            opened.iter().for_each(|&job| at.show_job(job));
            Ok(opened)
        })
        .await
    }

    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        read!(self, "read a job", |store| store.load(job))
    }

    async fn begin_pass(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        self.show(|judge, world, id| judge.pass_begins(world, id, job));
        let journal = self.journals();
        let (mut stored, pass) = self
            .call(Call::ReadStore, "read a job", move |at| {
                let stored = match journal {
                    true => at_once(at.store.begin_pass(job)),
                    false => at_once(at.store.load(job)),
                }?;
                Ok((stored, PassFacts::at_start(at.world, job)))
            })
            .await
            .inspect_err(|_| self.leave_pass())?;
        self.0.pass.set(pass);
        if let Some(stored) = &stored {
            self.show(|judge, world, id| judge.pass_has_read(world, id, stored, self.now()));
        }
        if let Some(stored) = stored.as_mut().filter(|_| self.has(NodeFlaw::CancelUnread)) {
            stored.cancelled = false;
        }
        Ok(stored)
    }

    async fn sending(&self, job: JobId, request: &Request<CommitId>) -> Result<(), PortError> {
        if !self.journals() {
            return Ok(());
        }
        // A real recorder holds on to an event that it could not append, so none is lost or late.
        at_once(self.0.store.borrow().sending(job, request))?;
        self.call(Call::ReadStore, "journal a request", |_| Ok(())).await
    }

    async fn heard(&self, answer: &Answer<CommitId>) {
        if self.journals() {
            at_once(self.0.store.borrow().heard(answer));
        }
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.write(job, version, record, false).await
    }

    async fn save_in_pass(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.write(job, version, record, self.journals()).await
    }

    async fn cancel(&self, job: JobId) -> Result<bool, PortError> {
        let is_blocked = self.0.world.judge.borrow().job(job).block().is_some();
        if self.has(NodeFlaw::NoRetry) && is_blocked && self.0.world.trace.setting.hosted {
            return Ok(false);
        }
        self.show(|judge, world, id| judge.cancels(world, id, job));
        self.call(Call::WriteStore, "cancel a job", move |at| {
            at_once(at.store.cancel(job)).inspect(|_| at.show_job(job))
        })
        .await
    }

    async fn active_jobs(&self) -> Result<Vec<JobId>, PortError> {
        read!(self, "list jobs", |store| store.active_jobs())
    }

    async fn enqueue(&self, new: &NewEntries) -> Result<Option<Enqueued>, PortError> {
        self.show(|judge, _, id| judge.queues(id));
        let mut new = new.clone();
        self.call(Call::WriteStore, "queue branches", move |at| {
            if at.world.has(NodeFlaw::BlindRequeue) {
                new.after =
                    at_once(at.store.current_entries(1))?.last().map_or(new.after, |it| it.id);
                for entry in &mut new.entries {
                    entry.seen = at_once(at.store.latest_entry(&entry.branch))?.map(|it| it.entry);
                }
            }
            let added = at_once(at.store.enqueue(&new))?;
            at.show_entries();
            for (id, _) in &new.revised {
                let entry = at_once(at.store.entries(EntryId(id.0 - 1), 1))?;
                entry[0].batch.into_iter().for_each(|batch| at.show_job(batch));
            }
            Ok(added)
        })
        .await
    }

    async fn withdraw(&self, branch: &str) -> Result<bool, PortError> {
        self.show(|judge, world, id| judge.withdraws(world, id, branch));
        let branch = branch.to_owned();
        self.call(Call::WriteStore, "withdraw an entry", move |at| {
            at.world.judge.borrow_mut().unwanted(&branch);
            at_once(at.store.withdraw(&branch)).inspect(|_| at.show_entries())
        })
        .await
    }

    async fn prioritize(&self, branch: &str, priority: i32) -> Result<bool, PortError> {
        let branch = branch.to_owned();
        self.call(Call::WriteStore, "set a priority", move |at| {
            at.world.judge.borrow_mut().prioritized(&branch);
            at_once(at.store.prioritize(&branch, priority)).inspect(|_| at.show_entries())
        })
        .await
    }

    async fn set_paused(&self, paused: bool) -> Result<(), PortError> {
        self.call(Call::WriteStore, "pause or unpause", move |at| {
            at_once(at.store.set_paused(paused))?;
            at.world.judge.borrow_mut().paused(at.world, paused);
            Ok(())
        })
        .await
    }

    async fn is_paused(&self) -> Result<bool, PortError> {
        read!(self, "read the pause", |store| store.is_paused())
    }

    async fn entries(&self, after: EntryId, limit: usize) -> Result<Vec<Entry>, PortError> {
        read!(self, "read entries", |store| store.entries(after, limit))
    }

    async fn waiting_bases(&self) -> Result<Vec<String>, PortError> {
        read!(self, "read entries", |store| store.waiting_bases())
    }

    async fn membership(&self, batch: JobId) -> Result<Membership, PortError> {
        read!(self, "read entries", |store| store.membership(batch))
    }

    async fn settle(
        &self,
        batch: JobId,
        results: &[(String, EntryState, String)],
    ) -> Result<(), PortError> {
        let results = results.to_vec();
        self.call(Call::WriteStore, "settle entries", move |at| {
            at_once(at.store.settle(batch, &results)).inspect(|()| at.show_entries())
        })
        .await
    }

    async fn reconcile(&self, versions: &[PullVersion]) -> Result<(), PortError> {
        let versions = versions.to_vec();
        self.call(Call::WriteStore, "record versions", move |at| {
            at_once(at.store.reconcile(&versions))
        })
        .await
    }

    async fn versions(&self, branch: &str) -> Result<Vec<PullVersion>, PortError> {
        let branch = branch.to_owned();
        read!(self, "read versions", |store| store.versions(&branch))
    }

    async fn bases(&self) -> Result<Vec<String>, PortError> {
        read!(self, "list bases", |store| store.bases())
    }
}

impl Catalogue for Link {
    async fn jobs(&self, before: Option<JobId>, limit: usize) -> Result<Vec<StoredJob>, PortError> {
        read!(self, "list jobs", |store| store.jobs(before, limit))
    }

    async fn owner(&self, branch: &str) -> Result<Option<Claimed>, PortError> {
        let branch = branch.to_owned();
        read!(self, "read a claim", |store| store.owner(&branch))
    }

    async fn latest_entry(&self, branch: &str) -> Result<Option<TimedEntry>, PortError> {
        let branch = branch.to_owned();
        read!(self, "read entries", |store| store.latest_entry(&branch))
    }

    /// The store dates entries by the runtime's clock, which is no node's.
    async fn newest_entries(
        &self,
        before: Option<EntryId>,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, PortError> {
        let mut entries = read!(self, "read entries", |store| store.newest_entries(before, limit))?;
        let epoch = std::time::UNIX_EPOCH.elapsed()?.as_millis() as u64 - self.0.world.now();
        for entry in &mut entries {
            entry.changed_at = entry.changed_at + crate::free::world::START - epoch;
        }
        Ok(entries)
    }

    async fn current_entries(&self, recent: usize) -> Result<Vec<Entry>, PortError> {
        read!(self, "read entries", |store| store.current_entries(recent))
    }

    async fn evidence(&self, base: &str, recent: usize) -> Result<Evidence, PortError> {
        let base = base.to_owned();
        let evidence = read!(self, "read entries", |store| store.evidence(&base, recent))?;
        self.0.is_taking_in.set(true);
        Ok(evidence)
    }

    async fn amend(&self, job: JobId, amendment: &Amendment) -> Result<(), PortError> {
        if let Amendment::Check(check) = amendment {
            self.show(|judge, world, id| judge.replaces_check(world, id, job, check));
        }
        let amendment = amendment.clone();
        self.call(Call::WriteStore, "amend a job", move |at| {
            at_once(at.store.amend(job, &amendment)).inspect(|()| at.show_job(job))
        })
        .await
    }
}
