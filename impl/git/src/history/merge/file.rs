//! Merges three versions of one file.

use git2::{MergeFileInput, MergeFileOptions, ObjectType, Oid};

use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree::Entry;

pub(super) struct MergedFile {
    /// After a conflict, the text with conflict markers, or else the base version.
    pub(super) entry: Option<Entry>,
    pub(super) clean: bool,
}

pub(super) struct FileMerger {}

impl FileMerger {
    pub(super) fn new(_ours: Oid) -> Self {
        Self {}
    }

    pub(super) fn merge(
        &mut self,
        objects: &mut Objects<'_>,
        _path: &[u8],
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
        let (id, clean) =
            match only_change(base.map(|base| base.id), Some(ours.id), Some(theirs.id)).flatten() {
                Some(id) => (id, true),
                None => {
                    let base = base
                        .filter(|base| base.is_regular())
                        .map(|base| objects.read(base.id, ObjectType::Blob));
                    let base = base.transpose()?.unwrap_or_default();
                    let (ours, theirs) = (
                        objects.read(ours.id, ObjectType::Blob)?,
                        objects.read(theirs.id, ObjectType::Blob)?,
                    );
                    if [&base, &ours, &theirs].iter().any(|content| is_binary(content)) {
                        return Ok(conflict);
                    }
                    merge_text(objects, [&base, &ours, &theirs])?
                }
            };
        Ok(MergedFile {
            entry: Some(Entry { mode: mode.unwrap_or(ours.mode), id }),
            clean: clean && mode.is_some(),
        })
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

fn merge_text(objects: &mut Objects<'_>, versions: [&[u8]; 3]) -> Result<(Oid, bool)> {
    let [base, ours, theirs] = versions.map(|content| {
        let mut input = MergeFileInput::new();
        input.content(content);
        input
    });
    let merged =
        git2::merge_file(&base, &ours, &theirs, Some(MergeFileOptions::new().patience(true)))?;
    Ok((objects.write(ObjectType::Blob, merged.content())?, merged.is_automergeable()))
}
