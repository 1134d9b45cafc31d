//! Keeps the list of a command's living tasks, so that all can be killed at once.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::ptrace::Task;
use crate::run::{Ending, LINGER};

#[derive(Default)]
pub(super) struct Tree {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    tasks: BTreeSet<Task>,
    phase: Phase,
    is_dying: bool,
    ending: Option<Ending>,
}

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    Running,
    Lingering,
    Closed,
}

impl State {
    fn kill(&mut self, ending: Option<Ending>) {
        self.is_dying = true;
        self.ending = self.ending.or(ending);
        self.tasks.iter().for_each(|task| task.kill());
    }
}

impl Tree {
    /// Whether the task is new, or `None` if the tree is dying and the task must not run on.
    pub(super) fn admit(&self, task: Task) -> Option<bool> {
        let mut state = self.lock();
        if state.is_dying {
            task.kill();
            return None;
        }
        Some(state.tasks.insert(task))
    }

    pub(super) fn forget(&self, task: Task) {
        self.lock().tasks.remove(&task);
    }

    /// A parent cannot tidy up after a child that dies first: its next change to a file stops it.
    pub(super) fn kill(&self, ending: Ending) {
        self.lock().kill(Some(ending));
    }

    /// Why the command was killed, if it was.
    pub(super) fn ending(&self) -> Option<Ending> {
        self.lock().ending
    }

    pub(super) fn start_lingering(&self) {
        self.enter(Phase::Lingering);
    }

    pub(super) fn close(&self) {
        self.enter(Phase::Closed);
    }

    /// Kills the tree when its time is up. Returns then, or when the tree is closed.
    pub(super) fn enforce(&self, limit: Duration) {
        let mut state = self.lock();
        let phases = [
            (Phase::Running, limit, Some(Ending::TimedOut(limit))),
            (Phase::Lingering, LINGER, None),
        ];
        for (phase, limit, ending) in phases {
            let waited =
                self.changed.wait_timeout_while(state, limit, |state| state.phase == phase);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            if state.phase == phase {
                return state.kill(ending);
            }
        }
    }

    fn enter(&self, phase: Phase) {
        self.lock().phase = phase;
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
