//! Putting branches in a queue and taking them out.

use std::collections::BTreeSet;

use stackwright_core::Host;
use stackwright_core::batch::Standing;

use super::{Node, Platform, Refusal};
use crate::{
    Catalogue, Claimed, Clock, CommitId, Enqueued, Entry, EntryId, EntryState, Git, NewEntries,
    NewEntry, PortError, RarePath, Store, Timer,
};

const PAGE: usize = 1000;

/// What [`Node::enqueue`] did with one branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queued {
    /// The branch.
    pub branch: String,
    /// The branch it lands on.
    pub base: String,
    /// Its entry.
    pub entry: EntryId,
    /// The tip that was queued.
    pub head: CommitId,
    /// It was in this queue at this head already, and keeps its place.
    pub already: bool,
}

impl Entry {
    pub(super) fn is_wanted(&self) -> bool {
        self.state.is_active() && !self.withdrawn
    }

    pub(super) fn stands_for(&self, base: &str, head: CommitId) -> bool {
        self.is_wanted() && self.base == base && self.head == head
    }
}

/// What became of each branch, given its newest entry before `new` was added.
fn queued(seen: Vec<(String, Option<Entry>)>, new: &NewEntries) -> Vec<Queued> {
    let mut added = new.entries.iter().enumerate().peekable();
    let queued = |(branch, seen): (String, Option<Entry>)| {
        let (entry, head, already) = match added.next_if(|(_, it)| it.branch == branch) {
            Some((index, entry)) => (new.id(index), entry.head, false),
            None => seen.map(|entry| (entry.id, entry.head, true))?,
        };
        Some(Queued { branch, base: new.base.clone(), entry, head, already })
    };
    seen.into_iter().filter_map(queued).collect()
}

impl<P: Platform> Node<P> {
    /// Queues branches at their present heads, in order. One that is queued at another head or for
    /// another base goes to the back. They are queued together or not at all. With no `priority`,
    /// one that is queued keeps its own.
    pub async fn enqueue(
        &self,
        base: &str,
        branches: &[String],
        priority: Option<i32>,
    ) -> Result<Vec<Queued>, Refusal> {
        if branches.iter().any(|branch| branch == base) {
            return Err(Refusal::IsBase(base.to_owned()));
        }
        let names = self.branches(&[&[base.to_owned()], branches].concat()).await?;
        let (base, branches) = (&names[0], &names[1..]);
        let store = &self.ports.store;
        loop {
            self.require_unowned(branches, false).await?;
            // The entries are read before the tips, so the tips are the newer.
            let mut seen = Vec::new();
            for branch in branches {
                seen.push((branch.clone(), store.latest_entry(branch).await?.map(|it| it.entry)));
            }
            let (mut new, objection) = self.new_entries(base, seen.clone()).await?;
            objection.map_or(Ok(()), Err)?;
            new.entries.iter_mut().for_each(|it| it.priority = priority.unwrap_or(it.priority));
            let mut has_landed = false;
            for NewEntry { branch, seen, .. } in &mut new.entries {
                if let Some(Entry { id, state: EntryState::Testing, .. }) = *seen {
                    store.withdraw(branch).await?;
                    *seen = self.release(id).await?;
                    has_landed |= seen.as_ref().is_none_or(|it| it.state == EntryState::Merged);
                }
            }
            // One that has landed after all bears on the new ranges.
            if has_landed {
                continue;
            }
            match self.add(&new).await? {
                Some(Ok(())) => self.ports.clock.wake(),
                Some(Err((branch, owner))) => return Err(Refusal::claimed(&branch, owner)),
                None => continue,
            }
            let queued = queued(seen, &new);
            for (one, priority) in
                queued.iter().filter(|it| it.already).filter_map(|it| Some((it, priority?)))
            {
                store.prioritize(&one.branch, priority).await?;
            }
            return Ok(queued);
        }
    }

