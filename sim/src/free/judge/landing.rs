//! What a stack merge and a batch must do.

use stackwright_core::batch::{self, Batch, Block, Supersession};
use stackwright_core::merge::{self, Merge, Stop};
use stackwright_core::{
    Candidate, Ejection, Health, InputChange, Job, Method, Position, PullState, Removal,
};
use stackwright_judge::lands_only_green;
use stackwright_model::Property::*;
use stackwright_model::Sometimes;
use stackwright_node::{CommitId, JobId};

use super::{Judge, Move, Sender, reach};
use crate::free::script::Place;
use crate::free::world::World;

/// What a row says may be landing.
fn candidate(row: &Job<CommitId>) -> Option<&Candidate<CommitId>> {
    match row {
        Job::Batch(Batch {
            phase:
                batch::Phase::Leading(trial)
                | batch::Phase::Landing(trial)
                | batch::Phase::Sealing(trial, _),
            ..
        }) => Some(&trial.candidate),
        Job::Merge(Merge {
            phase:
                merge::Phase::Leading(attempt)
                | merge::Phase::Landing(attempt)
                | merge::Phase::Sealing(attempt, _),
            ..
        }) => Some(&attempt.candidate),
        Job::Batch(Batch { phase: batch::Phase::Restoring(candidate, _), .. })
        | Job::Merge(Merge { phase: merge::Phase::Restoring(candidate, _), .. }) => Some(candidate),
        Job::Restack(_) | Job::Merge(_) | Job::Batch(_) => None,
    }
}

fn method(row: &Job<CommitId>) -> Option<Method> {
    match row {
        Job::Restack(_) => None,
        Job::Merge(row) => Some(row.settings.method),
        Job::Batch(row) => Some(row.settings.method),
    }
}

impl Judge {
    pub(super) fn landed(&mut self, world: &World, id: JobId, moves: &[Move], sender: &Sender) {
        let (job, place, pass) = (self.job(id).clone(), self.host(world, id), sender.pass);
        let (plan, before) = (&job.spec.plan, self.moves.len() - moves.len());
        let setting = &world.trace.setting;
        let is_long_lived =
            |name: &String| setting.branches().any(|it| it.name == *name && it.long_lived);
        self.lands(world, sender.process, id);
        for Move { branch, .. } in moves.iter().filter(|it| it.branch != plan.base()) {
            self.require(
                world,
                SparesLongLived,
                !is_long_lived(branch),
                format_args!("a landing rewrote {branch}"),
            );
        }
        let base = moves.iter().find(|it| it.branch == plan.base());
        if let Some(commit) = base.and_then(|base| base.to) {
            let rules = pass.rules.map_or(0, |index| self.jobs[&id].rules[index]);
            let has_passed = setting.unchecked
                || lands_only_green(&commit, world.forge.borrow().passed(rules, world.now()));
            self.require(
                world,
                LandsOnlyGreen,
                has_passed,
                format_args!("{} has not passed its check", world.name(commit)),
            );
        }
        let Some(candidate) = candidate(&job.record.row) else {
            return self.require(
                world,
                QuietAfterEnd,
                false,
                format_args!("job {id} had given this landing up"),
            );
        };

        let mut members = Vec::new();
        for member in &candidate.members {
            let branch = &plan.branches()[member.position.index()];
            let tip = self.tip_at(place, branch, before);
            let is_current = tip == Some(member.head) || member.leads && tip == Some(member.commit);
            let is_moved = moves.iter().any(|it| it.branch == *branch);
            self.require(
                world,
                NoLostPush,
                is_current || !is_moved,
                format_args!("job {id} overwrote a push to {branch}"),
            );
            self.require(
                world,
                LandsCurrentHeads,
                is_current || place == Place::Remote,
                format_args!("{branch} had moved"),
            );
            let may_stay =
                is_long_lived(branch) || member.head == member.commit || self.jobs[&id].was_torn;
            let follows = is_moved
                || member.leads
                || may_stay
                || method(&job.record.row) == Some(Method::Merge);
            self.require(
                world,
                HeadsFollowLanding,
                follows,
                format_args!("{branch} was left behind"),
            );
            members.push(branch.clone());
        }
        let Some(&Move { from: Some(from), to: Some(to), .. }) = base else { return };
        let is_pinned = from == candidate.inputs.base
            && to == candidate.commit()
            && world.commits().contains(to, from);
        self.require(world, LandsOnPinnedBase, is_pinned, format_args!("the base had moved"));
        self.landed_contents(world, id, candidate);
        let has_looked =
            pass.read_rules && (pass.read_permission || matches!(job.record.row, Job::Batch(_)));
        self.require(
            world,
            ValidAtDecision,
            has_looked,
            format_args!("the pass had not read the rules"),
        );
        self.require(
            world,
            CancelIsHeeded,
            !pass.was_cancelled,
            format_args!("job {id} was cancelled before this pass began"),
        );
        // Only the members that land count, and a batch may have dropped the one that was withdrawn.
        let is_whole = candidate.members.len() == plan.heads().len();
        self.require(
            world,
            ChangeIsHeeded,
            !(pass.had_withdrawal && is_whole && pass.labels == self.labels),
            format_args!("an entry was withdrawn before this pass began"),
        );

        let landings = &self.jobs[&id].landings;
        let is_new = landings
            .iter()
            .all(|(_, landed)| landed.iter().all(|branch| !members.contains(branch)));
        self.require(
            world,
            LandsAtMostOnce,
            is_new || place == Place::Remote,
            format_args!("job {id} has landed this before"),
        );
        if let Job::Merge(row) = &job.record.row {
            let position = candidate.members[0].position;
            let is_next =
                position <= row.through && self.have_merged(world, id, Position(position.0 - 1));
            self.require(
                world,
                MergesPlannedPrefix,
                is_next,
                format_args!("{} is not the next layer", members[0]),
            );
            self.require(
                world,
                RetriesArePaced,
                pass.has_written,
                format_args!("the pass had reserved no backoff"),
            );
        }
        self.landed_in_turn(world, id, &members, pass);
        self.history(id).landings.push((to, members));
    }

