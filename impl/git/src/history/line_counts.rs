//! Compares changes by the lines that they add and remove, wherever in a file those are. That takes
//! no merge, and so also works where one would conflict.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use git2::{ObjectType, Oid};

use super::diff::{Change, Changes};
use super::error::Result;
use super::objects::Objects;
use super::tree::Entry;

/// The hash of each line of a file.
fn lines(objects: &mut Objects<'_>, file: Oid) -> Result<Vec<u64>> {
    let text = objects.read(file, ObjectType::Blob)?;
    Ok(text.split(|&byte| byte == b'\n').map(|line| FixedState::default().hash_one(line)).collect())
}

/// The versions that are regular files, with -1 for the old one and 1 for the new.
fn sides(change: &Change) -> impl Iterator<Item = (Oid, i64)> {
    let side =
        |(entry, sign): (Option<Entry>, _)| Some((entry.filter(|it| it.is_regular())?.id, sign));
    [(change.old, -1), (change.new, 1)].into_iter().filter_map(side)
}

/// A number that is the same for two changes of the same lines, and opposite for a revert.
pub(super) fn checksum(objects: &mut Objects<'_>, changes: &Changes) -> Result<i64> {
    let mut total = 0_i64;
    for (file, sign) in changes.values().flat_map(sides) {
        let sum = match objects.line_sums.get(&file) {
            Some(&sum) => sum,
            None => lines(objects, file)?.into_iter().fold(0, i64::wrapping_add_unsigned),
        };
        objects.line_sums.insert(file, sum);
        total = total.wrapping_add(sum.wrapping_mul(sign));
    }
    Ok(total)
}

/// How many more of each line a file has after a change.
fn gains(objects: &mut Objects<'_>, change: &Change) -> Result<HashMap<u64, i64>> {
    let mut gains = HashMap::new();
    for (file, sign) in sides(change) {
        lines(objects, file)?.into_iter().for_each(|line| *gains.entry(line).or_default() += sign);
    }
    gains.retain(|_, gain| *gain != 0);
    Ok(gains)
}

/// Whether `whole` adds every line that `part` adds, and removes every one that it removes. Never if
/// `part` only moves lines.
pub(super) fn includes(objects: &mut Objects<'_>, whole: &Changes, part: &Changes) -> Result<bool> {
    for (path, change) in part {
        let Some(theirs) = whole.get(path) else { return Ok(false) };
        let (ours, theirs) = (gains(objects, change)?, gains(objects, theirs)?);
        let is_matched = |(line, gain): (&u64, &i64)| {
            theirs.get(line).is_some_and(|it| it * gain.signum() >= gain.abs())
        };
        if ours.is_empty() || !ours.iter().all(is_matched) {
            return Ok(false);
        }
    }
    Ok(true)
}
