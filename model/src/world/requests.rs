//! What each request does to the abstract world.

use stackwright_core::batch::{Batch, Link, Standing};
use stackwright_core::{
    Answer, BranchFacts, EntryResult, Facts, Job, Mark, Member, Method, Outcome, Pins, Position,
    PullState, PullTarget, Refs, Request, Sighting, Version,
};

use super::{EntryState, JobNumber, JobRefs, ModelJob, Refusal, Setting, Turn, World, require};
use crate::action::{InjectedFault, JobKind, Label};
use crate::graph::{Commit, Stamp};
use crate::{Branch, judge};

impl JobRefs {
    pub(crate) fn outcome(&self, round: u32) -> Option<Outcome<Commit>> {
        self.outcomes.iter().find(|(own, _)| *own == round).map(|&(_, outcome)| outcome)
    }

    fn fresh_marker(&mut self, job: JobNumber) -> Commit {
        self.markers = self.markers.wrapping_add(1);
        Commit::marker(job, self.markers)
    }

    pub(super) fn set_outcome(&mut self, job: JobNumber, round: u32, mark: Mark) -> Commit {
        let object = self.fresh_marker(job);
        self.outcomes.retain(|(own, _)| *own != round);
        self.outcomes.push((round, Outcome { mark, object }));
        self.outcomes.sort_unstable_by_key(|&(round, _)| round);
        object
    }
}

impl World {
    /// The staging branch that a job uses.
    pub fn staging(&self, job: &ModelJob) -> Option<Commit> {
        match job.batch() {
            Some(row) => {
                self.repository.heads[job.plan[0].index()].staging.get(&row.slot_number()).copied()
            }
            None => job.refs.staging,
        }
    }

    fn set_staging(&mut self, number: JobNumber, commit: Option<Commit>) {
        let job = self.job(number);
        let (base, Some(slot)) = (job.plan[0], job.batch().map(Batch::slot_number)) else {
            self.refs_mut(number).staging = commit;
            return;
        };
        let branches = &mut self.repository.edit().heads[base.index()].staging;
        branches.remove(&slot);
        branches.extend(commit.map(|commit| (slot, commit)));
    }

    /// The answer to a request that only reads. `None` for any other.
    pub(super) fn look(
        &self,
        setting: &Setting,
        number: JobNumber,
        request: &Request<Commit>,
    ) -> Option<Answer<Commit>> {
        let job = self.job(number);
        Some(match request {
            Request::Authorize => {
                let closed =
                    |layer: &Branch| self.forge.pulls[layer.index()].state == PullState::Closed;
                Answer::Authorized(self.forge.authorized && !job.plan[1..].iter().any(closed))
            }
            Request::Inspect => Answer::Facts(self.facts(setting, number)),
            Request::ReadPins => Answer::ReadBack {
                pins: job.refs.pins.clone(),
                tips: job.plan.iter().map(|&branch| Some(self.tip(branch))).collect(),
            },
            Request::ReadRefs { round, branches } => {
                let sight = |&(position, commit): &(Position, Commit)| {
                    let tip = self.tip(job.plan[position.index()]);
                    let holds = |tip, commit| setting.graph.contains(tip, commit);
                    let old = match &*job.record.row {
                        Job::Restack(row) => row.rewrite().map(|it| it.old[position.index()]),
                        Job::Merge(_) | Job::Batch(_) => None,
                    };
                    let is_on_old_tip = old
                        .is_some_and(|old| old != commit && holds(tip, old) && holds(old, commit));
                    Sighting {
                        position,
                        tip: Some(tip),
                        carries: holds(tip, commit) && !is_on_old_tip,
                    }
                };
                Answer::Refs(Refs {
                    outcome: job.refs.outcome(*round),
                    branches: branches.iter().map(sight).collect(),
                })
            }
            Request::ReadChecks(commits) => {
                Answer::Checks(commits.iter().map(|&commit| self.checks(commit)).collect())
            }
            _ => return None,
        })
    }