    /// Whether a job landed a branch, or its base has had the work of one of these heads.
    pub(super) fn is_on_base(
        &self,
        world: &World,
        id: JobId,
        branch: &String,
        heads: &[CommitId],
    ) -> bool {
        let history = &self.jobs[&id];
        // An entry whose work was there when it was queued had landed, whatever came after.
        let queued =
            self.entries.iter().filter(|it| it.0.batch == Some(id) && it.0.branch == *branch);
        let offered = queued.filter_map(|(it, _)| self.offered_at(branch, it.head));
        let since = offered.fold(history.since, usize::min);
        let bases = self.tips_since(self.host(world, id), history.job.spec.plan.base(), since);
        // Those before it in its batch may have had nothing to land either.
        let earlier = match &history.job.record.row {
            Job::Batch(row) => {
                let members = history.job.spec.plan.heads().iter().zip(row.heads.iter());
                members.take_while(|(it, _)| *it != branch).map(|(_, &head)| head).collect()
            }
            Job::Restack(_) | Job::Merge(_) => Vec::new(),
        };
        let has = |base, head| {
            let fits =
                |earlier| self.misfit(world, (branch, head), earlier, [base, base]).is_none();
            fits(&[]) || fits(&earlier)
        };
        history.landings.iter().any(|(_, members)| members.contains(branch))
            || bases.iter().any(|&base| heads.iter().any(|&head| has(base, head)))
    }

    /// Whether every layer up to this one has merged.
    fn have_merged(&self, world: &World, id: JobId, last: Position) -> bool {
        let (history, place) = (&self.jobs[&id], self.host(world, id));
        // For a job of release 0.1.0, a head that the base reaches has merged.
        let has_no_ranges =
            matches!(&history.job.record.row, Job::Merge(row) if row.ranges.is_empty());
        let base = world.repository(place).tip(history.job.spec.plan.base());
        let is_reached = |branch: &str| {
            let tips = base.zip(world.repository(place).tip(branch));
            tips.is_some_and(|(base, head)| world.commits().contains(base, head))
        };
        history.job.spec.plan.heads()[..last.index()].iter().all(|branch| {
            has_no_ranges && is_reached(branch) || world.forge.borrow().pulls[branch].state == PullState::Merged
                || self.is_on_base(world, id, branch, &self.tips_since(place, branch, history.since))
                // It may hold nothing of its own, but only what a lower layer has landed.
                || self.was_disturbed(id, place, history.job.spec.plan.branches())
        })
    }

