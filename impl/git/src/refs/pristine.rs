//! Proves, without starting git, that a work tree holds exactly one commit.
//!
//! This is the usual case, in which starting git would take longer than the look itself. Whatever
//! is unusual or in doubt gives no proof, and git is asked instead.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{Index, IndexEntry, IndexTime, Odb, Oid, Repository};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, lstat, openat, statat};
use sha1::{Digest, Sha1};

use super::tree_diff::Difference;
use super::{CONVERSIONS, Location, attributes, loose};
use crate::{CommitId, ToOid};

/// About 10,000 files. Beyond that git is faster, with its threads or a file system monitor.
const MAX_INDEX_BYTES: u64 = 1 << 20;

/// A larger file that has to be read is left to git, which streams it.
const MAX_FILE_BYTES: u64 = 16 << 20;

const SUBMODULE: u32 = 0o160_000;

/// Of an entry's flags, all but the length of its name: `assume-unchanged`, a conflict's stage,
/// and the bit that announces `skip-worktree` or `intent-to-add`.
const SPECIAL: u16 = 0xf000;

/// An index that holds one tree, and whose files were all as it recorded them. git would find no
/// change, hidden or not, and no entry to refresh.
pub(super) struct Pristine {
    pub(super) index: Index,
    /// Of the index's file.
    pub(super) written: Metadata,
    pub(super) tree: Oid,
}

