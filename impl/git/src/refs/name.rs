//! Which ref names are accepted.

use std::collections::BTreeSet;

use stackwright_node::OUTCOMES;

use super::{RefError, RefUpdate};

/// Each work tree has its own refs under these prefixes, and they are never packed.
const PER_WORK_TREE: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];

/// The root ref whose reflog keeps commits.
pub(super) const KEEPER: &str = "STACKWRIGHT_HEAD";

/// The longest name, in bytes. A path must still fit after the git directory is put before it.
const MAX_NAME: usize = 2048;

/// The longest part between slashes: a file name of 255 bytes, less `.lock`.
const MAX_PART: usize = 250;

/// Whether this is one of Stackwright's own refs, which no person moves.
pub(super) fn is_private(name: &str) -> bool {
    name.starts_with("refs/stackwright/")
}

pub(super) fn short(name: &str) -> &str {
    name.strip_prefix("refs/heads/").unwrap_or(name)
}

pub(super) fn is_branch(name: &str) -> bool {
    name.starts_with("refs/heads/")
}

/// The rules of `git check-ref-format`, for the refs that all work trees share. libgit2's own
/// check differs from git's: it lets DEL through.
pub(super) fn is_valid(name: &str) -> bool {
    let good_part = |part: &str| {
        (1..=MAX_PART).contains(&part.len()) && !part.starts_with('.') && !part.ends_with(".lock")
    };
    let bad_byte =
        |byte| matches!(byte, 0..=b' ' | 0x7f | b'~' | b'^' | b':' | b'?' | b'*' | b'[' | b'\\');
    name.starts_with("refs/")
        && name.len() <= MAX_NAME
        && !PER_WORK_TREE.iter().any(|prefix| name.starts_with(prefix))
        && !name.ends_with('.')
        && !name.bytes().any(bad_byte)
        && !name.contains("..")
        && !name.contains("@{")
        && name.split('/').all(good_part)
}

/// Refuses a full ref name that git would not accept.
pub fn check(name: &str) -> Result<(), RefError> {
    if is_valid(name) { Ok(()) } else { Err(RefError::InvalidName(name.to_owned())) }
}

pub(super) fn check_prefix(prefix: &str) -> Result<(), RefError> {
    let valid = prefix.ends_with('/') && is_valid(&format!("{prefix}x"));
    if valid { Ok(()) } else { Err(RefError::InvalidName(prefix.to_owned())) }
}

pub(super) fn of(updates: &[RefUpdate]) -> Vec<String> {
    updates.iter().map(|update| update.name.clone()).collect()
}

pub(super) fn check_updates(updates: &[RefUpdate]) -> Result<(), RefError> {
    updates.iter().try_for_each(|update| check(&update.name))?;
    check_distinct(updates.iter().map(|update| update.name.as_str()))
}

pub(super) fn check_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), RefError> {
    let mut seen = BTreeSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(repeated) => Err(RefError::Repeated(repeated.to_owned())),
        None => Ok(()),
    }
}

/// The folders that hold `name`, innermost first, down to the one just below `refs`.
pub(super) fn folders(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(end, _)| &name[..end]).filter(|folder| *folder != "refs")
}

/// The folders of `name` that go when they are empty. git keeps `refs/heads` and its siblings, and
/// every job needs that of the outcome refs.
pub(super) fn prunable_folders(name: &str) -> impl Iterator<Item = &str> {
    let stays = |folder: &str| {
        folder.matches('/').count() < 2
            || OUTCOMES.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    };
    folders(name).filter(move |folder| folder.starts_with("refs/") && !stays(folder))
}
