//! Opens the repository, the store and the ports that a job runs on.

use std::path::Path;

use stackwright_engine::{JobSpec, Libgit2, PortError, Ports, Store};
use stackwright_forge::LocalForge;
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, Location};

use crate::arguments::Globals;
use crate::clock::SystemClock;
use crate::error::{Error, Exit, Result};

/// The repository that a command works in.
pub(crate) struct Repository {
    location: Location,
}

impl Repository {
    /// Finds the repository, and changes nothing in it.
    pub(crate) fn open(globals: &Globals) -> Result<Self> {
        let location = Location::discover(globals.directory.as_deref().unwrap_or(Path::new(".")))?;
        Ok(Self { location })
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// The git port for branches that are on `remote`, or else here.
    pub(crate) fn git(&self, remote: Option<&str>) -> Result<Libgit2<LocalRefs>> {
        if let Some(remote) = remote {
            return Err(Error::new(Exit::BadInput, "usage", format!("cannot reach `{remote}`")));
        }
        Ok(Libgit2 {
            history: History::open(self.location.common_dir())?,
            refs: LocalRefs::open(self.location.git_dir())?,
            remote: None,
        })
    }

    /// The ports for a job, with the check that it was admitted under, if any.
    pub(crate) fn ports<S: Store>(
        &self,
        store: S,
        job: &JobSpec,
    ) -> Result<Ports<Libgit2<LocalRefs>, S, LocalForge, SystemClock>> {
        let unchecked = LocalForge::new(&self.location, None);
        let forge = unchecked.with_check(unchecked.bound(job).map_err(PortError::from)?);
        Ok(Ports { git: self.git(job.remote.as_deref())?, store, forge, clock: SystemClock })
    }
}