    /// Refuses a branch that a job holds, or with `by_entries` one that is queued.
    pub(super) async fn require_unowned(
        &self,
        branches: &[String],
        by_entries: bool,
    ) -> Result<(), Refusal> {
        for branch in branches {
            let counts = |owner: &Claimed| by_entries || matches!(owner, Claimed::JobActive(_));
            if let Some(owner) = self.ports.store.owner(branch).await?.filter(counts) {
                return Err(Refusal::claimed(branch, owner));
            }
        }
        Ok(())
    }

    pub(super) async fn add(&self, new: &NewEntries) -> Result<Option<Enqueued>, PortError> {
        if new.entries.is_empty() {
            return Ok(Some(Ok(())));
        }
        let (clock, added) = (&self.ports.clock, self.ports.store.enqueue(new).await?);
        let is_queued = |entry: &Entry| entry.state == EntryState::Queued;
        match &added {
            None => clock.mark(RarePath::EnqueueRaced),
            Some(Ok(())) if new.entries.iter().flat_map(|it| &it.seen).any(is_queued) => {
                clock.mark(RarePath::EntryReplaced)
            }
            Some(_) => {}
        }
        Ok(added)
    }

    /// Takes branches out of their queues, unless one of them is in none. The entries built on
    /// them leave too. Gives all as they are afterwards: one that was landing may turn out to have merged.
    pub async fn dequeue(&self, branches: &[String]) -> Result<Vec<Entry>, Refusal> {
        let mut active = Vec::new();
        for branch in self.ports.git.own_names(branches).await? {
            match self.ports.store.owner(&branch).await? {
                Some(Claimed::Queued(entry)) => active.push(*entry),
                Some(Claimed::JobActive(_)) | None => return Err(Refusal::NotQueued(branch)),
            }
        }
        let mut after: Vec<Entry> = Vec::new();
        while !active.is_empty() {
            // All of them first, so that a running queue does not make a new batch of the others.
            for entry in &active {
                self.ports.store.withdraw(&entry.branch).await?;
            }
            for entry in active {
                after.extend(self.release(entry.id).await?);
            }
            active = self.orphans(&after).await?;
        }
        self.ports.clock.wake();
        Ok(after)
    }

    /// The entries that are built on one of these that has left. A batch would remove them too, but
    /// no queue may be running. On a hosted forge one must, since it also takes the label off.
    async fn orphans(&self, of: &[Entry]) -> Result<Vec<Entry>, PortError> {
        if self.config.host != Host::Atomic {
            return Ok(Vec::new());
        }
        let left = of.iter().filter(|entry| entry.state.standing() == Standing::Left);
        let left: BTreeSet<_> = left.map(|entry| entry.id.0).collect();
        let mut entries = self.ports.store.current_entries(0).await?;
        entries.retain(|it| it.is_wanted() && it.range.parents.iter().any(|it| left.contains(it)));
        Ok(entries)
    }

    /// A withdrawn entry keeps its claim until its batch ends, and no queue may be running to end
    /// it. A cancelled batch starts no landing, so running it needs no check.
    async fn release(&self, id: EntryId) -> Result<Option<Entry>, PortError> {
        if let Some(Entry { state: EntryState::Testing, batch: Some(batch), .. }) =
            self.entry(id).await?
            && self.can_run(&self.load(batch).await?)
        {
            self.ports.clock.mark(RarePath::BatchReleased);
            self.ports.store.cancel(batch).await?;
            self.finish(batch).await?;
        }
        self.entry(id).await
    }

    async fn entry(&self, id: EntryId) -> Result<Option<Entry>, PortError> {
        Ok(self.ports.store.entries(EntryId(id.0.saturating_sub(1)), 1).await?.pop())
    }

    /// Every entry, oldest first, finished ones included.
    pub async fn entries(&self) -> Result<Vec<Entry>, PortError> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let after = entries.last().map_or(EntryId(0), |entry| entry.id);
            let page = self.ports.store.entries(after, PAGE).await?;
            if page.is_empty() {
                return Ok(entries);
            }
            entries.extend(page);
        }
    }
}
