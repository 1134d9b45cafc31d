//! Putting branches in a queue and taking them out.

use super::{Node, Platform, Refusal};
use crate::{
    Catalogue, Claimed, Clock, CommitId, Entry, EntryId, EntryState, Git, PortError, RarePath,
    Requeue, Store, Timer,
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
    pub(super) fn stands_for(&self, base: &str, head: CommitId) -> bool {
        self.state.is_active() && !self.withdrawn && self.base == base && self.head == head
    }
}

impl<P: Platform> Node<P> {
    /// Queues branches at their present heads, in order. One that is queued at another head or for
    /// another base goes to the back. Every branch is looked up before any is queued.
    pub async fn enqueue(&self, base: &str, branches: &[String]) -> Result<Vec<Queued>, Refusal> {
        if branches.iter().any(|branch| branch == base) {
            return Err(Refusal::IsBase(base.to_owned()));
        }
        let names = self.branches(&[&[base.to_owned()], branches].concat()).await?;
        let (base, branches) = (&names[0], &names[1..]);
        self.tips(&names).await?;
        self.require_unowned(branches, false).await?;

        let mut queued = Vec::new();
        for branch in branches {
            queued.push(self.enqueue_one(base, branch).await?);
        }
        // Not sooner, or a batch would open with the first of them alone.
        self.ports.clock.wake();
        Ok(queued)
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

    async fn enqueue_one(&self, base: &str, branch: &String) -> Result<Queued, Refusal> {
        let store = &self.ports.store;
        loop {
            // The entry is read before the tip, so the tip is the newer of the two.
            let mut seen = store.latest_entry(branch).await?.map(|timed| timed.entry);
            let head = self.tips(std::slice::from_ref(branch)).await?[0];
            let (base, branch) = (base.to_owned(), branch.clone());
            match &seen {
                Some(entry) if entry.stands_for(&base, head) => {
                    return Ok(Queued { branch, base, entry: entry.id, head, already: true });
                }
                Some(entry) if entry.state == EntryState::Testing => {
                    store.withdraw(&branch).await?;
                    seen = self.release(entry.id).await?;
                }
                Some(_) | None => {}
            }
            let new = Requeue { base, branch, head, seen };
            match self.requeue(&new).await? {
                Some(Ok(entry)) => {
                    let Requeue { base, branch, .. } = new;
                    return Ok(Queued { branch, base, entry, head, already: false });
                }
                Some(Err(owner)) => return Err(Refusal::claimed(&new.branch, owner)),
                None => {}
            }
        }
    }

    pub(super) async fn requeue(
        &self,
        new: &Requeue,
    ) -> Result<Option<Result<EntryId, Claimed>>, PortError> {
        let (clock, queued) = (&self.ports.clock, self.ports.store.requeue(new).await?);
        match &queued {
            None => clock.mark(RarePath::EnqueueRaced),
            Some(Ok(_)) => {
                if let Some(Entry { state: EntryState::Queued, .. }) = new.seen {
                    clock.mark(RarePath::EntryReplaced);
                }
            }
            Some(Err(_claimed)) => {}
        }
        Ok(queued)
    }

    /// Takes branches out of their queues, unless one of them is in none. Gives their entries as
    /// they are afterwards: one that was landing may turn out to have merged.
    pub async fn dequeue(&self, branches: &[String]) -> Result<Vec<Entry>, Refusal> {
        let mut active = Vec::new();
        for branch in self.ports.git.own_names(branches).await? {
            match self.ports.store.owner(&branch).await? {
                Some(Claimed::Queued(entry)) => active.push(entry),
                Some(Claimed::JobActive(_)) | None => return Err(Refusal::NotQueued(branch)),
            }
        }
        // All of them first, so that a running queue does not make a new batch of the others.
        for entry in &active {
            self.ports.store.withdraw(&entry.branch).await?;
        }
        let mut after = Vec::new();
        for entry in active {
            after.extend(self.release(entry.id).await?);
        }
        self.ports.clock.wake();
        Ok(after)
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
