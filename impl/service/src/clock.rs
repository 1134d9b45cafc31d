//! This machine's time and randomness.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use stackwright_core::Millis;
use stackwright_node::Clock;

/// The system's clock, and its randomness.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Millis {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        elapsed.as_millis().try_into().unwrap_or(Millis::MAX)
    }

    fn nonce(&self) -> u64 {
        // The system seeds each thread's keys, and no two `RandomState`s share them.
        RandomState::new().hash_one(())
    }
}
