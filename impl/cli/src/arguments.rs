//! The command line, above the commands' own arguments.

use std::path::{Path, PathBuf};

use clap::{Args, Parser, ValueHint};
use stackwright_service::{Config, ConfigError};

use crate::commands::Command;

const EXIT_CODES: &str = "Exit codes:
  0  done
  1  stopped for a reason that needs a person
  2  bad input
  3  the outcome is not known yet, so run the command again";

/// Restacks branches and runs merge queues without losing work.
#[derive(Parser)]
#[command(name = "stackwright", version, after_help = EXIT_CODES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) globals: Globals,
}

/// The options that every command takes, before or after its name.
#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// Work in the repository that holds this folder
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) directory: Option<PathBuf>,
    /// Keep jobs here, such as at a postgres:// URL [default: SQLite in the git directory]
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) store: Option<String>,
    /// Print one JSON document, also on failure
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl Globals {
    /// The service's configuration, over which these options take precedence.
    pub(crate) fn config(&self, file: Option<&Path>) -> Result<Config, ConfigError> {
        let mut config = Config::load(file)?;
        config.repository = self.directory.clone().or(config.repository);
        config.store = self.store.clone().map(Into::into).or(config.store);
        Ok(config)
    }
}

/// Whether a command line that could not be parsed has `--json` among its options.
pub(crate) fn asks_for_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}
