//! Remote-tracking branches, whose reflogs are the record of what a remote has had.

use crate::{CommitId, Git, Lease, PortError, RefUpdate, Side, Target, Transacted, Upstream};

/// What git writes in the reflog of a remote-tracking branch that follows a push.
pub const PUSHED: &str = "update by push";

/// A branch on a remote.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    /// Where it is.
    pub(crate) tip: Option<CommitId>,
    /// Where its remote-tracking branch was.
    pub(crate) tracked: Option<CommitId>,
}

const FETCHED: &str = "fetch: stackwright";

fn update((branch, seen): (&Upstream, &Seen)) -> RefUpdate {
    RefUpdate {
        name: branch.tracking_ref(),
        lease: seen.tracked.map_or(Lease::Absent, Lease::At),
        target: seen.tip.map_or(Target::Delete, Target::Set),
    }
}

pub(crate) async fn track(
    git: &impl Git,
    branches: impl Iterator<Item = (&Upstream, &Seen)>,
) -> Result<(), PortError> {
    let updates = Vec::from_iter(branches.filter(|(_, it)| it.tip != it.tracked).map(update));
    if !updates.is_empty() {
        // If this is stale, another fetch has just noted what it saw.
        git.transact(Side::Private, &updates, FETCHED).await?;
    }
    Ok(())
}

/// Moves a trunk's remote-tracking branch on to a commit that a stack is put on. With no record
/// that this was the trunk's, it would later pass for the lowest layer's own.
pub(crate) async fn note_trunk(
    git: &impl Git,
    trunk: &Upstream,
    tip: CommitId,
) -> Result<(), PortError> {
    let name = [trunk.tracking_ref()];
    // A fetch since `tip` was read may have found it purged, or may never have seen it.
    while let Some(tracked) = git.read(Side::Private, &name).await?[0]
        && !(git.contains(tracked, tip).await? || git.has_held(&name[0], tip).await?)
    {
        let update = update((trunk, &Seen { tip: Some(tip), tracked: Some(tracked) }));
        if !matches!(git.transact(Side::Private, &[update], FETCHED).await?, Transacted::Stale(_)) {
            break;
        }
    }
    Ok(())
}

/// A job's push of one branch. git does not note it if it never hears the end of it, and nothing else
/// would say that the copy has been there.
pub(crate) struct Push {
    pub(crate) trunk: Upstream,
    pub(crate) branch: Upstream,
    /// Where the copy was, if it existed.
    pub(crate) old: Option<CommitId>,
    pub(crate) new: CommitId,
}

impl Push {
    /// For a copy that has just been seen with the new tip.
    pub(crate) async fn note_if_unheard(&self, git: &impl Git) -> Result<(), PortError> {
        if self.is_unheard(git).await? { self.note(git).await } else { Ok(()) }
    }

    /// For a push that is known to have arrived some time ago. The copy may be back at its old tip.
    pub(crate) async fn note_if_never_seen(&self, git: &impl Git) -> Result<(), PortError> {
        let is_due = self.is_unheard(git).await?
            && !git.has_held(&self.branch.tracking_ref(), self.new).await?;
        if is_due { self.note(git).await } else { Ok(()) }
    }

    /// Otherwise git or a fetch has noted it, or this remote has no such branches, as in a mirror.
    async fn is_unheard(&self, git: &impl Git) -> Result<bool, PortError> {
        let names = [self.trunk.tracking_ref(), self.branch.tracking_ref()];
        let tracked = git.read(Side::Private, &names).await?;
        Ok(tracked[0].is_some() && tracked[1] == self.old)
    }

    async fn note(&self, git: &impl Git) -> Result<(), PortError> {
        let update = RefUpdate {
            name: self.branch.tracking_ref(),
            lease: self.old.map_or(Lease::Absent, Lease::At),
            target: Target::Set(self.new),
        };
        git.transact(Side::Private, &[update], PUSHED).await.map(drop)
    }
}
