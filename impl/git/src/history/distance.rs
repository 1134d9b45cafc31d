//! Measures history in commits.

use super::History;
use super::error::Result;
use super::graph::{Graph, Marks};
use super::objects::Objects;
use crate::{CommitId, ToOid, commit_id};

/// How far one commit is from another, as `git rev-list --left-right --count` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distance {
    /// How many commits only the first reaches.
    pub ahead: usize,
    /// How many commits only the second reaches.
    pub behind: usize,
}

impl History {
    /// How far `ours` is from `theirs`.
    pub fn distance(&self, ours: CommitId, theirs: CommitId) -> Result<Distance> {
        const OURS: Marks = 1;
        const THEIRS: Marks = 2;
        let tips = [(ours.oid(), OURS), (theirs.oid(), THEIRS)];
        let graph = Graph::walk(&mut Objects::new(self)?, &tips)?;
        let only = |side| graph.select(|marks| marks == side).count();
        Ok(Distance { ahead: only(OURS), behind: only(THEIRS) })
    }

    /// The newest `count` commits that `tip` reaches, and their parents.
    pub fn newest(&self, tip: CommitId, count: usize) -> Result<Vec<CommitId>> {
        let graph = Graph::newest(&mut Objects::new(self)?, tip.oid(), count)?;
        Ok(graph.select(|_| true).map(|commit| commit_id(commit.id)).collect())
    }
}
