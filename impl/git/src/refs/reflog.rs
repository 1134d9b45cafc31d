//! Reflog files.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::disk::{self, AtPath};
use super::intent::Change;
use super::settings::Settings;
use super::{RefError, name};
use crate::reflog::former_name;
use crate::{Action, CommitId, Move, Reflog};

/// The reason on one line, as git squeezes it.
pub(super) fn one_line(reason: &str) -> String {
    let words = reason.split(|c: char| c.is_ascii_whitespace() || c == '\0');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// What follows the two ids in a line.
pub(super) fn entry(settings: &Settings, reason: &str) -> Result<String, RefError> {
    let reason = one_line(reason);
    let separator = if reason.is_empty() { "" } else { "\t" };
    Ok(format!("{}{separator}{reason}", settings.signature()?))
}

/// The same entry for another reason.
pub(super) fn with_reason(entry: &str, reason: &str) -> String {
    format!("{}\t{reason}", entry.split_once('\t').map_or(entry, |(signature, _)| signature))
}

pub(super) fn line(change: &Change, entry: &str) -> String {
    let [old, new] = [change.old, change.new].map(|id| id.unwrap_or(CommitId::ZERO));
    format!("{old} {new} {entry}\n")
}

/// Appends `line` to the reflog of `name` under `dir`, if git would keep one. After a crash
/// (`again`), the line or a first part of it may be there already.
pub(super) fn append(
    settings: &Settings,
    dir: &Path,
    name: &str,
    line: &str,
    again: bool,
) -> Result<(), RefError> {
    let path = dir.join("logs").join(name);
    let mut log = match File::options().append(true).open(&path).if_present(&path) {
        Ok(Some(log)) => log,
        Err(error) if !path.is_dir() => return Err(error),
        _ if !settings.starts_reflog(name) => return Ok(()),
        _ => {
            disk::remove_empty_tree(&path);
            settings.disk.open(&path, File::options().append(true).create(true))?
        }
    };
    let mut rest = line.as_bytes();
    if again {
        // The ref has been locked since, so the line can only be the last. No earlier line looks
        // like it there, because that one would end at the old value.
        let text = fs::read(&path).at(&path)?;
        let last = text.split_inclusive(|byte| *byte == b'\n').next_back().unwrap_or_default();
        rest = rest.strip_prefix(last).unwrap_or(rest);
    }
    log.write_all(rest).at(&path)
}

pub(super) fn delete(common_dir: &Path, name: &str) -> Result<(), RefError> {
    let logs = common_dir.join("logs");
    if disk::remove_file(&logs.join(name))? {
        let _not_empty =
            name::prunable_folders(name).try_for_each(|f| fs::remove_dir(logs.join(f)));
    }
    Ok(())
}

/// `dir` is the common git directory or, for `HEAD`, a work tree's own.
pub(super) fn read(dir: &Path, name: &str) -> Result<Reflog, RefError> {
    let path = dir.join("logs").join(name);
    let text = if path.is_dir() { None } else { fs::read(&path).if_present(&path)? };
    let text = text.unwrap_or_default();
    let id = |hex: Option<&[u8]>| {
        str::from_utf8(hex?).ok()?.parse::<CommitId>().ok().filter(|&id| id != CommitId::ZERO)
    };
    let mut former_names = Vec::new();
    let entries = text.rsplit(|byte| *byte == b'\n').filter_map(|line| {
        let mut parts = line.splitn(2, |byte| *byte == b'\t');
        let time = parts.next()?.rsplit(|byte| *byte == b' ').nth(1);
        let message = parts.next().unwrap_or_default();
        former_names.extend(former_name(message));
        Some(Move {
            from: id(line.get(..40)),
            to: id(line.get(41..81))?,
            action: Action::of(message),
            seconds: time.and_then(|time| str::from_utf8(time).ok()?.parse().ok()),
        })
    });
    let reflog = Reflog::of_moves(entries);
    Ok(Reflog { former_names, ..reflog })
}
