//! The real ports, and making a node on them for each of a process's threads.

use std::time::Duration;

use stackwright_core::{Hardened, Host, Millis};
use stackwright_forge::{ForgeError, LocalForge, QueueTurn};
use stackwright_git::history::{History, HistoryError};
use stackwright_git::refs::{LocalRefs, Location, RefError};
use stackwright_git::{Libgit2, long_lived};
use stackwright_hosted::HostedForge;
use stackwright_node::{Check, Checking, LongLived, Node, NodeConfig, Platform, PortError, Ports};
use stackwright_store::{SqlStore, StoreError};

use crate::clock::millis;
use crate::upgrade::import_jobs;
use crate::{AnyForge, SystemTimer, Wakeup};

/// How soon another process's work is noticed. This process's own wakes it.
const LOCAL_POLL: Millis = 500;

/// libgit2, SQL, a real forge and the system's clock. Every call blocks, the async ones too.
pub struct Real;

/// A node on the real ports.
pub type RealNode = Node<Real>;

impl Platform for Real {
    type Git = Libgit2<LocalRefs>;
    type Store = SqlStore;
    type Forge = AnyForge;
    type Clock = SystemTimer;
    type Protocol = Hardened;

    /// Waiting longer for a lock, a remote or a passphrase would only try a person's patience.
    fn is_lasting(error: &PortError) -> bool {
        let cause = &error.cause;
        let of_refs = |cause: &RefError| {
            !matches!(
                cause,
                RefError::Git { .. }
                    | RefError::Unconfirmed(_)
                    | RefError::MissingCommit { .. }
                    | RefError::Io { .. }
                    | RefError::Libgit2(_)
            )
        };
        let of_history = |cause: &HistoryError| !matches!(cause, HistoryError::Missing(_));
        cause.downcast_ref().is_some_and(of_refs)
            || cause.downcast_ref().is_some_and(of_history)
            || cause.downcast_ref().is_some_and(|cause: &StoreError| !cause.is_transient())
            || cause.is::<ForgeError>()
    }
}

/// The check that `stackwright.check` names, if any.
pub fn repository_check(location: &Location, timeout: Duration) -> Result<Option<Check>, RefError> {
    let command = location.config()?.text("stackwright.check");
    Ok(command.filter(|command| !command.trim().is_empty()).map(|it| Check::new(it, timeout)))
}

/// The repository and the forge that all of a process's nodes work on.
#[derive(Clone)]
pub struct Setup {
    /// The repository itself, or the mirror of a hosted one.
    pub(crate) location: Location,
    forge: AnyForge,
    pub(crate) config: NodeConfig,
    pub(crate) timer: SystemTimer,
}

impl Setup {
    /// For a repository's own branches. No check gets the `hidden` variables.
    pub fn local(location: &Location, check: Option<Checking>, hidden: &[String]) -> Self {
        let wakeup = Wakeup::default();
        let timer = SystemTimer::new(wakeup.clone());
        let forge =
            LocalForge::new(location).hiding(hidden.to_vec()).on_result(move || wakeup.wake());
        let check_deadline = LocalForge::CHECK_DEADLINE;
        let config = NodeConfig { host: Host::Atomic, check_deadline, poll: LOCAL_POLL, check };
        Self { location: location.clone(), forge: AnyForge::Local(forge), config, timer }
    }

    pub(crate) fn hosted(
        mirror: Location,
        forge: HostedForge,
        check_timeout: Duration,
        poll: Duration,
    ) -> Self {
        let check_deadline = millis(check_timeout).min(LocalForge::CHECK_DEADLINE);
        let config =
            NodeConfig { host: Host::Unfenced, check_deadline, poll: millis(poll), check: None };
        let timer = SystemTimer::new(Wakeup::default());
        Self {
            forge: AnyForge::Hosted(forge.with_mirror(&mirror)),
            location: mirror,
            config,
            timer,
        }
    }

    /// A node that can run every kind of job.
    pub fn node(&self, store: SqlStore) -> Result<RealNode, PortError> {
        let mut node = self.restacking_node(store)?;
        node.ports.long_lived = long_lived(&node.ports.git.refs)?;
        Ok(node)
    }

    /// A node that is asked to land nothing, and so need not look for the long-lived branches.
    pub fn restacking_node(&self, store: SqlStore) -> Result<RealNode, PortError> {
        let location = &self.location;
        import_jobs(location, &store)?;
        let host = self.forge.hosted().map(|forge| Box::new(forge.refs(location)) as _);
        let git = Libgit2::new(History::at(location)?, LocalRefs::at(location)?, host);
        let (forge, clock) = (self.forge.clone(), self.timer.clone());
        let ports = Ports { git, store, forge, clock, long_lived: LongLived::usual() };
        Ok(Node::new(ports, self.config.clone()))
    }

    /// Keeps processes with another check from running the queue while the result is held.
    pub fn take_queue(&self) -> Result<Option<QueueTurn>, ForgeError> {
        let local = self.forge.local().zip(self.config.check.as_ref());
        local.map(|(forge, check)| forge.take_queue(check)).transpose()
    }
}