    fn facts(&self, setting: &Setting, number: JobNumber) -> Facts<Commit> {
        let job = self.job(number);
        let is_batch = job.name().0 == JobKind::Batch;
        let head = |&branch: &Branch| {
            let pull = self.forge.pulls[branch.index()];
            let target =
                Position::number(&job.plan).find(|(_, planned)| Some(**planned) == pull.target);
            let mut entries = self.entries().iter();
            BranchFacts {
                tip: Some(self.tip(branch)),
                state: pull.state,
                target: target
                    .map_or(PullTarget::Elsewhere, |(position, _)| PullTarget::Planned(position)),
                writable: !setting.scenario.branches[branch.index()].read_only,
                leads: setting.scenario.branches[branch.index()].leads,
                withdrawn: is_batch
                    && !entries.any(|entry| {
                        entry.branch == branch
                            && entry.state == EntryState::Testing(number)
                            && !entry.withdrawn
                    }),
                orphaned: self.entries().iter().any(|entry| {
                    (entry.branch, entry.state) == (branch, EntryState::Testing(number))
                        && entry
                            .range
                            .parents
                            .iter()
                            .any(|&it| self.entry(it).standing() == Standing::Left)
                }),
            }
        };
        let members = self.entries().iter().filter(|it| it.state == EntryState::Testing(number));
        let place = |job| self.queue.batches.iter().position(|&it| it == job);
        let is_early =
            members.flat_map(|it| &it.range.parents).any(|&it| match self.entry(it).state {
                EntryState::Testing(theirs) => place(theirs) > place(number),
                state => state == EntryState::Queued,
            });
        Facts {
            authorized: is_batch || self.forge.authorized,
            rules: self.forge.required.into(),
            base: Some(self.tip(job.plan[0])),
            heads: job.plan[1..].iter().map(head).collect(),
            staging: self.staging(job),
            newest_entry: if is_batch { self.newest_entry(job.plan[0]) } else { 0 },
            link: if is_early { Link::Broken } else { self.link(job) },
            paused: is_batch && self.is_paused(),
        }
    }
}

