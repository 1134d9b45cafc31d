//! The command that decides whether a commit may land.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Variables that would point git at another repository, or that hold Stackwright's credentials.
const HIDDEN_PREFIXES: [&str; 2] = ["GIT_", "STACKWRIGHT_"];
const HIDDEN_NAMES: [&str; 5] =
    ["GH_TOKEN", "GITEA_TOKEN", "GITHUB_TOKEN", "PGPASSFILE", "PGPASSWORD"];

/// A command that runs through `sh -c` in a clean checkout, and passes by exiting with 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command.
    pub command: String,
    /// How long it may run before it is killed, with every process in its group.
    pub timeout: Duration,
    /// More variables to keep out of its environment.
    pub hidden: Vec<String>,
}

/// The last run on a commit that did not pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// It was killed at its timeout.
    pub timed_out: bool,
    /// What it printed.
    pub log: PathBuf,
}

impl Check {
    /// A check that hides only the usual variables.
    pub fn new(command: impl Into<String>, timeout: Duration) -> Self {
        Self { command: command.into(), timeout, hidden: Vec::new() }
    }

    /// Tells commands apart. Never 0, which stands for no check.
    pub(crate) fn fingerprint(&self) -> u64 {
        let digest = sha1_smol::Sha1::from(&self.command).digest().bytes();
        digest.iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte)).max(1)
    }

    /// Prepares a program that can run a change's code, so it gets no secrets.
    pub(crate) fn program(&self, name: &str) -> Command {
        let mut program = Command::new(name);
        for (variable, _) in std::env::vars_os() {
            let name = variable.to_string_lossy();
            if HIDDEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || HIDDEN_NAMES.contains(&name.as_ref())
                || self.hidden.iter().any(|hidden| *hidden == name)
            {
                program.env_remove(&variable);
            }
        }
        program.stdin(Stdio::null());
        program
    }
}
