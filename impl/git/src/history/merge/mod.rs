//! Three-way merges of trees, which agree with git's `ort` strategy and never enter equal folders.

mod attributes;
mod driver;
mod file;
mod folder_renames;
mod normalize;
mod renames;
mod similarity;
mod submodule;
mod walk;
mod xdiff;

use std::collections::BTreeSet;

use git2::Oid;

use super::error::{Limit, Result};
use super::objects::Objects;
use super::{graph, tree};
pub(super) use driver::Drivers;
use file::FileMerger;
pub(super) use xdiff::LineMerger;

pub(super) struct Merged {
    /// With conflicts, this is only fit to be the base of another merge.
    tree: Oid,
    conflicts: BTreeSet<Vec<u8>>,
}

impl Merged {
    /// The merged tree, or the contested paths.
    pub(super) fn outcome(self) -> Result<Oid, Vec<String>> {
        if self.conflicts.is_empty() {
            return Ok(self.tree);
        }
        Err(self.conflicts.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }
}

/// Applies to `ours` the change from `base` to `theirs`.
pub(super) fn trees(
    objects: &mut Objects<'_>,
    base: Oid,
    ours: Oid,
    theirs: Oid,
) -> Result<Merged> {
    three_way(objects, [base, ours, theirs], false)
}

fn three_way(objects: &mut Objects<'_>, trees: [Oid; 3], among_bases: bool) -> Result<Merged> {
    let [base, ours, theirs] = trees;
    if base == ours || base == theirs || ours == theirs {
        return Ok(Merged {
            tree: if base == ours { theirs } else { ours },
            conflicts: BTreeSet::new(),
        });
    }
    let files = FileMerger::new(objects, trees, among_bases)?;
    let plain = walk::merge(objects, files, trees)?;
    if !plain.renames_matter || !objects.settings().find_renames {
        return Ok(plain.merged);
    }
    let settled = renames::settle(objects, files, base, [ours, theirs])?;
    let [ours, theirs] = settled.sides;
    let mut merged = walk::merge(objects, files, [base, ours, theirs])?.merged;
    merged.conflicts.extend(settled.conflicts);
    Ok(merged)
}

/// The tree to merge from when `tip` joins the union of `others`. Unrelated histories start empty.
pub(super) fn base_tree(objects: &mut Objects<'_>, others: &[Oid], tip: Oid) -> Result<Oid> {
    nested_base_tree(objects, others, tip, 0)
}

/// Several merge bases are merged into one, conflicts and all, as git does.
fn nested_base_tree(
    objects: &mut Objects<'_>,
    others: &[Oid],
    tip: Oid,
    depth: usize,
) -> Result<Oid> {
    Limit::MergeBaseDepth.check(depth)?;
    let bases = graph::merge_bases(objects, others, tip)?;
    let Some(&first) = bases.first() else { return tree::write(objects, &[]) };
    let mut joined = objects.commit(first)?.tree;
    for (count, &next) in bases.iter().enumerate().skip(1) {
        let base = nested_base_tree(objects, &bases[..count], next, depth + 1)?;
        let next = objects.commit(next)?.tree;
        joined = three_way(objects, [base, joined, next], true)?.tree;
    }
    Ok(joined)
}
