//! This machine's time and randomness.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use stackwright_core::Millis;
use stackwright_node::{Clock, Timer};

use crate::Wakeup;

/// The system's clock, and its randomness.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Millis {
        millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    fn nonce(&self) -> u64 {
        // The system seeds each thread's keys, and no two `RandomState`s share them.
        RandomState::new().hash_one(())
    }
}

/// The system's clock, with waits that block the thread.
#[derive(Clone)]
pub struct SystemTimer {
    /// What ends its waits.
    pub wakeup: Wakeup,
    started: Instant,
}

impl SystemTimer {
    pub(crate) fn new(wakeup: Wakeup) -> Self {
        Self { wakeup, started: Instant::now() }
    }
}

impl Clock for SystemTimer {
    fn now(&self) -> Millis {
        SystemClock.now()
    }

    fn nonce(&self) -> u64 {
        SystemClock.nonce()
    }
}

impl Timer for SystemTimer {
    fn uptime(&self) -> Millis {
        millis(self.started.elapsed())
    }

    fn wakeups(&self) -> u64 {
        self.wakeup.count()
    }

    fn wake(&self) {
        self.wakeup.wake();
    }

    fn is_stopped(&self) -> bool {
        self.wakeup.is_stopped()
    }

    async fn wait(&self, heard: u64, limit: Millis) {
        self.wakeup.wait(heard, Duration::from_millis(limit));
    }

    async fn sleep(&self, limit: Millis) {
        self.wakeup.sleep(Duration::from_millis(limit));
    }
}

pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}
