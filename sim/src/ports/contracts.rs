//! The simulator's store and forge keep the same promises as the real ones.

use futures_util::FutureExt;
use stackwright_contract::forge::{Act, BASE, Capabilities, Puppet};
use stackwright_core::{PullState, Status};
use stackwright_model::{BranchSpec, Scenario};
use stackwright_node::{CommitId, Pull};

use super::{MemoryStore, SimForge};

#[test]
fn the_store_keeps_the_contract() {
    stackwright_contract::store::check(|| MemoryStore::new(true)).now_or_never().unwrap();
}

struct Hands {
    forge: SimForge,
    commits: u32,
}

impl Puppet for Hands {
    type Forge = SimForge;

    const CAPABILITIES: Capabilities = Capabilities {
        several_checks: true,
        pull_requests: true,
        approvals: false,
        permissions: false,
    };

    fn forge(&self) -> SimForge {
        self.forge.clone()
    }

    fn push(&mut self, _branch: &str, _onto: &str) -> CommitId {
        self.commits += 1;
        format!("{:040x}", self.commits).parse().unwrap()
    }

    fn change_required_checks(&mut self) {
        self.forge.state.borrow_mut().required = 2;
    }

    fn report(&mut self, commit: CommitId, attempt: u32, statuses: &[Status]) {
        let runs = &mut self.forge.state.borrow_mut().runs;
        runs.iter_mut()
            .find(|run| (run.commit, run.attempt) == (commit, attempt))
            .unwrap()
            .results = statuses.to_vec();
    }

    fn runs(&mut self, commit: CommitId) -> usize {
        self.forge.state.borrow().runs.iter().filter(|run| run.commit == commit).count()
    }

    fn act(&mut self, branch: &str, act: Act<'_>) {
        let mut state = self.forge.state.borrow_mut();
        match act {
            Act::Open { target } => {
                state.pulls.insert(
                    branch.into(),
                    Pull {
                        state: PullState::Open,
                        target: Some(target.into()),
                        writable: true,
                        leads: false,
                        is_asking: true,
                        queueable: true,
                    },
                );
            }
            Act::Close => state.pull(branch).unwrap().state = PullState::Closed,
            // This forge sees no refs, and has no labels or approvals.
            Act::Land | Act::Approve | Act::Label => {}
        }
    }

    fn comments(&mut self, branch: &str) -> usize {
        self.forge.state.borrow().comments.iter().filter(|(on, _)| on == branch).count()
    }
}

#[test]
fn the_forge_keeps_the_contract() {
    let (host, method) = (stackwright_core::Host::Atomic, stackwright_core::Method::Rebase);
    let forge = SimForge::new(&Scenario {
        slots: 1,
        host,
        workers: 1,
        method,
        batch: 1,
        branches: vec![BranchSpec::base(BASE)],
    });
    stackwright_contract::forge::check(Hands { forge, commits: 0 }).now_or_never().unwrap();
}
