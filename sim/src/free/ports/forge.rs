//! A forge whose notices are several writes each, or else the shipped adapter on the fake GitHub.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Checks, EntryResult, Plan, PullState, Report, Status};
use stackwright_node::{
    Checking, CommitId, Entry, Forge, JobSpec, Notice, PortError, Pull, Staging, Submission,
};

use crate::free::NodeFlaw;
use crate::free::forge::{CheckRun, RunKey};
use crate::free::judge::Judge;
use crate::free::process::Link;
use crate::free::script::{Call, Fault, Place, TRUNK};
use crate::free::story::Cue;
use crate::free::world::{REFUSAL, World};

/// Leaves a call to the shipped adapter, if the run has it.
macro_rules! on_github {
    ($link:ident.$method:ident($($argument:expr),*)) => {
        if let Some(adapter) = &$link.0.github {
            // It keeps quiet by itself after a rate limit, so not every error has crossed the network.
            let failed = |_: &_| $link.show(|judge, _, id| judge.had_no_reply(id, Call::ReadForge, false));
            return adapter.$method($($argument),*).await.inspect_err(failed);
        }
    };
}

/// What tells a job's checks apart. With none it is 0.
pub(in crate::free) fn rules(world: &World, job: &JobSpec) -> u64 {
    match &job.check {
        Some(Checking::Command(check)) => check.command.len() as u64,
        Some(Checking::Waived) | None => world.trace.setting.hosted.into(),
    }
}

impl Link {
    fn rules_of(&self, job: &JobSpec) -> u64 {
        let is_forgotten =
            self.has(NodeFlaw::CheckOfTheProcess) && !self.0.has_check && job.check.is_some();
        if is_forgotten { 0 } else { rules(&self.0.world, job) }
    }

    async fn post_status(&self, head: CommitId, pending: bool) -> Result<(), PortError> {
        self.call(Call::WriteForge, "post a status", move |at| {
            let statuses = &mut at.world.forge.borrow_mut().pending;
            if pending {
                statuses.insert(head)
            } else {
                statuses.remove(&head)
            };
            let word = if pending { "pending" } else { "settled" };
            at.world.tell_as(
                Cue::Posts(at.sender.process),
                format_args!("{} shows {} as {word}", at.sender.process, at.world.name(head)),
            );
            Ok(())
        })
        .await
    }

    /// Reads a head's status, and posts another only if that would change it.
    async fn show_status(&self, head: CommitId, pending: bool) -> Result<(), PortError> {
        let shown = self.call(Call::ReadForge, "read a status", move |at| {
            Ok(at.world.forge.borrow().pending.contains(&head))
        });
        if shown.await? == pending { Ok(()) } else { self.post_status(head, pending).await }
    }
}

impl Forge for Link {
    async fn may_rewrite(&self, job: &JobSpec) -> Result<bool, PortError> {
        self.note(|pass| pass.read_permission = true);
        // No login stands behind an undo, which a service does not offer.
        if job.undoes.is_none() {
            on_github!(self.may_rewrite(job));
        }
        self.call(Call::ReadForge, "check permission", |_| Ok(true)).await
    }

    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError> {
        self.note(|pass| pass.read_permission = true);
        on_github!(self.may_merge(job));
        self.may_rewrite(job).await
    }

    async fn may_write(&self, job: &JobSpec) -> Result<bool, PortError> {
        on_github!(self.may_write(job));
        self.may_rewrite(job).await
    }

    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError> {
        self.note(|pass| pass.read_rules = true);
        on_github!(self.rules(job));
        self.call(Call::ReadForge, "read the required checks", |_| Ok(())).await?;
        Ok(self.rules_of(job))
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
        on_github!(self.pulls(branches));
        let branches = branches.to_vec();
        self.call(Call::ReadForge, "read pull requests", move |at| {
            let (mut forge, hosted) = (at.world.forge.borrow_mut(), at.world.trace.setting.hosted);
            let pull = |branch: &String| {
                let pull = forge.pull(branch);
                let queueable = !hosted || pull.labelled && pull.state == PullState::Open;
                Pull {
                    state: pull.state,
                    target: hosted.then(|| pull.target.clone()),
                    writable: true,
                    leads: false,
                    is_asking: queueable,
                    queueable,
                }
            };
            Ok(branches.iter().map(pull).collect())
        })
        .await
    }

    async fn before_checks(&self, job: &JobSpec, staging: Staging<'_>) -> Result<(), PortError> {
        if self.0.github.is_some() {
            let commit = staging.commit;
            self.call(Call::StartChecks, "stage a commit", move |at| {
                at.world.on_github(|it| {
                    it.flaky.extend((at.fault == Some(Fault::Flake)).then_some(commit))
                });
                Ok(())
            })
            .await?;
        }
        on_github!(self.before_checks(job, staging));
        Ok(())
    }

    async fn staged(&self, job: &JobSpec, staging: Staging<'_>) -> Result<(), PortError> {
        on_github!(self.staged(job, staging));
        Ok(())
    }

    async fn await_heads(&self, heads: &[(String, CommitId)]) -> Result<(), PortError> {
        on_github!(self.await_heads(heads));
        Ok(())
    }

