//! The steps that a search tries from each state, and what each costs of its bounds.

use stackwright_core::{Call, Host, Request};

use crate::Branch;
use crate::action::{Action, Conclusion, InjectedFault, JobKind, Label, Reply, WorkerId};
use crate::content::Edit;
use crate::graph::Commit;
use crate::world::{BACKOFF_WAIT, DEADLINE_WAIT, JobNumber, Setting, World};

/// What a step uses up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cost {
    /// Nothing, and the system takes it by itself, so liveness may count on it.
    System,
    /// Nothing, but it need never happen.
    Free,
    Fault,
    Push,
    Event,
    /// The script's optional step with this index.
    Optional(u8),
}

/// What a path has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Budget {
    pub(super) faults: u8,
    pub(super) pushes: u8,
    pub(super) events: u8,
    /// A bit for each optional step that has been taken.
    pub(super) taken: u8,
}

impl Budget {
    pub(super) fn spend(&mut self, cost: Cost) {
        match cost {
            Cost::System | Cost::Free => {}
            Cost::Fault => self.faults -= 1,
            Cost::Push => self.pushes -= 1,
            Cost::Event if self.events > 0 => self.events -= 1,
            Cost::Event => self.pushes -= 1,
            Cost::Optional(index) => self.taken |= 1 << index,
        }
    }
}

pub(super) type Move = (Action<Branch>, Cost);

/// Lists everything but the system's own steps. Some may turn out to be refused.
pub(super) struct FaultMoves<'a> {
    pub(super) world: &'a World,
    pub(super) setting: &'a Setting,
    pub(super) budget: Budget,
    /// Whether people rewrite what branches contain, and do little else.
    pub(super) rewrites: bool,
    /// Whether an added property looks at the moment at which a worker decides.
    pub(super) holds_replies: bool,
    pub(super) moves: &'a mut Vec<Move>,
}

