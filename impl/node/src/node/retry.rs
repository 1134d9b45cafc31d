//! When to try again after an error. A restart forgets this, which only costs one early try.

use stackwright_core::Millis;

use crate::{PortError, Timer};

const SHORTEST: Millis = 125;
const LONGEST: Millis = 60_000;

/// A run of failures.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retry {
    /// How many there have been.
    pub failures: u32,
    /// An uptime.
    not_before: Millis,
}

impl Retry {
    /// Counts a failure.
    pub fn fail(&mut self, error: &PortError, timer: &impl Timer) {
        self.not_before = timer.uptime().saturating_add(delay(self.failures, error));
        self.failures = self.failures.saturating_add(1);
    }

    /// How long it is until the next try.
    pub fn wait(&self, timer: &impl Timer) -> Millis {
        self.not_before.saturating_sub(timer.uptime())
    }
}

fn delay(failures: u32, error: &PortError) -> Millis {
    (SHORTEST << failures.min(16)).min(LONGEST).max(error.retry_after.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_to_a_minute_unless_the_other_side_asks_for_more() {
        let error = PortError::new("down");
        assert_eq!([0, 1, 40].map(|failures| delay(failures, &error)), [125, 250, 60_000]);
        assert_eq!(delay(40, &error.retry_after(3_600_000)), 3_600_000);
    }
}