impl Turn<'_> {
    pub(super) fn perform(
        &mut self,
        job: JobNumber,
        request: &Request<Commit>,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> Result<Answer<Commit>, Refusal> {
        let label = Label::of(request);
        let is_batch = self.world.job(job).name().0 == JobKind::Batch;
        let fits = match hitch {
            None => true,
            Some(InjectedFault::StoreDown) => {
                label == Label::Reconcile
                    || (is_batch && matches!(label, Label::Inspect | Label::Settle))
            }
            Some(InjectedFault::RateLimit) => matches!(
                label,
                Label::Authorize | Label::Inspect | Label::StartChecks | Label::Settle
            ),
            Some(InjectedFault::Refused) => {
                // A batch would block, and nothing would tell it that the refusal is over.
                label.can_be_refused() && (!is_batch || label == Label::Seal)
            }
            Some(
                InjectedFault::Lenient
                | InjectedFault::Tear { .. }
                | InjectedFault::Killed { .. }
                | InjectedFault::Locked,
            ) => {
                matches!(request, Request::Transact(_))
            }
        };
        require(fits, "that cannot happen to this request")?;
        let answer = match request {
            Request::Follow { moves, ticket } => {
                self.follow(job, moves, *ticket, hitch.is_some())?
            }
            _ if hitch == Some(&InjectedFault::Refused) => Answer::Refused("refused".into()),
            Request::Transact(transaction) => self.transact(job, transaction, hitch)?,
            Request::StartChecks { subject, commit, attempt } => {
                self.start_checks(job, *subject, *commit, *attempt, hitch.is_some())
            }
            Request::Settle(results) => self.settle(job, results, hitch),
            _ if hitch.is_some() => Answer::NoReply,
            Request::Pin => self.pin(job),
            Request::Arm { round } => self.arm(job, *round),
            Request::Rewrite { tips, lease } => self.rewrite(job, request, tips, lease.as_ref()),
            Request::Stage { base, members, method } => self.stage(job, *base, members, *method),
            Request::PinDiffs(versions) => self.pin_diffs(job, versions),
            Request::Reconcile(versions) => self.reconcile(job, versions),
            Request::CleanUp { keep_pins } => self.clean_up(job, *keep_pins),
            Request::Authorize
            | Request::Inspect
            | Request::ReadPins
            | Request::ReadRefs { .. }
            | Request::ReadChecks(_) => {
                self.world.look(self.setting, job, request).unwrap_or(Answer::NoReply)
            }
        };
        judge::served(request, &answer, &mut self.effect.findings);
        self.effect.answer = self.setting.narrated.then(|| answer.clone());
        Ok(answer)
    }

    /// Every transaction starts by releasing the locks that a killed one left.
    pub(super) fn recover(&mut self) {
        if self.world.repository.locked {
            self.world.repository.edit().locked = false;
        }
    }

    fn set_pins(
        &mut self,
        job: JobNumber,
        request: &Request<Commit>,
        ticket: Option<Commit>,
        tips: Vec<Commit>,
    ) {
        if self.world.job(job).refs.pins.as_ref().is_none_or(|pins| pins.tips != tips) {
            self.judge(job, |history, _, findings| history.pins_changed(request, &tips, findings));
        }
        // Pins without a ticket do not read back, so they only keep their commits alive.
        let own = self.world.refs_mut(job);
        match ticket {
            Some(ticket) => own.pins = Some(Pins { ticket, tips }),
            None => own.kept.extend(tips),
        }
    }

    fn pin(&mut self, job: JobNumber) -> Answer<Commit> {
        self.recover();
        let state = self.world.job(job);
        if state.refs.pins.is_some() || state.refs.loose_pins {
            return Answer::PinsExist;
        }
        let tips: Vec<_> = state.plan.iter().map(|&branch| self.world.tip(branch)).collect();
        let ticket = self.world.refs_mut(job).fresh_marker(job);
        self.set_pins(job, &Request::Pin, Some(ticket), tips.clone());
        Answer::Pinned(Pins { ticket, tips })
    }

    fn arm(&mut self, job: JobNumber, round: u32) -> Answer<Commit> {
        self.recover();
        Answer::Armed(match self.world.job(job).refs.outcome(round) {
            Some(outcome) => outcome.object,
            None => self.world.refs_mut(job).set_outcome(job, round, Mark::Armed),
        })
    }

    fn rewrite(
        &mut self,
        job: JobNumber,
        request: &Request<Commit>,
        tips: &[Commit],
        lease: Option<&Pins<Commit>>,
    ) -> Answer<Commit> {
        let own = &self.world.job(job).refs;
        if lease.is_some() && own.pins.as_ref() != lease {
            return Answer::PinsMoved;
        }
        if tips.iter().any(|&tip| self.is_collected(tip)) {
            return Answer::NoReply;
        }
        let (ticket, count) = (own.pins.as_ref().map(|pins| pins.ticket), own.rewrites);
        let (graph, plan) = (&self.setting.graph, &self.world.job(job).plan);
        let former = Vec::from_iter(plan.iter().map(|&it| self.world.evidence(self.setting, it)));
        let owner =
            |at, commit| World::owner(graph, (tips, self.world.tip(plan[0])), &former, at, commit);
        let new = match graph.restack(tips, owner, Stamp::Rewrite(job, count)) {
            Ok(new) => new,
            Err(conflict) => return Answer::Conflict(conflict),
        };
        self.recover();
        self.revive(&new);
        self.judge(job, |_, evidence, findings| judge::restacked(tips, &new, evidence, findings));
        let own = self.world.refs_mut(job);
        own.rewrites = count.wrapping_add(u8::from(new != tips));
        own.loose_pins = ticket.is_none();
        own.kept.extend(&tips[1..]);
        let ticket = if lease.is_some() && new == tips { Some(new[0]) } else { ticket };
        self.set_pins(job, request, ticket, new.clone());
        Answer::Built(new)
    }

    fn stage(
        &mut self,
        job: JobNumber,
        base: Commit,
        members: &[Member<Commit>],
        method: Method,
    ) -> Answer<Commit> {
        let is_stored = |it: &&Member<_>| {
            it.below.into_iter().chain([it.head, base]).all(|commit| !self.is_collected(commit))
        };
        let (graph, plan) = (&self.setting.graph, &self.world.job(job).plan);
        let stage = |members| graph.stage(plan, base, members, method, Stamp::Stage(job));
        let stored = members.iter().take_while(is_stored).count();
        if stored < members.len() {
            // A conflict ends the work before the missing commit is needed.
            return match stage(&members[..stored]) {
                conflict @ Answer::Conflict(_) => conflict,
                _ => Answer::NoReply,
            };
        }
        let is_rewritten =
            |it: &&Member<_>| it.grown_from.is_some_and(|was| !graph.contains(it.head, was));
        if let Some(member) = members.iter().find(is_rewritten) {
            return Answer::Rewritten(member.position);
        }
        let answer = stage(members);
        if let Answer::Built(commits) | Answer::BuiltWithout { commits, .. } = &answer {
            self.recover();
            self.revive(commits);
            let kept = &mut self.world.refs_mut(job).kept;
            kept.extend(members.iter().map(|member| member.head).chain(commits.last().copied()));
        }
        answer
    }

    fn pin_diffs(&mut self, job: JobNumber, versions: &[Version<Commit>]) -> Answer<Commit> {
        let commits = || versions.iter().flat_map(|version| [version.old, version.new]);
        if commits().any(|commit| self.is_collected(commit)) {
            return Answer::NoReply;
        }
        self.recover();
        self.world.refs_mut(job).diffs.extend(commits());
        Answer::Done
    }

    fn reconcile(&mut self, job: JobNumber, versions: &[Version<Commit>]) -> Answer<Commit> {
        self.world.refs_mut(job).versions = versions.len();
        for version in versions {
            self.start_run(
                self.world.job(job).plan[version.position.index()],
                version.new,
                1,
                false,
            );
        }
        Answer::Done
    }

    fn start_checks(
        &mut self,
        job: JobNumber,
        subject: Position,
        commit: Commit,
        attempt: u32,
        limited: bool,
    ) -> Answer<Commit> {
        self.recover();
        if self.is_collected(commit) {
            return Answer::NoReply;
        }
        self.world.set_staging(job, Some(commit));
        if limited {
            return Answer::NoReply;
        }
        self.start_run(self.world.job(job).plan[subject.index()], commit, attempt, true);
        Answer::Done
    }

    fn settle(
        &mut self,
        job: JobNumber,
        results: &[(Position, EntryResult<Commit>)],
        hitch: Option<&InjectedFault<Branch>>,
    ) -> Answer<Commit> {
        if hitch == Some(&InjectedFault::RateLimit) {
            return Answer::NoReply;
        }
        let plan = self.world.job(job).plan.clone();
        for (position, result) in results {
            let branch = plan[position.index()];
            let state = match result {
                EntryResult::Merged(_) => EntryState::Merged,
                EntryResult::Ejected(_) => EntryState::Ejected,
                EntryResult::Removed(_) => EntryState::Removed,
                EntryResult::Blocked(_) => continue,
            };
            if state == EntryState::Merged
                && self.world.forge.pulls[branch.index()].state != PullState::Merged
            {
                let pulls = &mut self.world.forge.edit().pulls;
                pulls[branch.index()].state = PullState::Merged;
                for dependant in pulls.iter_mut().filter(|pull| pull.target == Some(branch)) {
                    dependant.target = Some(plan[0]);
                }
            }
            let mut entries = self.world.entries().iter();
            let own = entries.position(|entry| {
                entry.branch == branch && entry.state == EntryState::Testing(job)
            });
            if let (Some(index), None) = (own, hitch) {
                let merged_in = self.world.job(job).batch().and_then(|row| row.merged_in());
                let entry = &mut self.world.queue.edit().entries[index];
                (entry.state, entry.merged_in) = (state, merged_in);
            }
        }
        if hitch.is_some() { Answer::NoReply } else { Answer::Done }
    }

    pub(super) fn clean_up(&mut self, job: JobNumber, keep_pins: bool) -> Answer<Commit> {
        self.recover();
        self.world.set_staging(job, None);
        let own = self.world.refs_mut(job);
        own.outcomes.clear();
        let pinned = own.pins.take().into_iter().flat_map(|pins| pins.tips);
        let held = pinned.chain(std::mem::take(&mut own.kept));
        own.diffs.extend(held.filter(|_| keep_pins));
        own.loose_pins = false;
        Answer::Done
    }
}
