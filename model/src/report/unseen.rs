//! What must have happened out of a worker's sight, for it to get the answer that it got.

use std::collections::BTreeSet;

use serde_json::json;
use stackwright_core::batch::Link;
use stackwright_core::{
    Answer, Call, Facts, Job, Lease, Position, PullState, PullTarget, Raced, Request, Verdict,
};

use super::format::Id;
use super::journal::Moment;
use super::search::{Guess, JOB, Search};
use super::shape::CLASH;
use crate::Branch;
use crate::action::{Action, Conclusion, InjectedFault};
use crate::content::{Edit, Fitness};
use crate::graph::Commit;

/// How many later looks at the branches suggest which of them a tear moved.
const LOOKS: usize = 4;

/// Where a worker learnt that a branch was.
struct Seen {
    position: Position,
    tip: Id,
    /// A commit that it was asked about, and whether it descends from that.
    carries: Option<(Id, bool)>,
}

fn seen(moment: &Moment<'_>) -> Vec<Seen> {
    let at = |(position, tip): (_, Option<Id>)| Some(Seen { position, tip: tip?, carries: None });
    let all = |tips: &mut dyn Iterator<Item = _>| Position::number(tips).filter_map(at).collect();
    match (moment.request, moment.answer()) {
        (_, Some(Answer::Pinned(pins))) => all(&mut pins.tips.iter().copied().map(Some)),
        (_, Some(Answer::ReadBack { tips, .. })) => all(&mut tips.iter().copied()),
        (_, Some(Answer::Facts(facts))) => {
            all(&mut [facts.base.filter(|_| facts.link == Link::First)]
                .into_iter()
                .chain(facts.heads.iter().map(|head| head.tip)))
        }
        (Some(Request::ReadRefs { branches, .. }), Some(Answer::Refs(refs))) => {
            let sightings = branches.iter().zip(&refs.branches);
            let sightings = sightings.filter_map(|(&(position, wanted), one)| {
                Some(Seen { position, tip: one.tip?, carries: Some((wanted, one.carries)) })
            });
            sightings.collect()
        }
        (
            Some(Request::Transact(transaction)),
            Some(answer @ (Answer::Done | Answer::Stale(_))),
        ) => {
            let failed = if let Answer::Stale(stale) = answer { &stale.branches[..] } else { &[] };
            let tips = transaction.moves.iter().take(u8::MAX.into()).map(|one| {
                match (failed.iter().find(|raced| raced.position == one.position), one.lease) {
                    (Some(raced), _) => (one.position, raced.actual),
                    (None, Lease::At(tip)) => (one.position, Some(tip)),
                    (None, Lease::Any | Lease::Absent) => (one.position, None),
                }
            });
            tips.filter_map(at).collect()
        }
        _ => Vec::new(),
    }
}

fn is_above_live_layer(guess: &Guess, layer: Branch) -> bool {
    matches!(*guess.world.job(JOB).record.row, Job::Merge(_))
        && guess.world.forge.pulls[1..layer.index()].iter().any(|it| it.state != PullState::Merged)
}