    /// On GitHub a push starts the head's check again, and a failure there keeps the head out.
    pub(super) fn may_lack(&self, world: &World, branch: &str) -> bool {
        let moves = Vec::from_iter(self.moves_of(Place::Remote, branch, 0).filter_map(|it| it.to));
        let runs = &world.forge.borrow().runs;
        let is_shared = |&head: &CommitId| {
            self.moves.iter().any(|it| it.to == Some(head) && it.branch != branch)
                || runs.keys().any(|key| key.0 == head)
        };
        self.unwanted.contains(branch)
            || world.trace.setting.github && (moves.len() > 1 || moves.iter().any(is_shared))
    }

    fn has_changed(&self, world: &World, id: JobId, position: Position, how: Removal) -> bool {
        let (history, place) = (&self.jobs[&id], self.host(world, id));
        let branch = &history.job.spec.plan.branches()[position.index()];
        match (how, &history.job.record.row) {
            (Removal::HeadChanged, Job::Batch(row)) => self
                .moves_of(place, branch, 0)
                .any(|it| it.from == Some(row.heads[position.index() - 1])),
            (Removal::ParentLeft, _) => self.is_orphan(world, branch),
            (Removal::HeadChanged, _) => {
                self.moves_of(place, branch, history.since).next().is_some()
            }
            (Removal::Withdrawn, _) => self.may_lack(world, branch),
            (Removal::Closed, _) => world.forge.borrow().pulls[branch].state != PullState::Open,
            (Removal::Retargeted, _) => {
                world.forge.borrow().pulls[branch].target != history.job.spec.plan.base()
            }
        }
    }

    pub(super) fn merge_decided(&mut self, world: &World, id: JobId, row: &Merge<CommitId>) {
        let (history, place) = (&self.jobs[&id], self.host(world, id));
        let branches = history.job.spec.plan.branches();
        let has_cause = match row.ending().expect("it is decided") {
            merge::Ending::Completed => {
                let is_done = self.have_merged(world, id, row.through);
                return self.require(
                    world,
                    CompletedMeansMerged,
                    is_done,
                    format_args!("job {id} has left a layer out"),
                );
            }
            merge::Ending::Stopped(stop) => match stop {
                Stop::Cancelled => history.job.cancelled,
                Stop::MissingBranch(at) => self.was_deleted(place, &branches[at.index()]),
                Stop::Changed(at, how) => self.has_changed(world, id, *at, *how),
                Stop::TrunkRewound => self.was_disturbed(id, place, &branches[..1]),
                Stop::Conflict(conflict) => self.may_conflict(world, conflict),
                Stop::Red { commit, timed_out } => {
                    !timed_out
                        && (!world.commits().is_green(*commit)
                            || world.forge.borrow().flaked.contains(commit))
                }
                Stop::Refused(_) => history.was_refused,
                Stop::Unhealthy(at, health) => {
                    let pull = &world.forge.borrow().pulls[&branches[at.index()]];
                    match health {
                        Health::Retargeted => {
                            pull.target != branches[0]
                                || self.retargeted.contains(&branches[at.index()])
                        }
                        Health::MergedOutOfOrder => pull.state == PullState::Merged,
                        Health::Closed => pull.state == PullState::Closed,
                        Health::Merged | Health::Ready | Health::NeedsRestack => false,
                    }
                }
                Stop::AuthorizationChanged => {
                    world.trace.setting.github
                        && branches[1..].iter().any(|it| self.may_lack(world, it))
                }
            },
        };
        let recorded = row.landed.map_or(0, |layer| layer.position.index());
        let is_recorded =
            history.landings.iter().all(|(_, members)| branches[..=recorded].contains(&members[0]));
        self.require(
            world,
            MergedIffLanded,
            is_recorded,
            format_args!("job {id} has landed a layer that it does not record"),
        );
        self.require(
            world,
            EndingHasCause,
            has_cause,
            format_args!("nothing happened that would stop job {id} so"),
        );
    }

