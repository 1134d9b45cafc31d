//! The forge contract, on a hosted repository.

use std::collections::BTreeMap;

use stackwright_contract::forge::{self, Act, BASE, Capabilities, Puppet, STAGING};
use stackwright_core::Status;
use stackwright_hosted::HostedForge;
use stackwright_node::CommitId;
use stackwright_stage::{CHECK, Host};

use crate::scene::connect;

const CHECKS: [&str; 2] = [CHECK, "ci/lint"];

struct Hosted<H> {
    host: H,
    numbers: BTreeMap<String, u64>,
}

impl<H: Host> Puppet for Hosted<H> {
    type Forge = HostedForge;

    const CAPABILITIES: Capabilities = Capabilities {
        several_checks: true,
        pull_requests: true,
        approvals: true,
        permissions: true,
    };

    fn forge(&self) -> HostedForge {
        connect(self.host.config())
    }

    fn push(&mut self, branch: &str, onto: &str) -> CommitId {
        let commit = self.host.author().commit(self.host.author().tip(onto), "file");
        match self.numbers.get(branch) {
            Some(&number) => self.host.update(number, branch, commit),
            None => self.host.push(&[(branch, commit)]),
        }
        commit
    }

    fn change_required_checks(&mut self) {
        self.host.protect(BASE, &CHECKS, true);
    }

    fn report(&mut self, commit: CommitId, _attempt: u32, statuses: &[Status]) {
        for (check, &status) in CHECKS.iter().zip(statuses) {
            self.host.report(commit, check, status);
        }
    }

    fn runs(&mut self, commit: CommitId) -> usize {
        self.host.triggers().iter().filter(|push| **push == (STAGING.into(), commit)).count()
    }

    fn pause(&mut self) {
        std::thread::sleep(std::time::Duration::from_millis(30));
    }

    fn act(&mut self, branch: &str, act: Act<'_>) {
        match act {
            Act::Open { target } => {
                self.numbers.insert(branch.into(), self.host.open(branch, target));
            }
            Act::Close => self.host.close(self.numbers[branch]),
            Act::Land => self.host.push(&[(BASE, self.host.author().tip(branch).unwrap())]),
            Act::Approve => self.host.approve(self.numbers[branch]),
            Act::Label => self.host.label(self.numbers[branch]),
        }
    }

    fn comments(&mut self, branch: &str) -> usize {
        self.host.page(self.numbers[branch]).comments.len()
    }
}

pub(crate) fn the_forge_keeps_the_contract<H: Host>() {
    let folder = tempfile::tempdir().unwrap();
    let puppet = Hosted { host: H::new(folder.path()), numbers: BTreeMap::new() };
    pollster::block_on(forge::check(puppet));
}
