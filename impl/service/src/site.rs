//! The repository and the forge that all of a process's threads work on.

use std::time::Duration;

use stackwright_core::{Host, Millis};
use stackwright_forge::LocalForge;
use stackwright_git::refs::Location;
use stackwright_hosted::HostedForge;
use stackwright_node::{Check, Checking};

use crate::Bell;
use crate::any_forge::AnyForge;

/// How soon another process's work is noticed. This process's own rings the bell.
const LOCAL_POLL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Site {
    /// The repository itself, or the mirror of a hosted one.
    pub(crate) location: Location,
    /// The forge that new jobs get.
    pub(crate) forge: AnyForge,
    pub(crate) check: Option<Checking>,
    pub(crate) host: Host,
    pub(crate) check_deadline: Millis,
    pub(crate) poll: Duration,
    pub(crate) bell: Bell,
}

impl Site {
    pub(crate) fn local(location: Location, check: Option<Check>) -> Self {
        let bell = Bell::default();
        let listener = bell.clone();
        let forge = LocalForge::new(&location).on_result(move || listener.ring());
        Self {
            location,
            forge: AnyForge::Local(forge),
            check: Some(check.map_or(Checking::Waived, Checking::Command)),
            host: Host::Atomic,
            check_deadline: LocalForge::CHECK_DEADLINE,
            poll: LOCAL_POLL,
            bell,
        }
    }

    pub(crate) fn hosted(
        mirror: Location,
        forge: HostedForge,
        check_timeout: Duration,
        poll: Duration,
    ) -> Self {
        let deadline = check_timeout.as_millis().try_into().unwrap_or(Millis::MAX);
        Self {
            location: mirror,
            forge: AnyForge::Hosted(forge),
            check: None,
            host: Host::Unfenced,
            check_deadline: deadline.min(LocalForge::CHECK_DEADLINE),
            poll,
            bell: Bell::default(),
        }
    }
}
