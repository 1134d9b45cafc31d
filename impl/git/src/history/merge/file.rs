//! Merges three versions of one file.

use git2::{FileFavor, MergeFileInput, MergeFileOptions, ObjectType, Oid};

use super::attributes::{self, Driver};
use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree::Entry;

pub(super) struct MergedFile {
    /// After a conflict, the text with conflict markers, or else the base version.
    pub(super) entry: Option<Entry>,
    pub(super) clean: bool,
}

#[derive(Clone, Copy)]
pub(super) struct FileMerger {
    /// The tree whose attributes apply.
    pub(super) ours: Oid,
}

impl FileMerger {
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
        let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(conflict) };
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

    /// The merged text and whether it is free of conflict markers, unless the file is not text.
    fn merge_content(
        self,
        objects: &mut Objects<'_>,
        path: &[u8],
        versions: [Option<Entry>; 3],
    ) -> Result<Option<(Oid, bool)>> {
        let favor = match attributes::driver(objects, self.ours, path)? {
            Driver::Text => FileFavor::Normal,
            Driver::Union => FileFavor::Union,
            Driver::Refuse => return Ok(None),
        };
        let [base, ours, theirs] = versions
            .map(|file| file.map(|file| objects.read(file.id, ObjectType::Blob)).transpose());
        let contents = [base?, ours?, theirs?].map(Option::unwrap_or_default);
        if contents.iter().any(|content| is_binary(content)) {
            return Ok(None);
        }
        let [base, ours, theirs] = contents.each_ref().map(|content| {
            let mut input = MergeFileInput::new();
            input.content(content);
            input
        });
        // git aligns lines by the histogram method. Of libgit2's choices, patience comes nearest.
        let merged = git2::merge_file(
            &base,
            &ours,
            &theirs,
            Some(MergeFileOptions::new().patience(true).favor(favor)),
        )?;
        Ok(Some((objects.write(ObjectType::Blob, merged.content())?, merged.is_automergeable())))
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
