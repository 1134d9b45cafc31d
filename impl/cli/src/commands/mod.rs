//! The commands, one to a module.

mod completions;

use clap::Subcommand;

use crate::arguments::Globals;
use crate::error::Result;
use crate::output::Output;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    pub(crate) async fn run(self, _globals: &Globals) -> Result<Output> {
        match self {
            Self::Completions(command) => Ok(command.run()),
        }
    }
}
