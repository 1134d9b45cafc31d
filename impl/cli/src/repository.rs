//! Opens the repository, the store and the ports that a job runs on.

use std::path::Path;

use stackwright_git::refs::{LocalRefs, Location};
use stackwright_node::Checking;
use stackwright_service::{RealNode, Setup, open_store};
use stackwright_store::SqlStore;

use crate::arguments::Globals;
use crate::error::Result;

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

    /// What its nodes are made from.
    pub(crate) fn setup(&self, check: Option<Checking>) -> Setup {
        Setup::local(&self.location, check, &[])
    }

    /// A node for restacks, which creates no store.
    pub(crate) fn restacking_node(&self) -> Result<RealNode> {
        Ok(self.setup(None).restacking_node(self.store_or_none()?)?)
    }

    /// The store, or an empty one in memory if there has never been one.
    pub(crate) fn store_or_none(&self) -> Result<SqlStore> {
        Ok(self.existing_store()?.map_or_else(SqlStore::in_memory, Ok)?)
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
}
