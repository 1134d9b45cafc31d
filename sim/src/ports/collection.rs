//! Garbage collection that really deletes objects, in either tier and without spawning `git`.

use std::fs;

use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, PortError};

use super::objects::{copy, in_memory};
use super::{SimPorts, open_history};

impl SimPorts {
    /// Deletes every object that neither a ref nor `held` reaches. Users' clones keep `remembered`.
    pub(crate) fn collect_garbage(
        &mut self,
        remembered: Vec<CommitId>,
        held: Vec<CommitId>,
    ) -> Result<(), PortError> {
        let clones = self.clones.take().map_or_else(in_memory, Ok)?;
        let mut alive = held;
        alive.extend(self.refs().list("refs/")?.into_iter().map(|(_, tip)| tip));
        alive.extend(self.refs().kept.borrow().iter());
        copy(self.repository(), &clones, alive.iter().copied().chain(remembered))?;
        if let Some(objects) = self.git_dir.as_ref().map(|git_dir| git_dir.join("objects")) {
            fs::remove_dir_all(&objects)?;
            fs::create_dir_all(objects.join("pack"))?;
        }
        // Fresh handles, because libgit2 caches objects.
        self.ports.git.history = open_history(self.git_dir.as_deref())?;
        self.ports.git.refs.reopen()?;
        copy(&clones, self.repository(), alive)?;
        self.clones = Some(clones);
        Ok(())
    }

    pub(crate) fn has_collected(&self) -> bool {
        self.clones.is_some()
    }

    /// Sends a commit again from a user's clone, as a push would if the host had collected it.
    pub(crate) fn resend(&self, commit: CommitId) -> Result<(), PortError> {
        Ok(self
            .clones
            .as_ref()
            .map_or(Ok(()), |clones| copy(clones, self.repository(), [commit]))?)
    }
}
