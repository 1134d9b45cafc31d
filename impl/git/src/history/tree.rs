//! Tree objects, handled in their stored form so that untouched entries are only copied.

use std::cmp::Ordering;
use std::sync::Arc;

use git2::{ObjectType, Oid};

use super::error::{HistoryError, Limit, Result};
use super::objects::Objects;

const ID_LENGTH: usize = 20;
const KIND_BITS: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;
pub(super) const FOLDER: u32 = 0o040_000;

/// What a name in a tree stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) mode: u32,
    pub(super) id: Oid,
}

impl Entry {
    /// Regular file, symbolic link, submodule or folder.
    pub(super) fn kind(self) -> u32 {
        self.mode & KIND_BITS
    }

    pub(super) fn is_regular(self) -> bool {
        self.kind() == REGULAR
    }

    pub(super) fn is_submodule(self) -> bool {
        self.kind() == SUBMODULE
    }

    pub(super) fn append_to(self, tree: &mut Vec<u8>, name: &[u8]) {
        tree.extend(format!("{:o} ", self.mode).as_bytes());
        tree.extend(name);
        tree.push(0);
        tree.extend(self.id.as_bytes());
    }
}

/// One stored entry with its name.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) name: &'a [u8],
    /// The whole row as stored.
    pub(super) bytes: &'a [u8],
    /// As git reads it.
    mode: u32,
    /// Whether git would write the mode as it is stored. Old trees hold 100664 and 040000.
    is_canonical: bool,
}

impl PartialEq for Row<'_> {
    fn eq(&self, other: &Self) -> bool {
        if self.is_canonical && other.is_canonical {
            return self.bytes == other.bytes;
        }
        (self.mode, self.name_and_id()) == (other.mode, other.name_and_id())
    }
}

impl Row<'_> {
    pub(super) fn is_folder(&self) -> bool {
        self.mode & KIND_BITS == FOLDER
    }

    pub(super) fn entry(&self) -> Result<Entry> {
        let id = Oid::from_bytes(&self.bytes[self.bytes.len() - ID_LENGTH..])?;
        Ok(Entry { mode: self.mode, id })
    }

    fn name_and_id(&self) -> &[u8] {
        &self.bytes[self.bytes.len() - ID_LENGTH - 1 - self.name.len()..]
    }

    /// Copies it into a new tree, as git would write it.
    pub(super) fn append_to(&self, tree: &mut Vec<u8>) {
        if self.is_canonical {
            tree.extend_from_slice(self.bytes);
        } else {
            tree.extend(format!("{:o} ", self.mode).as_bytes());
            tree.extend(self.name_and_id());
        }
    }

    /// git's order, in which a folder's name ends with a slash. A file and a folder never tie.
    fn order(&self, name: &[u8], is_folder: bool) -> Ordering {
        let shared = self.name.len().min(name.len());
        let next =
            |name: &[u8], is_folder: bool| name.get(shared).copied().or(is_folder.then_some(b'/'));
        self.name[..shared]
            .cmp(&name[..shared])
            .then_with(|| next(self.name, self.is_folder()).cmp(&next(name, is_folder)))
    }
}

/// A tree's stored form. An absent tree reads as an empty one.
pub(super) struct Tree(Option<(Oid, Arc<[u8]>)>);

impl Tree {
    pub(super) fn read(objects: &mut Objects<'_>, id: Option<Oid>) -> Result<Self> {
        id.map(|id| Ok((id, objects.read(id, ObjectType::Tree)?))).transpose().map(Self)
    }

    /// Its id, if this is its stored form.
    pub(super) fn id_if_stored_as(&self, data: &[u8]) -> Option<Oid> {
        self.0.as_ref().filter(|(_, stored)| **stored == *data).map(|&(id, _)| id)
    }

    pub(super) fn rows(&self) -> Result<Vec<Row<'_>>> {
        self.0.as_ref().map_or(Ok(Vec::new()), |(id, data)| rows(*id, data))
    }
}

pub(super) fn rows(id: Oid, mut data: &[u8]) -> Result<Vec<Row<'_>>> {
    let mut rows: Vec<Row<'_>> = Vec::with_capacity(data.len() / 32);
    while !data.is_empty() {
        // Merging trees that are out of order would write a wrong one.
        let row = first_row(data)
            .filter(|row| {
                rows.last().is_none_or(|last| last.order(row.name, row.is_folder()).is_lt())
            })
            .ok_or(HistoryError::Malformed { id, expected: "tree" })?;
        data = &data[row.bytes.len()..];
        rows.push(row);
    }
    Ok(rows)
}

fn first_row(data: &[u8]) -> Option<Row<'_>> {
    let (mode, start, is_canonical) = match data {
        [b'1', b'0', b'0', b'6', b'4', b'4', b' ', ..] => (REGULAR | 0o644, 7, true),
        [b'4', b'0', b'0', b'0', b'0', b' ', ..] => (FOLDER, 6, true),
        _ => {
            let space = data.iter().take(8).position(|&byte| byte == b' ')?;
            let stored = data[..space]
                .iter()
                .try_fold(0, |mode, &digit| Some(mode << 3 | char::from(digit).to_digit(8)?))?;
            (canonical(stored), space + 1, canonical(stored) == stored && data[0] != b'0')
        }
    };
    let length = data[start..].iter().position(|&byte| byte == 0)?;
    let bytes = data.get(..start + length + 1 + ID_LENGTH)?;
    Some(Row { name: &bytes[start..start + length], bytes, mode, is_canonical })
}

