//! The hosted repository's refs, reached with git.

use std::sync::Arc;

use pollster::block_on;
use stackwright_git::refs::{Location, RefError, Refs, RemoteRefs};
use stackwright_node::{CommitId, Lease, PortError, RefUpdate, Target, Transacted, branch_ref};

use crate::api::Api;
use crate::{HostedForge, mirror};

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
fn pull_ref(name: &str) -> Option<String> {
    let number = fork_number(name.strip_prefix("refs/heads/")?)?;
    Some(format!("refs/pull/{number}/head"))
}

/// The repository, for one run of git: an App's token expires.
fn connect(api: &Api, location: &Location) -> Result<RemoteRefs, RefError> {
    let login = block_on(api.git_login())
        .map_err(|error| RefError::Git { command: "login".into(), message: error.to_string() })?;
    let url = format!("{}.git", api.addresses.web);
    let (header, login) =
        (format!("http.{url}.extraHeader"), format!("Authorization: {}", login.expose()));
    let mut settings = vec![
        (header.as_str(), login.as_str()),
        // git would send the header on to wherever it is redirected.
        ("http.followRedirects", "false"),
        // If the token is refused, git must not go on as whoever runs the service.
        ("credential.helper", ""),
    ];
    if api.addresses.is_loopback {
        settings.push(("http.proxy", ""));
    }
    let mut remote = RemoteRefs::new(location, &url)?
        .with_env("GIT_TERMINAL_PROMPT", "0")
        .with_env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (index, (key, value)) in settings.into_iter().enumerate() {
        remote = remote
            .with_env(format!("GIT_CONFIG_KEY_{index}"), key)
            .with_env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    Ok(remote)
}

/// Every call of git to the forge goes through here, so that one which hangs is noticed.
pub(crate) fn with_remote<T>(
    api: &Api,
    location: &Location,
    call: impl FnOnce(RemoteRefs) -> Result<T, RefError>,
) -> Result<T, RefError> {
    let remote = connect(api, location)?;
    api.git_calls.during(api.http.transport.uptime(), || call(remote))
}

/// Deletes a branch if it is still at `tip`. Neither forge's REST API takes a lease, and without
/// one a push at the last moment would be lost. A branch that the forge will not give up stays.
pub(crate) fn delete_branch(api: &Api, branch: &str, tip: CommitId) -> Result<(), PortError> {
    let delete =
        RefUpdate { name: branch_ref(branch), lease: Lease::At(tip), target: Target::Delete };
    without_mirror(api, |remote| remote.transact(&[delete], "merged")).map(drop)
}

/// git pushes only from a repository, though some requests need nothing in it.
pub(crate) fn without_mirror<T>(
    api: &Api,
    call: impl FnOnce(RemoteRefs) -> Result<T, RefError>,
) -> Result<T, PortError> {
    let empty = tempfile::tempdir()?;
    git2::Repository::init_bare(empty.path())?;
    Ok(with_remote(api, &Location::kept_at(empty.path())?, call)?)
}

/// The repository's refs, for [`Libgit2::new`](stackwright_git::Libgit2::new).
///
/// Reading a ref fetches its commit. The branch of a pull request from a fork can be read and
/// verified, at `refs/pull/NUMBER/head`, but not moved.
pub struct HostedRefs {
    api: Arc<Api>,
    location: Location,
}

impl HostedForge {
    /// The repository's refs. Commits are fetched into, and pushed from, the repository at
    /// `location`, which may start empty.
    pub fn refs(&self, location: &Location) -> HostedRefs {
        HostedRefs { api: Arc::clone(&self.api), location: location.clone() }
    }
}

impl Refs for HostedRefs {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        let names = names.iter().map(|name| pull_ref(name).unwrap_or_else(|| name.clone()));
        let names = Vec::from_iter(names);
        let tips = with_remote(&self.api, &self.location, |remote| remote.fetch(&names))?;
        mirror::remember(&self.location, &names, &tips)?;
        Ok(tips)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        with_remote(&self.api, &self.location, |remote| remote.list(prefix))
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let mut updates = updates.to_vec();
        for update in &mut updates {
            match (pull_ref(&update.name), update.target) {
                (None, _) => {}
                (Some(name), Target::Keep) => update.name = name,
                (Some(name), Target::Set(_) | Target::Delete) => {
                    return Ok(Transacted::Refused(format!("{name} belongs to a fork")));
                }
            }
        }
        with_remote(&self.api, &self.location, |remote| remote.transact(&updates, reason))
    }

    /// The forge holds no locks of ours.
    fn recover(&self) -> Result<(), RefError> {
        Ok(())
    }
}
