//! Queueing the pull requests that ask for it on a hosted forge.

use std::collections::BTreeSet;

use stackwright_core::{Millis, PullState};

use super::{Node, Platform, Refusal};
use crate::{
    Catalogue, Claimed, Clock, Entry, EntryId, EntryState, Forge, PortError, Store, Submission,
    TimedEntry, Timer,
};

/// How many of the newest entries, and for how long after their end, are looked at again.
const RECHECKED: usize = 32;
const RECHECKED_FOR: Millis = 3_600_000;

/// What one look at the forge found.
#[derive(Clone, Debug, Default)]
pub struct Intake {
    /// Every pull request that asks for a place.
    pub submissions: Vec<Submission>,
    /// Those that got one, by their index there.
    pub queued: Vec<(usize, EntryId)>,
}

impl<P: Platform> Node<P> {
    /// Looks at the forge once.
    pub async fn take_in(&self) -> Result<Intake, PortError> {
        let submissions = self.ports.forge.submissions().await?;
        let (mut queued, mut failure) = (Vec::new(), None);
        for (index, submission) in submissions.iter().enumerate() {
            // One that cannot be taken in must not keep the others out.
            match self.take(submission).await {
                Ok(entry) => queued.extend(entry.map(|entry| (index, entry))),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        if !queued.is_empty() {
            self.ports.clock.wake();
        }

        let newest = self.ports.store.newest_entries(None, RECHECKED).await?;
        self.correct_statuses(&submissions, &newest).await?;
        // A page that is not full has every entry.
        let entries = match newest.len() {
            RECHECKED => self.ports.store.current_entries(0).await?,
            _ => newest.into_iter().map(|it| it.entry).collect(),
        };
        self.let_go(&submissions, entries).await?;
        failure.map_or(Ok(Intake { submissions, queued }), Err)
    }

    async fn take(&self, submission: &Submission) -> Result<Option<EntryId>, PortError> {
        let (ports, &Submission { ref branch, ref base, head, .. }) = (&self.ports, submission);
        let seen = ports.store.latest_entry(branch).await?.map(|timed| timed.entry);
        let wait = async |why: &str| ports.forge.show_waiting(submission, why).await.map(|()| None);
        match &seen {
            // Its batch notices any change, and speaks for it. Nothing would correct a late status
            // on a head that the batch has moved.
            Some(entry) if entry.state == EntryState::Testing && entry.head != head => {
                return Ok(None);
            }
            Some(entry) if entry.state == EntryState::Testing => {
                return ports.forge.show_testing(head).await.map(|()| None);
            }
            _ if submission.lacks.is_some() => {
                return wait(submission.lacks.as_deref().unwrap_or_default()).await;
            }
            Some(entry) if entry.stands_for(base, head) => {
                return ports.forge.show_queued(head).await.map(|()| None);
            }
            Some(_) | None => {}
        }
        // The list may be older than the entry. What is read from here on is not, and the forge is
        // told of an entry's end before the store is, so this brings no finished entry back.
        let pulls = ports.forge.pulls(std::slice::from_ref(branch)).await?;
        if !pulls.iter().all(|pull| pull.queueable && pull.target.as_ref() == Some(base)) {
            return Ok(None);
        }
        // Nobody is there to be refused, so a batch takes out one that cannot land, and says why.
        let new = match self.new_entries(base, vec![(branch.clone(), seen)]).await {
            Ok((new, _objection)) => new,
            Err(Refusal::NoAnswer(error)) => return Err(error),
            Err(_deleted) => return Ok(None),
        };
        let entry = new.id(0);
        if !new.entries.iter().map(|it| it.head).eq([head]) {
            return Ok(None);
        }
        match self.add(&new).await? {
            Some(Ok(())) => ports.forge.show_queued(head).await.map(|()| Some(entry)),
            Some(Err((_, Claimed::JobActive(job)))) => {
                wait(&format!("job {job} is working on its branch")).await
            }
            Some(Err((_, Claimed::Queued(_)))) | None => Ok(None),
        }
    }

    /// Removes the waiting entries that no longer ask for a place. A batch would too, but none opens
    /// while the queue is paused or blocked.
    async fn let_go(
        &self,
        submissions: &[Submission],
        mut entries: Vec<Entry>,
    ) -> Result<(), PortError> {
        let asking = BTreeSet::from_iter(submissions.iter().map(|it| &it.branch));
        entries.retain(|it| it.state == EntryState::Queued && !asking.contains(&it.branch));
        for entry in entries {
            // The list may be older than the entry.
            let pulls = self.ports.forge.pulls(std::slice::from_ref(&entry.branch)).await?;
            if pulls.iter().all(|pull| pull.state == PullState::Open && !pull.is_asking) {
                self.ports.store.withdraw(&entry.branch).await?;
                let left = self.ports.store.latest_entry(&entry.branch).await?;
                if let Some(left) = left.filter(|it| !it.entry.state.is_active()) {
                    self.ports.forge.show_finished(&left.entry).await?;
                }
            }
        }
        Ok(())
    }

    /// A forge takes statuses in any order, so a slow "pending" can overwrite an entry's last word.
    async fn correct_statuses(
        &self,
        submissions: &[Submission],
        newest: &[TimedEntry],
    ) -> Result<(), PortError> {
        let now = self.ports.clock.now();
        let mut told = Vec::new();
        for TimedEntry { entry, changed_at, .. } in newest {
            // Only the newest entry at a head speaks for it.
            if told.contains(&entry.head) {
                continue;
            }
            told.push(entry.head);
            let is_asking = submissions.iter().any(|one| one.head == entry.head);
            if !entry.state.is_active() && !is_asking && now.abs_diff(*changed_at) < RECHECKED_FOR {
                self.ports.forge.show_finished(entry).await?;
            }
        }
        Ok(())
    }
}
