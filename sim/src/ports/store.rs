//! A store in memory. It passes the same contract suite as the SQL stores.

use std::cell::{Cell, RefCell, RefMut};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use stackwright_core::batch::Lessons;
use stackwright_core::{Job, Record};
use stackwright_node::{
    Amendment, Catalogue, Claimed, CommitId, Enqueued, Entry, EntryId, EntryState, Evidence, JobId,
    JobSpec, Membership, NewBatch, NewEntries, NewEntry, PortError, PullVersion, QueueRows, Store,
    StoredJob, TimedEntry,
};

#[derive(Debug, Default)]
pub(crate) struct Tables {
    pub(crate) jobs: Vec<StoredJob>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) versions: Vec<PullVersion>,
    /// What each base's queue has learnt, and its newest entry.
    queues: BTreeMap<String, (Lessons<CommitId>, u64)>,
    /// How many of the first jobs, and of the first entries, are known to be over.
    past: (usize, usize),
    is_paused: bool,
}

#[derive(Debug)]
pub(crate) struct MemoryStore {
    pub(crate) tables: RefCell<Tables>,
    pub(crate) down: Cell<bool>,
    /// Whether jobs and entries respect each other's claims. Only a flaw turns this off.
    exclusive: bool,
}

impl QueueRows for Tables {
    type Error = PortError;

    fn job(&mut self, id: JobId) -> Result<StoredJob, PortError> {
        self.job_mut(id).cloned().ok_or_else(|| PortError::new(format!("there is no job {id}")))
    }

    fn entry(&mut self, id: EntryId) -> Result<Entry, PortError> {
        Ok(self.entry_at(id).clone())
    }

    fn chain(&mut self, base: &str) -> Result<Vec<StoredJob>, PortError> {
        let batches = self.active_jobs().filter(|job| job.batch().is_some());
        Ok(batches.filter(|job| job.spec.plan.base() == base).cloned().collect())
    }

    fn members(&mut self, batch: JobId) -> Result<Vec<Entry>, PortError> {
        Ok(self.members_mut(batch).map(|entry| entry.clone()).collect())
    }

    fn member(&mut self, batch: JobId, branch: &str) -> Result<Option<u64>, PortError> {
        let taken = self.entries.iter().rfind(|it| it.branch == branch && it.batch == Some(batch));
        Ok(taken.map(|entry| entry.id.0))
    }

    fn queued(&mut self, base: &str, limit: usize) -> Result<Vec<Entry>, PortError> {
        let mut queued = Vec::from_iter(self.queued_entries().filter(|entry| entry.base == base));
        queued.sort_by_key(|entry| Reverse(entry.priority));
        Ok(queued.into_iter().take(limit).cloned().collect())
    }

    fn set_lessons(&mut self, base: &str, lessons: Lessons<CommitId>) -> Result<(), PortError> {
        self.queues.entry(base.to_owned()).or_default().0 = lessons;
        Ok(())
    }

    fn queue(&mut self, base: &str) -> Result<(Lessons<CommitId>, u64), PortError> {
        Ok(self.queues.get(base).cloned().unwrap_or_default())
    }
}

impl Tables {
    fn job_mut(&mut self, id: JobId) -> Option<&mut StoredJob> {
        self.jobs.get_mut(usize::try_from(id.0).ok()?.checked_sub(1)?)
    }

    fn entry_at(&self, id: EntryId) -> &Entry {
        &self.entries[id.0 as usize - 1]
    }

    fn job_holding(&self, branch: &str) -> Option<Claimed> {
        let mut stacks = self.active_jobs().filter(|job| job.batch().is_none());
        stacks
            .find(|job| job.spec.plan.heads().iter().any(|layer| layer == branch))
            .map(|job| Claimed::JobActive(job.id))
    }

    fn entry_holding(&self, branch: &str) -> Option<Claimed> {
        let entry =
            self.entries.iter().find(|entry| entry.branch == branch && entry.state.is_active());
        entry.map(|entry| Claimed::Queued(Box::new(entry.clone())))
    }

