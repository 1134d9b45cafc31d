//! What decides whether a commit may land in a repository that has no forge to say so.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A command that runs through `sh -c` in a clean checkout, and passes by exiting with 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The command. It may hold a secret, so it is never shown.
    pub command: String,
    /// How long it may run before it is killed, with every process in its group.
    pub timeout: Duration,
    /// More variables to keep out of its environment.
    pub hidden: Vec<String>,
}

impl Check {
    /// How long a check may take, unless someone says otherwise.
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(3600);

    /// A check that hides only the usual variables.
    pub fn new(command: impl Into<String>, timeout: Duration) -> Self {
        Self { command: command.into(), timeout, hidden: Vec::new() }
    }
}

/// What a job's commits must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checking {
    /// This check.
    Command(Check),
    /// Nothing, because the user said so.
    Waived,
}

impl Checking {
    /// The check, unless it was waived.
    pub fn check(&self) -> Option<&Check> {
        match self {
            Self::Command(check) => Some(check),
            Self::Waived => None,
        }
    }
}
