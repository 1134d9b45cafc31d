//! When to try again after an error. A restart forgets this, which only costs one early try.

use std::time::{Duration, Instant};

use stackwright_node::PortError;

const SHORTEST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(60);

/// A run of failures.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Retry {
    pub(crate) failures: u32,
    not_before: Option<Instant>,
}

impl Retry {
    pub(crate) fn fail(&mut self, error: &PortError) {
        let own = SHORTEST.saturating_mul(1 << self.failures.min(16)).min(LONGEST);
        let asked = Duration::from_millis(error.retry_after.unwrap_or(0));
        self.not_before = Instant::now().checked_add(own.max(asked));
        self.failures = self.failures.saturating_add(1);
    }

    /// How long it is until the next try.
    pub(crate) fn wait(&self) -> Duration {
        self.not_before
            .map_or(Duration::ZERO, |time| time.saturating_duration_since(Instant::now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_to_a_minute_unless_the_other_side_asks_for_more() {
        let (mut retry, error) = (Retry::default(), PortError::new("down"));
        assert_eq!(retry.wait(), Duration::ZERO);
        retry.fail(&error);
        assert!(retry.wait() <= SHORTEST);
        (0..40).for_each(|_| retry.fail(&error));
        assert!((LONGEST / 2..=LONGEST).contains(&retry.wait()));
        retry.fail(&error.retry_after(3_600_000));
        assert!(retry.wait() > Duration::from_secs(3000));
    }
}
