//! Writes a plain change to a pristine work tree without starting git, which would take longer
//! than the writing.
//!
//! It does what `git read-tree -m -u` would, in the same order, so recovery need not know which of
//! the two was killed. Whatever a setting or an attribute could bear on is left to git.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use git2::{Index, IndexEntry, IndexTime, ObjectType, Oid};
use rustix::process::{Resource, getrlimit};

use super::disk::{self, AtPath};
use super::objects::Objects;
use super::pristine::{self, Pristine};
use super::tree_diff::Difference;
use super::{CONVERSIONS, Location, RefError, attributes};
use crate::CommitId;

/// About 2,500 files. libgit2 reads every tree to fill the index's cache of them, and git does not.
const MAX_INDEX_BYTES: u64 = 256 << 10;

/// The most content that is held in memory.
const MAX_BYTES: usize = 16 << 20;

/// The extensions of the untracked cache and of a file system monitor, which libgit2 would drop.
const FOREIGN_EXTENSIONS: [&[u8]; 2] = [b"UNTR", b"FSMN"];

/// With any of these on, git reads other attributes or writes another index.
const SETTINGS: [&str; 6] = [
    "attr.tree",
    "core.fsmonitor",
    "core.ignorestat",
    "core.splitindex",
    "core.untrackedcache",
    "feature.manyfiles",
];

/// A file that is to be written.
pub(super) struct Version {
    path: PathBuf,
    id: Oid,
    is_executable: bool,
    content: Vec<u8>,
}

pub(super) struct Direct {
    top: PathBuf,
    pristine: Pristine,
    /// The files that go, whether or not they are written again.
    outdated: BTreeSet<PathBuf>,
    deleted: Vec<PathBuf>,
    versions: Vec<Version>,
    new: CommitId,
}

impl Direct {
    /// `None` if git might write the files otherwise.
    pub(super) fn prepare(
        work_tree: &Location,
        pristine: Pristine,
        differences: &[Difference],
        versions: impl FnOnce() -> Option<Vec<Version>>,
        new: CommitId,
    ) -> Option<Self> {
        let index = pristine.index.path()?;
        if !suits(index)
            || has_foreign_extension(index)?
            || !is_written_as_stored(work_tree, differences)?
        {
            return None;
        }
        let paths = |wanted: fn(&&Difference) -> bool| {
            differences.iter().filter(wanted).map(|it| it.path.clone())
        };
        let (outdated, deleted) =
            (paths(|it| !it.is_addition()).collect(), paths(|it| it.is_deletion()).collect());
        Some(Self {
            top: work_tree.top().into(),
            pristine,
            outdated,
            deleted,
            versions: versions()?,
            new,
        })
    }

    /// Whether nobody has since edited a file that is to go.
    pub(super) fn still_applies(&self) -> bool {
        let Pristine { index, written, .. } = &self.pristine;
        let is_unedited = |entry| pristine::file_matches(&self.top, &entry, written);
        self.outdated.iter().all(|path| index.get_path(path, 0).is_some_and(is_unedited))
    }

    /// Writes the files, and then the index that was proved pristine.
    pub(super) fn write(self, objects: &Objects) -> Result<(), RefError> {
        let Self {
            top,
            pristine: Pristine { mut index, written, .. },
            outdated,
            deleted,
            versions,
            new,
        } = self;
        for path in outdated {
            disk::remove_file(&top.join(path))?;
        }
        for path in &deleted {
            let mut folders = path.ancestors().skip(1).filter(|it| *it != Path::new(""));
            let _not_empty = folders.try_for_each(|folder| fs::remove_dir(top.join(folder)));
            index.remove(path, 0)?;
        }
        for version in versions {
            let path = top.join(&version.path);
            index.add(&version.entry(&version.create(&path).at(&path)?))?;
        }
        // This changes no entry, and lets the index remember which tree it is.
        index.read_tree(&objects.tree_of(new)?)?;
        index.write()?;
        keep_doubt(&top, &index, &written)
    }
}

