//! The paths that a commit has, and clearing a tree of all others.
//!
//! `git clean` would not do: it leaves a `.git` in any folder that has tracked files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use stackwright_node::CommitId;

use super::source::Git;
use super::{Result, Trouble};
use crate::disk::{make_writable, remove};
use crate::error::AtPath;

#[derive(Clone, Copy)]
enum Kind {
    File,
    Folder,
    Submodule(CommitId),
}

#[derive(Default)]
pub(super) struct Files {
    kinds: HashMap<PathBuf, Kind>,
    /// The path and id of each `.gitattributes`.
    pub(super) attributes: Vec<u8>,
}

impl Files {
    pub(super) fn list(git: &Git<'_>, commit: CommitId) -> Result<Self> {
        let listing = git.output(&["ls-tree", "-rtz", "--full-tree", &commit.to_string()])?;
        let mut files = Self::default();
        for line in listing.split(|byte| *byte == 0).filter(|line| !line.is_empty()) {
            let (path, kind) = parse(line)
                .ok_or_else(|| Trouble(format!("git ls-tree printed `{}`", line.escape_ascii())))?;
            if path.ends_with(".gitattributes") {
                files.attributes.extend(line);
            }
            files.kinds.insert(path.to_owned(), kind);
        }
        Ok(files)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.kinds.contains_key(Path::new(path))
    }

    pub(super) fn submodules(&self) -> Vec<(&Path, CommitId)> {
        let submodules = self.kinds.iter().filter_map(|(path, kind)| match kind {
            Kind::Submodule(commit) => Some((&**path, *commit)),
            Kind::File | Kind::Folder => None,
        });
        let mut submodules: Vec<_> = submodules.collect();
        submodules.sort_by_key(|(path, _)| *path);
        submodules
    }

    /// Leaves the inside of submodules alone.
    pub(super) fn remove_all_else(&self, tree: &Path) -> Result<()> {
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            let place = tree.join(&folder);
            for entry in fs::read_dir(&place).at(&place)? {
                let entry = entry.at(&place)?;
                let path = folder.join(entry.file_name());
                match (self.kinds.get(&path), entry.file_type().at(&place)?.is_dir()) {
                    (Some(Kind::File), false) | (Some(Kind::Submodule(_)), true) => {}
                    (Some(Kind::Folder), true) => {
                        make_writable(&entry.path(), &entry.metadata().at(&place)?)?;
                        folders.push(path);
                    }
                    (Some(Kind::File), true)
                    | (Some(Kind::Folder | Kind::Submodule(_)), false)
                    | (None, _) => remove(&entry.path())?,
                }
            }
        }
        Ok(())
    }
}

/// Reads `MODE TYPE ID`, a tab and a path.
fn parse(line: &[u8]) -> Option<(&Path, Kind)> {
    let tab = line.iter().position(|byte| *byte == b'\t')?;
    let mut fields = str::from_utf8(&line[..tab]).ok()?.split(' ').skip(1);
    let kind = match fields.next()? {
        "tree" => Kind::Folder,
        "commit" => Kind::Submodule(fields.next()?.parse().ok()?),
        _ => Kind::File,
    };
    Some((Path::new(OsStr::from_bytes(&line[tab + 1..])), kind))
}

/// Makes `path` a real folder that can be written to, whatever a check has put there.
pub(super) fn ensure_folder(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path).if_present(path)? {
        Some(found) if found.is_dir() => make_writable(path, &found)?,
        Some(_) | None => remove(path).and_then(|()| fs::create_dir_all(path).at(path))?,
    }
    Ok(())
}
