//! Landing a tested commit on a base, which a stack merge and a batch do the same way.

use serde::{Deserialize, Serialize};

use crate::{
    BranchFacts, Checks, Circumstances, Commit, Facts, Host, Mark, Method, Millis, Move, Position,
    PullState, Purpose, Refs, Request, Transaction, Verdict,
};

/// How a stack merge or a batch works. Frozen at admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// What holds the public refs.
    pub host: Host,
    /// How changes are put on the base.
    pub method: Method,
    /// How long a check may take before it counts as red.
    pub check_deadline: Millis,
}

impl Settings {
    /// The verdict on a run of checks, and whether the deadline gave it.
    pub(crate) fn judge(
        &self,
        checks: &Checks,
        attempt: u32,
        now: Circumstances,
    ) -> (Verdict, bool) {
        match checks.verdict(attempt) {
            Verdict::Pending if now.waited >= self.check_deadline => (Verdict::Red, true),
            verdict => (verdict, false),
        }
    }
}

/// What a candidate is built from, besides its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inputs<C> {
    /// The pinned tip of the base.
    pub base: C,
    /// The required checks, as [`Facts::rules`].
    pub rules: u64,
}

/// One member of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Staged<C> {
    /// Its branch.
    pub position: Position,
    /// The tip that was staged.
    pub head: C,
    /// The base with this member and those before it.
    pub commit: C,
    /// Whether the landing moves its branch to `commit`, which makes a forge show it as merged.
    pub follows: bool,
    /// Whether its branch moves there first, in a transaction of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leads: bool,
}

/// Changes staged on a pinned base.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Candidate<C> {
    /// The base and the required checks.
    pub inputs: Inputs<C>,
    /// The members, in order.
    pub members: Vec<Staged<C>>,
}

/// Why a member is no longer what was queued or staged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    /// It was taken out of the queue, or lost its approval.
    Withdrawn,
    /// Its pull request is no longer open.
    Closed,
    /// Its branch moved or was deleted.
    HeadChanged,
    /// Its pull request targets another branch.
    Retargeted,
    /// An entry that it is built on has left the queue without landing.
    ParentLeft,
}

/// How the world changed under a candidate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputChange {
    /// These members changed.
    Members(Vec<(Position, Removal)>),
    /// The required checks changed.
    Rules,
    /// The base moved.
    Base,
}

impl<C: Commit> Staged<C> {
    fn before_landing(&self) -> C {
        if self.leads { self.commit } else { self.head }
    }
}

impl<C: Commit> Facts<C> {
    /// Which of these members are no longer at the given heads, open and wanted.
    pub(crate) fn changed_members(
        &self,
        heads: impl Iterator<Item = (Position, C)>,
    ) -> Option<InputChange> {
        let removal = |now: Option<&BranchFacts<C>>, head| match now {
            Some(now) if now.tip != Some(head) => Some(Removal::HeadChanged),
            Some(now) if now.state != PullState::Open => Some(Removal::Closed),
            Some(now) if now.withdrawn => Some(Removal::Withdrawn),
            Some(now) if !now.target.allows(Position::BASE) => Some(Removal::Retargeted),
            Some(now) if now.orphaned => Some(Removal::ParentLeft),
            Some(_) => None,
            None => Some(Removal::HeadChanged),
        };
        let changed: Vec<_> =
            heads.filter_map(|(at, head)| Some((at, removal(self.head(at), head)?))).collect();
        (!changed.is_empty()).then_some(InputChange::Members(changed))
    }

    pub(crate) fn changed_inputs(&self, inputs: Inputs<C>) -> Option<InputChange> {
        if self.rules != inputs.rules {
            Some(InputChange::Rules)
        } else {
            (self.base != Some(inputs.base)).then_some(InputChange::Base)
        }
    }
}

