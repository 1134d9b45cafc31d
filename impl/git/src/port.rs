//! The `Git` port on a real repository.

use stackwright_core::{Conflict, Member, Method, Millis, Plan, Position};
use stackwright_node::{Built, CommitId, Git, PortError, RefUpdate, Side, Transacted, branch_ref};

use crate::history::{self, History, Layer};
use crate::refs::Refs;

/// The [`Git`] port on a real repository, whose own refs are in an `R`.
pub struct Libgit2<R> {
    /// Its commits.
    pub history: History,
    /// Its own refs.
    pub refs: R,
    /// The public refs, if they are elsewhere. Reading one must also fetch its commit.
    pub remote: Option<Box<dyn Refs + Send>>,
}

impl<R: Refs> Libgit2<R> {
    /// A stack's trunk, and its layers with their reflogs. `tips` starts with the trunk's.
    pub fn layers(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<(CommitId, Vec<Layer>), PortError> {
        let (&trunk, tips) =
            tips.split_first().ok_or_else(|| PortError::new("a stack needs a trunk"))?;
        let layer = |(branch, &tip): (&String, _)| {
            Ok(Layer { tip, reflog: self.refs.reflog(&branch_ref(branch))? })
        };
        let layers: Result<_, PortError> = plan.heads().iter().zip(tips).map(layer).collect();
        Ok((trunk, layers?))
    }

    fn side(&self, side: Side) -> &dyn Refs {
        match (side, &self.remote) {
            (Side::Public, Some(remote)) => remote.as_ref(),
            (Side::Public, None) | (Side::Private, _) => &self.refs,
        }
    }
}

fn seconds(when: Millis) -> i64 {
    (when / 1000).cast_signed()
}

fn built(
    onto: CommitId,
    result: Result<Vec<CommitId>, history::Conflict>,
    first: Position,
) -> Built {
    match result {
        Ok(commits) => Ok(std::iter::once(onto).chain(commits).collect()),
        Err(conflict) => Err(Conflict {
            position: Position(
                first.0.saturating_add(conflict.index.try_into().unwrap_or(u8::MAX)),
            ),
            commit: conflict.commit,
            files: conflict.files,
        }),
    }
}

impl<R: Refs> Git for Libgit2<R> {
    async fn read(&self, side: Side, names: &[String]) -> Result<Vec<Option<CommitId>>, PortError> {
        Ok(self.side(side).read(names)?)
    }

    async fn list(&self, side: Side, prefix: &str) -> Result<Vec<(String, CommitId)>, PortError> {
        Ok(self.side(side).list(prefix)?)
    }

    async fn transact(
        &self,
        side: Side,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, PortError> {
        Ok(self.side(side).transact(updates, reason)?)
    }

    async fn recover(&self) -> Result<(), PortError> {
        Ok(self.refs.recover()?)
    }

    async fn restack(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError> {
        let (trunk, layers) = self.layers(plan, tips)?;
        Ok(built(trunk, self.history.restack(trunk, &layers, seconds(when))?, Position(1)))
    }

    async fn stage(
        &self,
        plan: &Plan,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
        when: Millis,
    ) -> Result<Built, PortError> {
        let first = members.first().map_or(Position::BASE, |member| member.position);
        let named = |member: &Member<CommitId>| history::Member {
            head: member.head,
            name: plan.branch(member.position).unwrap_or_default(),
            below: member.below,
        };
        let members: Vec<_> = members.iter().map(named).collect();
        let method = match method {
            Method::Rebase => history::Method::Rebase,
            Method::Merge => history::Method::Merge,
            Method::Squash => history::Method::Squash,
        };
        Ok(built(base, self.history.stage(base, &members, method, seconds(when))?, first))
    }

    async fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool, PortError> {
        Ok(self.history.contains(tip, commit)?)
    }

    async fn write_marker(&self, text: &str, when: Millis) -> Result<CommitId, PortError> {
        Ok(self.history.write_marker(text, seconds(when))?)
    }

    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError> {
        Ok(self.history.read_marker(marker)?)
    }

    async fn same_files(
        &self,
        old: CommitId,
        new: CommitId,
        paths: &[String],
    ) -> Result<Vec<String>, PortError> {
        Ok(self.history.same_files(old, new, paths)?)
    }
}
