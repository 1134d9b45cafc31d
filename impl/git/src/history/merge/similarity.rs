//! Pairs deleted files with added ones by git's measure, so that both see the same renames.
//!
//! libgit2 scores files differently, and would part with `git rebase` near the threshold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};

use git2::{ObjectType, Oid};

use super::file::is_binary;
use crate::history::diff::Changes;
use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree::{Entry, split_path};

const IDENTICAL: usize = 60_000;
const SIMILAR: usize = IDENTICAL / 2;
/// Files that keep their name are paired early if they score this much.
const SIMILAR_NAMESAKE: usize = IDENTICAL * 3 / 4;
const CANDIDATES_PER_FILE: usize = 4;

/// New paths by old path.
pub(super) type Renames<'a> = BTreeMap<&'a [u8], &'a [u8]>;

type Files<'a> = BTreeMap<&'a [u8], Entry>;

/// Finds the renames among `changes`. Edited ones are sought only for old paths that are `relevant`.
/// Among equally good pairs, paths that are late lose.
pub(super) fn find<'a>(
    objects: &mut Objects<'_>,
    changes: &'a Changes,
    relevant: impl Fn(&[u8]) -> bool,
    is_late: impl Fn(&[u8]) -> bool,
) -> Result<Renames<'a>> {
    let empty = Oid::hash_object(ObjectType::Blob, &[])?;
    let mut search = Search::default();
    for (path, change) in changes {
        match (change.old, change.new) {
            (Some(old), None) if old.id != empty => search.deleted.insert(path, old),
            (None, Some(new)) if new.id != empty => search.added.insert(path, new),
            _ => None,
        };
    }
    if search.deleted.keys().any(|path| relevant(path)) {
        search.pair_identical(&is_late);
        search.pair_namesakes(objects, &relevant)?;
        search.deleted.retain(|path, _| relevant(path));
        search.pair_similar(objects, &is_late)?;
    }
    Ok(search.renames)
}

#[derive(Default)]
struct Search<'a> {
    deleted: Files<'a>,
    added: Files<'a>,
    renames: Renames<'a>,
}

impl<'a> Search<'a> {
    fn pair(&mut self, old: &'a [u8], new: &'a [u8]) {
        if self.deleted.contains_key(old) && self.added.remove(new).is_some() {
            self.deleted.remove(old);
            self.renames.insert(old, new);
        }
    }

    fn pair_identical(&mut self, is_late: impl Fn(&[u8]) -> bool) {
        let mut by_content: HashMap<_, VecDeque<&[u8]>> = HashMap::new();
        for (path, entry) in in_turn(&self.deleted, &is_late) {
            by_content.entry((entry.id, entry.kind())).or_default().push_back(path);
        }
        for (new, entry) in in_turn(&self.added, &is_late) {
            let Some(sources) = by_content.get_mut(&(entry.id, entry.kind())) else { continue };
            // git looks at a hundred copies for one of the same name.
            let namesake = sources.iter().take(100).position(|old| same_name(old, new));
            if let Some(old) = sources.remove(namesake.unwrap_or(0)) {
                self.pair(old, new);
            }
        }
    }

    fn pair_namesakes(
        &mut self,
        objects: &mut Objects<'_>,
        relevant: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let added = by_unique_name(&self.added);
        for (name, deleted) in by_unique_name(&self.deleted) {
            let (Some((old, before)), Some(&Some((new, after)))) = (deleted, added.get(name))
            else {
                continue;
            };
            if relevant(old)
                && Profile::of(objects, before)?.score(&Profile::of(objects, after)?)
                    >= SIMILAR_NAMESAKE
            {
                self.pair(old, new);
            }
        }
        Ok(())
    }

    fn pair_similar(
        &mut self,
        objects: &mut Objects<'_>,
        is_late: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let pairs = self.deleted.len().saturating_mul(self.added.len());
        if pairs == 0 || pairs > objects.settings().rename_limit.saturating_pow(2) {
            return Ok(());
        }
        let sources =
            self.deleted.iter().map(|(&path, &entry)| Ok((path, Profile::of(objects, entry)?)));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let mut candidates = Vec::new();
        for (new, entry) in in_turn(&self.added, is_late) {
            let profile = Profile::of(objects, entry)?;
            let scored = sources.iter().map(|(old, source)| (source.score(&profile), *old));
            let similar = scored.filter(|&(score, _)| score >= SIMILAR);
            let mut best: Vec<_> = similar
                .map(|(score, old)| (Reverse((score, same_name(old, new))), new, old))
                .collect();
            best.sort_unstable();
            candidates.extend(best.into_iter().take(CANDIDATES_PER_FILE));
        }
        candidates.sort_by_key(|&(rank, ..)| rank);
        for (_, new, old) in candidates {
            self.pair(old, new);
        }
        Ok(())
    }
}

fn in_turn<'a>(files: &Files<'a>, is_late: impl Fn(&[u8]) -> bool) -> Vec<(&'a [u8], Entry)> {
    let mut files: Vec<_> = files.iter().map(|(&path, &entry)| (path, entry)).collect();
    files.sort_by_cached_key(|&(path, _)| is_late(path));
    files
}

fn same_name(a: &[u8], b: &[u8]) -> bool {
    split_path(a).1 == split_path(b).1
}

/// Each last name with its file, or with `None` if several files bear it.
fn by_unique_name<'a>(files: &Files<'a>) -> BTreeMap<&'a [u8], Option<(&'a [u8], Entry)>> {
    let mut names = BTreeMap::new();
    for (&path, &entry) in files {
        names
            .entry(split_path(path).1)
            .and_modify(|file| *file = None)
            .or_insert(Some((path, entry)));
    }
    names
}

/// How many of a file's bytes lie in chunks of each hash. A chunk is a line, or 64 bytes of one.
#[derive(Default)]
struct Profile {
    size: usize,
    /// Sorted by hash.
    chunks: Vec<(u32, usize)>,
}

impl Profile {
    fn of(objects: &mut Objects<'_>, entry: Entry) -> Result<Self> {
        if !entry.is_regular() {
            return Ok(Self::default());
        }
        let content = objects.read(entry.id, ObjectType::Blob)?;
        let is_text = !is_binary(&content);
        let mut chunks = BTreeMap::new();
        let (mut low, mut high, mut length) = (0u32, 0u32, 0);
        for (at, &byte) in content.iter().enumerate() {
            if is_text && byte == b'\r' && content.get(at + 1) == Some(&b'\n') {
                continue;
            }
            (low, high) =
                (((low << 7) ^ (high >> 25)).wrapping_add(byte.into()), (high << 7) ^ (low >> 25));
            length += 1;
            if length == 64 || byte == b'\n' || at + 1 == content.len() {
                *chunks.entry(low.wrapping_add(high.wrapping_mul(0x61)) % 107_927).or_default() +=
                    length;
                (low, high, length) = (0, 0, 0);
            }
        }
        Ok(Self { size: content.len(), chunks: chunks.into_iter().collect() })
    }

    /// The shared part of the larger file, out of [`IDENTICAL`].
    fn score(&self, other: &Self) -> usize {
        let (smaller, larger) = (self.size.min(other.size), self.size.max(other.size));
        if smaller == 0 || smaller * 2 < larger {
            return 0;
        }
        let mut others = other.chunks.iter().peekable();
        let mut shared = 0;
        for &(hash, bytes) in &self.chunks {
            while others.next_if(|other| other.0 < hash).is_some() {}
            shared += others.next_if(|other| other.0 == hash).map_or(0, |other| other.1.min(bytes));
        }
        (shared as u64 * IDENTICAL as u64 / larger as u64) as usize
    }
}
