//! Putting branches in a queue and taking them out.

use stackwright_node::{Claimed, CommitId, Entry, EntryId, EntryState, PortError, Store};

use crate::{Refusal, Workshop};

const PAGE: usize = 1000;

/// What [`Workshop::enqueue`] did with one branch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queued {
    /// The branch.
    pub branch: String,
    /// Its entry.
    pub entry: EntryId,
    /// The tip that was queued.
    pub head: CommitId,
    /// It was in this queue at this head already, and keeps its place.
    pub already: bool,
}

impl Workshop {
    /// Queues branches at their present heads, in order. One that is queued at another head or for
    /// another base goes to the back. Every branch is looked up before any is queued.
    pub async fn enqueue(&self, base: &str, branches: &[String]) -> Result<Vec<Queued>, Refusal> {
        if branches.iter().any(|branch| branch == base) {
            return Err(Refusal::IsBase(base.to_owned()));
        }
        let names: Vec<_> = std::iter::once(base.to_owned()).chain(branches.to_vec()).collect();
        let heads = self.tips(&names).await?;
        for branch in branches {
            if let Some(Claimed::JobActive(job)) = self.store().owner(branch)? {
                return Err(Refusal::JobActive { branch: branch.clone(), job });
            }
        }
        let mut queued = Vec::new();
        for (branch, &head) in branches.iter().zip(heads.iter().skip(1)) {
            queued.push(self.enqueue_one(base, branch, head).await?);
        }
        self.bell().ring();
        Ok(queued)
    }

    async fn enqueue_one(
        &self,
        base: &str,
        branch: &str,
        head: CommitId,
    ) -> Result<Queued, Refusal> {
        let queued = |entry, already| Queued { branch: branch.to_owned(), entry, head, already };
        let mut answer = self.store().enqueue(base, branch, head).await?;
        if let Err(Claimed::Queued(entry)) = &answer {
            if entry.head == head && entry.base == base && !entry.withdrawn {
                return Ok(queued(entry.id, true));
            }
            self.withdraw(entry).await?;
            answer = self.store().enqueue(base, branch, head).await?;
        }
        match answer {
            Ok(entry) => Ok(queued(entry, false)),
            Err(Claimed::JobActive(job)) => Err(Refusal::JobActive { branch: branch.into(), job }),
            Err(Claimed::Queued(_)) => Err(Refusal::Queued(branch.to_owned())),
        }
    }

    /// Takes branches out of their queues, unless one of them is in none. Gives their entries as
    /// they are afterwards: one that was landing may turn out to have merged.
    pub async fn dequeue(&self, branches: &[String]) -> Result<Vec<Entry>, Refusal> {
        let mut active = Vec::new();
        for branch in branches {
            // Postgres takes no text with a NUL in it, and no branch has one.
            let entry =
                if branch.contains('\0') { None } else { self.store().active_entry(branch)? };
            active.push(entry.ok_or_else(|| Refusal::NotQueued(branch.clone()))?);
        }
        // All of them first, so that a running queue does not make a new batch of the others.
        for entry in &active {
            self.store().withdraw(&entry.branch).await?;
        }
        let mut after = Vec::new();
        for entry in &active {
            after.extend(self.release(entry.id).await?);
        }
        self.bell().ring();
        Ok(after)
    }

    async fn withdraw(&self, entry: &Entry) -> Result<(), PortError> {
        self.store().withdraw(&entry.branch).await?;
        self.release(entry.id).await.map(drop)
    }

    /// A withdrawn entry keeps its claim until its batch ends, and no queue may be running to end
    /// it. A cancelled batch starts no landing, so running it needs no check.
    async fn release(&self, id: EntryId) -> Result<Option<Entry>, PortError> {
        if let Some(Entry { state: EntryState::Testing, batch: Some(batch), .. }) =
            self.entry(id).await?
            && let Some(job) = self.store().load(batch).await?
            && self.can_run(&job)
            && self.store().cancel(batch).await?
        {
            self.finish(batch).await?;
        }
        self.entry(id).await
    }

    async fn entry(&self, id: EntryId) -> Result<Option<Entry>, PortError> {
        Ok(self.store().entries(EntryId(id.0.saturating_sub(1)), 1).await?.pop())
    }

    /// Every entry, oldest first, finished ones included.
    pub async fn entries(&self) -> Result<Vec<Entry>, PortError> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let after = entries.last().map_or(EntryId(0), |entry| entry.id);
            let page = self.store().entries(after, PAGE).await?;
            let is_last = page.len() < PAGE;
            entries.extend(page);
            if is_last {
                return Ok(entries);
            }
        }
    }
}
