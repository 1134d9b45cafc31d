//! The port to commits and refs.

use stackwright_core::{Conflict, Member, Method, Millis, Plan, Position};

use crate::{CommitId, PortError, RefUpdate, Transacted};

/// Where a ref lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side<'a> {
    /// In the worker's own repository, where nobody fetches it.
    Private,
    /// On the node's host, which is that same repository or a hosted forge.
    Public,
    /// On the remote with this name.
    Remote(&'a str),
}

/// The commit built on followed by those built, or the conflict that prevented them.
pub type Built = Result<Vec<CommitId>, Conflict<CommitId>>;

/// Commits and refs.
pub trait Git {
    /// Where these refs are. Their commits are available to every other method afterwards. No ref
    /// has a name that is not valid.
    async fn read(
        &self,
        side: Side<'_>,
        names: &[String],
    ) -> Result<Vec<Option<CommitId>>, PortError>;

    /// The refs under a prefix that ends in a slash.
    async fn list(
        &self,
        side: Side<'_>,
        prefix: &str,
    ) -> Result<Vec<(String, CommitId)>, PortError>;

    /// Applies every update, or none.
    async fn transact(
        &self,
        side: Side<'_>,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, PortError>;

    /// Releases the locks that a killed transaction of ours left behind.
    async fn recover(&self) -> Result<(), PortError>;

    /// Rebases each layer onto the one beneath. `tips` starts with the trunk's, as the result does.
    async fn restack(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError>;

    /// Builds the base plus each prefix of the members. The result starts with the base.
    async fn stage(
        &self,
        plan: &Plan,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
        when: Millis,
    ) -> Result<Built, PortError>;

    /// Whether `tip` is `commit` or descends from it.
    async fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool, PortError>;

    /// Writes a commit that has no files, and `text` as its message.
    async fn write_marker(
        &self,
        text: &str,
        parent: Option<CommitId>,
        when: Millis,
    ) -> Result<CommitId, PortError>;

    /// The text in a marker.
    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError>;

    /// Keeps commits from garbage collection for as long as a reflog entry lives, with no ref.
    async fn keep(&self, commits: &[CommitId], reason: &str) -> Result<(), PortError>;

    /// Like [`restack`](Self::restack), whose next call gives this result if it has the same tips.
    /// No commit is then written or signed twice.
    async fn rehearse(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError>;

    /// The first commit in these layers that a lower one has replaced or dropped.
    async fn outdated(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<Option<(Position, CommitId)>, PortError>;

    /// Whether a local branch's reflog shows a tip that contained this commit.
    async fn has_held(&self, branch: &str, commit: CommitId) -> Result<bool, PortError>;

    /// The branches that these names stand for, aliases followed.
    async fn own_names(&self, names: &[String]) -> Result<Vec<String>, PortError>;

    /// Why a work tree could not follow if these local refs moved.
    async fn objection(&self, names: &[String]) -> Result<Option<String>, PortError>;
}
