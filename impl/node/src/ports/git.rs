//! The port to commits and refs.

use stackwright_core::batch::Standing;
use stackwright_core::{Conflict, Defect, Member, Method, Millis, Plan, Position, Sibling};

use crate::{
    Arranged, Arrangement, CommitId, Course, LongLived, Marker, Obstacle, PortError, RefUpdate,
    Successors, Theirs, Transacted,
};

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

/// A commit for each member that was staged, or the first conflict with the base itself.
pub type Prefixes = Result<Vec<Option<CommitId>>, Conflict<CommitId>>;

/// A branch that is, was or is about to be on its way to a base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Known {
    /// The branch.
    pub branch: String,
    /// Its tip at the time.
    pub head: CommitId,
    /// What has become of it.
    pub standing: Standing,
    /// Where its range starts. Empty until that has been worked out.
    pub starts: Vec<CommitId>,
    /// The indices of the known changes that it was queued on.
    pub parents: Vec<usize>,
}

/// Where a change stands among the [`Known`] ones, which it names by their indices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The commits that its own are built on.
    pub starts: Vec<CommitId>,
    /// The changes that it is built on, which are waiting or have left.
    pub parents: Vec<usize>,
    /// The waiting changes that hold some of its own commits.
    pub siblings: Vec<Sibling<CommitId>>,
    /// Why it cannot land at all.
    pub defect: Option<Defect<CommitId>>,
}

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

    /// The same on the node's own refs, where a deleted branch's work tree moves on with them.
    async fn transact_and_switch(
        &self,
        updates: &[RefUpdate],
        _successors: &Successors,
        reason: &str,
    ) -> Result<Transacted, PortError> {
        self.transact(Side::Private, updates, reason).await
    }

    /// Releases the locks that a killed transaction of ours left behind.
    async fn recover(&self) -> Result<(), PortError>;

    /// Rebases each layer onto the one beneath. `tips` starts with the trunk's, as the result does.
    async fn restack(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError>;

    /// Rebuilds a tree of branches in a new shape. Unless it `stores` them, no commit is signed or
    /// written.
    async fn arrange(
        &self,
        arrangement: &Arrangement,
        when: Millis,
        stores: bool,
    ) -> Result<Result<Arranged, Obstacle>, PortError>;

    /// Builds the base plus each prefix of the members. A member is left out if it clashes only with
    /// earlier ones, or needs one that was left out.
    async fn stage(
        &self,
        plan: &Plan,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
        when: Millis,
    ) -> Result<Prefixes, PortError>;

    /// Places each waiting change that has no starts yet, and each other one that this bears on.
    /// `known` is oldest first. Local branches count too, unless they are long-lived.
    async fn place(
        &self,
        base: (&str, CommitId),
        known: &[Known],
        long_lived: &LongLived,
    ) -> Result<Vec<Option<Placement>>, PortError>;

    /// Whether `tip` is `commit` or descends from it.
    async fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool, PortError>;

    /// Writes a marker, or gives one with the same label that a rehearsal has made.
    async fn write_marker(
        &self,
        marker: &Marker,
        parent: Option<CommitId>,
        when: Millis,
    ) -> Result<CommitId, PortError>;

    /// The text in a marker.
    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError>;

    /// Keeps commits from garbage collection for as long as a reflog entry lives, with no ref.
    async fn keep(&self, commits: &[CommitId], reason: &str) -> Result<(), PortError>;

    /// Like [`restack`](Self::restack), whose next call gives this result if it has the same tips.
    /// No commit is then written or signed twice. If a layer moves, these markers are made too.
    async fn rehearse(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        markers: &[Marker],
        when: Millis,
    ) -> Result<Built, PortError>;

    /// Hears what the job of the last rehearsal is likely to ask for. This changes no answer.
    fn expect(&self, _course: &Course) {}

    /// The first commit in these layers that a lower one has replaced or dropped.
    async fn outdated(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<Option<(Position, CommitId)>, PortError>;

    /// Whether the reflog of a local ref, by its full name, shows a tip that contained this commit.
    /// One that an undo has taken back does not count.
    async fn has_held(&self, name: &str, commit: CommitId) -> Result<bool, PortError>;

    /// Whether pushing a branch over its copy would reverse an edit that was made there, such as a
    /// rollback, or take off someone else's commit that only a reset has dropped here. Each name
    /// comes with its tip.
    async fn reverses(
        &self,
        trunk: (&str, CommitId),
        layer: (&str, CommitId),
        theirs: &Theirs,
    ) -> Result<bool, PortError>;

    /// The branches that these names stand for, aliases followed.
    async fn own_names(&self, names: &[String]) -> Result<Vec<String>, PortError>;

    /// Why a work tree could not follow these updates of local refs.
    async fn objection(&self, updates: &[RefUpdate]) -> Result<Option<String>, PortError>;
}
