//! The pull requests and the checks. Without a hosted forge, only the checks are used.

use std::collections::{BTreeMap, BTreeSet};

use stackwright_core::{Millis, PullState, Status};
use stackwright_node::CommitId;

use super::script::{Setting, TRUNK};
use super::world::World;
use crate::page::Outcome;

/// A check takes at least this long, and up to four times as long.
const SHORTEST_CHECK: Millis = 1_000;

pub(super) struct PullRequest {
    pub(super) state: PullState,
    pub(super) target: String,
    pub(super) labelled: bool,
}

/// A commit, the rules that it is checked under, and the attempt.
pub(super) type RunKey = (CommitId, u64, u32);

pub(super) struct CheckRun {
    pub(super) ends: Millis,
    pub(super) result: Status,
}

pub(super) struct ForgeState {
    pub(super) pulls: BTreeMap<String, PullRequest>,
    /// The heads whose status says that they are in the queue.
    pub(super) pending: BTreeSet<CommitId>,
    /// The key of each notice that was given in full, with its branch.
    pub(super) comments: BTreeSet<(String, String)>,
    pub(super) runs: BTreeMap<RunKey, CheckRun>,
    /// A commit flakes at most once, since two flakes eject a good change under any design.
    pub(super) flaked: BTreeSet<CommitId>,
}

impl ForgeState {
    pub(super) fn new(setting: &Setting) -> Self {
        let open = |name: &String, target: &str| {
            (
                name.clone(),
                PullRequest { state: PullState::Open, target: target.into(), labelled: false },
            )
        };
        let beneath = [TRUNK].into_iter().chain(setting.layers.iter().map(|it| it.name.as_str()));
        let layers = setting.layers.iter().zip(beneath).map(|(it, target)| open(&it.name, target));
        let pulls = layers.chain(setting.changes.iter().map(|it| open(&it.name, TRUNK))).collect();
        let (pending, comments, runs, flaked) = Default::default();
        Self { pulls, pending, comments, runs, flaked }
    }

    pub(super) fn pull(&mut self, branch: &str) -> &mut PullRequest {
        self.pulls.get_mut(branch).expect("every branch but the trunk has a pull request")
    }

    /// The commits on which a run has ended, and passed.
    pub(super) fn passed(&self, rules: u64, now: Millis) -> impl Iterator<Item = CommitId> {
        let runs = self.runs.iter().filter(move |(key, _)| key.1 == rules);
        runs.filter(move |(_, run)| run.ends <= now && run.result == Status::Passed)
            .map(|it| it.0.0)
    }

    pub(super) fn merge(&mut self, branch: &str, base: &str) {
        self.pull(branch).state = PullState::Merged;
        for dependant in self.pulls.values_mut().filter(|pull| pull.target == branch) {
            dependant.target = base.into();
        }
    }
}

impl World {
    /// Gives the time at which the run ends, and whether it passes.
    pub(super) fn start_check(&self, key: RunKey, may_flake: bool) -> (Millis, bool) {
        let (forge, commit) = (&mut *self.forge.borrow_mut(), key.0);
        let flakes = may_flake && forge.flaked.insert(commit);
        let outcome = match (self.commits().is_green(commit), flakes) {
            (true, false) => Outcome::Passed,
            (true, true) => Outcome::Flaked,
            (false, _) => Outcome::Failed,
        };
        let passes = outcome == Outcome::Passed;
        let ends = self.now() + SHORTEST_CHECK * (1 + u64::from(commit.as_bytes()[0] % 4));
        forge.runs.insert(
            key,
            CheckRun { ends, result: if passes { Status::Passed } else { Status::Failed } },
        );
        self.tell_check(commit, ends, outcome);
        (ends, passes)
    }
}
