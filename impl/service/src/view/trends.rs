//! Waits, throughput and flakes over time.

use serde::Deserialize;
use serde_json::{Value, json};
use stackwright_core::Millis;
use stackwright_node::EntryState;
use stackwright_store::{Finish, SqlStore, StoreError};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;

/// The most entries that one request reads.
const MAX_ENTRIES: usize = 20_000;

/// How far back to look.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Span {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

impl Span {
    /// The length of a period, and how many there are.
    fn periods(self) -> (Millis, u64) {
        match self {
            Self::Hour => (2 * MINUTE, 30),
            Self::Day => (HOUR, 24),
            Self::Week => (6 * HOUR, 28),
            Self::Month => (24 * HOUR, 30),
        }
    }
}

/// The least value that at least this many in a hundred do not exceed.
pub(super) fn percentile(values: &mut [Millis], percent: usize) -> Option<Millis> {
    let rank = (values.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(*values.select_nth_unstable(rank).1)
}

fn summary(finishes: &[Finish]) -> Value {
    let ended = |state| finishes.iter().filter(move |it| it.state == state);
    let merged = || ended(EntryState::Merged);
    let mut waits = Vec::from_iter(merged().map(|it| it.at.saturating_sub(it.queued_at)));
    json!({
        "merged": waits.len(),
        "ejected": ended(EntryState::Ejected).count(),
        "removed": ended(EntryState::Removed).count(),
        "flaky": merged().filter(|it| it.flaky).count(),
        "median_wait": percentile(&mut waits, 50),
        "p95_wait": percentile(&mut waits, 95),
    })
}

pub(crate) fn trends(
    store: &SqlStore,
    base: Option<&str>,
    span: Span,
    now: Millis,
) -> Result<Value, StoreError> {
    let (step, count) = span.periods();
    let first = (now / step + 1).saturating_sub(count) * step;
    let mut finishes = store.finishes(base, first, MAX_ENTRIES)?;
    finishes.reverse();
    let cut_at = finishes.first().filter(|_| finishes.len() == MAX_ENTRIES).map(|it| it.at);
    let period = |index| {
        let at = first + index * step;
        let [start, end] = [at, at + step].map(|time| finishes.partition_point(|it| it.at < time));
        let mut period = summary(&finishes[start..end]);
        period["at"] = json!(at);
        period
    };
    let periods = Value::from_iter((0..count).map(period));
    Ok(json!({ "step": step, "cut_at": cut_at, "total": summary(&finishes), "periods": periods }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_values() {
        assert_eq!(percentile(&mut [], 50), None);
        assert_eq!(percentile(&mut [9, 1, 5], 50), Some(5));
        assert_eq!(percentile(&mut [9, 1, 5], 95), Some(9));
        assert_eq!(percentile(&mut Vec::from_iter(1..=100), 95), Some(95));
    }
}
