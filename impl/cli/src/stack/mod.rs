//! Which branches form a stack, and in which order.

mod authors;
mod branches;
mod discovery;
mod holders;
mod layers;

mod order;
mod shared;
mod splits;
mod stale;
mod strangers;

use clap::Args;
use stackwright_core::Plan;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, branch_ref, branch_refs, inline};

pub(crate) use discovery::{Forest, Found};
pub(crate) use order::{check_order, check_trunk};

use crate::error::{Error, Exit, Result};

/// How a command is told its stack.
#[derive(Args)]
pub(crate) struct StackArguments {
    /// The trunk, then each layer from the bottom up [default: the current branch's stack]
    #[arg(value_name = "BRANCH")]
    branches: Vec<String>,
    /// The trunk of the current branch's stack [default: the shared branch that it was built on]
    #[arg(long, value_name = "BRANCH", conflicts_with = "branches")]
    pub(crate) trunk: Option<String>,
}

impl StackArguments {
    /// The stack, if its branches were listed. On a remote, `origin/main` is its own `main`.
    pub(crate) fn listed(&self, remote: Option<&str>) -> Result<Option<Plan>> {
        let short = |name: &String| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned();
        let mut branches: Vec<_> = self.branches.iter().map(short).collect();
        let Some(trunk) = branches.first_mut() else { return Ok(None) };
        *trunk = as_on_remote(trunk, remote).to_owned();
        branch_refs(&branches)
            .iter()
            .try_for_each(|name| stackwright_git::refs::check_name(name))?;
        Ok(Some(Plan::stack(branches)?))
    }
}

fn as_on_remote<'a>(trunk: &'a str, remote: Option<&str>) -> &'a str {
    remote.and_then(|remote| trunk.strip_prefix(remote)?.strip_prefix('/')).unwrap_or(trunk)
}

/// A trunk's tip here. It is only ever read, so a remote-tracking branch will do.
pub(crate) fn trunk_tip(refs: &LocalRefs, trunk: &str) -> Result<Option<CommitId>> {
    let tips = refs.read(&[branch_ref(trunk), format!("refs/remotes/{trunk}")])?;
    Ok(tips.into_iter().flatten().next())
}

fn unknown_branch(branch: &str, remote: Option<&str>) -> Error {
    let error = |message| Error::new(Exit::BadInput, "unknown_branch", message);
    match remote {
        None => error(inline(format!("there is no branch `{branch}`"))),
        Some(remote) => error(inline(format!("there is no branch `{branch}` on {remote}")))
            .hint("push it first if it is new, or list the layers without it if it has merged"),
    }
    .detail("branch", branch)
}
