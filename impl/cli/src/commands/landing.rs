//! What `queue` and `merge` share: how changes land, and the ports that land them.

use std::time::Duration;

use clap::{Args, ValueEnum};
use stackwright_core::Method;
use stackwright_node::{Check, inline};
use stackwright_service::{Refusal, Why, Workshop};

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::repository::Repository;

#[derive(Args)]
pub(crate) struct Landing {
    /// Land only commits on which this passes, run by `sh -c` in a clean checkout
    #[arg(long, value_name = "CMD", value_parser = command)]
    check: Option<String>,
    /// Kill a check that runs for longer, such as 90s or 2h, and count it as failed
    #[arg(long, value_name = "TIME", default_value = "1h", requires = "check")]
    #[arg(alias = "timeout", value_parser = stackwright_service::parse_duration)]
    check_timeout: Duration,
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
    pub(crate) fn check(&self) -> Option<Check> {
        self.check.as_ref().map(|command| Check::new(command, self.check_timeout))
    }

    pub(crate) fn method(&self) -> Method {
        match self.method {
            MethodName::Rebase => Method::Rebase,
            MethodName::Merge => Method::Merge,
            MethodName::Squash => Method::Squash,
        }
    }
}

pub(crate) fn workshop(globals: &Globals, check: Option<Check>) -> Result<Workshop> {
    let repository = Repository::open(globals)?;
    Ok(Workshop::local(repository.location(), repository.store()?, check)?)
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

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let (exit, hint) = match refusal {
            Refusal::NoAnswer(error) => return error.into(),
            Refusal::JobActive { job, .. } => (
                Exit::Stopped,
                Some(format!("run `stackwright resume`, or `stackwright cancel {job}`")),
            ),
            Refusal::Outdated { .. } => {
                (Exit::Stopped, Some("restack the stack, then merge again".into()))
            }
            Refusal::Queued(_) => {
                (Exit::Stopped, Some("take it out with `stackwright queue remove`".into()))
            }
            _ => (Exit::BadInput, None),
        };
        let error = Self::new(exit, refusal.code(), &refusal).untouched("No branch was moved.");
        hint.into_iter().fold(error, Self::hint)
    }
}
