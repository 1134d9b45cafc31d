//! A forge whose notices are several writes each, in the order of the shipped adapter's.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Checks, EntryResult, Plan, PullState, Report, Status};
use stackwright_node::{
    Checking, CommitId, Entry, Forge, JobSpec, Notice, PortError, Pull, Submission,
};

use crate::free::NodeFlaw;
use crate::free::forge::{CheckRun, RunKey};
use crate::free::judge::Judge;
use crate::free::process::Link;
use crate::free::script::{Call, Fault, Place, TRUNK};
use crate::free::world::{REFUSAL, World};

/// A check takes at least this long, and up to four times as long.
const SHORTEST_CHECK: u64 = 1_000;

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
            at.world.tell(format_args!(
                "{} shows {} as {word}",
                at.sender.process,
                at.world.name(head)
            ));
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
    async fn may_rewrite(&self, _job: &JobSpec) -> Result<bool, PortError> {
        self.call(Call::ReadForge, "check permission", |_| Ok(())).await?;
        self.note(|pass| pass.read_permission = true);
        Ok(true)
    }

    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError> {
        self.may_rewrite(job).await
    }

    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError> {
        self.call(Call::ReadForge, "read the required checks", |_| Ok(())).await?;
        self.note(|pass| pass.read_rules = true);
        Ok(self.rules_of(job))
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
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
                    queueable,
                }
            };
            Ok(branches.iter().map(pull).collect())
        })
        .await
    }

    async fn start_checks(
        &self,
        job: &JobSpec,
        _branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        let key = (commit, self.rules_of(job), attempt);
        self.call(Call::StartChecks, "start checks", move |at| {
            let (world, forge) = (at.world, &mut *at.world.forge.borrow_mut());
            if key.1 != 0 && !forge.runs.contains_key(&key) {
                let flakes = at.fault == Some(Fault::Flake) && forge.flaked.insert(commit);
                let passes = world.commits().is_green(commit) && !flakes;
                let ends = world.now() + SHORTEST_CHECK * (1 + u64::from(commit.as_bytes()[0] % 4));
                forge.runs.insert(
                    key,
                    CheckRun { ends, result: if passes { Status::Passed } else { Status::Failed } },
                );
                let result = if passes { "pass" } else { "fail" };
                world.tell(format_args!(
                    "a check starts on {}, and will {result}",
                    world.name(commit)
                ));
            }
            Ok(())
        })
        .await
    }

    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Result<Checks, PortError> {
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
                    })
                };
                Ok(asking.filter_map(submission).collect())
            })
            .await?;
        self.0.listed.replace(listed.clone());
        Ok(listed)
    }

    async fn show_queued(&self, head: CommitId) -> Result<(), PortError> {
        self.show_status(head, true).await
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
            self.show_status(entry.head, false).await
        }
    }
}
