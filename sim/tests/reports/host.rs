//! A host and a forge that keep their own promises, and on which anything else can happen.

use std::collections::BTreeMap;

use fastrand::Rng;
use stackwright_contract::store::sample::commit;
use stackwright_core::batch::Link;
use stackwright_core::{
    Answer, BranchFacts, Checks, Conflict, Facts, Lease, Mark, Move, Outcome, Pins, Position,
    PullState, PullTarget, Raced, Refs, Report, Request, Sighting, Stale, Status, Transaction,
};
use stackwright_node::CommitId;

pub(crate) struct Host {
    pub(crate) dice: Rng,
    /// Every commit, with its parent.
    commits: Vec<(CommitId, Option<CommitId>)>,
    pub(crate) facts: Facts<CommitId>,
    pub(crate) local: Vec<Option<CommitId>>,
    outcomes: BTreeMap<u32, Outcome<CommitId>>,
    pins: Option<Pins<CommitId>>,
    /// The latest attempt at each commit's checks.
    attempts: BTreeMap<CommitId, u32>,
}

impl Host {
    /// With a base, and so many branches above it.
    pub(crate) fn new(seed: u64, heads: u8, is_stack: bool) -> Self {
        let facts = Facts {
            authorized: true,
            rules: 0,
            base: None,
            heads: Vec::new(),
            staging: None,
            newest_entry: 0,
            link: Link::First,
            paused: false,
        };
        let (commits, local, outcomes, pins, attempts) = Default::default();
        let mut host =
            Self { dice: Rng::with_seed(seed), commits, facts, local, outcomes, pins, attempts };
        host.facts.base = Some(host.commit(None));
        for beneath in (0..heads).map(|it| Position(if is_stack { it } else { 0 })) {
            let (parent, leads) = (*host.tip(beneath), seed.is_multiple_of(4));
            let (tip, state, target) =
                (Some(host.commit(parent)), PullState::Open, PullTarget::Planned(beneath));
            let (writable, withdrawn, orphaned) = (true, false, false);
            host.facts.heads.push(BranchFacts {
                tip,
                state,
                target,
                writable,
                withdrawn,
                orphaned,
                leads,
            });
        }
        host.local = host.tips();
        host
    }

    pub(crate) fn commit(&mut self, parent: Option<CommitId>) -> CommitId {
        let id = commit(self.commits.len() as u64 + 1);
        self.commits.push((id, parent));
        id
    }

    fn contains(&self, tip: Option<CommitId>, wanted: CommitId) -> bool {
        let parent = |id: &CommitId| self.commits.iter().find(|it| it.0 == *id)?.1;
        std::iter::successors(tip, parent).any(|id| id == wanted)
    }

    fn tip(&mut self, position: Position) -> &mut Option<CommitId> {
        match position.index().checked_sub(1) {
            Some(head) => &mut self.facts.heads[head].tip,
            None => &mut self.facts.base,
        }
    }

    pub(crate) fn tips(&self) -> Vec<Option<CommitId>> {
        [self.facts.base].into_iter().chain(self.facts.heads.iter().map(|head| head.tip)).collect()
    }

    /// Someone does something.
    pub(crate) fn meddle(&mut self) {
        let count = self.facts.heads.len();
        let [one, other] = [(); 2].map(|()| Position(self.dice.u8(..=count as u8)));
        let (parent, head) = (*self.tip(one), self.dice.usize(..count));
        match self.dice.u8(..15) {
            0 | 1 => *self.tip(one) = Some(self.commit(parent)),
            2 => *self.tip(one) = None,
            3 => *self.tip(one) = *self.tip(other),
            4 => {
                *self.tip(one) =
                    parent.and_then(|tip| self.commits.iter().find(|it| it.0 == tip)?.1).or(parent)
            }
            5 => *self.tip(one) = self.local[one.index()],
            6 => self.local[head + 1] = self.dice.bool().then(|| self.commit(parent)),
            7 | 8 => {
                let state = &mut self.facts.heads[head].state;
                *state = match *state {
                    PullState::Open => [PullState::Closed, PullState::Merged][self.dice.usize(..2)],
                    PullState::Closed => PullState::Open,
                    PullState::Merged => PullState::Merged,
                };
            }
            9 => {
                self.facts.heads[head].target =
                    [PullTarget::Elsewhere, PullTarget::Planned(one)][self.dice.usize(..2)]
            }
            10 => self.facts.heads[head].writable ^= true,
            11 => self.facts.rules += 1,
            12 => self.facts.newest_entry += 1,
            13 => self.outcomes.clear(),
            _ => self.pins = None,
        }
    }

    fn mark(&mut self, round: u32, mark: Mark) {
        let object = self.commit(None);
        self.outcomes.insert(round, Outcome { mark, object });
    }

    /// Builds a commit for each head. Some have nothing of their own left.
    fn build(&mut self, base: CommitId, heads: &[(Position, CommitId)]) -> Answer<CommitId> {
        let mut built = vec![base];
        for &(position, head) in heads {
            let onto = built[built.len() - 1];
            built.push(match self.dice.u8(..30) {
                0 => {
                    return Answer::Conflict(Conflict {
                        position,
                        commit: head,
                        files: Vec::new(),
                    });
                }
                1 | 2 => onto,
                3..12 if self.contains(Some(head), onto) => head,
                _ => self.commit(Some(onto)),
            });
        }
        Answer::Built(built)
    }

