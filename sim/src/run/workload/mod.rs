//! Turns a seed into steps: users at work, and faults, and then peace until the system is at rest.

mod faults;
mod users;

use fastrand::Rng;
use foldhash::HashMap;
use stackwright_model::internals::{Branch, Guide, JobNumber, Setting, World};
use stackwright_model::{Action, Fault, Label, WorkerId};

use super::mix::{Mix, Release};
use super::scenarios::Content;

pub(super) struct Workload<'a, 'b> {
    rng: Rng,
    mix: Mix,
    content: Content,
    setting: &'a Setting,
    guide: &'b mut Guide<'a>,
    /// The trunk and its layers, if there are any.
    stack: Vec<Branch>,
    /// The worker that is cut off, and for how many more of its calls.
    partitioned: Option<(WorkerId, u8)>,
    /// How many faults each job's requests have met.
    strikes: HashMap<(JobNumber, Label), u32>,
}

impl<'a, 'b> Workload<'a, 'b> {
    pub(super) fn new(
        mut rng: Rng,
        content: Content,
        setting: &'a Setting,
        guide: &'b mut Guide<'a>,
    ) -> Self {
        let scenario = &setting.scenario;
        let stack = scenario
            .all()
            .filter(|&branch| branch.0 == 0 || scenario.name(branch).starts_with("layer-"))
            .collect();
        Self {
            mix: Mix::new(&mut rng),
            rng,
            content,
            setting,
            guide,
            stack,
            partitioned: None,
            strikes: HashMap::default(),
        }
    }

    pub(super) fn run(mut self) {
        let length =
            self.rng.usize(30..110) + 10 * self.setting.scenario.branches.len().saturating_sub(6);
        // Peace comes between two jobs, because the faults that matter most fall late in one. Some
        // turns take no step, and a repository with nothing left to land takes none at all.
        for _ in 0..4 * length + 200 {
            let between_jobs =
                self.world().active_jobs().next().is_none() && !self.holds_something_back();
            if self.guide.violates.is_some()
                || (self.guide.steps.len() >= length && between_jobs)
                || self.guide.steps.len() >= 2 * length + 80
            {
                break;
            }
            self.turn();
        }
        self.guide.come_to_rest();
        while !self.world().late.is_empty() && self.take(self.world().late_step(0, None)) {
            self.guide.come_to_rest();
        }
    }

    fn world(&self) -> &World {
        &self.guide.world
    }

    fn chance(&mut self, odds: u32) -> bool {
        self.rng.u32(..1000) < odds
    }

    fn has(&self, fault: Fault) -> bool {
        self.mix.faults.contains(&fault)
    }

    fn take(&mut self, step: Action<Branch>) -> bool {
        self.guide.take(step).is_ok()
    }

    fn turn(&mut self) {
        // Races matter most just before branches move.
        let critical = self
            .world()
            .workers
            .iter()
            .any(|worker| worker.pending().is_some_and(Label::moves_branches));
        if self.chance(self.mix.user_odds * if critical { 12 } else { 1 }) {
            return self.user();
        }
        if self.local_user() {
            return;
        }
        if self.chance(20) {
            return self.weather();
        }
        if self.release() || self.flake_ahead() {
            return;
        }
        let mut steps = Vec::new();
        self.world().system_steps(self.setting, |step| steps.push(step));
        // A frozen worker wakes when it is released, or when nothing else can move its job on.
        let wakes = |step: &Action<Branch>| matches!(step, Action::Resume { .. });
        if !steps.iter().all(wakes) || self.world().active_jobs().next().is_none() {
            steps.retain(|step| !wakes(step));
        } else if let Some(worker) = self.last_frozen() {
            // The others sleep on, so that one of them may outlast the job.
            steps = vec![Action::Resume { worker }];
        }
        // Sweeps are rare beside passes, so what a late request leaves is there for others to find.
        if !self.world().repository.locked && self.chance(900) {
            steps.retain(|step| *step != Action::Tidy {});
        }
        // Checks are slow beside passes, which is what lets a chain grow.
        let is_report = |step: &Action<Branch>| matches!(step, Action::Report { .. });
        if self.setting.scenario.slots > 1
            && !self.world().entries().is_empty()
            && !steps.iter().all(is_report)
            && self.chance(950)
        {
            steps.retain(|step| !is_report(step));
        }
        match self.rng.choice(steps) {
            Some(step) if !self.chance(10) => self.system(step),
            // What is still held back is given its chance before more work starts.
            None if self.holds_something_back()
                && self.mix.release != Release::AfterEcho
                && self.chance(800) => {}
            _ => self.submit(),
        }
    }

    fn last_frozen(&self) -> Option<WorkerId> {
        let is_frozen = |&worker: &WorkerId| self.world().workers[usize::from(worker) - 1].paused;
        let pauses = self.guide.steps.iter().filter(|step| matches!(step, Action::Pause { .. }));
        pauses.rev().filter_map(Action::worker).find(is_frozen)
    }

    fn holds_something_back(&self) -> bool {
        !self.world().late.is_empty() || self.world().workers.iter().any(|worker| worker.paused)
    }
}
