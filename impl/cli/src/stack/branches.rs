//! The branches that a stack may be made of or sit on, local and remote-tracking.

use std::collections::HashMap;

use stackwright_git::canonical_branch;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, RESERVED, STAGING_BRANCHES, branch_ref};

use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Branch {
    /// Without `refs/heads/`, or the remote.
    pub(super) name: String,
    /// Where it is, if it is a remote-tracking branch.
    pub(super) remote: Option<String>,
    pub(super) tip: CommitId,
}

impl Branch {
    /// Every branch but aliases and our own.
    pub(super) fn all(refs: &LocalRefs) -> Result<Vec<Self>> {
        let mut branches = Vec::new();
        for (full, tip) in [refs.list("refs/heads/")?, refs.list("refs/remotes/")?].concat() {
            let tracked = full.strip_prefix("refs/remotes/").and_then(|name| name.split_once('/'));
            let (remote, name) = match (tracked, full.strip_prefix("refs/heads/")) {
                (Some((remote, name)), _) => (Some(remote.to_owned()), name),
                (None, Some(name)) => (None, name),
                (None, None) => continue,
            };
            let is_ours =
                name.starts_with(STAGING_BRANCHES) || branch_ref(name).starts_with(RESERVED);
            if !is_ours && name != "HEAD" {
                branches.push(Self { name: name.to_owned(), remote, tip });
            }
        }
        // An alias shares its tip with a branch of another name, so few need following.
        let mut names_at = HashMap::<_, Vec<_>>::new();
        for branch in &branches {
            names_at.entry(branch.tip).or_default().push(branch.name.clone());
        }
        let mut real = Vec::new();
        for branch in branches {
            let may_be_alias = branch.remote.is_none()
                && names_at[&branch.tip].iter().any(|name| *name != branch.name);
            if !may_be_alias || canonical_branch(refs, &branch.name)? == branch.name {
                real.push(branch);
            }
        }
        Ok(real)
    }

    /// As in `main` or `origin/main`.
    pub(super) fn local_name(&self) -> String {
        match &self.remote {
            Some(remote) => format!("{remote}/{}", self.name),
            None => self.name.clone(),
        }
    }

    pub(super) fn full_name(&self) -> String {
        let folder = if self.remote.is_some() { "remotes" } else { "heads" };
        format!("refs/{folder}/{}", self.local_name())
    }
}
