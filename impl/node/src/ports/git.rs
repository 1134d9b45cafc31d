//! The port to commits and refs.

use stackwright_core::{Conflict, Member, Method, Millis, Plan};

use crate::{CommitId, PortError, RefUpdate, Transacted};

/// Where a ref lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// In the worker's own repository, where nobody fetches it.
    Private,
    /// On the host, which may be that same repository or a remote.
    Public,
}

/// The commit built on followed by those built, or the conflict that prevented them.
pub type Built = Result<Vec<CommitId>, Conflict<CommitId>>;

/// Commits and refs.
pub trait Git {
    /// Where these refs are. Their commits are available to every other method afterwards.
    async fn read(&self, side: Side, names: &[String]) -> Result<Vec<Option<CommitId>>, PortError>;

    /// The refs under a prefix that ends in a slash.
    async fn list(&self, side: Side, prefix: &str) -> Result<Vec<(String, CommitId)>, PortError>;

    /// Applies every update, or none.
    async fn transact(
        &self,
        side: Side,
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

    /// Writes an object that holds only `text`.
    async fn write_marker(&self, text: &str, when: Millis) -> Result<CommitId, PortError>;

    /// The text in a marker.
    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError>;

    /// Those of `paths` that are the same in both commits.
    async fn same_files(
        &self,
        old: CommitId,
        new: CommitId,
        paths: &[String],
    ) -> Result<Vec<String>, PortError>;
}