/// git reads only the kind, and the owner's execute bit of a regular file.
fn canonical(mode: u32) -> u32 {
    match mode & KIND_BITS {
        REGULAR if mode & 0o100 == 0 => REGULAR | 0o644,
        REGULAR => REGULAR | 0o755,
        kind @ (FOLDER | LINK) => kind,
        _ => SUBMODULE,
    }
}

pub(super) fn find<'a>(rows: &[Row<'a>], name: &[u8], is_folder: bool) -> Option<Row<'a>> {
    rows.binary_search_by(|row| row.order(name, is_folder)).ok().map(|position| rows[position])
}

/// Walks several trees in step. Yields each name's row in some tree, and its row in every tree.
pub(super) fn align<'a, const N: usize>(
    mut trees: [&[Row<'a>]; N],
) -> impl Iterator<Item = (Row<'a>, [Option<Row<'a>>; N])> {
    std::iter::from_fn(move || {
        let order = |a: &Row<'_>, b: &Row<'_>| {
            if a == b { Ordering::Equal } else { a.order(b.name, b.is_folder()) }
        };
        let least = *trees.iter().filter_map(|rows| rows.first()).min_by(|a, b| order(a, b))?;
        let rows = trees.each_mut().map(|rows| {
            let (first, rest) =
                rows.split_first().filter(|(first, _)| order(first, &least).is_eq())?;
            *rows = rest;
            Some(*first)
        });
        Some((least, rows))
    })
}

pub(super) fn write(objects: &mut Objects<'_>, data: &[u8]) -> Result<Oid> {
    objects.write(ObjectType::Tree, data)
}

/// The folder, or else the file, at `path`.
pub(super) fn look_up(
    objects: &mut Objects<'_>,
    root: Oid,
    path: &[u8],
    is_folder: bool,
) -> Result<Option<Entry>> {
    let mut entry = Entry { mode: FOLDER, id: root };
    let mut names = path.split(|&byte| byte == b'/').peekable();
    while let Some(name) = names.next() {
        let tree = Tree::read(objects, Some(entry.id))?;
        let Some(row) = find(&tree.rows()?, name, is_folder || names.peek().is_some()) else {
            return Ok(None);
        };
        entry = row.entry()?;
    }
    Ok(Some(entry))
}

/// Sets or removes the files at the given paths, which must be sorted and distinct.
///
/// A file and a folder may end up sharing a name. The merge that follows reports that.
pub(super) fn edit(
    objects: &mut Objects<'_>,
    root: Oid,
    edits: &[(&[u8], Option<Entry>)],
) -> Result<Oid> {
    let data = edited(objects, Some(root), edits, 0)?;
    write(objects, &data)
}

fn edited(
    objects: &mut Objects<'_>,
    id: Option<Oid>,
    edits: &[(&[u8], Option<Entry>)],
    depth: usize,
) -> Result<Vec<u8>> {
    Limit::TreeDepth.check(depth)?;
    let tree = Tree::read(objects, id)?;
    let rows = tree.rows()?;
    let mut rows = rows.iter().peekable();
    let mut data = Vec::new();
    for group in edits.chunk_by(|a, b| first_step(a.0) == first_step(b.0)) {
        let (name, is_folder) = first_step(group[0].0);
        while let Some(row) = rows.next_if(|row| row.order(name, is_folder).is_lt()) {
            row.append_to(&mut data);
        }
        let old =
            rows.next_if(|row| row.order(name, is_folder).is_eq()).map(Row::entry).transpose()?;
        if is_folder {
            let inner: Vec<_> =
                group.iter().map(|&(path, entry)| (&path[name.len() + 1..], entry)).collect();
            let inner = edited(objects, old.map(|old| old.id), &inner, depth + 1)?;
            if !inner.is_empty() {
                Entry { mode: FOLDER, id: write(objects, &inner)? }.append_to(&mut data, name);
            }
        } else if let Some(entry) = group[0].1 {
            entry.append_to(&mut data, name);
        }
    }
    rows.for_each(|row| row.append_to(&mut data));
    Ok(data)
}

/// A path's first name, and whether that is a folder.
fn first_step(path: &[u8]) -> (&[u8], bool) {
    path.iter().position(|&byte| byte == b'/').map_or((path, false), |slash| (&path[..slash], true))
}

/// A path's folder, empty at the top, and its last name.
pub(super) fn split_path(path: &[u8]) -> (&[u8], &[u8]) {
    path.iter()
        .rposition(|&byte| byte == b'/')
        .map_or((&[], path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// The folders that hold `path`, innermost first, without the top one.
pub(super) fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len()).rev().filter(|&end| path[end] == b'/').map(|end| &path[..end])
}

pub(super) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}
