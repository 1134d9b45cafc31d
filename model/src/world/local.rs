//! The local branches of whoever restacks on a remote, and how they follow the publish.

use stackwright_core::restack::{LocalTip, Restack};
use stackwright_core::{Answer, Host, Job, Move, Position, Raced, Stale};

use super::transactions::holds;
use super::{JobNumber, Refusal, Turn, World, require};
use crate::Branch;
use crate::content::{Change, Edit};
use crate::graph::Commit;
use crate::judge::Moved;

impl World {
    /// Where a local branch is, if there is one.
    pub fn local_tip(&self, branch: Branch) -> Option<Commit> {
        self.repository.heads[branch.index()].local
    }

    /// Where restacks found the local branches. An undo needs these commits, so they are kept.
    pub fn local_starts(&self) -> impl Iterator<Item = Commit> {
        let tips = self.jobs().flat_map(|(_, job)| match &*job.record.row {
            Job::Restack(row) => &row.local[..],
            Job::Merge(_) | Job::Batch(_) => &[],
        });
        tips.map(|tip| tip.from)
    }

    /// The local branches that follow a restack, which are those that agree with the remote. An
    /// undo sends each back to where the `undone` job found it.
    pub(super) fn followers(
        &self,
        plan: &[Branch],
        undone: Option<&Restack<Commit>>,
    ) -> Vec<LocalTip<Commit>> {
        let follower = |(position, &branch): (Position, &Branch)| {
            let from = self.local_tip(branch).filter(|&local| local == self.tip(branch))?;
            let earlier =
                undone.and_then(|row| row.local.iter().find(|it| it.position == position));
            Some(LocalTip { position, from, to: earlier.map(|tip| tip.from) })
        };
        Position::number(plan).filter_map(follower).collect()
    }
}

impl Turn<'_> {
    fn set_local(&mut self, branch: Branch, tip: Option<Commit>, mover: Option<JobNumber>) {
        self.world.repository.edit().heads[branch.index()].local = tip;
        let others = self.world.active_jobs().filter(|(number, _)| Some(*number) != mover);
        for number in others.map(|(number, _)| number).collect::<Vec<_>>() {
            self.judge(number, |history, evidence, _| history.moved_locally(evidence));
        }
    }

    pub(super) fn check_out(&mut self, branch: Branch, tip: Option<u16>) -> Result<(), Refusal> {
        let scenario = &self.setting.scenario;
        require(scenario.host == Host::Unfenced, "only a remote has local branches beside it")?;
        require(!scenario.is_base(branch), "only a layer has a local branch")?;
        let head = &self.world.repository.heads[branch.index()];
        let tip = tip.map_or(Some(&head.tip), |tip| head.history.get(usize::from(tip)));
        let tip = *tip.ok_or("the branch has not had that many tips")?;
        require(head.local != Some(tip), "the local branch is there already")?;
        self.revive(&[tip]);
        self.set_local(branch, Some(tip), None);
        Ok(())
    }

    pub(super) fn commit_locally(&mut self, branch: Branch) -> Result<(), Refusal> {
        let parent = self.world.local_tip(branch).ok_or("it has no local branch")?;
        let change = |number| Change { branch, number, revision: 0, edit: Edit::Plain };
        let tip = self.author(branch, parent, change)?;
        self.world.repository.edit().heads[branch.index()].written += 1;
        self.revive(&[tip]);
        self.set_local(branch, Some(tip), None);
        Ok(())
    }

    pub(super) fn delete_local(&mut self, branch: Branch) -> Result<(), Refusal> {
        self.world.local_tip(branch).ok_or("it has no local branch")?;
        self.set_local(branch, None, None);
        Ok(())
    }

    pub(super) fn follow(
        &mut self,
        job: JobNumber,
        moves: &[Move<Commit>],
        ticket: Commit,
        dirty: bool,
    ) -> Result<Answer<Commit>, Refusal> {
        let state = self.world.job(job);
        let (plan, row) = (state.plan.clone(), state.record.row.clone());
        let actual = |one: &Move<Commit>| self.world.local_tip(plan[one.position.index()]);
        let raced = moves.iter().filter(|one| !holds(one.lease, actual(one)));
        let branches: Vec<_> =
            raced.map(|one| Raced { position: one.position, actual: actual(one) }).collect();
        let has_ticket = state.refs.pins.as_ref().is_some_and(|pins| pins.ticket == ticket);
        if dirty {
            let applies = has_ticket && branches.is_empty() && !moves.is_empty();
            require(applies, "no work tree would have to follow")?;
            return Ok(Answer::Refused("refused".into()));
        }
        if !has_ticket {
            return Ok(Answer::PinsMoved);
        }
        if !branches.is_empty() {
            return Ok(Answer::Stale(Stale { branches, outcome: None }));
        }
        if moves.iter().any(|one| self.is_collected(one.to)) {
            return Ok(Answer::NoReply);
        }

        let moved = |one: &Move<Commit>| {
            let from = actual(one).filter(|&from| from != one.to)?;
            Some(Moved { position: one.position, from, to: one.to })
        };
        let moved: Vec<_> = moves.iter().filter_map(moved).collect();
        for one in moves {
            self.set_local(plan[one.position.index()], Some(one.to), Some(job));
        }
        // Pins without a ticket do not read back, so they only keep their commits alive.
        let own = self.world.refs_mut(job);
        own.kept.extend(own.pins.take().into_iter().flat_map(|pins| pins.tips));
        own.loose_pins = true;
        if !moved.is_empty() {
            self.judge(job, |history, evidence, findings| {
                history.followed(&row, &moved, evidence, findings)
            });
        }
        Ok(Answer::Done)
    }
}
