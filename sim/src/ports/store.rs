//! A store in memory. It passes the same contract suite as the SQL stores.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeSet;
use std::convert::Infallible;

use stackwright_core::batch::{Batch, Standing};
use stackwright_core::{Job, Record};
use stackwright_node::{
    Claimed, CommitId, Enqueued, Entry, EntryId, EntryState, JobId, JobSpec, Membership, NewBatch,
    NewEntries, NewEntry, PortError, PullVersion, Store, StoredJob,
};

#[derive(Debug, Default)]
pub(crate) struct Tables {
    pub(crate) jobs: Vec<StoredJob>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) versions: Vec<PullVersion>,
}

#[derive(Debug)]
pub(crate) struct MemoryStore {
    pub(crate) tables: RefCell<Tables>,
    pub(crate) down: Cell<bool>,
    /// Whether jobs and entries respect each other's claims. Only a flaw turns this off.
    exclusive: bool,
}

fn batch(job: &StoredJob) -> Option<&Batch<CommitId>> {
    match &job.record.row {
        Job::Batch(batch) => Some(batch),
        Job::Restack(_) | Job::Merge(_) => None,
    }
}

impl Tables {
    fn job(&mut self, id: JobId) -> Option<&mut StoredJob> {
        self.jobs.get_mut(usize::try_from(id.0).ok()?.checked_sub(1)?)
    }

    fn entry(&self, id: EntryId) -> &Entry {
        &self.entries[id.0 as usize - 1]
    }

    fn job_holding(&self, branch: &str) -> Option<Claimed> {
        let mut stacks =
            self.jobs.iter().filter(|job| batch(job).is_none() && !job.record.row.has_ended());
        stacks
            .find(|job| job.spec.plan.heads().iter().any(|layer| layer == branch))
            .map(|job| Claimed::JobActive(job.id))
    }

    fn entry_holding(&self, branch: &str) -> Option<Claimed> {
        let entry =
            self.entries.iter().find(|entry| entry.branch == branch && entry.state.is_active());
        entry.map(|entry| Claimed::Queued(Box::new(entry.clone())))
    }

    fn newest_entry(&self, base: &str) -> u64 {
        self.entries.iter().rfind(|entry| entry.base == base).map_or(0, |entry| entry.id.0)
    }

    fn members(&mut self, batch: JobId) -> impl Iterator<Item = &mut Entry> {
        self.entries
            .iter_mut()
            .filter(move |entry| entry.batch == Some(batch) && entry.state == EntryState::Testing)
    }

    fn insert(&mut self, spec: JobSpec, row: Job<CommitId>) -> JobId {
        let id = JobId(self.jobs.len() as u64 + 1);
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
        let is_of_base =
            |job: &&StoredJob| batch(job).is_some() && job.spec.plan.base() == new.base;
        let previous = tables.jobs.iter().rfind(is_of_base);
        let Some(size) = new.size_after(previous) else { return Ok(None) };
        let waiting = |entry: &Entry| entry.base == new.base && entry.state == EntryState::Queued;
        let oldest =
            Vec::from_iter(tables.entries.iter().filter(|it| waiting(it)).take(size).cloned());
        let Ok(members) =
            new.members(previous, &oldest, |id| Ok::<_, Infallible>(tables.entry(id).clone()));
        let Some((spec, row)) =
            new.open(previous, &oldest, &members, tables.newest_entry(new.base))?
        else {
            return Ok(None);
        };
        let id = tables.insert(spec, row);
        for (member, _) in members {
            let entry = &mut tables.entries[member.id.0 as usize - 1];
            (entry.state, entry.batch) = (EntryState::Testing, Some(id));
        }
        Ok(Some(id))
    }

    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        Ok(self.open()?.job(job).cloned())
    }

    async fn save(
        &self,
        id: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        let mut tables = self.open()?;
        let Some(job) = tables.job(id).filter(|job| job.version == version) else {
            return Ok(false);
        };
        (job.record, job.version) = (record.clone(), version + 1);
        for entry in tables.members(id).filter(|_| record.row.has_ended()) {
            if entry.withdrawn {
                remove_withdrawn(entry)
            } else {
                (entry.state, entry.reason) = (EntryState::Queued, None)
            }
        }
        Ok(true)
    }

    async fn cancel(&self, job: JobId) -> Result<bool, PortError> {
        Ok(self
            .open()?
            .job(job)
            .filter(|job| !job.record.row.has_ended())
            .map(|job| job.cancelled = true)
            .is_some())
    }

    async fn active_jobs(&self) -> Result<Vec<JobId>, PortError> {
        Ok(self
            .open()?
            .jobs
            .iter()
            .filter(|job| !job.record.row.has_ended())
            .map(|job| job.id)
            .collect())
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
        for (index, NewEntry { branch, head, range, seen }) in
            new.entries.iter().cloned().enumerate()
        {
            if let Some(replaced) = seen.filter(|entry| entry.state == EntryState::Queued) {
                remove_withdrawn(&mut tables.entries[replaced.id.0 as usize - 1]);
            }
            let (id, base, state) = (new.id(index), new.base.clone(), EntryState::Queued);
            let (reason, batch, withdrawn) = Default::default();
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
            });
        }
        for (id, range) in &new.revised {
            if let Some(batch) = tables.entry(*id).batch_outdated_by(range) {
                tables.jobs[batch.0 as usize - 1].cancelled = true;
            }
            if tables.entry(*id).state.is_active() {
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
        let waiting = tables.entries.iter().filter(|entry| entry.state == EntryState::Queued);
        Ok(waiting.map(|entry| entry.base.clone()).collect::<BTreeSet<_>>().into_iter().collect())
    }

    async fn membership(&self, batch: JobId) -> Result<Membership, PortError> {
        let mut tables = self.open()?;
        let base = tables
            .job(batch)
            .ok_or_else(|| PortError::new(format!("there is no job {batch}")))?
            .spec
            .plan
            .base()
            .to_owned();
        let wanted = tables
            .members(batch)
            .filter(|entry| !entry.withdrawn)
            .map(|entry| entry.branch.clone())
            .collect();
        let members = Vec::from_iter(tables.members(batch).map(|entry| entry.clone()));
        let orphan = |member: Entry| {
            let mut parents =
                member.range.parents.iter().map(|&parent| tables.entry(EntryId(parent)));
            let left = parents.find(|parent| parent.state.standing() == Standing::Left)?;
            Some((member.branch, left.branch.clone()))
        };
        let orphans = members.into_iter().filter_map(orphan).collect();
        Ok(Membership { wanted, orphans, newest_entry: tables.newest_entry(&base) })
    }

    async fn settle(
        &self,
        batch: JobId,
        results: &[(String, EntryState, String)],
    ) -> Result<(), PortError> {
        for entry in self.open()?.members(batch) {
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
        let tables = self.tables.borrow();
        let merges = tables.jobs.iter().filter(|job| matches!(job.record.row, Job::Merge(_)));
        let queues = tables.entries.iter().map(|entry| entry.base.as_str());
        let bases = BTreeSet::from_iter(merges.map(|job| job.spec.plan.base()).chain(queues));
        Ok(bases.into_iter().map(str::to_owned).collect())
    }
}
