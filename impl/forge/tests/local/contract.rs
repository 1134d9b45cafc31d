//! The suite that every forge must pass.

use std::time::Duration;

use stackwright_contract::forge::{self, Capabilities, Puppet};
use stackwright_core::Status;
use stackwright_forge::LocalForge;
use stackwright_node::{CommitId, JobSpec};

use crate::repository::Repository;

/// Counts its run, waits to be given an exit code, and exits with it.
const CHECK: &str = r#"echo >> "$OUT/$STACKWRIGHT_COMMIT"
    code="$OUT/$STACKWRIGHT_COMMIT-$STACKWRIGHT_ATTEMPT"
    until test -s "$code"; do sleep 0.01; done
    exit "$(cat "$code")""#;

struct Local {
    repository: Repository,
    command: String,
    pushes: u32,
}

impl Puppet for Local {
    type Forge = LocalForge;

    const CAPABILITIES: Capabilities = Capabilities {
        several_checks: false,
        pull_requests: false,
        approvals: false,
        permissions: false,
    };

    fn forge(&self) -> LocalForge {
        self.repository.forge()
    }

    fn job(&self) -> JobSpec {
        self.repository.job(&self.command, Duration::from_secs(600))
    }

    fn push(&mut self, branch: &str, onto: &str) -> CommitId {
        self.pushes += 1;
        let commit = format!("commit-tree -m {} -p {onto} {onto}^{{tree}}", self.pushes);
        let commit = self.repository.git(&commit);
        self.repository.git(&format!("branch -f {branch} {commit}"));
        commit.parse().unwrap()
    }

    fn change_required_checks(&mut self) {
        self.command.push_str("; :");
    }

    fn report(&mut self, commit: CommitId, attempt: u32, statuses: &[Status]) {
        let code = if statuses == [Status::Passed] { "0" } else { "1" };
        std::fs::write(self.repository.path(&format!("{commit}-{attempt}")), code).unwrap();
    }

    fn runs(&mut self, commit: CommitId) -> usize {
        self.repository.lines(&commit.to_string())
    }

    fn pause(&mut self) {
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn the_local_forge_keeps_the_contract() {
    let repository = Repository::new();
    repository.commit("file", "");
    pollster::block_on(forge::check(Local { repository, command: CHECK.into(), pushes: 0 }));
}