/// A git that compares whole seconds sees a quick edit only because it doubts the files of the
/// index's own second. So if one of those was edited just now, the index keeps the time that it had.
fn keep_doubt(top: &Path, index: &Index, before: &Metadata) -> Result<(), RefError> {
    let Some(path) = index.path() else { return Ok(()) };
    let file = File::open(path).at(path)?;
    let now = file.metadata().at(path)?;
    let is_hidden = |entry: IndexEntry| {
        (before.mtime()..now.mtime()).contains(&entry.mtime.seconds().into())
            && !pristine::file_matches(top, &entry, before)
    };
    if index.iter().any(is_hidden) {
        before.modified().and_then(|time| file.set_modified(time)).at(path)?;
    }
    Ok(())
}

impl Version {
    /// `None` if they are too large.
    pub(super) fn read_all(objects: &Objects, differences: &[Difference]) -> Option<Vec<Self>> {
        // A write past `ulimit -f` kills the writer, which must not be the one to explain it.
        let limit = getrlimit(Resource::Fsize).current.and_then(|it| usize::try_from(it).ok());
        let (odb, mut room) =
            (objects.repository().odb().ok()?, MAX_BYTES.min(limit.unwrap_or(MAX_BYTES)));
        let read = |difference: &Difference| {
            let id = difference.new_id.parse().ok()?;
            let (size, ObjectType::Blob) = odb.read_header(id).ok()? else { return None };
            room = room.checked_sub(size)?;
            let content = odb.read(id).ok()?.data().to_vec();
            let (path, is_executable) = (difference.path.clone(), difference.becomes_executable());
            Some(Self { path, id, is_executable, content })
        };
        differences.iter().filter(|difference| !difference.is_deletion()).map(read).collect()
    }

    /// Never overwrites: whatever is there has appeared since the look for obstructions.
    fn create(&self, path: &Path) -> io::Result<Metadata> {
        let mut options = File::options();
        options.write(true).create_new(true).mode(if self.is_executable { 0o777 } else { 0o666 });
        let mut file = match (options.open(path), path.parent()) {
            (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir_all(folder).and_then(|()| options.open(path))
            }
            (opened, _) => opened,
        }?;
        file.write_all(&self.content)?;
        file.metadata()
    }

    /// The index keeps the low half of each number.
    fn entry(&self, file: &Metadata) -> IndexEntry {
        IndexEntry {
            ctime: IndexTime::new(file.ctime() as i32, file.ctime_nsec() as u32),
            mtime: IndexTime::new(file.mtime() as i32, file.mtime_nsec() as u32),
            dev: file.dev() as u32,
            ino: file.ino() as u32,
            mode: if self.is_executable { 0o100_755 } else { 0o100_644 },
            uid: file.uid(),
            gid: file.gid(),
            file_size: file.len() as u32,
            id: self.id,
            flags: 0,
            flags_extended: 0,
            path: self.path.as_os_str().as_bytes().to_vec(),
        }
    }
}

/// Whether an index is small enough to be written here.
pub(super) fn suits(index: &Path) -> bool {
    fs::metadata(index).is_ok_and(|file| file.len() <= MAX_INDEX_BYTES)
}

/// A path or an id that happens to hold such a name only sends the work to git.
fn has_foreign_extension(index: &Path) -> Option<bool> {
    let content = fs::read(index).ok()?;
    Some(FOREIGN_EXTENSIONS.iter().any(|name| memchr::memmem::find(&content, name).is_some()))
}

/// Whether git would write each blob as it is, add nothing to the index, and tell no hook.
fn is_written_as_stored(work_tree: &Location, differences: &[Difference]) -> Option<bool> {
    let config = work_tree.config().ok()?;
    let is_off = |key: &str| matches!(config.flag(key), Ok(None | Some(false)));
    let paths = Vec::from_iter(differences.iter().map(|difference| difference.path.as_path()));
    Some(
        SETTINGS.into_iter().all(is_off)
            && (is_off("core.autocrlf") || config.text("core.autocrlf") == Some("input"))
            && matches!(config.text("core.eol"), None | Some("lf" | "native"))
            && env::var_os("GIT_ATTR_SOURCE").is_none()
            && work_tree.hook("post-index-change").ok()?.is_none()
            && !paths.iter().any(|path| path.file_name().is_some_and(is_attributes_file))
            && !attributes::may_be_set(work_tree, &paths, &[&CONVERSIONS[..], &["crlf"]].concat()),
    )
}

fn is_attributes_file(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".gitattributes")
}
