//! Merges three versions of one file.

use std::sync::Arc;

use git2::{ObjectType, Oid};

use super::attributes::{self, FILE_NAME};
use super::driver::Driver;
use super::{normalize, submodule};
use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree::{self, Entry};

pub(super) struct MergedFile {
    /// After a conflict, the text with conflict markers, or else the base version.
    pub(super) entry: Option<Entry>,
    pub(super) clean: bool,
}

#[derive(Clone, Copy)]
pub(super) struct FileMerger {
    /// The tree whose attributes apply.
    rules: Oid,
    /// Whether it merges merge bases, for which a driver may name another.
    among_bases: bool,
}

impl FileMerger {
    /// For a merge of these trees: the base, ours and theirs.
    pub(super) fn new(
        objects: &mut Objects<'_>,
        trees: [Oid; 3],
        among_bases: bool,
    ) -> Result<Self> {
        // A rebase has ours checked out, and reads the attributes there.
        let mut rules = trees[1];
        // To renormalize, git takes the top file as merged. If that is not trivial, it takes the
        // base's, or else theirs.
        if objects.settings().renormalize {
            let [base, ours, theirs] =
                trees.map(|root| tree::look_up(objects, root, FILE_NAME, false));
            let (base, ours, theirs) = (base?, ours?, theirs?);
            let file = only_change(base, ours, theirs).flatten().or(base).or(theirs);
            rules = tree::edit(objects, rules, &[(FILE_NAME, file)])?;
        }
        Ok(Self { rules, among_bases })
    }

    /// The versions are the base, ours and theirs, in that order.
    pub(super) fn merge(
        self,
        objects: &mut Objects<'_>,
        path: &[u8],
        versions: [Option<Entry>; 3],
    ) -> Result<MergedFile> {
        let [base, ours, theirs] = versions;
        if let Some(entry) = only_change(base, ours, theirs) {
            return Ok(MergedFile { entry, clean: true });
        }
        let conflict = MergedFile { entry: base, clean: false };
        let (Some(ours), Some(theirs)) = (ours, theirs) else {
            let is_gone = self.is_only_renormalized(objects, path, base, ours.or(theirs))?;
            return Ok(if is_gone { MergedFile { entry: None, clean: true } } else { conflict });
        };
        if let Some(base) = base
            && [base, ours, theirs].iter().all(|entry| entry.is_submodule())
        {
            let later =
                submodule::fast_forward(objects, self.rules, path, [base.id, ours.id, theirs.id])?;
            let merged = |id| MergedFile { entry: Some(Entry { id, ..ours }), clean: true };
            return Ok(later.map_or(conflict, merged));
        }
        if !ours.is_regular() || !theirs.is_regular() {
            return Ok(conflict);
        }
        let mode =
            only_change(base.map(|base| base.mode), Some(ours.mode), Some(theirs.mode)).flatten();
        let merged =
            match only_change(base.map(|base| base.id), Some(ours.id), Some(theirs.id)).flatten() {
                Some(id) => Some((id, true)),
                None => self.merge_content(
                    objects,
                    path,
                    [base.filter(|base| base.is_regular()), Some(ours), Some(theirs)],
                )?,
            };
        let Some((id, clean)) = merged else { return Ok(conflict) };
        Ok(MergedFile {
            entry: Some(Entry { mode: mode.unwrap_or(ours.mode), id }),
            clean: clean && mode.is_some(),
        })
    }

    /// Whether the side that kept a file changed nothing that outlasts renormalizing.
    fn is_only_renormalized(
        self,
        objects: &mut Objects<'_>,
        path: &[u8],
        base: Option<Entry>,
        kept: Option<Entry>,
    ) -> Result<bool> {
        let Some((base, kept)) = base.zip(kept) else { return Ok(false) };
        Ok(objects.settings().renormalize
            && base.is_regular()
            && base.mode == kept.mode
            && self.content(objects, path, base)? == self.content(objects, path, kept)?)
    }

    fn content(self, objects: &mut Objects<'_>, path: &[u8], file: Entry) -> Result<Arc<[u8]>> {
        match objects.settings().renormalize {
            true => normalize::content(objects, self.rules, path, file.id),
            false => objects.read(file.id, ObjectType::Blob),
        }
    }

    /// The merged content and whether it is clean, unless the file cannot be merged at all.
    fn merge_content(
        self,
        objects: &mut Objects<'_>,
        path: &[u8],
        versions: [Option<Entry>; 3],
    ) -> Result<Option<(Oid, bool)>> {
        let settings = objects.settings();
        let attribute = attributes::merge(objects, self.rules, path)?;
        let driver = settings.drivers.choose(attribute.as_ref(), self.among_bases);
        if let Driver::Refuse = driver {
            return Ok(None);
        }
        let [base, ours, theirs] =
            versions.map(|file| file.map(|file| self.content(objects, path, file)).transpose());
        let contents = [base?, ours?, theirs?].map(Option::unwrap_or_default);
        let contents = contents.each_ref().map(|content| &**content);
        let (merged, clean) = match (driver, objects.location()) {
            (Driver::Custom(custom), Some(location)) => {
                let marker_size = attributes::marker_size(objects, self.rules, path)?;
                custom.run(location, path, marker_size, contents)?
            }
            (Driver::Text | Driver::Union, _) if !contents.into_iter().any(is_binary) => {
                settings.lines.merge(contents, matches!(driver, Driver::Union))?
            }
            (Driver::Text | Driver::Union | Driver::Refuse | Driver::Custom(_), _) => {
                return Ok(None);
            }
        };
        Ok(Some((objects.write(ObjectType::Blob, &merged)?, clean)))
    }
}

/// The merged value, unless the sides changed it in different ways.
fn only_change<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if base == ours { Some(theirs) } else { (base == theirs || ours == theirs).then_some(ours) }
}

/// git's test: a NUL near the start, or more than its diff code takes.
pub(super) fn is_binary(content: &[u8]) -> bool {
    content.len() > 1023 << 20 || content[..content.len().min(8000)].contains(&0)
}