impl Search<'_> {
    /// Takes the steps of people and checks that an answer points to. Whether they are enough is
    /// for the comparison to say, so a step that cannot be taken is left out.
    pub(super) fn prepare(&self, guess: &mut Guess, moment: &Moment<'_>) {
        if let Some(Answer::ReadBack { pins, .. }) = moment.answer() {
            guess.names.alike(pins, &guess.world.job(JOB).refs.pins);
        }
        if let Some(Answer::Facts(facts)) = moment.answer() {
            self.follow_chain(guess, facts);
        }
        for seen in seen(moment).iter().filter(|seen| seen.position.0 < self.journal.branches) {
            self.move_branch(guess, seen);
        }
        match (moment.request, moment.answer()) {
            (_, Some(Answer::Authorized(false))) => self.attempt(guess, Action::Revoke {}),
            (_, Some(Answer::Facts(facts))) => self.change_forge(guess, facts),
            (_, Some(Answer::Checks(_))) => self.conclude_checks(guess, moment),
            (Some(Request::Follow { moves, .. }), Some(Answer::Stale(stale))) => {
                for raced in
                    stale.branches.iter().filter(|it| it.position.0 < self.journal.branches)
                {
                    let arrived = moves
                        .iter()
                        .any(|one| (one.position, Some(one.to)) == (raced.position, raced.actual));
                    self.move_local_branch(guess, raced, arrived);
                }
            }
            (Some(Request::Transact(transaction)), Some(Answer::Refused(_))) => {
                // A rule on the last branch also refuses the repair of a tear.
                let last = transaction.moves.iter().rfind(|one| one.changes());
                let base = transaction.moves.first().filter(|one| one.position == Position::BASE);
                if let Some(one) =
                    base.or(last).filter(|one| one.position.0 < self.journal.branches)
                {
                    self.attempt(
                        guess,
                        Action::Protect { branch: self.shape.branch(one.position) },
                    );
                }
            }
            _ => {}
        }
    }

    fn attempt(&self, guess: &mut Guess, step: Action<Branch>) {
        self.take(guess, step);
    }

    fn move_local_branch(&self, guess: &mut Guess, raced: &Raced<Id>, arrived: bool) {
        let branch = Branch(raced.position.0);
        let step = match raced.actual {
            None => Action::DeleteLocal { branch },
            Some(_) if arrived => {
                // The remote's branch may have moved on from the tip that was published.
                let Job::Restack(row) = &*guess.world.job(JOB).record.row else { return };
                let new = row.rewrite().and_then(|rewrite| rewrite.new.get(branch.index()));
                let mut history = guess.world.repository.heads[branch.index()].history.iter();
                let tip = history.position(|tip| Some(tip) == new).map(|tip| tip as u16);
                Action::CheckOut { branch, tip }
            }
            Some(_) => {
                if guess.world.local_tip(branch).is_none() {
                    self.attempt(guess, Action::CheckOut { branch, tip: None });
                }
                Action::CommitLocally { branch }
            }
        };
        self.attempt(guess, step);
    }

    fn move_branch(&self, guess: &mut Guess, seen: &Seen) {
        let branch = self.shape.branch(seen.position);
        if guess.names.alike(&seen.tip, &guess.world.tip(branch)) {
            return;
        }
        let reset_to = |guess: &mut Guess, wanted: &dyn Fn(Commit) -> bool| {
            let history = &guess.world.repository.heads[branch.index()].history;
            if let Some(tip) = history.iter().rposition(|&tip| wanted(tip)) {
                self.attempt(guess, Action::Reset { branch, tip: tip as u16 });
            }
        };
        if let Some(known) = guess.names.commit(seen.tip) {
            if self.far_fetched {
                reset_to(guess, &|tip| tip == known);
            }
            return;
        }
        if let Some((wanted, carries)) = seen.carries
            && let Some(wanted) = guess.names.commit(wanted)
            && self.far_fetched
        {
            let fits = |tip| self.setting.graph.contains(tip, wanted) == carries;
            if !fits(guess.world.tip(branch)) {
                reset_to(guess, &fits);
            }
        }
        let edit = if self.shape.clashing == Some(seen.tip) { CLASH } else { Edit::Plain };
        self.attempt(guess, Action::Push { branch, edit });
    }

    fn change_forge(&self, guess: &mut Guess, facts: &Facts<Id>) {
        if !facts.authorized {
            self.attempt(guess, Action::Revoke {});
        }
        if !guess.names.values("rules", &json!(facts.rules), &json!(guess.world.forge.required)) {
            self.attempt(guess, Action::RequireCheck {});
        }
        let entries = guess.world.entries().len();
        if !guess.names.values("newest_entry", &json!(facts.newest_entry), &json!(entries))
            && let Some(branch) = self.setting.scenario.all().nth(entries + 1)
        {
            self.attempt(guess, Action::Enqueue { branch });
        }
        for (position, head) in (1..self.journal.branches).map(Position).zip(&facts.heads) {
            let branch = self.shape.branch(position);
            let beneath = Branch(branch.0 - 1);
            let above = facts.heads.get(branch.index()).map(|_| Branch(branch.0 + 1));
            match head.state {
                PullState::Open => {}
                PullState::Closed => self.attempt(guess, Action::Close { branch }),
                PullState::Merged if is_above_live_layer(guess, branch) => {
                    self.attempt(guess, Action::MarkMerged { branch })
                }
                // A forge may show as merged what a landing has just moved, before it is told.
                PullState::Merged => self.attempt(guess, Action::Close { branch }),
            }
            if head.withdrawn {
                self.attempt(guess, Action::Withdraw { branch });
            }
            if let Some(above) = above.filter(|above| above.0 < self.journal.branches)
                && head.target == PullTarget::Planned(Position(above.0))
                && guess.world.forge.pulls[branch.index()].target <= Some(beneath)
            {
                self.attempt(guess, Action::Reorder { branch: above });
            }
        }
    }

    fn conclude_checks(&self, guess: &mut Guess, moment: &Moment<'_>) {
        let Some(Call::Send(Request::ReadChecks(commits))) = guess.call(moment.worker).cloned()
        else {
            return;
        };
        for (&commit, verdict) in commits.iter().zip(&moment.verdicts) {
            let result = match (verdict, self.setting.graph.node(commit).fitness) {
                (Verdict::Pending, _) => continue,
                (Verdict::Red, Fitness::Green) => Conclusion::Flake,
                (Verdict::Red | Verdict::Green, _) => Conclusion::Deserved,
            };
            let runs = guess.world.reports(self.setting, result);
            if let Some((_, report)) = runs.filter(|(run, _)| run.commit == commit).last() {
                self.attempt(guess, report);
            }
        }
    }

    /// The tears of a transaction that the looks at the branches from `from` on suggest.
    pub(super) fn tears(
        &self,
        guess: &Guess,
        request: &Request<Commit>,
        from: usize,
    ) -> Vec<InjectedFault<Branch>> {
        let Request::Transact(transaction) = request else { return Vec::new() };
        let looks = self.journal.moments[from..].iter().map(seen).filter(|look| !look.is_empty());
        let mut subsets = BTreeSet::new();
        for look in looks.take(LOOKS) {
            // A branch that is at a commit of someone's own may have moved first, or not.
            let (mut surely, mut perhaps) = (Vec::new(), Vec::new());
            for one in transaction.moves.iter().filter(|one| one.changes()) {
                let Some(seen) = look.iter().find(|seen| seen.position == one.position) else {
                    continue;
                };
                let (branch, tip) = (self.shape.branch(one.position), guess.names.commit(seen.tip));
                if tip == Some(one.to) || seen.carries.is_some_and(|(_, carries)| carries) {
                    surely.push(branch);
                }
                if tip.map(Lease::At) != Some(one.lease) {
                    perhaps.push(branch);
                }
            }
            subsets.extend([surely, perhaps]);
        }
        let both = |moved: Vec<Branch>| {
            [false, true].map(|outcome| InjectedFault::Tear { moved: moved.clone(), outcome })
        };
        subsets.into_iter().flat_map(both).collect()
    }
}
