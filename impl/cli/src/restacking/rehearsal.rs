//! The git port of a foreground restack.
//!
//! A command rebases before it admits a job, so that it can refuse with nothing changed. The job
//! then gets that result, if it pins the same tips, and no commit is written or signed twice.

use std::cell::RefCell;

use stackwright_core::{Conflict, Member, Method, Millis, Plan};
use stackwright_git::Libgit2;
use stackwright_git::history::{self, History};
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, Git, PortError, RefUpdate, Side, Transacted, branch_ref};

use crate::error::Result;
use crate::stack::{refs_of, require_all};

type Built = Result<Vec<CommitId>, Conflict<CommitId>>;

pub(crate) struct RestackGit {
    git: Libgit2<LocalRefs>,
    trunk: String,
    rehearsed: RefCell<Option<(Vec<CommitId>, Built)>>,
}

impl RestackGit {
    pub(crate) fn new(git: Libgit2<LocalRefs>, trunk: &str) -> Self {
        Self { git, trunk: trunk.to_owned(), rehearsed: RefCell::default() }
    }

    /// This repository's own commits and refs.
    pub(crate) fn local(&self) -> (&History, &LocalRefs) {
        (&self.git.history, &self.git.refs)
    }

    /// Where the branches are on their host, the trunk first.
    pub(crate) async fn tips(&self, plan: &Plan, remote: Option<&str>) -> Result<Vec<CommitId>> {
        require_all(plan, self.read(Side::Public, &refs_of(plan.branches())).await?, remote)
    }

    /// What a restack of these tips would give, with no commit stored or signed.
    pub(crate) fn preview(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Result<Vec<CommitId>, history::Conflict>> {
        let (trunk, layers) = self.git.layers(plan, tips)?;
        let outcome = self.git.history.preview(trunk, &layers, (when / 1000).cast_signed())?;
        Ok(outcome.map(|new| [trunk].into_iter().chain(new).collect()))
    }

    /// The commits that a restack of these tips leaves out, though they have not landed.
    pub(crate) fn outdated(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<Vec<history::Outdated>> {
        let (trunk, layers) = self.git.layers(plan, tips)?;
        Ok(self.git.history.outdated(trunk, &layers)?)
    }

    /// Restacks these tips, and keeps the result for the job.
    pub(crate) async fn rehearse(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built> {
        let built = self.git.restack(plan, tips, when).await?;
        self.rehearsed.replace(Some((tips.to_vec(), built.clone())));
        Ok(built)
    }
}

impl Git for RestackGit {
    /// A restack never moves its trunk, so a remote-tracking branch can stand in for it.
    async fn read(&self, side: Side, names: &[String]) -> Result<Vec<Option<CommitId>>, PortError> {
        let mut tips = self.git.read(side, names).await?;
        if self.git.remote.is_none()
            && names.first() == Some(&branch_ref(&self.trunk))
            && let Some(trunk @ None) = tips.first_mut()
        {
            *trunk = self.git.refs.read(&[format!("refs/remotes/{}", self.trunk)])?.pop().flatten();
        }
        Ok(tips)
    }

    async fn restack(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError> {
        // Used once only: a retry may be due to `git gc` having collected the commits.
        match self.rehearsed.take() {
            Some((rehearsed, built)) if rehearsed == tips => Ok(built),
            Some(_) | None => self.git.restack(plan, tips, when).await,
        }
    }

    async fn list(&self, side: Side, prefix: &str) -> Result<Vec<(String, CommitId)>, PortError> {
        self.git.list(side, prefix).await
    }

    async fn transact(
        &self,
        side: Side,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, PortError> {
        self.git.transact(side, updates, reason).await
    }

    async fn recover(&self) -> Result<(), PortError> {
        self.git.recover().await
    }

    async fn stage(
        &self,
        plan: &Plan,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
        when: Millis,
    ) -> Result<Built, PortError> {
        self.git.stage(plan, base, members, method, when).await
    }

    async fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool, PortError> {
        self.git.contains(tip, commit).await
    }

    async fn write_marker(&self, text: &str, when: Millis) -> Result<CommitId, PortError> {
        self.git.write_marker(text, when).await
    }

    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError> {
        self.git.read_marker(marker).await
    }

    async fn same_files(
        &self,
        old: CommitId,
        new: CommitId,
        paths: &[String],
    ) -> Result<Vec<String>, PortError> {
        self.git.same_files(old, new, paths).await
    }
}
