//! Durations as users write them.

use std::time::Duration;

/// Reads a positive duration such as `90s` or `1h 30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().map(Duration::from_secs);
    match seconds.or_else(|_| humantime::parse_duration(text)) {
        Ok(Duration::ZERO) => Err("the time must be more than zero".into()),
        Ok(duration) => Ok(duration),
        Err(cause) => Err(format!("expected a time such as `90s` or `1h 30m`: {cause}")),
    }
}
