//! Compares the changes that commits make.

use git2::{ObjectType, Oid, Patch};

use super::commit::Commit;
use super::diff::{self, Change, Paths};
use super::error::Result;
use super::line_counts::checksum;
use super::objects::Objects;
use super::tree::Entry;
use super::{History, merge};
use crate::{CommitId, ToOid};

/// How one commit's change compares with another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// They are different work.
    None,
    /// They change some of the same lines, and are not the same.
    Version,
    /// They make the same change.
    Copy,
}

impl History {
    /// Compares the changes of two commits.
    pub fn likeness(&self, old: CommitId, new: CommitId) -> Result<Likeness> {
        let objects = &mut Objects::frequent(self)?;
        let (old, new) = (objects.commit(old.oid())?, objects.commit(new.oid())?);
        Ok(match same_change(objects, &old, &new)? {
            true => Likeness::Copy,
            false if overlap(objects, &new, &old)? => Likeness::Version,
            false => Likeness::None,
        })
    }

    /// Whether the commits from `first` to `last` make a change, and `tip` has it.
    pub(crate) fn has_all_of(
        &self,
        tip: CommitId,
        first: CommitId,
        last: CommitId,
    ) -> Result<bool> {
        let objects = &mut Objects::frequent(self)?;
        let (files, (before, after)) =
            (objects.commit(tip.oid())?.tree, span(objects, first, last)?);
        Ok(before != after && has_change(objects, files, before, after)?)
    }

    /// Whether the commits from `first` to `last` apply to `tip`, and change there every file that
    /// they change at all.
    pub(crate) fn has_none_of(
        &self,
        tip: CommitId,
        first: CommitId,
        last: CommitId,
    ) -> Result<bool> {
        let objects = &mut Objects::frequent(self)?;
        let (files, (before, after)) =
            (objects.commit(tip.oid())?.tree, span(objects, first, last)?);
        let Ok(merged) = merge::trees(objects, before, files, after)?.outcome() else {
            return Ok(false);
        };
        let mut count = |from, to| diff::changes(objects, from, to, None).map(|it| it.len());
        Ok(count(files, merged)? == count(before, after)?)
    }

    /// Whether `tip` has any part of the change that the commits from `first` to `last` make.
    pub(crate) fn has_some_of(
        &self,
        tip: CommitId,
        first: CommitId,
        last: CommitId,
    ) -> Result<bool> {
        let objects = &mut Objects::frequent(self)?;
        let (files, trees) = (objects.commit(tip.oid())?.tree, span(objects, first, last)?);
        Ok(Share::of(objects, files, trees)?.has_some)
    }

    /// Whether two tips have each made some part of one change since they forked.
    pub(crate) fn have_a_change_in_common(&self, one: CommitId, other: CommitId) -> Result<bool> {
        let objects = &mut Objects::frequent(self)?;
        let fork = merge::base_tree(objects, &[one.oid()], other.oid())?;
        let (ours, theirs) = (objects.commit(one.oid())?.tree, objects.commit(other.oid())?.tree);
        Ok(Share::of(objects, ours, (fork, theirs))?.has_some)
    }
}

/// How much of a change some files have.
pub(super) struct Share {
    pub(super) has_some: bool,
    /// They lack a part that would apply with no conflict.
    pub(super) lacks_some: bool,
}

impl Share {
    pub(super) fn of(
        objects: &mut Objects<'_>,
        files: Oid,
        (before, after): (Oid, Oid),
    ) -> Result<Self> {
        let net = diff::changes(objects, before, after, None)?;
        let paths = Paths::new(net.keys().map(Vec::as_slice));
        let theirs = diff::changes(objects, before, files, Some(&paths))?;
        if theirs.is_empty() {
            return Ok(Self { has_some: false, lacks_some: !net.is_empty() });
        }
        Ok(match merge::trees(objects, before, files, after)?.outcome() {
            Ok(merged) => {
                let rest = diff::changes(objects, files, merged, None)?;
                let has_some =
                    rest.len() < net.len() || checksum(objects, &rest)? != checksum(objects, &net)?;
                Self { has_some, lacks_some: !rest.is_empty() }
            }
            Err(_) => Self {
                has_some: net
                    .iter()
                    .any(|(path, it)| theirs.get(path).is_some_and(|other| other.new == it.new)),
                lacks_some: net.keys().any(|path| !theirs.contains_key(path)),
            },
        })
    }
}

/// The trees before and after the commits from `first` to `last`.
fn span(objects: &mut Objects<'_>, first: CommitId, last: CommitId) -> Result<(Oid, Oid)> {
    Ok((objects.commit(first.oid())?.parent_tree(objects)?, objects.commit(last.oid())?.tree))
}

