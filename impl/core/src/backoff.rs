//! The retry deadline that a paced job reserves before it works.

use serde::{Deserialize, Serialize};

/// A duration, or a time since the Unix epoch, in milliseconds.
pub type Millis = u64;

/// When a job may next be worked on.
///
/// Reserving before the work, not after it, keeps a job that crashes its worker out of a tight loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Backoff {
    /// Passes that were reserved and made no progress.
    pub attempts: u8,
    /// The earliest time for the next pass.
    pub not_before: Millis,
}

impl Backoff {
    /// The delay after the first attempt, and between two layers.
    pub const SHORTEST: Millis = 5_000;
    /// The delay stops doubling here.
    pub const LONGEST: Millis = 300_000;

    /// The delay after so many fruitless attempts.
    pub fn delay(attempts: u8) -> Millis {
        (Self::SHORTEST << attempts.min(16)).min(Self::LONGEST)
    }

    pub(crate) fn reserved(self, now: Millis) -> Self {
        Self {
            attempts: self.attempts.saturating_add(1),
            not_before: now.saturating_add(Self::delay(self.attempts)),
        }
    }

    /// A pass that made progress hands its reservation back.
    pub(crate) fn refunded(self) -> Self {
        Self { attempts: self.attempts.saturating_sub(1), not_before: 0 }
    }

    pub(crate) fn until_next_sweep(now: Millis) -> Self {
        Self { attempts: 0, not_before: now.saturating_add(Self::SHORTEST) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_from_five_seconds_to_five_minutes() {
        let reservations = std::iter::successors(Some(Backoff::default()), |b| Some(b.reserved(0)));
        let seconds: Vec<_> = reservations.skip(1).take(300).map(|b| b.not_before / 1000).collect();
        assert_eq!(seconds[..8], [5, 10, 20, 40, 80, 160, 300, 300]);
        assert_eq!(seconds.last(), Some(&300));
    }
}
