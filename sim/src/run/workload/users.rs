//! The steps that users take.

use stackwright_core::{Job, Lease, Method, PullState, Request};
use stackwright_model::internals::{ActionKind, Branch, JobNumber};
use stackwright_model::{Action, Commit, Edit, JobKind, Label};

use super::Workload;
use crate::run::mix::some_of;

impl Workload<'_, '_> {
    /// Asks for more work. Asking while the same work is under way tests the claims.
    pub(super) fn submit(&mut self) {
        if self.content.rewrites && self.stack.len() > 1 {
            return self.rewrite();
        }
        let scenario = &self.setting.scenario;
        let open = |branch: &Branch| {
            !scenario.is_base(*branch)
                && self.world().forge.pulls[branch.index()].state == PullState::Open
        };
        let queueable: Vec<_> = scenario
            .all()
            .filter(open)
            .filter(|branch| !self.stack[2.min(self.stack.len())..].contains(branch))
            .collect();
        let only_stack = scenario.branches.len() == self.stack.len();
        if self.stack.len() > 1 && self.chance(if only_stack { 900 } else { 500 }) {
            let branches = self.stack.clone();
            if self.mix.merges && self.chance(600) {
                let through = branches[self.rng.usize(1..branches.len())];
                if self.chance(150) {
                    self.upset_stack();
                }
                self.take(Action::Merge { branches, through });
            } else if self.mix.undoes
                && self.world().undoable(&branches).is_some()
                && self.rng.bool()
            {
                self.check_out();
                self.take(Action::Undo { branches });
            } else {
                self.check_out();
                if !self.guide.steps.is_empty() && self.chance(800) {
                    let edit = self.content.base_edit(&mut self.rng);
                    self.take(Action::Push { branch: branches[0], edit });
                }
                self.take(Action::Restack { branches });
            }
        } else {
            for branch in some_of(&mut self.rng, queueable, 85) {
                self.take(Action::Enqueue { branch });
            }
        }
    }

    /// Rewrites the stack in a few ways, and then asks for it to be restacked, merged or queued.
    fn rewrite(&mut self) {
        for _ in 0..self.rng.u8(..4) {
            let (trunk, branch) = (self.stack[0], self.stack[self.rng.usize(1..self.stack.len())]);
            let step = match self.rng.u8(..9) {
                0 => Action::Amend { branch },
                1 | 2 => Action::Squash { branch },
                3 => Action::Split { branch },
                4 => Action::MergeTrunk { branch },
                5 => Action::Purge { branch: trunk },
                6 if self.content.lands => Action::Push { branch: trunk, edit: Edit::Revert },
                7 => Action::Push { branch, edit: Edit::Revert },
                _ => Action::Push { branch, edit: self.content.edit(&mut self.rng) },
            };
            self.take(step);
        }
        let branches = self.stack.clone();
        if !self.content.lands {
            self.take(Action::Restack { branches });
        } else if self.mix.merges && self.rng.bool() {
            let through = branches[self.rng.usize(1..branches.len())];
            self.take(Action::Merge { branches, through });
        } else {
            let pulls = (1..self.setting.scenario.branches.len() as u8).map(Branch);
            let mut queued = some_of(&mut self.rng, pulls, 70);
            self.rng.shuffle(&mut queued);
            for branch in queued {
                self.take(Action::Enqueue { branch });
            }
        }
    }

    /// Breaks one rule of stack health, as a stack may have done before its merge is asked for.
    fn upset_stack(&mut self) {
        let branch = self.stack[self.rng.usize(1..self.stack.len())];
        let step = match self.rng.u8(..4) {
            0 => Action::Close { branch },
            1 => Action::Reorder { branch },
            _ => Action::MarkMerged { branch },
        };
        self.take(step);
    }

    /// Perhaps brings the local branches level with the remote's, so that they follow the next job.
    fn check_out(&mut self) {
        if self.mix.local_odds.is_some() {
            for branch in some_of(&mut self.rng, self.stack[1..].to_vec(), 85) {
                self.take(Action::CheckOut { branch, tip: None });
            }
        }
    }

