//! The commands, one to a module.

mod cancel;
mod completions;
mod doctor;
mod jobs;
mod landing;
mod merge;
mod move_branch;
mod queue;
mod queue_run;
mod report;
mod restack;
mod resume;
mod serve;
mod status;
mod store;
mod sync;
mod undo;

use clap::Subcommand;

use crate::arguments::Globals;
use crate::error::Result;
use crate::output::Output;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Rebase a stack of branches onto its trunk, and move all of them or none
    Restack(restack::Restack),
    /// Fetch, move the trunk forward, take in others' commits, drop landed layers and restack
    Sync(sync::Sync),
    /// Put a branch, and all that is above it, on another
    Move(move_branch::Move),
    /// Draw a stack, with each layer's health
    Status(status::Status),
    /// List the jobs and their states
    Jobs(jobs::Jobs),
    /// Finish every unfinished job
    Resume,
    /// Give up an unfinished job
    Cancel(cancel::Cancel),
    /// Put back the branches of a restack, a sync or a move, unless they have moved since
    Undo(undo::Undo),
    /// Land a prefix of a stack, one layer at a time
    Merge(merge::Merge),
    /// Queue branches, and test and land them in batches
    Queue(queue::Queue),
    /// Run the queue as a service, with an HTTP API and a live dashboard
    Serve(serve::Serve),
    /// Check the service's set-up, and change nothing
    Doctor(doctor::Doctor),
    /// Carry on after the store was lost, replaced or damaged
    Store(store::Store),
    /// Print the history of some jobs, anonymised, for a bug report
    Report(report::Report),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        match self {
            Self::Restack(command) => command.run(globals).await,
            Self::Sync(command) => command.run(globals).await,
            Self::Move(command) => command.run(globals).await,
            Self::Status(command) => command.run(globals).await,
            Self::Jobs(command) => command.run(globals).await,
            Self::Resume => resume::run(globals).await,
            Self::Cancel(command) => command.run(globals).await,
            Self::Undo(command) => command.run(globals).await,
            Self::Merge(command) => command.run(globals).await,
            Self::Queue(command) => command.run(globals).await,
            Self::Serve(command) => command.run(globals),
            Self::Doctor(command) => command.run(globals),
            Self::Store(command) => command.run(globals).await,
            Self::Report(command) => command.run(globals).await,
            Self::Completions(command) => Ok(command.run()),
        }
    }
}