    pub(super) fn batch_decided(
        &mut self,
        world: &World,
        id: JobId,
        old: &Batch<CommitId>,
        row: &Batch<CommitId>,
    ) {
        if let Some(batch::Ending::Ejected(..)) = row.ending() {
            self.ejected_in_turn(world, id);
        }
        let (history, place) = (&self.jobs[&id], self.host(world, id));
        let has_cause = match row.ending().expect("it is decided") {
            // Its entries are judged as they are settled.
            batch::Ending::Merged(_) => true,
            batch::Ending::Ejected(_, Ejection::Defect(defect)) => self.may_have(world, *defect),
            batch::Ending::Ejected(_, Ejection::Conflict(conflict)) => {
                self.may_conflict(world, conflict)
            }
            batch::Ending::Ejected(position, Ejection::Checks { commit, timed_out }) => {
                let batch::Phase::Checking { trial, .. } = &old.phase else {
                    unreachable!("only a check ejects")
                };
                let before = trial
                    .candidate
                    .members
                    .iter()
                    .take_while(|it| it.position != *position)
                    .count();
                let [without, with] =
                    [before, before + 1].map(|count| trial.candidate.prefix(count).1);
                let is_at_fault = with == *commit
                    && world.commits().is_green(without)
                    && !world.commits().is_green(with);
                self.require(
                    world,
                    ChecksAreHeeded,
                    !timed_out,
                    format_args!("no check has passed its deadline"),
                );
                return self.require(
                    world,
                    EjectIsJustified,
                    is_at_fault,
                    format_args!("the entry does not turn a green prefix red"),
                );
            }
            batch::Ending::Superseded(why) => match why {
                Supersession::Cancelled => history.job.cancelled,
                Supersession::Changed(InputChange::Members(changed)) => {
                    changed.iter().all(|&(at, how)| self.has_changed(world, id, at, how))
                }
                // A tear can move the outcome ref alone, which no later landing gets past.
                Supersession::Changed(InputChange::Base) => {
                    // A batch that opens behind another expects a base that may have moved on already.
                    let found = self.tip_at(place, history.job.spec.plan.base(), history.since);
                    history.was_torn
                        || row.behind().is_some_and(|it| found != Some(it.onto))
                        || self.was_disturbed(id, place, &history.job.spec.plan.branches()[..1])
                }
                Supersession::Changed(InputChange::Rules) => history.rules.len() > 1,
                Supersession::NewEntry => self.entries.len() as u64 > row.newest_entry,
                Supersession::BaseRecovered => !world.forge.borrow().flaked.is_empty(),
                Supersession::ChainBroken => {
                    reach(world, Sometimes::ChainBreaks);
                    // A parent waits behind its child if it was queued later, or its batch has made way.
                    let mut earlier =
                        self.jobs.range(..id).filter_map(|(_, it)| it.job.batch()?.ending());
                    let may_wait = history.job.cancelled
                        || earlier.any(|it| matches!(it, batch::Ending::Superseded(_)));
                    self.has_lost_its_base(row)
                        || may_wait && self.members(id).any(|it| !it.range.parents.is_empty())
                }
                Supersession::Failed => matches!(&old.phase, batch::Phase::Checking { trial, .. }
                    if !world.commits().is_green(trial.candidate.commit()) || !world.forge.borrow().flaked.is_empty()),
                Supersession::Clashed => old.phase == batch::Phase::Staging && row.heads.len() > 1,
            },
        };
        self.require(
            world,
            EndingHasCause,
            has_cause,
            format_args!("nothing happened that would end job {id} so"),
        );
    }

    pub(super) fn blocked(&mut self, world: &World, id: JobId) {
        let Some(block) = self.job(id).block() else { return };
        reach(world, Sometimes::ReachesBlocked);
        let has_cause = match block {
            Block::RedBase(commit) => !world.commits().is_green(*commit),
            Block::Refused(_) => self.jobs[&id].was_refused,
        };
        self.require(
            world,
            EndingHasCause,
            has_cause,
            format_args!("nothing happened that would block job {id}"),
        );
    }
}