impl FaultMoves<'_> {
    pub(super) fn list(mut self) {
        self.network();
        if self.world.is_paused() {
            self.moves.push((Action::PauseQueues { paused: false }, Cost::Free));
        }
        if self.rewrites {
            return self.rewrites();
        }
        if self.budget.pushes > 0 {
            self.pushes();
        }
        if self.budget.events > 0 || self.budget.pushes > 0 {
            self.events();
        }
    }

    /// Every way in which a request can be served other than plainly.
    fn hitches(
        &mut self,
        job: JobNumber,
        request: &Request<Commit>,
        late: bool,
        step: impl Fn(Option<InjectedFault<Branch>>) -> Action<Branch>,
    ) {
        if Label::of(request).can_be_refused() && !late && self.budget.faults > 0 {
            self.moves.push((step(Some(InjectedFault::Refused)), Cost::Fault));
        }
        let Request::Transact(transaction) = request else { return };
        if self.world.needs_leniency(self.setting, job, transaction) {
            self.moves.push((
                step(Some(InjectedFault::Lenient)),
                if late { Cost::Free } else { Cost::System },
            ));
        }
        if self.budget.faults == 0 {
            return;
        }
        let Some(moving) = self.world.interruptible(self.setting, job, transaction) else { return };
        match self.setting.scenario.host {
            Host::Atomic if late => {}
            Host::Atomic => {
                self.moves.extend([false, true].map(|committed| {
                    (step(Some(InjectedFault::Killed { committed, point: 0 })), Cost::Fault)
                }));
            }
            Host::Unfenced => {
                for subset in 1..2_u32 << moving.len() {
                    let moved = (1..)
                        .zip(&moving)
                        .filter(|(bit, _)| subset >> bit & 1 == 1)
                        .map(|(_, &branch)| branch)
                        .collect();
                    self.moves.push((
                        step(Some(InjectedFault::Tear { moved, outcome: subset & 1 == 1 })),
                        Cost::Fault,
                    ));
                }
            }
        }
    }

    fn network(&mut self) {
        let world = self.world;
        for (worker, state) in (1..).zip(&world.workers) {
            let (Some(activity), Some(request)) = (&state.activity, state.pending()) else {
                continue;
            };
            if self.budget.faults > 0 {
                self.losses(worker, request);
            }
            if let Call::Send(sent) = &activity.pass.call {
                self.hitches(activity.job, sent, false, |hitch| Action::Serve {
                    worker,
                    request,
                    reply: Reply::Delivered,
                    hitch,
                });
            }
        }
        for (index, late) in world.late.iter().enumerate() {
            let step = |hitch| world.late_step(index, hitch);
            self.moves.push((step(None), Cost::Free));
            self.hitches(late.job, &late.request, true, step);
        }
        if self.budget.faults > 0 && world.any_reserved(world.now) {
            self.moves.push((BACKOFF_WAIT, Cost::Fault));
        }
    }

    /// Until its worker acts on a held reply, no built-in property can tell it from a delivered one,
    /// and the worker's next step is delayed in every possible way as it is.
    fn losses(&mut self, worker: WorkerId, request: Label) {
        let mut fault = |action| self.moves.push((action, Cost::Fault));
        fault(Action::Crash { worker, request });
        if !request.writes_row() {
            fault(Action::LoseRequest { worker, request, partition: false });
        }
        if self.holds_replies && !request.writes_row() {
            fault(Action::Serve { worker, request, reply: Reply::Held, hitch: None });
        }
        if request.can_be_late() {
            fault(Action::TimeOut { worker, request });
        }
        if request.can_be_late() || request == Label::Reserve {
            fault(Action::Serve { worker, request, reply: Reply::Lost, hitch: None });
        }
    }

    /// To a protocol an amended tip is one more tip that contains neither the old nor the new, as a
    /// reset or a push can make, so amending is left to the search of contents.
    fn pushes(&mut self) {
        for (branch, head) in self.setting.scenario.all().zip(&self.world.repository.heads) {
            self.moves.push((Action::Push { branch, edit: Edit::Plain }, Cost::Push));
            if head.local.is_some() && self.world.active_jobs().next().is_some() {
                let local = [
                    Action::CommitLocally { branch },
                    Action::CheckOut { branch, tip: None },
                    Action::CheckOut { branch, tip: Some(0) },
                    Action::DeleteLocal { branch },
                ];
                self.moves.extend(local.map(|action| (action, Cost::Push)));
            }
            let earlier = (0..).zip(&head.history).filter(|(_, tip)| **tip != head.tip);
            self.moves.extend(earlier.map(|(tip, _)| (Action::Reset { branch, tip }, Cost::Push)));
        }
    }

    fn rewrites(&mut self) {
        let scenario = &self.setting.scenario;
        for branch in scenario.all().filter(|_| self.budget.pushes > 0) {
            let push = |edit| Action::Push { branch, edit };
            let steps = match scenario.is_base(branch) {
                true => vec![push(Edit::Revert), Action::Purge { branch }],
                false => vec![
                    push(Edit::Revert),
                    Action::Amend { branch },
                    Action::Squash { branch },
                    Action::Split { branch },
                    Action::MergeTrunk { branch },
                    Action::Withdraw { branch },
                ],
            };
            self.moves.extend(steps.into_iter().map(|step| (step, Cost::Push)));
        }
    }

    fn events(&mut self) {
        let (world, setting) = (self.world, self.setting);
        let mut event = |action| self.moves.push((action, Cost::Event));
        for (_, state) in world.active_jobs() {
            let (job, of) = state.name();
            let heads = state.plan[1..].iter().copied();
            if state.is_deciding() {
                event(Action::Protect {
                    branch: if job == JobKind::Restack { of } else { state.plan[0] },
                });
            }
            // To a protocol one member is like another, so these two fall only on the last.
            let (second_last, last) =
                (state.plan[state.plan.len() - 2], state.plan[state.plan.len() - 1]);
            match job {
                JobKind::Restack => event(Action::Revoke {}),
                JobKind::Merge => {
                    [
                        Action::Revoke {},
                        Action::RequireCheck {},
                        Action::MarkMerged { branch: last },
                    ]
                    .into_iter()
                    .for_each(&mut event);
                    heads
                        .flat_map(|branch| [Action::Close { branch }, Action::Reorder { branch }])
                        .for_each(&mut event);
                }
                JobKind::Batch => {
                    event(Action::RequireCheck {});
                    if setting.scenario.slots > 1 {
                        event(Action::PauseQueues { paused: true });
                    }
                    event(Action::Retarget { branch: last, onto: second_last });
                    heads
                        .flat_map(|branch| [Action::Close { branch }, Action::Withdraw { branch }])
                        .for_each(&mut event);
                }
            }
            event(Action::Cancel { job, of });
            if job != JobKind::Restack {
                world
                    .awaited_reports(setting, Conclusion::Flake)
                    .chain(world.repeats(setting))
                    .for_each(&mut event);
                if world.awaited_reports(setting, Conclusion::Deserved).next().is_some() {
                    event(DEADLINE_WAIT);
                }
            }
        }
    }
}