impl<C: Commit> Candidate<C> {
    /// A candidate that is yet to be built. Until then each member's commit is its head.
    pub fn unbuilt(
        inputs: Inputs<C>,
        heads: impl IntoIterator<Item = (Position, C)>,
        facts: &Facts<C>,
        method: Method,
    ) -> Self {
        let stage = |(position, head)| {
            let branch = facts.head(position).filter(|it| it.writable && method != Method::Merge);
            let (follows, leads) = (branch.is_some(), branch.is_some_and(|it| it.leads));
            Staged { position, head, commit: head, follows, leads }
        };
        Self { inputs, members: heads.into_iter().map(stage).collect() }
    }

    /// The commit with the first `count` members. With none it is the base.
    pub fn prefix(&self, count: usize) -> (Position, C) {
        let last = self.members.iter().take(count).next_back();
        last.map_or((Position::BASE, self.inputs.base), |member| (member.position, member.commit))
    }

    /// The commit with every member.
    pub fn commit(&self) -> C {
        self.prefix(self.members.len()).1
    }

    pub(crate) fn built(&self, commits: &[C]) -> Self {
        let members = self.members.iter().zip(commits.iter().skip(1));
        let built = |(member, &commit): (&Staged<C>, _)| Staged {
            commit,
            leads: member.leads && commit != member.head,
            ..*member
        };
        Self { inputs: self.inputs, members: members.map(built).collect() }
    }

    pub(crate) fn is_on_base_already(&self) -> bool {
        self.commit() == self.inputs.base
    }

    pub(crate) fn change(&self, facts: &Facts<C>) -> Option<InputChange> {
        self.change_from(facts, |member| member.head)
    }

    /// The same, once any heads that lead have done so.
    pub(crate) fn change_before_landing(&self, facts: &Facts<C>) -> Option<InputChange> {
        self.change_from(facts, Staged::before_landing)
    }

    pub(crate) fn change_from(
        &self,
        facts: &Facts<C>,
        tip: impl Fn(&Staged<C>) -> C,
    ) -> Option<InputChange> {
        let heads = self.members.iter().map(|member| (member.position, tip(member)));
        facts.changed_members(heads).or_else(|| facts.changed_inputs(self.inputs))
    }

    /// Starts or reads the checks of a prefix. A started run is started again if the staging branch
    /// has gone elsewhere, because a late request can move it and CI may then drop the run.
    pub(crate) fn check(
        &self,
        count: usize,
        attempt: u32,
        started: bool,
        facts: &Facts<C>,
    ) -> Request<C> {
        let (subject, commit) = self.prefix(count);
        if started && facts.staging == Some(commit) {
            Request::ReadChecks(vec![commit])
        } else {
            Request::StartChecks { subject, commit, attempt }
        }
    }

    /// The request that lands this candidate.
    pub fn land(&self, round: u32, armed: C) -> Request<C> {
        let base = Move::leased(Position::BASE, self.inputs.base, self.commit());
        let heads = self.members.iter().map(|member| {
            let to = if member.follows { member.commit } else { member.head };
            Move::leased(member.position, member.before_landing(), to)
        });
        let moves = std::iter::once(base).chain(heads).collect();
        Request::Transact(Transaction::deciding(Purpose::Land, moves, round, armed))
    }

    pub(crate) fn read_landing(&self, round: u32) -> Request<C> {
        Request::ReadRefs { round, branches: vec![(Position::BASE, self.commit())] }
    }

    pub(crate) fn merged(&self) -> Vec<(Position, crate::EntryResult<C>)> {
        self.members
            .iter()
            .map(|one| (one.position, crate::EntryResult::Merged(one.commit)))
            .collect()
    }
}

impl<C: Commit> Refs<C> {
    /// Whether a sealed landing happened. `None` while the seal has not taken effect.
    pub(crate) fn landed(&self, host: Host, armed: C) -> Option<bool> {
        match (host, self.outcome) {
            (_, Some(outcome)) if outcome.object == armed => None,
            (Host::Atomic, Some(outcome)) => Some(outcome.mark == Mark::Published),
            // A tear can move the outcome ref without the base, or the base without it.
            (Host::Unfenced, _) | (Host::Atomic, None) => {
                Some(self.branches.iter().any(|base| base.carries))
            }
        }
    }
}
