//! Garbage collection that really deletes objects, in either tier and without spawning `git`.

use std::collections::BTreeSet;
use std::fs;

use git2::{ObjectType, Oid, Repository};
use stackwright_git::ToOid;
use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, PortError};

use super::{SimPorts, in_memory, open_history};

/// Copies what these objects reach. Whatever `to` has already, it has whole.
fn copy(
    from: &Repository,
    to: &Repository,
    tips: impl IntoIterator<Item = CommitId>,
) -> Result<(), git2::Error> {
    let (source, target) = (from.odb()?, to.odb()?);
    let mut pending: Vec<Oid> = tips.into_iter().map(|tip| tip.oid()).collect();
    let mut seen = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if !seen.insert(id) || target.exists_ext(id, git2::OdbLookupFlags::NO_REFRESH) {
            continue;
        }
        let object = source.read(id)?;
        target.write(object.kind(), object.data())?;
        match object.kind() {
            ObjectType::Commit => {
                let commit = from.find_commit(id)?;
                pending.extend(commit.parent_ids().chain([commit.tree_id()]));
            }
            ObjectType::Tree => pending.extend(from.find_tree(id)?.iter().map(|entry| entry.id())),
            _ => {}
        }
    }
    Ok(())
}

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
