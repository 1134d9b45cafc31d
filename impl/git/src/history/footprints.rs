//! Remembers which files each trunk commit touches, for a caller that asks about branch after branch.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use git2::Oid;

use super::commit::Commit;
use super::diff;
use super::objects::Objects;

/// How many commits are remembered.
const MAX_COMMITS: usize = 100_000;

/// A commit that touches more files is taken to touch any.
const MAX_FILES: usize = 64;

#[derive(Default)]
pub(super) struct Footprints {
    /// The hashes of each commit's paths, unless it has too many or they could not be read.
    known: RefCell<HashMap<Oid, Option<Vec<u64>>>>,
    has_searched: Cell<bool>,
}

pub(super) fn hash(path: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    hasher.finish()
}

impl Footprints {
    /// Whether a search that begins now should use them. The first may be the only one, and it is
    /// quicker to look for its own files than to list all.
    pub(super) fn pay_off(&self) -> bool {
        self.has_searched.replace(true)
    }

    /// False only if `commit` touches none of the paths with these sorted hashes.
    pub(super) fn may_touch(
        &self,
        objects: &mut Objects<'_>,
        commit: &Commit,
        paths: &[u64],
    ) -> bool {
        let mut known = self.known.borrow_mut();
        if known.len() == MAX_COMMITS {
            known.clear();
        }
        let touched = known.entry(commit.id).or_insert_with(|| {
            let changes = diff::of_commit(objects, commit, None).ok()?;
            (changes.len() <= MAX_FILES).then(|| changes.keys().map(|path| hash(path)).collect())
        });
        touched.as_ref().is_none_or(|all| all.iter().any(|it| paths.binary_search(it).is_ok()))
    }
}
