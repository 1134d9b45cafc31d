//! Opens the repository, the store and the ports that a job runs on.

use std::path::Path;

use stackwright_forge::LocalForge;
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, Location, Refs, RemoteRefs};
use stackwright_git::{Libgit2, Remote};
use stackwright_node::Ports;
use stackwright_service::{SystemClock, open_store};
use stackwright_store::SqlStore;

use crate::arguments::Globals;
use crate::error::Result;

/// What a foreground job runs on.
pub(crate) type JobBackend<G> = Ports<G, SqlStore, LocalForge, SystemClock>;

/// The repository that a command works in.
pub(crate) struct Repository {
    location: Location,
    store_url: Option<String>,
}

impl Repository {
    /// Finds the repository, and changes nothing in it.
    pub(crate) fn open(globals: &Globals) -> Result<Self> {
        let start = match &globals.directory {
            Some(directory) => directory.clone(),
            None => std::env::current_dir().unwrap_or_else(|_| Path::new(".").into()),
        };
        Ok(Self { location: Location::from_environment(start)?, store_url: globals.store.clone() })
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    pub(crate) fn refs(&self) -> Result<LocalRefs> {
        Ok(LocalRefs::at(&self.location)?)
    }

    /// The git port for branches that are on `remote`, or else here.
    pub(crate) fn git(&self, remote: Option<&str>) -> Result<Libgit2<LocalRefs>> {
        let remote = remote.map(|remote| RemoteRefs::new(&self.location, remote)).transpose()?;
        Ok(Libgit2 {
            history: History::at(&self.location)?,
            refs: self.refs()?,
            remote: remote.map(|refs| Box::new(Remote::new(refs)) as Box<dyn Refs + Send>),
        })
    }

    /// Opens the store, and creates it if there has never been one.
    pub(crate) fn store(&self) -> Result<SqlStore> {
        let store = open_store(&self.location, self.store_url.as_deref(), None, true)?;
        Ok(store.expect("a missing store is created"))
    }

    /// Opens the store, unless there has never been one.
    pub(crate) fn existing_store(&self) -> Result<Option<SqlStore>> {
        Ok(open_store(&self.location, self.store_url.as_deref(), None, false)?)
    }

    /// The ports for a job that needs no checks.
    pub(crate) fn unchecked_backend<G>(&self, store: &SqlStore, git: G) -> JobBackend<G> {
        let forge = LocalForge::new(&self.location);
        Ports { git, store: store.clone(), forge, clock: SystemClock }
    }
}