impl Pristine {
    /// `path` is the index's. The files that are not `is_wanted` have been looked at already.
    pub(super) fn prove(
        work_tree: &Location,
        path: &Path,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Option<Self> {
        // Taken first, because an earlier time puts more files in doubt.
        let written = fs::metadata(path).ok();
        let written =
            written.filter(|it| it.len() <= MAX_INDEX_BYTES && !work_tree.is_reftable())?;
        // libgit2 refuses a split or a sparse index.
        let mut index = Index::open(path).ok()?;
        let tree = cached_tree(&mut index)?;
        let entries = index.iter().filter(|it| it.flags & SPECIAL != 0 || is_wanted(&it.path));
        let holds = is_ordinary(work_tree)? && files_match(work_tree.top(), entries, &written);
        holds.then_some(Self { index, written, tree })
    }
}

/// The tip of a work tree's branch, if it can be proved to hold exactly that.
pub(super) fn commit_in(work_tree: &Location) -> Option<CommitId> {
    work_tree.work_tree().filter(|_| !work_tree.is_reftable())?;
    let branch = work_tree.current_branch().ok()??;
    let tip = loose::read(work_tree.common_dir(), &[branch]).ok()?.pop()??;
    let tree = work_tree.objects().ok()?.repository().find_commit(tip.oid()).ok()?.tree_id();
    let index = Pristine::prove(work_tree, &work_tree.git_dir().join("index"), |_| true)?;
    (index.tree == tree).then_some(tip)
}

/// Whether git checks out every file, and from the objects that we read.
fn is_ordinary(work_tree: &Location) -> Option<bool> {
    Some(
        work_tree.config().ok()?.flag("core.sparsecheckout").ok()? != Some(true)
            && env::var_os("GIT_REPLACE_REF_BASE").is_none()
            && loose::list(work_tree.common_dir(), "refs/replace/").ok()?.is_empty(),
    )
}

/// The tree that the index remembers being, as it does after a checkout or a commit. Any other
/// would have to be built, which fails in a database with no objects.
fn cached_tree(index: &mut Index) -> Option<Oid> {
    index.write_tree_to(&Repository::from_odb(Odb::new().ok()?).ok()?).ok()
}

fn files_match(
    top: &Path,
    mut entries: impl Iterator<Item = IndexEntry>,
    written: &Metadata,
) -> bool {
    // Each folder on the way to the last file. Looking from there spares walking each whole path.
    let mut open: Vec<(Vec<u8>, OwnedFd)> = Vec::new();
    let Ok(root) = File::open(top) else { return false };
    entries.all(|entry| {
        let mut folders = entry.path.split(|byte| *byte == b'/');
        let name = folders.next_back().unwrap_or_default();
        let known = open.iter().zip(folders.clone()).take_while(|(open, name)| open.0 == *name);
        open.truncate(known.count());
        for folder in folders.skip(open.len()) {
            // A file that is reached through a symbolic link is not the tracked one.
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let parent = open.last().map_or(root.as_fd(), |(_, it)| it.as_fd());
            let Ok(opened) = openat(parent, folder, flags, Mode::empty()) else { return false };
            open.push((folder.to_owned(), opened));
        }
        let folder = open.last().map_or(root.as_fd(), |(_, it)| it.as_fd());
        let matches = |file| stat_matches(top, &file, &entry, written);
        entry.flags & SPECIAL == 0
            && (entry.mode == SUBMODULE
                || statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(matches))
    })
}

pub(super) fn file_matches(top: &Path, entry: &IndexEntry, written: &Metadata) -> bool {
    let file = lstat(top.join(OsStr::from_bytes(&entry.path)));
    file.is_ok_and(|file| stat_matches(top, &file, entry, written))
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn stat_matches(top: &Path, file: &Stat, entry: &IndexEntry, written: &Metadata) -> bool {
    let time = |time: IndexTime| (i64::from(time.seconds()), i64::from(time.nanoseconds()));
    let mode = match FileType::from_raw_mode(file.st_mode) {
        FileType::Symlink => 0o120_000,
        FileType::RegularFile if file.st_mode & 0o100 == 0 => 0o100_644,
        FileType::RegularFile => 0o100_755,
        _ => return false,
    };
    let modified = (file.st_mtime as i64, file.st_mtime_nsec as i64);
    let changed = (file.st_ctime as i64, file.st_ctime_nsec as i64);
    // The index keeps the low half of an inode's number.
    let is_as_recorded = (mode, modified, changed, file.st_ino as u32, file.st_uid, file.st_gid)
        == (entry.mode, time(entry.mtime), time(entry.ctime), entry.ino, entry.uid, entry.gid)
        && file.st_size as i64 == i64::from(entry.file_size);
    // git's racy-git.txt: a file that is no older than the index may have changed again within one
    // tick of the clock. git zeroes the size of an entry that it has caught so.
    let is_in_doubt = modified >= (written.mtime(), written.mtime_nsec()) || file.st_size == 0;
    let has_content = || {
        let path = top.join(OsStr::from_bytes(&entry.path));
        let found = path.symlink_metadata().ok().and_then(|file| content(&path, &file));
        found.is_some_and(|it| blob_id(&it) == entry.id)
    };
    is_as_recorded && (!is_in_doubt || has_content())
}

/// Whether `read-tree` too will find the files unchanged that it is to replace. It may compare whole
/// seconds, and then reads those of the index's own second again, through any conversion.
pub(super) fn survives_rereading(
    work_tree: &Location,
    index: &Path,
    differences: &[Difference],
) -> bool {
    let (top, Ok(written)) = (work_tree.top(), fs::metadata(index)) else { return false };
    let (mut reread, mut with_crlf) = (Vec::new(), Vec::new());
    for difference in differences.iter().filter(|difference| !difference.is_addition()) {
        let path = top.join(&difference.path);
        let Ok(file) = path.symlink_metadata() else { return false };
        if file.mtime() >= written.mtime() {
            let Some(content) = content(&path, &file) else { return false };
            if blob_id(&content).to_string() != difference.old_id {
                return false;
            }
            reread.push(difference.path.as_path());
            if memchr::memmem::find(&content, b"\r\n").is_some() {
                with_crlf.push(difference.path.as_path());
            }
        }
    }
    // `core.autocrlf`, like `text=auto`, leaves alone a file that is stored with CRLF.
    !attributes::may_be_set(work_tree, &reread, &CONVERSIONS)
        && !attributes::may_be_set(work_tree, &with_crlf, &["text", "eol", "crlf"])
}

/// What git would store for a file that needs no conversion.
fn content(path: &Path, file: &Metadata) -> Option<Vec<u8>> {
    if file.is_symlink() {
        return Some(path.read_link().ok()?.into_os_string().into_vec());
    }
    (file.is_file() && file.len() <= MAX_FILE_BYTES).then(|| fs::read(path).ok())?
}

/// It is only compared, so it can do without libgit2's slow search for hash collisions.
fn blob_id(content: &[u8]) -> Oid {
    let header = format!("blob {}\0", content.len());
    Oid::from_bytes(&Sha1::new_with_prefix(header).chain_update(content).finalize())
        .expect("a SHA-1 hash is an object id")
}
