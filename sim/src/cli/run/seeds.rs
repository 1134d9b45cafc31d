//! Which seeds `run` takes, and the command that goes on from there.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

/// The end of a range that has none.
pub(super) const NO_END: u64 = u64::MAX;

pub(in crate::cli) fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let range = text.split_once("..").and_then(|(start, end)| {
        let end = if end.trim().is_empty() { NO_END } else { end.trim().parse().ok()? };
        Some(start.trim().parse().ok()?..end)
    });
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected A..B with A below B, such as 0..2000, or A.. for no end")
}

pub(super) fn parse_shard(text: &str) -> Result<(u64, u64), &'static str> {
    text.split_once('/')
        .and_then(|(index, total)| index.trim().parse().ok().zip(total.trim().parse().ok()))
        .filter(|&(index, total)| (1..=total).contains(&index))
        .ok_or("expected I/N with I from 1 to N, such as 1/4")
}

/// It is far below 2^53, so that a reader of JSON whose numbers are doubles gets every seed right.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one(()) >> 16
}

/// This process's command, for the rest of its range, or else for as many seeds again.
pub(super) fn command_to_go_on(range: &Range<u64>, next: u64) -> Option<String> {
    let end = if next < range.end { range.end } else { next.saturating_add(next - range.start) };
    let seeds = if end == NO_END { format!("{next}..") } else { format!("{next}..{end}") };
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = vec!["stackwright-sim".to_owned()];
    while let Some(word) = given.next() {
        match word.split('=').next() {
            Some("--seed" | "--seeds") if word.contains('=') => {}
            Some("--seed" | "--seeds") => _ = given.next(),
            _ => words.push(word),
        }
    }
    words.extend(["--seeds".to_owned(), seeds]);
    shlex::try_join(words.iter().map(String::as_str)).ok().filter(|_| next < end)
}
