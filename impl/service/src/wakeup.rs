//! Wakes the threads that are waiting for something to do.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

#[derive(Default)]
struct State {
    count: u64,
    stopped: bool,
}

/// Wakes waiting threads. It only ever saves time: each of them also looks for work by itself.
#[derive(Clone, Default)]
pub struct Wakeup(Arc<(Mutex<State>, Condvar)>);

impl Wakeup {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn wake(&self) {
        self.state().count += 1;
        self.0.1.notify_all();
    }

    /// Asks every thread that listens to this wake-up to finish.
    pub fn stop(&self) {
        self.state().stopped = true;
        self.0.1.notify_all();
    }

    /// Makes SIGINT and SIGTERM stop this wake-up. A second signal ends the process at once.
    pub fn stop_on_signals(&self) -> std::io::Result<()> {
        let (wakeup, mut signals) = (self.clone(), Signals::new([SIGINT, SIGTERM])?);
        let listen = move || {
            for signal in &mut signals {
                if wakeup.is_stopped() {
                    let _never_returns = emulate_default_handler(signal);
                }
                wakeup.stop();
            }
        };
        std::thread::Builder::new().spawn(listen).map(drop)
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.state().stopped
    }

    /// Read before looking for work, so that a wake-up during the look is not missed.
    pub(crate) fn count(&self) -> u64 {
        self.state().count
    }

    /// Waits until there have been more than `heard` wake-ups or it is stopped, at most for `limit`.
    pub(crate) fn wait(&self, heard: u64, limit: Duration) {
        let quiet = |state: &mut State| state.count == heard && !state.stopped;
        drop(self.0.1.wait_timeout_while(self.state(), limit, quiet));
    }

    /// Waits out `limit` whatever wake-ups come, unless it is stopped.
    pub(crate) fn sleep(&self, limit: Duration) {
        drop(self.0.1.wait_timeout_while(self.state(), limit, |state| !state.stopped));
    }
}