    fn active_jobs(&self) -> impl Iterator<Item = &StoredJob> {
        self.jobs[self.past.0..].iter().filter(|job| !job.record.row.has_ended())
    }

    fn queued_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries[self.past.1..].iter().filter(|entry| entry.state == EntryState::Queued)
    }

    fn members_mut(&mut self, batch: JobId) -> impl Iterator<Item = &mut Entry> {
        let entries = self.entries[self.past.1..].iter_mut();
        entries
            .filter(move |entry| entry.batch == Some(batch) && entry.state == EntryState::Testing)
    }

    fn close(&mut self, job: &StoredJob) -> Result<(), PortError> {
        for entry in self.members_mut(job.id) {
            if entry.withdrawn {
                remove_withdrawn(entry)
            } else {
                (entry.state, entry.reason) = (EntryState::Queued, None)
            }
        }
        self.past.0 +=
            self.jobs[self.past.0..].iter().take_while(|it| it.record.row.has_ended()).count();
        self.past.1 +=
            self.entries[self.past.1..].iter().take_while(|it| !it.state.is_active()).count();
        let Some(row) = job.batch() else { return Ok(()) };
        for entry in self.learn(job, row)? {
            self.entries[entry as usize - 1].flaky = true;
        }
        Ok(())
    }

    fn insert(&mut self, spec: JobSpec, row: Job<CommitId>) -> JobId {
        let id = JobId(self.jobs.len() as u64 + 1);
        if let Job::Merge(_) = row {
            self.queues.entry(spec.plan.base().to_owned()).or_default();
        }
        self.jobs.push(StoredJob {
            id,
            record: Record::new(row, spec.admitted),
            spec,
            version: 0,
            cancelled: false,
        });
        id
    }
}

fn remove_withdrawn(entry: &mut Entry) {
    (entry.state, entry.reason) = (EntryState::Removed, Some("it was withdrawn".into()));
}

impl MemoryStore {
    pub(crate) fn new(exclusive: bool) -> Self {
        Self { tables: RefCell::default(), down: Cell::new(false), exclusive }
    }

    fn open(&self) -> Result<RefMut<'_, Tables>, PortError> {
        if self.down.get() {
            Err(PortError::new("the store is down"))
        } else {
            Ok(self.tables.borrow_mut())
        }
    }
}

impl Store for MemoryStore {
    async fn admit(
        &self,
        spec: &JobSpec,
        row: Job<CommitId>,
    ) -> Result<Result<JobId, Claimed>, PortError> {
        let mut tables = self.open()?;
        let owner = |layer: &String| {
            tables
                .job_holding(layer)
                .or_else(|| tables.entry_holding(layer).filter(|_| self.exclusive))
        };
        Ok(match spec.plan.heads().iter().find_map(owner) {
            Some(owner) => Err(owner),
            None => Ok(tables.insert(spec.clone(), row)),
        })
    }

