//! Refs in reftables, which libgit2 cannot read, through the `git` program.
//!
//! git commits a reftable transaction with one rename, so a kill cannot tear it. The kill does
//! leave git's lock behind, and nothing shows whose that is.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use super::listing::Listing;
use super::owner::Patience;
use super::{Location, RefError, RefUpdate, Target, name, program};
use crate::reflog::former_name;
use crate::{Action, CommitId, Move, Reflog};

/// With more names than this, all refs are listed, to keep the command line short.
const MAX_PATTERNS: usize = 256;

fn for_each_ref(location: &Location, format: &str, names: &[String]) -> Result<Vec<u8>, RefError> {
    let patterns = if names.len() <= MAX_PATTERNS { names } else { &[] };
    program::stdout(location.git(&["for-each-ref", "--format", format]).args(patterns))
}

fn listing(location: &Location, patterns: &[String]) -> Result<Listing, RefError> {
    Listing::parse(&for_each_ref(location, "%(objectname)%09%(refname)", patterns)?)
}

pub(super) fn read(
    location: &Location,
    names: &[String],
) -> Result<Vec<Option<CommitId>>, RefError> {
    Ok(listing(location, names)?.values(names))
}

pub(super) fn list(location: &Location, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
    Ok(listing(location, &[prefix.to_owned()])?.under(prefix))
}

/// The names, with each symbolic ref replaced by the ref that it leads to.
pub(super) fn resolve(location: &Location, names: &[String]) -> Result<Vec<String>, RefError> {
    let text = for_each_ref(location, "%(refname)%09%(symref)", names)?;
    let text = String::from_utf8_lossy(&text);
    let pairs = text.lines().filter_map(|line| line.split_once('\t'));
    let links: Vec<_> = pairs.filter(|(_, target)| !target.is_empty()).collect();
    let target = |name: &String| links.iter().find(|link| link.0 == name).map(|l| l.1.to_owned());
    Ok(names.iter().map(|name| target(name).unwrap_or_else(|| name.clone())).collect())
}

/// The ref that `name` leads to, born or not.
pub(super) fn follow(location: &Location, name: &str) -> Result<String, RefError> {
    Ok(symbolic(location, name)?.unwrap_or_else(|| name.to_owned()))
}

pub(super) fn head(location: &Location) -> Result<Option<String>, RefError> {
    symbolic(location, "HEAD")
}

fn symbolic(location: &Location, name: &str) -> Result<Option<String>, RefError> {
    let mut command = location.git(&["symbolic-ref", "--quiet", name]);
    let output = program::output(&mut command)?;
    match output.status.code() {
        Some(0) => Ok(Some(String::from_utf8_lossy(output.stdout.trim_ascii()).into_owned())),
        Some(1) => Ok(None),
        _ => Err(program::failure(&command, &output)),
    }
}

pub(super) fn reflog(location: &Location, name: &str) -> Result<Reflog, RefError> {
    Ok(reflogs(location, &[name.to_owned()])?.pop().unwrap_or_default())
}

pub(super) fn reflogs(location: &Location, names: &[String]) -> Result<Vec<Reflog>, RefError> {
    let mut entries = HashMap::<_, (Vec<_>, Vec<_>)>::new();
    let valid = Vec::from_iter(names.iter().filter(|&it| it == "HEAD" || name::is_valid(it)));
    for names in valid.chunks(MAX_PATTERNS) {
        let format = ["--no-show-signature", "--date=unix", "--format=%H %gD %gs"];
        let mut log = location.git(&["log", "--ignore-missing", "--walk-reflogs"]);
        let text = program::stdout(log.args(format).args(names).arg("--"))?;
        for (hex, rest) in
            String::from_utf8_lossy(&text).lines().filter_map(|it| it.split_once(' '))
        {
            // As in `refs/heads/main@{1700000000}`.
            let (selector, message) = rest.split_once(' ').unwrap_or((rest, ""));
            let (name, time) = selector.split_once("@{").unwrap_or((selector, ""));
            let (moves, former_names) = entries.entry(name.to_owned()).or_default();
            former_names.extend(former_name(message.as_bytes()));
            moves.push(Move {
                from: None,
                to: hex.parse()?,
                action: Action::of(message.as_bytes()),
                seconds: time.trim_end_matches('}').parse().ok(),
            });
        }
    }
    let of = |name| {
        let (moves, former_names) = entries.get(name).cloned().unwrap_or_default();
        Reflog { former_names, ..Reflog::of_moves(moves) }
    };
    Ok(names.iter().map(of).collect())
}

/// git's lock on the shared refs or on this work tree's `HEAD`, if either is taken.
fn taken_lock(location: &Location) -> Option<PathBuf> {
    let locks =
        [location.common_dir(), location.git_dir()].map(|d| d.join("reftable/tables.list.lock"));
    locks.into_iter().find(|lock| lock.exists())
}

/// The command and its input that apply `updates` only if the refs still hold `values`.
pub(super) fn update_ref(
    location: &Location,
    updates: &[RefUpdate],
    values: &[Option<CommitId>],
    reason: &str,
) -> (Command, String) {
    let mut input = String::new();
    for (RefUpdate { name, target, .. }, old) in updates.iter().zip(values) {
        let old_hex = old.unwrap_or(CommitId::ZERO);
        let _infallible = match (target, old) {
            (Target::Set(new), _) => write!(input, "update {name}\0{new}\0{old_hex}\0"),
            (Target::Delete, Some(_)) => write!(input, "delete {name}\0{old_hex}\0"),
            (Target::Delete, None) | (Target::Keep, _) => {
                write!(input, "verify {name}\0{old_hex}\0")
            }
        };
    }
    (updater(location, reason), input)
}

/// `git update-ref`, which reads its orders from its input.
pub(super) fn updater(location: &Location, reason: &str) -> Command {
    let mut command = location.git(&["update-ref", "--stdin", "-z"]);
    if !reason.is_empty() {
        command.args(["-m", reason]);
    }
    configure_writer(&mut command);
    command
}

/// git does not sync refs unless asked to. The transaction runs the hook itself, because git
/// would run it for our own refs too, and with our `flock` held to the end.
pub(super) fn configure_writer(command: &mut Command) {
    program::configure(command, &[("core.fsync", "reference"), ("core.hooksPath", "/dev/null")]);
}

/// Waits until no other writer has the tables.
pub(super) fn await_lock(location: &Location, patience: &mut Patience) -> Result<(), RefError> {
    while let Some(lock) = taken_lock(location) {
        if !patience.wait() {
            return Err(RefError::Locked(lock));
        }
    }
    Ok(())
}
