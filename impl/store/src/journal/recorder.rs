//! Journals a worker's passes, one at a time. A row write and its event are one transaction.

use std::hash::{BuildHasher, RandomState};

use stackwright_core::{Answer, Job, Record, Request};
use stackwright_node::{CommitId, JobId, StoredJob};

use super::rows::{self, Keyed};
use super::{Happening, JournalEvent, PassId, Thinning};
use crate::error::Result;
use crate::sql::Access;
use crate::{SqlStore, jobs};

#[derive(Debug)]
pub(crate) struct Recorder {
    worker: u64,
    passes: u64,
    events: u64,
    pass: Option<OpenPass>,
    /// Events that belong in the journal and are not known to be there.
    owed: Vec<Keyed>,
}

#[derive(Debug)]
struct OpenPass {
    id: PassId,
    job: JobId,
    read: Record<Job<CommitId>>,
    /// `None` once the pass is known to belong in the journal.
    thinning: Option<Thinning>,
    /// Its events so far, while it may yet be left out.
    held: Vec<Keyed>,
}

impl Recorder {
    pub(crate) fn new() -> Self {
        // The standard library keys this hash from the system's randomness. 53 bits survive any
        // reader of JSON, and 0 is taken.
        let worker = (RandomState::new().hash_one(()) >> 11).max(1);
        Self { worker, passes: 0, events: 0, pass: None, owed: Vec::new() }
    }

    pub(crate) fn heard(&mut self, store: &SqlStore, answer: &Answer<CommitId>) {
        self.note(Happening::Answered(answer.clone()));
        // After these a pass goes straight on, and its next event takes this one along.
        let goes_on = matches!(
            answer,
            Answer::Authorized(_) | Answer::Pinned(_) | Answer::Armed(_) | Answer::Built(_)
        );
        // A late clean-up has no next event.
        let is_late = self.pass.as_ref().is_some_and(|pass| pass.read.row.has_ended());
        if !goes_on && (*answer != Answer::Done || is_late) {
            // The event stays owed if this fails.
            let _ = self.append_owed(store);
        }
    }

    pub(crate) fn begin_pass(&mut self, store: &SqlStore, id: JobId) -> Result<Option<StoredJob>> {
        self.pass = None;
        self.append_owed(store)?;
        let found = store.transact(Access::Read, |sql| {
            let Some(job) = jobs::load(sql, id)? else { return Ok(None) };
            let thinning = rows::thinning(sql, id, job.record.since)?;
            if let Some(notice) = thinning.map(|how| Keyed::thinned(id, job.record.since, how))
                && !notice.is_stored(sql)?
            {
                self.owed.push(notice);
            }
            Ok(Some((job, thinning)))
        })?;
        let Some((job, thinning)) = found else { return Ok(None) };
        self.append_owed(store)?;

        self.passes += 1;
        let pass = PassId { worker: self.worker, number: self.passes };
        let read = job.record.clone();
        let mut pass = OpenPass { id: pass, job: id, read, thinning, held: Vec::new() };
        // Held whatever the thinning, so that a pass which finds nothing to do leaves nothing.
        let what = Happening::Read { version: job.version, cancelled: job.cancelled };
        pass.held.push(pass.event(&mut self.events, what));
        self.pass = Some(pass);
        Ok(Some(job))
    }

    /// A call that comes outside a pass over its job, such as a late clean-up, begins one.
    fn join_pass(&mut self, store: &SqlStore, job: JobId) -> Result<()> {
        if self.pass.as_ref().is_none_or(|pass| pass.job != job) {
            self.begin_pass(store, job)?;
        }
        Ok(())
    }

    /// Puts the pass in the journal, unless its thinning still leaves it out.
    fn keep_pass_unless(&mut self, left_out: impl FnOnce(Thinning) -> bool) {
        if let Some(pass) = &mut self.pass {
            pass.thinning = pass.thinning.filter(|&thinning| left_out(thinning));
            if pass.thinning.is_none() {
                self.owed.append(&mut pass.held);
            }
        }
    }

    fn note(&mut self, what: Happening) {
        if let Some(pass) = &mut self.pass {
            let event = pass.event(&mut self.events, what);
            if pass.thinning.is_some() { &mut pass.held } else { &mut self.owed }.push(event);
        }
    }

    fn append_owed(&mut self, store: &SqlStore) -> Result<()> {
        if !self.owed.is_empty() {
            let owed = &self.owed;
            store.transact(Access::Append, |sql| owed.iter().try_for_each(|it| it.append(sql)))?;
            self.owed.clear();
        }
        Ok(())
    }

    pub(crate) fn sending(
        &mut self,
        store: &SqlStore,
        job: JobId,
        request: &Request<CommitId>,
    ) -> Result<()> {
        self.join_pass(store, job)?;
        self.keep_pass_unless(|thinning| thinning.leaves_out(request));
        self.note(Happening::Sent(request.clone()));
        self.append_owed(store)
    }

    pub(crate) fn save(
        &mut self,
        store: &SqlStore,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool> {
        self.join_pass(store, job)?;
        let only_reserves = (self.pass.as_ref())
            .is_some_and(|pass| pass.read.since == record.since && pass.read.row == record.row);
        self.keep_pass_unless(|_| only_reserves);

        let wrote = |won| Happening::Wrote { version, record: record.clone(), won };
        let won = store.transact(jobs::access_to_save(record), |sql| {
            let won = jobs::save(sql, job, version, record)?;
            self.owed.iter().try_for_each(|event| event.append(sql))?;
            if let Some(pass) = &mut self.pass {
                let event = pass.event(&mut self.events, wrote(won));
                match pass.thinning {
                    None => event.append(sql)?,
                    Some(_) => pass.held.push(event),
                }
            }
            Ok(won)
        });
        if won.is_ok() {
            self.owed.clear();
        }
        if !(only_reserves && matches!(won, Ok(true))) {
            self.pass = None;
        }
        won
    }
}

impl OpenPass {
    fn event(&self, events: &mut u64, what: Happening) -> Keyed {
        *events += 1;
        let event = JournalEvent::new(Some(self.id), what);
        Keyed { job: self.job, since: self.read.since, serial: *events, event }
    }
}
