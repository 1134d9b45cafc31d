//! The words for each step.

use stackwright_core::{Answer, Call, Position, Request};

use super::requests::{Naming, lane, list, progress};
use super::{Lane, Narrator};
use crate::Branch;
use crate::action::{Action, Conclusion, InjectedFault, JobKind, Label, Reply, WorkerId};
use crate::content::{Edit, Fitness};
use crate::graph::Commit;
use crate::world::{Effect, JobNumber, World};

fn request_name(label: Label) -> String {
    match label {
        Label::Write => "row write".into(),
        Label::Reserve => "reservation".into(),
        _ => format!("{label} request"),
    }
}

fn duration(seconds: u32) -> String {
    match seconds {
        0..120 => format!("{seconds} s pass"),
        120..86_400 => format!("{} minutes pass", seconds / 60),
        _ => "the checks' deadline passes".into(),
    }
}

/// A narrator that speaks of one job.
struct InJob<'a, 'b> {
    narrator: &'b mut Narrator<'a>,
    plan: &'b [Branch],
}

impl Naming<Commit> for InJob<'_, '_> {
    fn branch(&self, position: Position) -> String {
        self.narrator.branch(self.plan[position.index()]).into()
    }

    fn commit(&mut self, commit: Commit) -> String {
        self.narrator.commit(commit)
    }
}