    async fn open_batch(&self, new: NewBatch<'_>) -> Result<Option<JobId>, PortError> {
        let mut tables = self.open()?;
        let planned = if tables.is_paused { None } else { new.plan(&mut *tables)? };
        let Some((spec, row, members)) = planned else { return Ok(None) };
        let id = tables.insert(spec, row);
        for member in members {
            let entry = &mut tables.entries[member.0 as usize - 1];
            (entry.state, entry.batch) = (EntryState::Testing, Some(id));
        }
        Ok(Some(id))
    }

    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        Ok(self.open()?.job_mut(job).cloned())
    }

    async fn save(
        &self,
        id: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        let mut tables = self.open()?;
        let Some(job) = tables.job_mut(id).filter(|job| job.version == version) else {
            return Ok(false);
        };
        (job.record, job.version) = (record.clone(), version + 1);
        if record.row.has_ended() || job.batch().is_some_and(|row| row.has_passed()) {
            let job = job.clone();
            if record.row.has_ended() {
                tables.close(&job)?;
            }
            for other in
                job.batch().map_or(Ok(Vec::new()), |_| tables.outrun(job.spec.plan.base()))?
            {
                tables.job_mut(other).into_iter().for_each(|it| it.cancelled = true);
            }
        }
        Ok(true)
    }

    async fn cancel(&self, job: JobId) -> Result<bool, PortError> {
        Ok(self
            .open()?
            .job_mut(job)
            .filter(|job| !job.record.row.has_ended())
            .map(|job| job.cancelled = true)
            .is_some())
    }

    async fn active_jobs(&self) -> Result<Vec<JobId>, PortError> {
        Ok(self.open()?.active_jobs().map(|job| job.id).collect())
    }

    async fn enqueue(&self, new: &NewEntries) -> Result<Option<Enqueued>, PortError> {
        let mut tables = self.open()?;
        let is_seen = |it: &NewEntry| {
            tables.entries.iter().rfind(|entry| entry.branch == it.branch) == it.seen.as_ref()
        };
        if tables.entries.len() as u64 != new.after.0 || !new.entries.iter().all(is_seen) {
            return Ok(None);
        }
        for NewEntry { branch, seen, .. } in &new.entries {
            let is_testing = seen.as_ref().is_some_and(|entry| entry.state == EntryState::Testing);
            let by_job = tables.job_holding(branch).filter(|_| self.exclusive);
            if let Some(owner) =
                by_job.or_else(|| tables.entry_holding(branch).filter(|_| is_testing))
            {
                return Ok(Some(Err((branch.clone(), owner))));
            }
        }
        for (index, NewEntry { branch, head, range, priority, seen }) in
            new.entries.iter().cloned().enumerate()
        {
            if let Some(replaced) = seen.filter(|entry| entry.state == EntryState::Queued) {
                remove_withdrawn(&mut tables.entries[replaced.id.0 as usize - 1]);
            }
            let (id, base, state) = (new.id(index), new.base.clone(), EntryState::Queued);
            let (reason, batch, withdrawn, flaky) = Default::default();
            tables.queues.entry(base.clone()).or_default().1 = id.0;
            tables.entries.push(Entry {
                id,
                base,
                branch,
                head,
                range,
                state,
                reason,
                batch,
                withdrawn,
                priority,
                flaky,
            });
        }
        for (id, range) in &new.revised {
            if let Some(batch) = tables.entry_at(*id).batch_outdated_by(range) {
                tables.jobs[batch.0 as usize - 1].cancelled = true;
            }
            if tables.entry_at(*id).state.is_active() {
                tables.entries[id.0 as usize - 1].range = range.clone();
            }
        }
        Ok(Some(Ok(())))
    }

    async fn withdraw(&self, branch: &str) -> Result<bool, PortError> {
        let mut tables = self.open()?;
        let entry = tables
            .entries
            .iter_mut()
            .find(|entry| entry.branch == branch && entry.state.is_active());
        Ok(entry
            .map(|entry| {
                if entry.state == EntryState::Queued {
                    remove_withdrawn(entry)
                } else {
                    entry.withdrawn = true
                }
            })
            .is_some())
    }

    async fn prioritize(&self, branch: &str, priority: i32) -> Result<bool, PortError> {
        let mut tables = self.open()?;
        let entry =
            tables.entries.iter_mut().rfind(|it| it.branch == branch && it.state.is_active());
        Ok(entry.map(|entry| entry.priority = priority).is_some())
    }

    async fn set_paused(&self, paused: bool) -> Result<(), PortError> {
        self.open().map(|mut tables| tables.is_paused = paused)
    }

    async fn is_paused(&self) -> Result<bool, PortError> {
        Ok(self.open()?.is_paused)
    }

    async fn entries(&self, after: EntryId, limit: usize) -> Result<Vec<Entry>, PortError> {
        Ok(self
            .open()?
            .entries
            .iter()
            .filter(|entry| entry.id > after)
            .take(limit)
            .cloned()
            .collect())
    }

    async fn waiting_bases(&self) -> Result<Vec<String>, PortError> {
        let tables = self.open()?;
        let waiting = tables.queued_entries();
        Ok(waiting.map(|entry| entry.base.clone()).collect::<BTreeSet<_>>().into_iter().collect())
    }

    async fn membership(&self, batch: JobId) -> Result<Membership, PortError> {
        let mut tables = self.open()?;
        let paused = tables.is_paused;
        tables.membership(batch, paused)
    }

    async fn settle(
        &self,
        batch: JobId,
        results: &[(String, EntryState, String)],
    ) -> Result<(), PortError> {
        for entry in self.open()?.members_mut(batch) {
            if let Some((_, state, reason)) =
                results.iter().find(|(branch, ..)| *branch == entry.branch)
            {
                (entry.state, entry.reason) = (*state, Some(reason.clone()));
            }
        }
        Ok(())
    }

    async fn reconcile(&self, versions: &[PullVersion]) -> Result<(), PortError> {
        let mut tables = self.open()?;
        for version in versions {
            if !tables
                .versions
                .iter()
                .any(|had| (had.job, &had.branch) == (version.job, &version.branch))
            {
                tables.versions.push(version.clone());
            }
        }

        Ok(())
    }

    async fn versions(&self, branch: &str) -> Result<Vec<PullVersion>, PortError> {
        Ok(self
            .open()?
            .versions
            .iter()
            .filter(|version| version.branch == branch)
            .cloned()
            .collect())
    }

    /// A settling batch asks this first. The store goes down only afterwards, as in the model, so
    /// that the forge has been told and the entries have not.
    async fn bases(&self) -> Result<Vec<String>, PortError> {
        Ok(self.tables.borrow().queues.keys().cloned().collect())
    }
}

