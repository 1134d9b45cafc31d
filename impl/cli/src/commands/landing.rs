//! What `queue` and `merge` share: how changes are judged, and how they land.

use std::time::Duration;

use clap::{Args, ValueEnum};
use stackwright_core::Method;
use stackwright_node::{Check, Checking, inline};
use stackwright_service::{Why, repository_check};

use crate::error::{Error, Result};
use crate::repository::Repository;

#[derive(Args)]
pub(crate) struct Landing {
    /// Land only commits on which this passes, run by `sh -c` in a clean checkout
    /// [default: `git config stackwright.check`]
    #[arg(long, value_name = "CMD", value_parser = command)]
    check: Option<String>,
    /// Land whatever applies cleanly, and mark it as unchecked
    #[arg(long, conflicts_with_all = ["check", "check_timeout"])]
    no_check: bool,
    /// Kill a check that runs for longer, such as 90s or 2h, and count it as failed [default: 1h]
    #[arg(long, value_name = "TIME")]
    #[arg(alias = "timeout", value_parser = stackwright_service::parse_duration)]
    check_timeout: Option<Duration>,
    /// How a change is put on its base
    #[arg(long, value_enum, default_value = "rebase")]
    method: MethodName,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    /// Replay its commits
    Rebase,
    /// Join it with a merge commit
    Merge,
    /// Make it one commit
    Squash,
}

/// An empty command passes, and is most likely a shell variable that was not set.
pub(crate) fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text.to_owned()) }
}

impl Landing {
    /// What the command line says of the check, or else what the repository does.
    pub(crate) fn checking(&self, repository: &Repository) -> Result<Option<Checking>> {
        let timeout = self.check_timeout.unwrap_or(Check::USUAL_TIMEOUT);
        let check = match &self.check {
            _ if self.no_check => return Ok(Some(Checking::Waived)),
            Some(command) => Some(Check::new(command, timeout)),
            None => repository_check(repository.location(), timeout)?,
        };
        Ok(check.map(Checking::Command))
    }

    /// Whether the command line says anything of the check.
    pub(crate) fn is_given(&self) -> bool {
        self.no_check || self.check.is_some()
    }

    pub(crate) fn method(&self) -> Method {
        match self.method {
            MethodName::Rebase => Method::Rebase,
            MethodName::Merge => Method::Merge,
            MethodName::Squash => Method::Squash,
        }
    }
}

/// The repository's check, for a job that has none.
pub(crate) fn default_checking(repository: &Repository) -> Result<Option<Checking>> {
    Ok(repository_check(repository.location(), Check::USUAL_TIMEOUT)?.map(Checking::Command))
}

/// Points to the log of the check behind an error, if there is one.
pub(crate) fn with_log(error: Error, why: &Why) -> Error {
    match &why.log {
        Some(log) => {
            error.detail("log", &**log).hint(inline(format!("the check's output is in {log}")))
        }
        None => error,
    }
}
