//! Moving heads ahead of the base, and back again if the base then stays where it is.
//!
//! GitHub calls a pull request merged when its base comes to hold its head. If both move in one
//! push, it may see the head's move last, find no commits left, and close the pull request instead.
//!
//! The heads' move is leased on the armed outcome ref and arms it afresh, so a seal fences it as
//! it does a landing.

use crate::{
    Candidate, Commit, Facts, InputChange, Mark, Move, Position, Purpose, Refs, Request, Staged,
    Transaction,
};

/// What the refs say of a move of the heads.
pub(crate) enum Lead<C> {
    /// The outcome ref is as it was.
    Pending,
    /// It has this new armed object, and every head has moved.
    Whole(C),
    /// It has this new armed object, but the host tore the transaction.
    Torn(C),
    /// It is armed no longer.
    Lost,
}

impl<C: Commit> Staged<C> {
    /// Where its branch may be while the heads are moving.
    fn while_leading(&self, facts: &Facts<C>) -> C {
        let has_led = facts.head(self.position).is_some_and(|now| now.tip == Some(self.commit));
        if self.leads && has_led { self.commit } else { self.head }
    }
}

impl<C: Commit> Candidate<C> {
    /// The members whose heads move ahead of the base.
    pub fn leaders(&self) -> impl Iterator<Item = &Staged<C>> {
        self.members.iter().filter(|member| member.leads)
    }

    pub(crate) fn has_leaders(&self) -> bool {
        self.leaders().next().is_some()
    }

    pub(crate) fn change_while_leading(&self, facts: &Facts<C>) -> Option<InputChange> {
        self.change_from(facts, |member| member.while_leading(facts))
    }

    /// Moves the heads that have yet to. It verifies the base, to spare them a needless move.
    pub(crate) fn lead(&self, round: u32, armed: C, facts: &Facts<C>) -> Request<C> {
        let base = Move::leased(Position::BASE, self.inputs.base, self.inputs.base);
        let heads =
            self.leaders().map(|it| Move::leased(it.position, it.while_leading(facts), it.commit));
        let moves = std::iter::once(base).chain(heads).collect();
        Request::Transact(Transaction::deciding(Purpose::Lead, moves, round, armed))
    }

    pub(crate) fn read_leaders(&self, round: u32) -> Request<C> {
        Request::ReadRefs {
            round,
            branches: self.leaders().map(|it| (it.position, it.commit)).collect(),
        }
    }

    /// The leaders that [`read_leaders`](Self::read_leaders) found at their landed commits.
    fn led<'a>(&'a self, refs: &'a Refs<C>) -> impl Iterator<Item = &'a Staged<C>> {
        let seen = self.leaders().zip(&refs.branches);
        seen.filter(|(member, seen)| seen.tip == Some(member.commit)).map(|(member, _)| member)
    }

    pub(crate) fn judge_lead(&self, refs: &Refs<C>, armed: C) -> Lead<C> {
        match self.rearmed(refs, armed) {
            Some(fresh) if self.led(refs).count() == self.leaders().count() => Lead::Whole(fresh),
            Some(fresh) => Lead::Torn(fresh),
            None if refs.outcome.is_some_and(|outcome| outcome.object == armed) => Lead::Pending,
            None => Lead::Lost,
        }
    }

    /// The armed object that a move of the heads has put in place of this one.
    pub(crate) fn rearmed(&self, refs: &Refs<C>, armed: C) -> Option<C> {
        let outcome = refs.outcome.filter(|it| it.mark == Mark::Armed && it.object != armed)?;
        self.has_leaders().then_some(outcome.object)
    }

    /// Puts back the heads that have led, and then fences off late copies of that. `None` when both
    /// are done. A head that someone has pushed to since is theirs.
    pub(crate) fn restore(&self, round: u32, refs: &Refs<C>) -> Option<Request<C>> {
        let open = refs.outcome.filter(|it| matches!(it.mark, Mark::Published | Mark::Sealed))?;
        let moves =
            Vec::from_iter(self.led(refs).map(|it| Move::leased(it.position, it.commit, it.head)));
        let purpose = if moves.is_empty() { Purpose::Close } else { Purpose::Restore };
        Some(Request::Transact(Transaction::deciding(purpose, moves, round, open.object)))
    }
}