    fn transact(
        &mut self,
        Transaction { moves, outcome, .. }: &Transaction<CommitId>,
        is_torn: bool,
    ) -> Answer<CommitId> {
        let branches = raced(moves, &self.tips());
        let now = outcome.and_then(|update| self.outcomes.get(&update.round).copied());
        let is_fenced = outcome.is_some_and(|it| !holds(it.lease, now.map(|now| now.object)));
        if is_fenced || !branches.is_empty() {
            return Answer::Stale(Stale {
                branches,
                outcome: now.filter(|_| is_fenced).map(|now| now.mark),
            });
        }
        for one in moves {
            if !is_torn || self.dice.bool() {
                *self.tip(one.position) = Some(one.to);
            }
        }
        if let Some(update) = outcome.filter(|_| !is_torn || self.dice.bool()) {
            self.mark(update.round, update.mark);
        }
        Answer::Done
    }

    fn checks(&mut self, commit: CommitId) -> Checks {
        use Status::{Cancelled, Failed, Passed, Running};
        let status = [Passed, Passed, Passed, Running, Running, Failed, Failed, Cancelled]
            [self.dice.usize(..8)];
        let attempt = self.attempts.get(&commit).copied().unwrap_or(1);
        Checks { required: 1, reports: vec![Report { check: 0, attempt, status }] }
    }

    pub(crate) fn serve(&mut self, request: &Request<CommitId>, is_torn: bool) -> Answer<CommitId> {
        match request {
            Request::Authorize => Answer::Authorized(true),
            Request::Inspect => Answer::Facts(self.facts.clone()),
            Request::Pin => match Position::number(self.tips()).find(|(_, tip)| tip.is_none()) {
                Some((position, _)) => Answer::Missing(position),
                None if self.pins.is_some() => Answer::PinsExist,
                None => {
                    let (ticket, tips) =
                        (self.commit(None), self.tips().into_iter().flatten().collect());
                    Answer::Pinned(self.pins.insert(Pins { ticket, tips }).clone())
                }
            },
            Request::ReadPins => Answer::ReadBack { pins: self.pins.clone(), tips: self.tips() },
            &Request::Arm { round } => {
                if !self.outcomes.contains_key(&round) {
                    self.mark(round, Mark::Armed);
                }
                Answer::Armed(self.outcomes[&round].object)
            }
            Request::Rewrite { lease, .. } if *lease != self.pins => Answer::PinsMoved,
            Request::Rewrite { tips, .. } => {
                let answer =
                    self.build(tips[0], &Vec::from_iter(Position::number(tips.clone()).skip(1)));
                if let (Answer::Built(new), Some(pins)) = (&answer, &mut self.pins) {
                    pins.tips.clone_from(new);
                }
                answer
            }
            Request::Stage { members, .. } if self.dice.u8(..30) == 0 => {
                Answer::Rewritten(members[0].position)
            }
            Request::Stage { base, members, .. } => {
                self.build(*base, &Vec::from_iter(members.iter().map(|it| (it.position, it.head))))
            }
            Request::Transact(transaction) => self.transact(transaction, is_torn),
            Request::ReadRefs { round, branches } => {
                let sighting = |&(position, wanted): &(Position, _)| {
                    let tip = self.tips()[position.index()];
                    Sighting { position, tip, carries: self.contains(tip, wanted) }
                };
                Answer::Refs(Refs {
                    outcome: self.outcomes.get(round).copied(),
                    branches: branches.iter().map(sighting).collect(),
                })
            }
            Request::Follow { ticket, .. }
                if self.pins.as_ref().is_none_or(|it| it.ticket != *ticket) =>
            {
                Answer::PinsMoved
            }
            Request::Follow { moves, .. } => match raced(moves, &self.local) {
                branches if !branches.is_empty() => {
                    Answer::Stale(Stale { branches, outcome: None })
                }
                _ => {
                    moves.iter().for_each(|one| self.local[one.position.index()] = Some(one.to));
                    self.pins = None;
                    Answer::Done
                }
            },
            &Request::StartChecks { commit, attempt, .. } => {
                self.attempts.insert(commit, attempt);
                self.facts.staging = Some(commit);
                Answer::Done
            }
            Request::ReadChecks(commits) => {
                Answer::Checks(commits.iter().map(|&it| self.checks(it)).collect())
            }
            Request::Settle(results) => {
                for head in &mut self.facts.heads {
                    if results.iter().any(|(at, _)| head.target == PullTarget::Planned(*at)) {
                        head.target = PullTarget::Planned(Position::BASE);
                    }
                }
                Answer::Done
            }
            _ => Answer::Done,
        }
    }
}

fn holds(lease: Lease<CommitId>, actual: Option<CommitId>) -> bool {
    lease == Lease::Any || lease == actual.map_or(Lease::Absent, Lease::At)
}

fn raced(moves: &[Move<CommitId>], tips: &[Option<CommitId>]) -> Vec<Raced<CommitId>> {
    let failed = moves.iter().filter(|one| !holds(one.lease, tips[one.position.index()]));
    failed.map(|one| Raced { position: one.position, actual: tips[one.position.index()] }).collect()
}
