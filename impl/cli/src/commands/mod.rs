//! The commands, one to a module.

mod completions;
mod landing;
mod merge;
mod queue;
mod queue_run;
mod serve;

use clap::Subcommand;

use crate::arguments::Globals;
use crate::error::Result;
use crate::output::Output;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Land a prefix of a stack, one layer at a time
    Merge(merge::Merge),
    /// Queue branches, and test and land them in batches
    Queue(queue::Queue),
    /// Run the queue as a service, with an HTTP API and a live dashboard
    Serve(serve::Serve),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        match self {
            Self::Merge(command) => command.run(globals).await,
            Self::Queue(command) => command.run(globals).await,
            Self::Serve(command) => command.run(globals),
            Self::Completions(command) => Ok(command.run()),
        }
    }
}
