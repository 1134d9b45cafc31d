//! The flags that `restack`, `sync` and `move` share.

use clap::Args;
use serde::{Deserialize, Serialize};

use super::resolving;
use crate::arguments::Globals;
use crate::error::Result;
use crate::output::Output;

#[derive(Args)]
pub(crate) struct Flags {
    /// Show what would move, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Do not ask the pre-rebase hook
    #[arg(long)]
    no_verify: bool,
    /// On a conflict, stop in a work tree where you can resolve it
    #[arg(long, conflicts_with = "dry_run")]
    resolve: bool,
    /// Carry on, once the conflict is resolved and its files are added
    #[arg(long = "continue", conflicts_with_all = ["dry_run", "resolve"])]
    go_on: bool,
    /// Give up resolving. No branch has moved
    #[arg(long, conflicts_with_all = ["dry_run", "resolve", "go_on"])]
    abort: bool,
    /// Push layers that have changed places: their pull requests have the right bases already
    #[arg(long)]
    retargeted: bool,
}

/// How a request is carried out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Options {
    pub(crate) is_dry: bool,
    pub(crate) verifies: bool,
    pub(crate) resolves: bool,
    pub(crate) is_retargeted: bool,
}

impl Flags {
    pub(crate) fn options(&self) -> Options {
        Options {
            is_dry: self.dry_run,
            verifies: !self.no_verify,
            resolves: self.resolve,
            is_retargeted: self.retargeted,
        }
    }

    /// Carries on with the stopped request, or gives it up, if that is what was asked.
    pub(crate) async fn follow_up(&self, globals: &Globals) -> Option<Result<Output>> {
        match (self.go_on, self.abort) {
            (true, _) => Some(resolving::go_on(globals, self.retargeted).await),
            (_, true) => Some(resolving::abort(globals)),
            _ => None,
        }
    }
}
