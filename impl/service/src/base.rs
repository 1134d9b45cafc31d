//! The base of a queue whose base nobody named.

use std::collections::HashSet;

use stackwright_git::refs::Refs;
use stackwright_git::{canonical_branch, find_trunk};
use stackwright_node::{CommitId, PortError, Store, branch_ref, inline};

use crate::RealNode;

/// Why a person must name the base.
#[derive(Debug, thiserror::Error)]
pub enum NoBase {
    /// Nothing says which branch is the trunk.
    #[error("cannot tell which branch is the trunk")]
    NoTrunk,
    /// The trunk is only a remote-tracking branch, which no landing can move.
    #[error("the trunk is `{}/{}`, and it has no local branch to land on", inline(.remote), inline(.trunk))]
    OnlyOn {
        /// Its name there.
        trunk: String,
        /// The remote.
        remote: String,
    },
    /// Landing the branch on the trunk would bring along a long-lived branch's work.
    #[error("`{}` holds commits of `{}` that `{}` lacks", inline(.branch), inline(.on), inline(.trunk))]
    BuiltOn {
        /// The branch that was to be queued.
        branch: String,
        /// The long-lived branch.
        on: String,
        /// The trunk.
        trunk: String,
    },
}

/// The trunk, unless one of these branches was built on another long-lived branch.
pub async fn default_base(node: &RealNode, branches: &[String]) -> Result<String, PortError> {
    let (history, refs) = node.ports.git.local();
    let found = find_trunk(refs, None)?.ok_or(NoBase::NoTrunk)?;
    let (trunk, local) = (found.branch, refs.list("refs/heads/")?);
    let tip_of = |name: String| local.iter().find(|(full, _)| *full == name).map(|it| it.1);
    if let (Some(remote), None) = (found.only_on, tip_of(branch_ref(&trunk))) {
        return Err(NoBase::OnlyOn { trunk, remote }.into());
    }

    let long_lived = node.ports.long_lived.clone().with_names(node.ports.store.bases().await?);
    let tracking = refs.list("refs/remotes/")?;
    let named = local.iter().chain(&tracking).filter_map(|(full, tip)| {
        let tracked = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        Some((full.strip_prefix("refs/heads/").or_else(tracked)?, *tip))
    });
    // The local trunk may lag behind the one that a branch was started from.
    let (trunks, others): (Vec<_>, Vec<_>) =
        named.filter(|(name, _)| long_lived.contains(name)).partition(|(name, _)| *name == trunk);
    let tips = |branches: &[(&str, CommitId)]| Vec::from_iter(branches.iter().map(|it| it.1));
    let shared: HashSet<_> = history.lines(&tips(&trunks), &tips(&others))?.into_iter().collect();
    if shared.is_empty() {
        return Ok(trunk);
    }

    let mut topics = Vec::new();
    for branch in branches {
        let name = canonical_branch(refs, branch)?;
        let tip = tip_of(branch_ref(&name)).filter(|_| !long_lived.contains(&name));
        topics.extend(tip.map(|tip| (branch.as_str(), tip)));
    }
    let lines = history.lines(&tips(&trunks), &tips(&topics))?;
    let Some(&commit) = lines.iter().find(|commit| shared.contains(commit)) else {
        return Ok(trunk);
    };
    let holder = |branches: &[(&str, CommitId)]| -> Result<_, PortError> {
        for &(name, tip) in branches {
            if history.lines(&tips(&trunks), &[tip])?.contains(&commit) {
                return Ok(name.to_owned());
            }
        }
        unreachable!("the commit came from one of their lines")
    };
    Err(NoBase::BuiltOn { branch: holder(&topics)?, on: holder(&others)?, trunk: trunk.clone() }
        .into())
}