    /// Perhaps works on a local branch, above all when it is about to follow.
    pub(super) fn local_user(&mut self) -> bool {
        let Some(odds) = self.mix.local_odds else { return false };
        let world = self.world();
        let is_due = world.workers.iter().any(|worker| worker.pending() == Some(Label::Follow))
            || world.late.iter().any(|late| Label::of(&late.request) == Label::Follow);
        if !self.chance(if is_due { odds } else { odds / 50 }) {
            return false;
        }
        let Some(&branch) = self.rng.choice(&self.stack[1..]) else { return false };
        let tips = self.world().repository.heads[branch.index()].history.len() as u16;
        let step = match self.rng.u8(..6) {
            0 | 1 => Action::CommitLocally { branch },
            2 => Action::CheckOut { branch, tip: None },
            3 => Action::CheckOut { branch, tip: Some(self.rng.u16(..tips)) },
            4 => Action::DeleteLocal { branch },
            _ => Action::Cancel { job: JobKind::Restack, of: branch },
        };
        self.take(step)
    }

    pub(super) fn user(&mut self) {
        if self.mix.pauses && !self.world().entries().is_empty() && self.chance(300) {
            self.take(Action::PauseQueues { paused: !self.world().is_paused() });
            return;
        }
        let Some(&kind) = self.rng.choice(&self.mix.users) else { return };
        let scenario = &self.setting.scenario;
        let jobs: Vec<_> =
            self.world().active_jobs().map(|(_, job)| (job.name(), job.plan.to_vec())).collect();
        let Some(((job, of), plan)) = self.rng.choice(jobs) else { return };
        let branch = if self.chance(300) { plan[0] } else { plan[self.rng.usize(1..plan.len())] };
        let step = match kind {
            ActionKind::Push if scenario.is_base(branch) => {
                Action::Push { branch, edit: self.content.base_edit(&mut self.rng) }
            }
            ActionKind::Push => Action::Push { branch, edit: self.content.edit(&mut self.rng) },
            ActionKind::Amend => Action::Amend { branch },
            ActionKind::Reset => {
                let head = &self.guide.world.repository.heads[branch.index()];
                let others: Vec<_> =
                    (0..head.history.len()).filter(|&tip| head.history[tip] != head.tip).collect();
                let Some(tip) = self.rng.choice(others) else { return };
                return self.reset(branch, tip);
            }
            ActionKind::Cancel => Action::Cancel { job, of },
            ActionKind::Withdraw => Action::Withdraw { branch },
            ActionKind::Reorder => Action::Reorder { branch },
            ActionKind::RequireCheck => Action::RequireCheck {},

            ActionKind::Retarget => {
                // Another base's history could hold a merge, which the model's rebase does not cover.
                let others = scenario.all().filter(|&it| it == plan[0] || !scenario.is_base(it));
                let Some(onto) = self.rng.choice(others.collect::<Vec<_>>()) else { return };
                Action::Retarget { branch, onto }
            }
            ActionKind::MarkMerged => Action::MarkMerged { branch },
            // These last for the rest of the run and leave little to do, so they are rarer.
            _ if self.chance(700) => return,
            ActionKind::Close => Action::Close { branch },
            ActionKind::Protect => Action::Protect { branch },
            _ => Action::Revoke {},
        };
        self.take(step);
    }

    pub(super) fn reset(&mut self, branch: Branch, tip: usize) {
        // Rewinding a trunk past a merge would leave that merge inside a layer, which the model's
        // rebase does not cover.
        let scenario = &self.setting.scenario;
        if !(scenario.method == Method::Merge && self.stack.len() > 1 && scenario.is_base(branch)) {
            self.take(Action::Reset { branch, tip: tip as u16 });
        }
    }

    /// Perhaps puts back the tips that a request was made for.
    pub(super) fn undo_for(&mut self, job: JobNumber, request: &Request<Commit>) {
        let state = self.world().job(job);
        let expected: Vec<_> = match (request, &*state.record.row) {
            (Request::Transact(transaction), _) => {
                transaction.moves.iter().map(|one| (one.position, one.lease)).collect()
            }
            (Request::Pin, Job::Restack(row)) => row
                .rewrite()
                .iter()
                .flat_map(|rewrite| rewrite.layers())
                .map(|layer| (layer.position, Lease::At(layer.old)))
                .collect(),
            _ => return,
        };
        if !self.chance(self.mix.undo_odds) {
            return;
        }
        let percent = if self.chance(750) { 100 } else { 50 };
        for (position, lease) in some_of(&mut self.rng, expected, percent) {
            let branch = self.world().job(job).plan[position.index()];
            if let Some(tip) = self.world().repository.heads[branch.index()]
                .history
                .iter()
                .position(|&tip| Lease::At(tip) == lease)
            {
                self.reset(branch, tip);
            }
        }
    }
}