impl<'a> Narrator<'a> {
    fn branch(&self, branch: Branch) -> &'a str {
        self.setting.scenario.name(branch)
    }

    fn branches(&self, branches: &[Branch]) -> String {
        list(branches.iter().map(|&branch| self.branch(branch)))
    }

    fn job(&self, (kind, of): (JobKind, Branch)) -> String {
        match kind {
            JobKind::Batch => format!("{}'s batch", self.branch(of)),
            JobKind::Restack | JobKind::Merge => format!("the {kind}"),
        }
    }

    pub(super) fn phrase(
        &mut self,
        before: &World,
        after: &World,
        step: &Action<Branch>,
        effect: &Effect,
    ) -> (String, Lane) {
        let admitted = |text: String| match (effect.refused, effect.job) {
            (false, _) => text,
            (true, Some(job)) => format!("{text}, and is refused: job {} is active", job.0 + 1),
            (true, None) => format!("{text}, and is refused: a queue entry holds it"),
        };
        let by_users = match *step {
            Action::Restack { ref branches } => admitted(format!(
                "someone asks to restack {} onto {}",
                self.branches(&branches[1..]),
                self.branch(branches[0])
            )),
            Action::Undo { .. } => admitted("someone asks to undo the restack".into()),
            Action::CheckOut { branch, .. } | Action::CommitLocally { branch } => {
                let tip = after.local_tip(branch).map(|tip| self.commit(tip)).unwrap_or_default();
                let verb =
                    if matches!(step, Action::CheckOut { .. }) { "checks out" } else { "commits" };
                format!("someone {verb} {tip} on the local {}", self.branch(branch))
            }
            Action::DeleteLocal { branch } => {
                format!("someone deletes the local {}", self.branch(branch))
            }
            Action::Retarget { branch, onto } => {
                format!("someone retargets {} to {}", self.branch(branch), self.branch(onto))
            }
            Action::MarkMerged { branch } => {
                format!("someone merges {} elsewhere", self.branch(branch))
            }
            Action::Merge { through, .. } => admitted(format!(
                "someone asks to merge the stack through {}",
                self.branch(through)
            )),
            Action::Enqueue { branch } => admitted(format!(
                "someone queues {}{}",
                self.branch(branch),
                self.quirks(after.tip(branch), branch)
            )),
            Action::Withdraw { branch } => {
                format!("someone takes {} out of the queue", self.branch(branch))
            }
            Action::Cancel { job, of } => format!("someone cancels {}", self.job((job, of))),
            Action::Push { branch, edit: Edit::Revert } => format!(
                "someone reverts {} on {}",
                self.commit(before.tip(branch)),
                self.branch(branch)
            ),
            Action::Squash { branch } => format!(
                "someone squashes {} into {}",
                self.branch(branch),
                self.commit(after.tip(branch))
            ),
            Action::Split { branch } => format!(
                "someone takes {} off {}, and leaves it to the branches above",
                self.commit(before.tip(branch)),
                self.branch(branch)
            ),
            Action::MergeTrunk { branch } => format!(
                "someone merges {} into {}",
                self.branch(self.setting.scenario.base_of(branch)),
                self.branch(branch)
            ),
            Action::Purge { branch } => format!(
                "someone purges {} from {}",
                self.commit(before.tip(branch)),
                self.branch(branch)
            ),
            Action::Push { branch, .. } => format!(
                "someone pushes {} to {}",
                self.commit(after.tip(branch)),
                self.branch(branch)
            ),
            Action::Amend { branch } => format!(
                "someone amends {} to {}",
                self.branch(branch),
                self.commit(after.tip(branch))
            ),
            Action::Reset { branch, .. } => format!(
                "someone resets {} to {}",
                self.branch(branch),
                self.commit(after.tip(branch))
            ),
            Action::Close { branch } => format!("someone closes {}", self.branch(branch)),
            Action::Reorder { branch } => {
                format!("someone swaps {} with the layer beneath it", self.branch(branch))
            }
            Action::Protect { branch } => {
                format!("a new rule forbids updates of {}", self.branch(branch))
            }
            Action::Revoke {} => "the requester loses write access".into(),
            Action::RequireCheck {} => "someone adds a required check".into(),
            Action::PauseQueues { paused: true } => "someone pauses the queue".into(),
            Action::PauseQueues { paused: false } => "someone unpauses the queue".into(),
            _ => return self.system_phrase(before, after, step, effect),
        };
        (by_users, Lane::Users)
    }

    /// What a worker has just decided to do.
    pub(crate) fn intent(world: &World, worker: WorkerId) -> String {
        let activity = world.worker(worker).ok().and_then(|state| state.activity.as_ref());
        let intent = match activity.map(|activity| (&activity.pass.call, &activity.pass.record.row))
        {
            None => "does nothing about it".into(),
            Some((Call::Write, row)) if row.state().name() == row.phase() => {
                format!("is about to write the row: {}", row.phase())
            }
            Some((Call::Write, row)) => {
                format!("is about to write the row: {}, {}", row.state(), row.phase())
            }
            Some((call, _)) => format!("goes on with its {}", request_name(Label::of_call(call))),
        };
        format!("Worker {worker} {intent}.")
    }

    /// What is notable about the changes written on a branch.
    fn quirks(&self, tip: Commit, branch: Branch) -> &'static str {
        let node = self.setting.graph.node(tip);
        let mut own = node.definition.files.values().filter(|change| change.branch == branch);
        let quirk = own.find_map(|change| match change.edit {
            Edit::Broken => Some(", which is broken"),
            Edit::Hangs => Some(", on which the checks hang"),
            Edit::Half => Some(", which fails only together with another"),
            Edit::Fix => Some(", which is a fix"),
            Edit::Plain | Edit::Line(_) | Edit::Rename | Edit::Delete | Edit::Revert => None,
        });
        quirk.unwrap_or_default()
    }

    fn system_phrase(
        &mut self,
        before: &World,
        after: &World,
        step: &Action<Branch>,
        effect: &Effect,
    ) -> (String, Lane) {
        let lingers = |label: Label| {
            if after.late.len() > before.late.len() {
                format!("; its {} is still on its way", request_name(label))
            } else {
                String::new()
            }
        };
        let on_worker = |text| (text, Lane::Worker);
        match (step, effect.job) {
            (Action::OpenBatch { base }, Some(job)) => {
                let red = self.setting.graph.node(after.tip(*base)).fitness != Fitness::Green;
                let members = self.branches(&after.job(job).plan[1..]);
                let ahead = after.ahead(after.job(job)).map(|it| self.branches(&it.plan[1..]));
                let ahead = ahead.map(|it| format!(", behind that of {it}")).unwrap_or_default();
                (
                    format!(
                        "a batch opens with {members} on {}{}{ahead}",
                        self.branch(*base),
                        if red { ", which is itself red" } else { "" }
                    ),
                    Lane::Store,
                )
            }
            (Action::Read { worker, .. }, Some(job)) => {
                let job = after.job(job);
                let cancelled = if job.cancelled { ", cancelled" } else { "" };
                (
                    format!(
                        "worker {worker} reads {}: {}{cancelled}",
                        self.job(job.name()),
                        job.record.row.phase()
                    ),
                    Lane::Store,
                )
            }
            (Action::Serve { worker, request, reply, hitch }, Some(job)) => {
                let reply = match reply {
                    Reply::Delivered => "",
                    Reply::Held => "; the reply is delayed",
                    Reply::Lost => "; the reply is lost",
                };
                (
                    format!(
                        "worker {worker} {}{reply}",
                        self.call(before, *worker, job, effect, hitch.as_ref())
                    ),
                    lane(*request),
                )
            }
            (Action::ServeLate { worker, request, nth, hitch }, Some(job)) => {
                let sent = before
                    .find_late(*worker, *request, *nth)
                    .map(|index| &*before.late[index].request);
                let effect = sent
                    .map(|sent| self.request(before, job, sent, effect, hitch.as_ref()))
                    .unwrap_or_default();
                (
                    format!(
                        "worker {worker}'s old {} arrives late: it {effect}",
                        request_name(*request)
                    ),
                    lane(*request),
                )
            }
            (Action::Deliver { worker }, _) => {
                on_worker(format!("the delayed reply reaches worker {worker}"))
            }
            (Action::LoseRequest { worker, request, partition }, _) => on_worker(format!(
                "worker {worker}'s {} is lost{}",
                request_name(*request),
                if *partition { " in a partition" } else { "" }
            )),
            (Action::TimeOut { worker, request }, _) => {
                on_worker(format!("worker {worker} times out{}", lingers(*request)))
            }
            (Action::Crash { worker, request }, _) if request.writes_row() => {
                on_worker(format!("worker {worker} crashes before it writes the row"))
            }
            (Action::Crash { worker, request }, _) => {
                on_worker(format!("worker {worker} crashes{}", lingers(*request)))
            }
            (Action::Pause { worker }, _) => on_worker(format!("worker {worker} freezes")),
            (Action::Resume { worker }, _) => on_worker(format!("worker {worker} wakes")),
            (Action::Skew { worker, seconds }, _) => {
                on_worker(format!("worker {worker}'s clock is off by {seconds} s"))
            }
            (Action::Report { branch, attempt, nth, result }, _) => {
                let run = before
                    .find_running(self.setting, *branch, *attempt, *nth)
                    .map_or(Commit::ROOT, |index| before.forge.runs[index].commit);
                let result = match (result, self.setting.graph.node(run).fitness) {
                    (Conclusion::Deserved, Fitness::Green) => "pass",
                    (Conclusion::Deserved, Fitness::Red | Fitness::Hangs) => "fail",
                    (Conclusion::Flake, _) => "fail, which is a flake",
                    (Conclusion::Cancelled, _) => "are cancelled",
                };
                (format!("the checks on {} {result}", self.commit(run)), Lane::Forge)
            }
            (Action::Repeat { branch, .. }, _) => (
                format!("an old result for {} is reported again", self.branch(*branch)),
                Lane::Forge,
            ),
            (Action::Wait { seconds }, _) => (duration(*seconds), Lane::Users),
            (Action::Collect {}, _) => {
                ("garbage collection deletes every unreachable commit".into(), Lane::Git)
            }
            _ => {
                ("a sweep releases abandoned locks and deletes ended jobs' refs".into(), Lane::Git)
            }
        }
    }

    fn call(
        &mut self,
        before: &World,
        worker: WorkerId,
        job: JobNumber,
        effect: &Effect,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> String {
        let Ok(Some(activity)) = before.worker(worker).map(|state| &state.activity) else {
            return String::new();
        };
        let row = &activity.pass.record.row;
        let intent = match &activity.pass.call {
            Call::Send(request) => return self.request(before, job, request, effect, hitch),
            Call::Reserve => "reserves the backoff".into(),
            Call::Write => format!("writes the row: {}", progress(row)),
        };
        match (effect.refused, hitch) {
            (false, _) if before.worker(worker).is_ok_and(|state| state.outdated) => {
                format!("{intent}, over a newer version")
            }
            (false, _) => intent,
            (true, None) => "tries to write the row, but its version is outdated".into(),
            (true, Some(_)) => "tries to write the row, but the store is down".into(),
        }
    }

    fn request(
        &mut self,
        before: &World,
        job: JobNumber,
        request: &Request<Commit>,
        effect: &Effect,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> String {
        let mut naming = InJob { narrator: self, plan: &before.job(job).plan };
        let deed = naming.deed(request);
        let result = match (hitch, &effect.answer) {
            (Some(InjectedFault::Lenient), _) => {
                "; the host skips the leases of branches that would not change".into()
            }
            (Some(InjectedFault::Tear { moved, outcome }), _) => {
                let moved = moved
                    .iter()
                    .map(|&branch| naming.narrator.branch(branch))
                    .chain(outcome.then_some("the outcome ref"));
                format!("; the host crashes after moving only {}", list(moved))
            }
            (Some(InjectedFault::Killed { committed, .. }), _) => format!(
                ", and is killed {} the commit point",
                if *committed { "after" } else { "before" }
            ),
            (Some(InjectedFault::Locked), _) => ", but another program's lock is in the way".into(),
            (Some(InjectedFault::StoreDown), _) => ", but the store is down".into(),
            (Some(InjectedFault::RateLimit), _) => ", but the forge is limiting the rate".into(),
            (Some(InjectedFault::Refused), _) if matches!(request, Request::Follow { .. }) => {
                ", but a work tree has uncommitted changes".into()
            }
            (Some(InjectedFault::Refused), _) => ", but the host refuses".into(),
            (None, Some(Answer::NoReply)) => ": a commit that it needs has been collected".into(),
            (None, Some(answer)) => naming.result(request, answer),
            (None, None) => String::new(),
        };
        deed + &result
    }
}
