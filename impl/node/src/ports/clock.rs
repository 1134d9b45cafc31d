//! Time and randomness, which the simulator must control.

use stackwright_core::Millis;

use crate::RarePath;

/// The node's only source of time and randomness.
pub trait Clock {
    /// The time since the Unix epoch. Nodes' clocks need not agree, and can step back.
    fn now(&self) -> Millis;

    /// A number that no other call, in any process, is likely to return.
    fn nonce(&self) -> u64;

    /// Notes that a rare path was taken. Only the simulator listens.
    fn mark(&self, _path: RarePath) {}
}

impl<C: Clock> Clock for &C {
    fn now(&self) -> Millis {
        C::now(self)
    }

    fn nonce(&self) -> u64 {
        C::nonce(self)
    }

    fn mark(&self, path: RarePath) {
        C::mark(self, path);
    }
}

/// Waiting. A wake-up only ever saves time: whoever waits also looks for work by itself.
pub trait Timer: Clock {
    /// The time since the process started. It never steps back.
    fn uptime(&self) -> Millis;

    /// How often [`wake`](Self::wake) has been called. Read it before looking for work, so that a
    /// wake-up during the look is not missed.
    fn wakeups(&self) -> u64;

    /// Wakes whoever waits in this process.
    fn wake(&self);

    /// Whether the process has been asked to finish, which ends every wait.
    fn is_stopped(&self) -> bool;

    /// Waits until there have been more than `heard` wake-ups, at most for `limit`.
    async fn wait(&self, heard: u64, limit: Millis);

    /// Waits out `limit`, whatever wake-ups come.
    async fn sleep(&self, limit: Millis);
}
