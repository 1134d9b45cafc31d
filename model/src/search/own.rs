//! What a search keeps, for each state and in all, while it judges added properties.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::Branch;
use crate::action::Action;
use crate::own::{Observed, Observer, Reads, UnknownBranch};
use crate::property::Property;
use crate::world::{Setting, World};

/// The past of one state.
#[derive(Clone)]
pub(super) struct Past {
    pub(super) observer: Observer,
    /// Where the world keeps its ended jobs, this is one that took the same steps and forgets them.
    /// Only that can come back to an earlier state.
    pub(super) forgetful: Option<World>,
    /// Whether that one could take the last step, which it cannot if it is about a forgotten job.
    has_followed: bool,
    depth: u32,
    /// The fingerprints of an earlier state on its path, without its past and with it.
    anchor: Option<(u64, u64)>,
}

impl Past {
    pub(super) fn new(setting: &Setting, start: &World, kept: Reads) -> Self {
        let forgetful = kept.has(Reads::JOBS).then(|| start.clone());
        Self {
            observer: Observer::new(setting, kept),
            forgetful,
            has_followed: true,
            depth: 0,
            anchor: None,
        }
    }

    pub(super) fn follow(&mut self, setting: &Setting, step: &Action<Branch>) {
        self.has_followed =
            self.forgetful.as_mut().is_some_and(|it| it.apply(setting, step).is_ok());
    }

    /// Takes the next state's fingerprints, and says whether the path has come round to where it
    /// was with a longer past, as it then can for ever. This is Brent's way to find a cycle.
    pub(super) fn is_endless(&mut self, present: u64, whole: u64) -> bool {
        let has_grown = self.anchor.is_some_and(|was| was.0 == present && was.1 != whole);
        self.depth += 1;
        if self.depth.is_power_of_two() {
            self.anchor = Some((present, whole));
        }
        has_grown && self.has_followed
    }
}

/// What added properties have made of every step of a pass.
#[derive(Default)]
pub(super) struct OwnNotes {
    pub(super) broken: BTreeSet<Property>,
    pub(super) seen: BTreeSet<&'static str>,
    pub(super) unknown: BTreeSet<UnknownBranch>,
    pub(super) needs: Reads,
    pub(super) is_endless: bool,
}

/// The same, as threads add to it.
#[derive(Default)]
pub(super) struct OwnTally {
    notes: Mutex<OwnNotes>,
    halted: AtomicBool,
}

impl OwnTally {
    pub(super) fn note(&self, Observed { broken, seen, unknown, needs }: Observed) {
        let needs_more = needs != Reads::default();
        if needs_more || !(broken.is_empty() && seen.is_empty() && unknown.is_empty()) {
            let mut notes = self.notes.lock();
            notes.broken.extend(broken);
            notes.seen.extend(seen);
            notes.unknown.extend(unknown);
            notes.needs = notes.needs | needs;
            self.halted.fetch_or(needs_more, Relaxed);
        }
    }

    pub(super) fn note_endless(&self) {
        self.notes.lock().is_endless = true;
        self.halted.store(true, Relaxed);
    }

    /// Whether it is no use to go on.
    pub(super) fn is_halted(&self) -> bool {
        self.halted.load(Relaxed)
    }

    pub(super) fn take(&self) -> OwnNotes {
        std::mem::take(&mut self.notes.lock())
    }
}
