//! How a branch compares with its copy on a remote, as of the last fetch or push.

use std::collections::HashMap;

use serde::Serialize;
use stackwright_git::history::Distance;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_git::upstream::{self, default_remote};
use stackwright_git::{Libgit2, long_lived};
use stackwright_node::{CommitId, LongLived, Upstream, branch_ref};
use stackwright_service::RealNode;

use crate::error::Result;

/// A branch's copy on a remote, or the place for one.
#[derive(Serialize)]
pub(super) struct RemoteCopy {
    /// As in `origin/main`.
    pub(super) name: String,
    pub(super) tip: Option<CommitId>,
    pub(super) state: State,
    /// How many commits only the local branch has.
    pub(super) ahead: usize,
    /// How many commits only the copy has.
    pub(super) behind: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    UpToDate,
    /// The branch was never pushed.
    Missing,
    /// The branch follows a copy that is gone.
    Deleted,
    Ahead,
    /// The branch had all of the copy's commits, and has been amended, rebased or synced since.
    Rewritten,
    Behind,
    Diverged,
}

impl RemoteCopy {
    /// Its tip, if it has work that the local branch never had.
    pub(super) fn news(&self) -> Option<CommitId> {
        self.tip.filter(|_| matches!(self.state, State::Behind | State::Diverged))
    }
}

/// The remote-tracking branches.
pub(super) struct Remotes<'a> {
    node: &'a RealNode,
    git: &'a Libgit2<LocalRefs>,
    long_lived: LongLived,
    tips: HashMap<String, CommitId>,
}

impl<'a> Remotes<'a> {
    pub(super) fn read(node: &'a RealNode) -> Result<Self> {
        let git = &node.ports.git;
        let tips = git.refs.list("refs/remotes/")?.into_iter().collect();
        Ok(Self { node, git, long_lived: long_lived(&git.refs)?, tips })
    }

    pub(super) async fn of_trunk(&self, name: &str, tip: CommitId) -> Result<Option<RemoteCopy>> {
        let refs = &self.git.refs;
        if refs.read(&[branch_ref(name)])? == [None] {
            // It is a remote-tracking branch itself.
            Ok(None)
        } else if self.long_lived.contains(name) {
            let upstream =
                upstream::of_trunk(self.git.local(), name, default_remote(refs)?.as_deref())?;
            self.compare(name, tip, upstream).await
        } else {
            self.of_layer(name, tip).await
        }
    }

    pub(super) async fn of_layer(&self, name: &str, tip: CommitId) -> Result<Option<RemoteCopy>> {
        let upstream = upstream::of_layer(&self.git.refs, &self.long_lived, name, None)?;
        self.compare(name, tip, upstream).await
    }

    async fn compare(
        &self,
        branch: &str,
        ours: CommitId,
        upstream: Option<Upstream>,
    ) -> Result<Option<RemoteCopy>> {
        let Some(upstream) = upstream else { return Ok(None) };
        let (name, tip) = (upstream.short_name(), self.tips.get(&upstream.tracking_ref()).copied());
        let Some(theirs) = tip else {
            let was_there =
                upstream::followed_by(&self.git.refs, branch)?.as_ref() == Some(&upstream);
            let state = if was_there { State::Deleted } else { State::Missing };
            let copy = RemoteCopy { name, tip, state, ahead: 0, behind: 0 };
            return Ok(self.is_tracked(&upstream)?.then_some(copy));
        };
        let Distance { ahead, behind } = self.git.history.distance(ours, theirs)?;
        let state = match (ahead, behind) {
            (0, 0) => State::UpToDate,
            (_, 0) => State::Ahead,
            (0, _) => State::Behind,
            _ if self.node.supersedes(branch, ours, theirs).await? => State::Rewritten,
            _ => State::Diverged,
        };
        Ok(Some(RemoteCopy { name, tip, state, ahead, behind }))
    }

    /// Whether git would keep a remote-tracking branch for this copy. A bare clone keeps none and a
    /// single-branch clone only one, so there the lack of one says nothing.
    fn is_tracked(&self, upstream: &Upstream) -> Result<bool> {
        let (config, name) = (self.git.refs.location().config()?, upstream.tracking_ref());
        let refspecs = config.all(&format!("remote.{}.fetch", upstream.remote));
        let mut targets = refspecs.iter().filter_map(|refspec| Some(refspec.split_once(':')?.1));
        Ok(targets.any(|target| match target.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => target == name,
        }))
    }
}
