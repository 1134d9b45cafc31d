//! `serve`: runs the workers, the HTTP API and the dashboard until it is told to stop.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use serde_json::json;
use stackwright_service::{ConfigError, ServeError};

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;

#[derive(Args)]
pub(crate) struct Serve {
    /// The TOML configuration. Options on the command line take precedence
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// Serve HTTP here [default: 127.0.0.1:7480]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// Land only commits on which this passes, run by `sh -c` in a clean checkout
    /// [default: `git config stackwright.check`]
    #[arg(long, value_name = "CMD", value_parser = super::landing::command)]
    check: Option<String>,
    /// Land whatever applies cleanly, and mark it as unchecked
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
}

impl Serve {
    pub(crate) fn run(self, globals: &Globals) -> Result<Output> {
        let mut config = globals.config(self.config.as_deref())?;
        if config.is_hosted() && (self.check.is_some() || self.no_check) {
            let message =
                "a hosted forge runs its own checks, so `--check` and `--no-check` mean nothing";
            return Err(Error::new(Exit::BadInput, "usage", message));
        }

        config.listen = self.listen.unwrap_or(config.listen);
        config.check = self.check.or(config.check);
        config.no_check = self.no_check;
        match stackwright_service::serve(config) {
            Ok(()) => Ok(Output { text: String::new(), json: json!({ "failure": null }) }),
            Err(ServeError::Store(error)) => Err(error.into()),
            Err(ServeError::Port(error)) => Err(error.into()),
            Err(error) => Err(Error::new(Exit::Stopped, "cannot_listen", error)
                .hint("choose another address with `--listen`")),
        }
    }
}

impl From<ConfigError> for Error {
    fn from(cause: ConfigError) -> Self {
        Self::new(Exit::BadInput, "config", &cause).detail("line", cause.line).hint(cause.hint)
    }
}
