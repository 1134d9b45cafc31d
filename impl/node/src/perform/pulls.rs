//! Requests about pull requests and their checks.

use stackwright_core::batch::{Batch, Link, MAX_SLOTS, Phase};
use stackwright_core::{
    Answer, BranchFacts, EntryResult, Facts, Host, Job, Position, PullTarget, Removal, Staged,
    Version,
};

use super::{Performed, Task};
use crate::{
    CommitId, EntryState, Forge, Git, Lease, Notice, PortError, Pull, PullVersion, RefUpdate,
    Staging, Store, Target, Transacted, branch_ref, explain_result_on, staging_branch,
};

impl<G: Git, S: Store, F: Forge, C> Task<'_, G, S, F, C> {
    fn is_batch(&self) -> bool {
        matches!(self.job.record.row, Job::Batch(_))
    }

    /// Whether each layer or member is long-lived.
    async fn long_lived_heads(&self) -> Result<Vec<bool>, PortError> {
        let bases = self.store.bases().await?;
        let is_long_lived =
            |branch| self.long_lived.contains(branch) || bases.iter().any(|base| base == branch);
        Ok(self.job.spec.plan.heads().iter().map(String::as_str).map(is_long_lived).collect())
    }

    /// The member at this position, as it was staged.
    fn member(&self, position: Position) -> Option<&Staged<CommitId>> {
        let (candidate, _) = self.job.record.row.candidate()?;
        candidate.members.iter().find(|member| member.position == position)
    }

    pub(super) async fn inspect(&self) -> Performed {
        let plan = &self.job.spec.plan;
        let (mut authorized, membership) = if self.is_batch() {
            (true, Some(self.store.membership(self.job.id).await?))
        } else {
            (self.forge.may_merge(&self.job.spec).await?, None)
        };
        let rules = self.forge.rules(&self.job.spec).await?;
        let mut pulls = self.forge.pulls(plan.heads()).await?;
        for (pull, long_lived) in pulls.iter_mut().zip(self.long_lived_heads().await?) {
            pull.writable &= !long_lived;
        }
        let mut names = self.branch_refs();
        names.extend(self.layout.staging().map(branch_ref));
        let link = membership.as_ref().map_or(Link::First, |queue| queue.link);
        let is_unbuilt =
            |row: &&Batch<_>| row.phase == Phase::Staging && row.settings.host == Host::Unfenced;
        if link == Link::Behind && self.job.batch().filter(is_unbuilt).is_some() {
            // Reading a branch fetches it, and another process may have built what is ahead.
            let slots =
                (0..MAX_SLOTS as u8).map(|slot| branch_ref(&staging_branch(plan.base(), slot)));
            let others = Vec::from_iter(slots.filter(|name| !names.contains(name)));
            names.extend(others);
        }
        let mut tips = self.git.read(self.host(), &names).await?.into_iter();

        let target = |name: String| {
            let planned = Position::number(plan.branches()).find(|(_, branch)| **branch == name);
            planned.map_or(PullTarget::Elsewhere, |(position, _)| PullTarget::Planned(position))
        };
        // Nobody has approved a head that the job itself has moved. It was judged before that.
        let has_led = |index: usize, tip| {
            let member = self.member(Position(index as u8 + 1));
            member.is_some_and(|member| member.leads && tip == Some(member.commit))
        };

        let facts = |(index, ((branch, pull), tip)): (usize, ((&String, Pull), _))| {
            let stays = if has_led(index, tip) { pull.is_asking } else { pull.queueable };
            BranchFacts {
                leads: pull.leads,
                tip,
                state: pull.state,
                target: pull.target.map_or(PullTarget::Untracked, target),
                writable: pull.writable,
                withdrawn: membership
                    .as_ref()
                    .is_some_and(|queue| !stays || !queue.wanted.contains(branch)),
                orphaned: membership
                    .iter()
                    .flat_map(|queue| &queue.orphans)
                    .any(|(it, _)| it == branch),
            }
        };
        let base = tips.next().flatten();
        let heads: Vec<_> =
            plan.heads().iter().zip(pulls).zip(tips.by_ref()).enumerate().map(facts).collect();
        if !authorized && heads.iter().enumerate().any(|(index, head)| has_led(index, head.tip)) {
            authorized = self.forge.may_write(&self.job.spec).await?;
        }
        let (newest_entry, paused) =
            membership.map_or((0, false), |queue| (queue.newest_entry, queue.paused));
        Ok(Answer::Facts(Facts {
            authorized,
            rules,
            base,
            heads,
            staging: tips.next().flatten(),
            newest_entry,
            link,
            paused,
        }))
    }

    pub(super) async fn start_checks(&self, commit: CommitId, attempt: u32) -> Performed {
        let (spec, row) = (&self.job.spec, &self.job.record.row);
        let (branch, (candidate, method)) = self
            .layout
            .staging()
            .zip(row.candidate())
            .ok_or_else(|| PortError::new("the job has staged nothing"))?;
        let count = candidate.members.iter().rposition(|member| member.commit == commit);
        let included = &candidate.members[..count.map_or(0, |last| last + 1)];
        let named = |it: &Staged<_>| Ok((self.branch(it.position)?.to_owned(), it.head));
        let members = &included.iter().map(named).collect::<Result<Vec<_>, PortError>>()?;
        let staging =
            Staging { branch, commit, attempt, base: candidate.inputs.base, method, members };
        self.forge.before_checks(spec, staging).await?;
        let force =
            RefUpdate { name: branch_ref(branch), lease: Lease::Any, target: Target::Set(commit) };
        if let Transacted::Refused(reason) =
            self.git.transact(self.host(), &[force], &self.reason()).await?
        {
            return Ok(Answer::Refused(reason));
        }
        self.forge.staged(spec, staging).await?;
        self.forge.start_checks(spec, branch, commit, attempt).await?;
        Ok(Answer::Done)
    }

    pub(super) async fn read_checks(&self, commits: &[CommitId]) -> Performed {
        let mut checks = Vec::new();
        for &commit in commits {
            checks.push(self.forge.checks(&self.job.spec, commit).await?);
        }
        Ok(Answer::Checks(checks))
    }

    pub(super) async fn settle(&self, results: &[(Position, EntryResult<CommitId>)]) -> Performed {
        let base = self.job.spec.plan.base();
        let (mut entries, lasting) = (Vec::new(), self.long_lived_heads().await?);
        let orphans =
            match results.iter().any(|(_, it)| *it == EntryResult::Removed(Removal::ParentLeft)) {
                true => self.store.membership(self.job.id).await?.orphans,
                false => Vec::new(),
            };
        for (position, result) in results {
            let branch = self.branch(*position)?;
            let parent = orphans.iter().find(|(it, _)| it == branch).map(|(_, it)| it.as_str());
            let (word, state) = match result {
                EntryResult::Merged(_) => ("merged", EntryState::Merged),
                EntryResult::Ejected(_) => ("ejected", EntryState::Ejected),
                EntryResult::Removed(_) => ("removed", EntryState::Removed),
                EntryResult::Blocked(_) => ("blocked", EntryState::Testing),
            };
            let key = format!("{}-{word}", self.layout.key());
            let head = self.member(*position).map(|member| member.head);
            let long_lived = lasting[position.index() - 1];
            self.forge
                .notify(Notice { key: &key, base, branch, head, long_lived, result, parent })
                .await?;
            let host = self.job.batch().map_or(Host::Atomic, |row| row.settings.host);
            entries.push((branch.to_owned(), state, explain_result_on(host, result, base, parent)));
        }
        // The forge comes first: an entry that has lost its claim could be queued again by a label
        // that is still on its pull request.
        self.store.settle(self.job.id, &entries).await?;
        self.announce_layer().await?;
        Ok(Answer::Done)
    }

    pub(super) async fn reconcile(&self, changed: &[Version<CommitId>]) -> Performed {
        let mut versions = Vec::new();
        for &Version { position, old, new, base } in changed {
            if let Some(push) = self.push_of(position, new) {
                push.note_if_never_seen(self.git).await?;
            }
            let (branch, spec) = (self.branch(position)?.to_owned(), &self.job.spec);
            if spec.is_absent(old) || spec.is_absent(new) {
                continue;
            }
            let placed = spec.reshaped.as_ref().map(|it| &it.layers[position.index() - 1]);
            let base = placed.map_or(base, |it| it.base);
            versions.push(PullVersion { job: self.job.id, branch, old, new, base });
        }
        self.store.reconcile(&versions).await?;
        for version in &versions {
            self.forge.start_checks(&self.job.spec, &version.branch, version.new, 1).await?;
        }
        Ok(Answer::Done)
    }
}
