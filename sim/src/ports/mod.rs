//! Everything that workers talk to: a real repository, and a store and a forge in memory, behind the
//! shipped [`Ports`].

mod collection;
#[cfg(test)]
mod contracts;
mod folder;
mod forge;
pub(crate) mod objects;
#[cfg(test)]
mod reconciliation;
mod refs;
mod store;
pub(crate) mod trees;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use git2::Repository;
use stackwright_core::Millis;
use stackwright_git::Libgit2;
use stackwright_git::history::History;
use stackwright_model::Scenario;
use stackwright_node::{Clock, PortError, Ports};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

pub(crate) use folder::Folder;
pub(crate) use forge::SimForge;
use objects::{in_memory, init};
pub(crate) use refs::{Interference, SimRefs, local_ref};
pub(crate) use store::MemoryStore;

/// Where a simulation keeps its repository. Both tiers use libgit2, and make the same commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Tier {
    /// Objects in an in-memory database, and refs in a map.
    Memory,
    /// A bare repository, whose refs the shipped code publishes.
    Disk,
}

/// The host's clock. Every reading is a second later than the last, so no two rewrites are alike.
#[derive(Debug, Default)]
pub(crate) struct HostClock(Cell<u64>);

impl Clock for HostClock {
    fn now(&self) -> Millis {
        // Before any admission, which is what staged commits are dated by.
        (1_650_000_000 + self.nonce()) * 1000
    }

    fn nonce(&self) -> u64 {
        self.0.replace(self.0.get() + 1)
    }
}

pub(crate) struct SimPorts {
    pub(crate) ports: Ports<Libgit2<SimRefs>, MemoryStore, SimForge, HostClock>,
    /// `None` in the memory tier.
    git_dir: Option<PathBuf>,
    /// The users' own clones, which still have what the host has collected.
    clones: Option<Repository>,
}

fn open_history(git_dir: Option<&Path>) -> Result<History, PortError> {
    Ok(History::for_simulation(git_dir.map_or_else(in_memory, Repository::open_bare)?)?)
}

impl SimPorts {
    /// Ports with an empty repository, which is made at `git_dir` if there is one.
    pub(crate) fn new(
        scenario: &Scenario,
        git_dir: Option<PathBuf>,
        exclusive: bool,
    ) -> Result<Self, PortError> {
        if let (Some(git_dir), Some(first)) = (&git_dir, scenario.branches.first())
            && !git_dir.exists()
        {
            init(git_dir, &first.name)?;
        }
        let git = Libgit2::new(
            open_history(git_dir.as_deref())?,
            SimRefs::new(git_dir.as_deref())?,
            None,
        );
        let ports = Ports {
            git,
            store: MemoryStore::new(exclusive),
            forge: SimForge::new(scenario),
            clock: HostClock::default(),
            long_lived: stackwright_node::LongLived::none(),
        };
        Ok(Self { ports, git_dir, clones: None })
    }

    pub(crate) fn repository(&self) -> &Repository {
        self.ports.git.history.repository()
    }

    pub(crate) fn refs(&self) -> &SimRefs {
        &self.ports.git.refs
    }
}
