//! The hosted repository's refs, reached with git.

use std::sync::Arc;

use data_encoding::BASE64;
use stackwright_engine::{PortError, branch_ref};
use stackwright_git::CommitId;
use stackwright_git::refs::{
    Lease, Location, RefError, RefUpdate, Refs, RemoteRefs, Target, Transacted,
};

use crate::api::Api;
use crate::{HostedForge, Secret};

/// Git allows no colon in a branch's name, so this collides with none.
const FORK_PREFIX: &str = "pull:";

/// The name that stands for the branch of a pull request from a fork.
pub(crate) fn fork_branch(number: u64) -> String {
    format!("{FORK_PREFIX}{number}")
}

pub(crate) fn fork_number(branch: &str) -> Option<u64> {
    branch.strip_prefix(FORK_PREFIX)?.parse().ok().filter(|&number| fork_branch(number) == branch)
}

/// The ref at which the forge mirrors a fork's branch.
fn mirror(name: &str) -> Option<String> {
    let number = fork_number(name.strip_prefix("refs/heads/")?)?;
    Some(format!("refs/pull/{number}/head"))
}

/// What git needs to reach the repository.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GitAccess {
    /// The address to clone. It holds no credentials.
    pub url: String,
    /// Variables that authenticate one run of git. An App's token expires, so do not keep them.
    pub environment: Vec<(&'static str, Secret)>,
}

fn git_access(api: &Api) -> Result<GitAccess, PortError> {
    let url = format!("{}.git", api.addresses.web);
    let password = BASE64.encode(format!("x-access-token:{}", api.token()?.expose()).as_bytes());
    let environment = [
        ("GIT_TERMINAL_PROMPT", "0".to_owned()),
        ("GIT_CONFIG_COUNT", "2".to_owned()),
        ("GIT_CONFIG_KEY_0", format!("http.{url}.extraHeader")),
        ("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {password}")),
        // git would send the header on to wherever it is redirected.
        ("GIT_CONFIG_KEY_1", "http.followRedirects".to_owned()),
        ("GIT_CONFIG_VALUE_1", "false".to_owned()),
    ];
    Ok(GitAccess { url, environment: environment.map(|(name, text)| (name, Secret(text))).into() })
}

fn remote(api: &Api, location: &Location) -> Result<RemoteRefs, RefError> {
    let access = git_access(api)
        .map_err(|error| RefError::Git { command: "login".into(), message: error.to_string() })?;
    let remote = RemoteRefs::new(location, &access.url)?;
    let variables = access.environment.iter();
    Ok(variables.fold(remote, |remote, (name, value)| remote.with_env(name, value.expose())))
}

/// Deletes a branch if it is still at `tip`. Neither forge's REST API takes a lease, and without
/// one a push at the last moment would be lost. A branch that the forge will not give up stays.
pub(crate) fn delete_branch(api: &Api, branch: &str, tip: CommitId) -> Result<(), PortError> {
    // git pushes only from a repository, though a deletion needs nothing in it.
    let empty = tempfile::tempdir()?;
    git2::Repository::init_bare(empty.path())?;
    let delete =
        RefUpdate { name: branch_ref(branch), lease: Lease::At(tip), target: Target::Delete };
    remote(api, &Location::discover(empty.path())?)?.transact(&[delete], "merged")?;
    Ok(())
}

/// The repository's refs, for [`Libgit2::remote`](stackwright_engine::Libgit2::remote).
///
/// Reading a ref fetches its commit. The branch of a pull request from a fork can be read and
/// verified, at `refs/pull/NUMBER/head`, but not moved.
pub struct HostedRefs {
    api: Arc<Api>,
    location: Location,
}

impl HostedForge {
    /// What git needs to reach the repository.
    pub fn git_access(&self) -> Result<GitAccess, PortError> {
        git_access(&self.api)
    }

    /// The repository's refs. Commits are fetched into, and pushed from, the repository at
    /// `location`, which may start empty.
    pub fn refs(&self, location: &Location) -> HostedRefs {
        HostedRefs { api: Arc::clone(&self.api), location: location.clone() }
    }
}

impl Refs for HostedRefs {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        let names = names.iter().map(|name| mirror(name).unwrap_or_else(|| name.clone()));
        remote(&self.api, &self.location)?.fetch(&names.collect::<Vec<_>>())
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        remote(&self.api, &self.location)?.list(prefix)
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let mut updates = updates.to_vec();
        for update in &mut updates {
            match (mirror(&update.name), update.target) {
                (None, _) => {}
                (Some(name), Target::Keep) => update.name = name,
                (Some(name), Target::Set(_) | Target::Delete) => {
                    return Ok(Transacted::Refused(format!("{name} belongs to a fork")));
                }
            }
        }
        remote(&self.api, &self.location)?.transact(&updates, reason)
    }

    /// The forge holds no locks of ours.
    fn recover(&self) -> Result<(), RefError> {
        Ok(())
    }
}