/// It keeps no times, so every entry dates from 0.
impl Catalogue for MemoryStore {
    async fn jobs(&self, before: Option<JobId>, limit: usize) -> Result<Vec<StoredJob>, PortError> {
        let is_before = |job: &&StoredJob| before.is_none_or(|before| job.id < before);
        Ok(self.open()?.jobs.iter().rev().filter(is_before).take(limit).cloned().collect())
    }

    async fn owner(&self, branch: &str) -> Result<Option<Claimed>, PortError> {
        let tables = self.open()?;
        Ok(tables.job_holding(branch).or_else(|| tables.entry_holding(branch)))
    }

    async fn latest_entry(&self, branch: &str) -> Result<Option<TimedEntry>, PortError> {
        Ok(self.open()?.entries.iter().rfind(|entry| entry.branch == branch).map(undated))
    }

    async fn newest_entries(
        &self,
        before: Option<EntryId>,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, PortError> {
        let is_before = |entry: &&Entry| before.is_none_or(|before| entry.id < before);
        Ok(self.open()?.entries.iter().rev().filter(is_before).take(limit).map(undated).collect())
    }

    async fn current_entries(&self, recent: usize) -> Result<Vec<Entry>, PortError> {
        let tables = self.open()?;
        let older = tables.entries.len().saturating_sub(recent) as u64;
        Ok(tables
            .entries
            .iter()
            .filter(|it| it.state.is_active() || it.id.0 > older)
            .cloned()
            .collect())
    }

    async fn evidence(&self, base: &str, recent: usize) -> Result<Evidence, PortError> {
        let mut stack_merges = self.jobs(None, usize::MAX).await?;
        stack_merges.retain(|StoredJob { spec, record, .. }| {
            matches!(record.row, Job::Merge(_))
                && record.row.has_ended()
                && spec.plan.base() == base
        });
        stack_merges.truncate(recent);
        stack_merges.reverse();
        Ok(Evidence { entries: self.current_entries(recent).await?, stack_merges })
    }

    async fn amend(&self, job: JobId, amendment: &Amendment) -> Result<(), PortError> {
        if let Some(job) = self.open()?.job_mut(job).filter(|job| !job.record.row.has_ended()) {
            job.spec.amend(amendment);
        }
        Ok(())
    }
}

fn undated(entry: &Entry) -> TimedEntry {
    TimedEntry { entry: entry.clone(), queued_at: 0, changed_at: 0 }
}