    async fn start_checks(
        &self,
        job: &JobSpec,
        branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        on_github!(self.start_checks(job, branch, commit, attempt));
        let key = (commit, self.rules_of(job), attempt);
        self.call(Call::StartChecks, "start checks", move |at| {
            if key.1 != 0 && !at.world.forge.borrow().runs.contains_key(&key) {
                at.world.start_check(key, at.fault == Some(Fault::Flake));
            }
            Ok(())
        })
        .await
    }

    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Result<Checks, PortError> {
        on_github!(self.checks(job, commit));
        let rules = self.rules_of(job);
        self.call(Call::ReadForge, "read checks", move |at| {
            let report = |(&(.., attempt), run): (&RunKey, &CheckRun)| {
                let status = if run.ends <= at.world.now() { run.result } else { Status::Running };
                Report { check: 0, attempt, status }
            };
            let forge = at.world.forge.borrow();
            let reports = forge
                .runs
                .range((commit, rules, 0)..=(commit, rules, u32::MAX))
                .map(report)
                .collect();
            Ok(Checks { required: (rules != 0).into(), reports })
        })
        .await
    }

    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError> {
        on_github!(self.notify(notice));
        if !self.0.world.trace.setting.hosted {
            return self.call(Call::WriteForge, "give notice", |_| Ok(())).await;
        }
        let said = (notice.key.to_owned(), notice.branch.to_owned());
        let (asked, branch, base) = (said.clone(), said.1.clone(), notice.base.to_owned());
        let (was_told, head) = self
            .call(Call::ReadForge, "read a pull request", move |at| {
                Ok((
                    at.world.forge.borrow().comments.contains(&asked),
                    at.world.repository(Place::Remote).tip(&asked.1),
                ))
            })
            .await?;
        if was_told {
            return Ok(());
        }
        let (stays, has_merged) = (
            matches!(notice.result, EntryResult::Blocked(_)),
            matches!(notice.result, EntryResult::Merged(_)),
        );
        if let Some(head) = head {
            self.post_status(head, stays).await?;
        }
        if !stays {
            self.call(Call::WriteForge, "take off a label", move |at| {
                at.world.judge.borrow_mut().unwanted(&branch);
                let mut forge = at.world.forge.borrow_mut();
                forge.pull(&branch).labelled = false;
                if has_merged {
                    forge.merge(&branch, &base);
                }
                Ok(())
            })
            .await?;
        }
        self.call(Call::WriteForge, "comment", move |at| {
            at.world.forge.borrow_mut().comments.insert(said);
            Ok(())
        })
        .await
    }

    async fn submissions(&self) -> Result<Vec<Submission>, PortError> {
        on_github!(self.submissions());
        let listed: Vec<_> = self
            .call(Call::ReadForge, "list pull requests", |at| {
                let forge = at.world.forge.borrow();
                let asking = forge.pulls.iter().filter(|(_, it)| {
                    it.labelled && it.state == PullState::Open && it.target == TRUNK
                });
                let submission = |(branch, _): (&String, _)| {
                    let head = at.world.repository(Place::Remote).tip(branch)?;
                    let (number, title, url) = Default::default();
                    Some(Submission {
                        branch: branch.clone(),
                        base: TRUNK.into(),
                        head,
                        number,
                        title,
                        url,
                        lacks: None,
                    })
                };
                Ok(asking.filter_map(submission).collect())
            })
            .await?;
        self.0.listed.replace(listed.clone());
        Ok(listed)
    }

    async fn show_queued(&self, head: CommitId) -> Result<(), PortError> {
        on_github!(self.show_queued(head));
        self.show_status(head, true).await
    }

    async fn show_testing(&self, head: CommitId) -> Result<(), PortError> {
        on_github!(self.show_testing(head));
        Ok(())
    }

    async fn show_waiting(&self, submission: &Submission, why: &str) -> Result<(), PortError> {
        if !self.has(NodeFlaw::WaitUnshown) {
            on_github!(self.show_waiting(submission, why));
        }
        Ok(())
    }

    async fn before_rewrite(
        &self,
        _: &Plan,
        _: &Rewrite<CommitId>,
    ) -> Result<Option<String>, PortError> {
        self.show(Judge::hook_is_asked);
        Ok(self.0.world.trace.setting.hook.then(|| REFUSAL.into()))
    }

    async fn after_rewrite(&self, key: &str, _: &Rewrite<CommitId>) {
        self.show(|judge, world, _| judge.told_of_rewrite(world, key));
    }

    async fn after_moves(&self, key: &str, moves: &[(String, CommitId, CommitId)]) {
        self.show(|judge, world, _| judge.told_of_moves(world, key, moves));
    }

    async fn sweep(&self) -> Result<(), PortError> {
        self.show(Judge::round_begins);
        Ok(())
    }

    async fn tidy(&self, _: bool) -> Result<(), PortError> {
        self.show(Judge::tidies);
        Ok(())
    }

    async fn show_finished(&self, entry: &Entry) -> Result<(), PortError> {
        self.show(|judge, world, _| judge.shown_as_finished(world, entry));
        if self.has(NodeFlaw::StatusUncorrected) {
            Ok(())
        } else {
            on_github!(self.show_finished(entry));
            self.show_status(entry.head, false).await
        }
    }
}
