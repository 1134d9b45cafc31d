//! The paths that a checkout changes, and what stands in their way.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use git2::{Oid, Tree};

use super::RefError;
use super::disk::{self, AtPath};
use super::objects::Objects;
use crate::CommitId;

const ABSENT: &str = "000000";
const SUBMODULE: &str = "160000";
const FOLDER: i32 = 0o040_000;
const REGULAR: [i32; 2] = [0o100_644, 0o100_755];

/// A longer path is left to git, which has a limit of its own on nested folders.
const MAX_PLAIN_PATH: usize = 512;
/// So are more changed folders, which a few trees that repeat each other can multiply without end.
const MAX_PLAIN_FOLDERS: usize = 10_000;

/// The fields of git's `-z` output.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn path(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

/// A path that differs between two trees.
pub(super) struct Difference {
    pub(super) path: PathBuf,
    old_mode: String,
    new_mode: String,
    pub(super) old_id: String,
    pub(super) new_id: String,
}

impl Difference {
    /// Reads the output of `git diff-tree -r -z --no-renames`.
    pub(super) fn parse_all(output: &[u8]) -> Vec<Self> {
        let fields: Vec<_> = fields(output).collect();
        let parse = |[header, name]: &[&[u8]; 2]| {
            let header = String::from_utf8_lossy(header);
            let mut words = header.trim_start_matches(':').split(' ').map(str::to_owned);
            let (old_mode, new_mode) = (words.next()?, words.next()?);
            let (old_id, new_id) = (words.next()?, words.next()?);
            Some(Self { path: path(name), old_mode, new_mode, old_id, new_id })
        };
        fields.as_chunks().0.iter().filter_map(parse).collect()
    }

    /// What `git diff-tree` would give, in any order, if it is only regular files with plain names.
    pub(super) fn if_all_plain(
        objects: &Objects,
        old: CommitId,
        new: CommitId,
    ) -> Option<Vec<Self>> {
        let mut differences = Vec::new();
        let [old, new] = [old, new].map(|commit| objects.tree_of(commit).ok());
        let mut folders = vec![(PathBuf::new(), [Some(old?), Some(new?)])];
        for _ in 0..MAX_PLAIN_FOLDERS {
            let Some((folder, trees)) = folders.pop() else { return Some(differences) };
            let mut entries: BTreeMap<_, [Option<(i32, Oid)>; 2]> = BTreeMap::new();
            for (side, tree) in trees.iter().enumerate() {
                for entry in tree.iter().flat_map(Tree::iter) {
                    let versions = entries.entry(entry.name_bytes().to_vec()).or_default();
                    if versions[side].replace((entry.filemode(), entry.id())).is_some() {
                        return None;
                    }
                }
            }
            for (name, versions) in entries.into_iter().filter(|(_, [old, new])| old != new) {
                let path = folder.join(path(&name));
                if !is_plain(&name) || path.as_os_str().len() > MAX_PLAIN_PATH {
                    return None;
                }
                let modes = || versions.iter().flatten().map(|(mode, _)| mode);
                if modes().all(|&mode| mode == FOLDER) {
                    let read = |(_, id)| objects.repository().find_tree(id);
                    let [old, new] = versions.map(|version| version.map(read).transpose().ok());
                    folders.push((path, [old?, new?]));
                } else if modes().all(|mode| REGULAR.contains(mode)) {
                    let [(old_mode, old_id), (new_mode, new_id)] = versions.map(|version| {
                        let (mode, id) = version.unwrap_or((0, Oid::ZERO_SHA1));
                        (format!("{mode:06o}"), id.to_string())
                    });
                    differences.push(Self { path, old_mode, new_mode, old_id, new_id });
                } else {
                    return None;
                }
            }
        }
        None
    }

    /// Whether the old tree has no file here. A submodule's files are not the old tree's.
    pub(super) fn is_addition(&self) -> bool {
        self.new_mode != ABSENT && [ABSENT, SUBMODULE].contains(&self.old_mode.as_str())
    }

    pub(super) fn is_deletion(&self) -> bool {
        self.new_mode == ABSENT
    }

    pub(super) fn becomes_executable(&self) -> bool {
        self.new_mode == "100755"
    }

    pub(super) fn becomes_regular_file(&self) -> bool {
        self.new_mode.starts_with("100")
    }

    /// The input for `git update-index -z --index-info` that gives the path its new entry.
    pub(super) fn index_info(&self) -> Vec<u8> {
        let entry = format!("{} {}\t", self.new_mode, self.new_id);
        [entry.as_bytes(), self.path.as_os_str().as_bytes(), b"\0"].concat()
    }
}

/// Whether no file system could take this name for `.git`, `.` or `..`, as git checks for.
fn is_plain(name: &[u8]) -> bool {
    let is_usual = |byte: &u8| byte.is_ascii_alphanumeric() || b" ._-+=,@#()[]{}$".contains(byte);
    let ends_plainly = name.last().is_some_and(|last| !b". ".contains(last));
    name.iter().all(is_usual) && ends_plainly && !name.eq_ignore_ascii_case(b".git")
}

/// Each addition that would overwrite something which the checkout does not remove anyway, with
/// that thing's path. `git read-tree` looks for these too, but takes ignored files for expendable.
pub(super) fn obstructions<'a>(
    root: &Path,
    differences: &[&'a Difference],
) -> Result<Vec<(&'a Difference, PathBuf)>, RefError> {
    let inspect = |path: &Path| {
        let path = root.join(path);
        fs::symlink_metadata(&path).if_present(&path)
    };
    // By identity, because a file system that ignores case has several names for one file.
    let identity = |file: &Metadata| (file.dev(), file.ino());
    let mut removed = BTreeSet::new();
    for difference in differences.iter().filter(|d| d.new_mode == ABSENT && d.old_mode != SUBMODULE)
    {
        removed.extend(inspect(&difference.path)?.as_ref().map(identity));
    }
    let mut found = Vec::new();
    'additions: for &addition in differences.iter().filter(|d| d.is_addition()) {
        let mut path = PathBuf::new();
        for part in &addition.path {
            path.push(part);
            let Some(file) = inspect(&path)? else { continue 'additions };
            if !file.is_dir() {
                found.extend((!removed.contains(&identity(&file))).then_some((addition, path)));
                continue 'additions;
            }
        }
        if addition.new_mode != SUBMODULE {
            disk::walk(&root.join(&path), &mut |inside| {
                if inspect(&inside)?.is_some_and(|file| !removed.contains(&identity(&file))) {
                    found.push((addition, inside.strip_prefix(root).unwrap_or(&inside).to_owned()));
                }
                Ok(())
            })?;
        }
    }
    Ok(found)
}