/// Whether replaying `earlier` on the parent of `later` gives the files of `later`.
pub(super) fn same_change(
    objects: &mut Objects<'_>,
    earlier: &Commit,
    later: &Commit,
) -> Result<bool> {
    let (base, onto) = (earlier.parent_tree(objects)?, later.parent_tree(objects)?);
    Ok(merge::trees(objects, base, onto, earlier.tree)?.outcome() == Ok(later.tree))
}

/// Whether `git rebase` takes two commits that make the same change for copies. It compares their
/// patches, context included and white space left out.
pub(super) fn same_patch(objects: &mut Objects<'_>, one: &Commit, other: &Commit) -> Result<bool> {
    let mut patch_of = |commit| -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for change in diff::of_commit(objects, commit, None)?.values() {
            let [old, new] = [change.old, change.new].map(|entry| {
                let file = entry.filter(|it| it.is_regular());
                file.map(|it| objects.read(it.id, ObjectType::Blob)).transpose()
            });
            let (old, new) = (old?.unwrap_or_default(), new?.unwrap_or_default());
            Patch::from_buffers(&old, None, &new, None, None)?.print(&mut |_, _, line| {
                if let Ok(sign @ (b' ' | b'+' | b'-')) = u8::try_from(line.origin()) {
                    let bytes = [&sign].into_iter().chain(line.content());
                    text.extend(bytes.filter(|byte| !byte.is_ascii_whitespace()));
                }
                true
            })?;
        }
        Ok(text)
    };
    Ok(patch_of(one)? == patch_of(other)?)
}

/// Whether the commits change a file in common, or `old` changes none.
pub(super) fn share_a_file(objects: &mut Objects<'_>, new: &Commit, old: &Commit) -> Result<bool> {
    let (new, old) = (diff::of_commit(objects, new, None)?, diff::of_commit(objects, old, None)?);
    Ok(old.is_empty() || old.keys().any(|path| new.contains_key(path)))
}

/// Whether, in some file that both change, `new` has made the change of `old` or a rival one. Two
/// edits to different parts of a file are different work.
pub(super) fn overlap(objects: &mut Objects<'_>, new: &Commit, old: &Commit) -> Result<bool> {
    let (ours, theirs) =
        (diff::of_commit(objects, new, None)?, diff::of_commit(objects, old, None)?);
    let before = old.parent_tree(objects)?;
    let mut shared = theirs.iter().filter_map(|(path, old)| Some((path, old, ours.get(path)?)));
    Ok(match merge::trees(objects, before, new.tree, old.tree)?.outcome() {
        Ok(merged) => {
            let added = diff::changes(objects, new.tree, merged, None)?;
            theirs.is_empty() || shared.any(|(path, ..)| !added.contains_key(path))
        }
        Err(contested) => shared.any(|(path, old, new)| {
            old.new == new.new || contested.iter().any(|it| *it == String::from_utf8_lossy(path))
        }),
    })
}

/// Whether `tree` already has the change from `before` to `after`.
pub(super) fn has_change(
    objects: &mut Objects<'_>,
    tree: Oid,
    before: Oid,
    after: Oid,
) -> Result<bool> {
    Ok(merge::trees(objects, before, tree, after)?.outcome() == Ok(tree))
}

/// How many bytes `changes` add. Unknown if a partial clone lacks a file, which is not worth a fetch.
pub(super) fn growth_of<'a>(
    objects: &mut Objects<'_>,
    changes: impl IntoIterator<Item = &'a Change>,
) -> Option<i64> {
    let mut size = |entry: Option<Entry>| match entry.filter(|entry| entry.is_regular()) {
        Some(file) => objects.stored_size(file.id),
        None => Some(0),
    };
    changes.into_iter().map(|change| Some(size(change.new)? - size(change.old)?)).sum()
}

/// If `copy` makes the change from `base` to `after`, its parent's tree with that change alone. It
/// may change other files too.
pub(super) fn as_made_by(
    objects: &mut Objects<'_>,
    copy: &Commit,
    base: Oid,
    after: Oid,
) -> Result<Option<Oid>> {
    let before = copy.parent_tree(objects)?;
    let Ok(expected) = merge::trees(objects, base, before, after)?.outcome() else {
        return Ok(None);
    };
    let made = diff::changes(objects, before, expected, None)?;
    let paths = Paths::new(made.keys().map(Vec::as_slice));
    if made.is_empty() || !diff::changes(objects, expected, copy.tree, Some(&paths))?.is_empty() {
        return Ok(None);
    }
    // Among changes to other files, a deletion may be half of a rename.
    Ok((expected == copy.tree || has_change(objects, copy.tree, base, after)?).then_some(expected))
}
