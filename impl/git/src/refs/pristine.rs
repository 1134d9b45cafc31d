//! Proves, without starting git, that a work tree holds exactly one commit.
//!
//! This is the usual case, in which starting git would take longer than the look itself. Whatever
//! is unusual or in doubt gives no proof, and git is asked instead.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{Index, IndexEntry, IndexTime, Odb, Oid, Repository};
use sha1::{Digest, Sha1};

use super::objects::Objects;
use super::tree_diff::Difference;
use super::{CONVERSIONS, Location, loose};
use crate::CommitId;

/// About 10,000 files. Beyond that git is faster, with its threads or a file system monitor.
const MAX_INDEX_BYTES: u64 = 1 << 20;

/// A larger file that has to be read is left to git, which streams it.
const MAX_FILE_BYTES: u64 = 16 << 20;

const SUBMODULE: u32 = 0o160_000;

/// Of an entry's flags, all but the length of its name: `assume-unchanged`, a conflict's stage,
/// and the bit that announces `skip-worktree` or `intent-to-add`.
const SPECIAL: u16 = 0xf000;

/// Whether the index at `path` holds `commit`, and every file is as the index recorded it. git
/// would then find no change, hidden or not, and no entry to refresh.
pub(super) fn holds(
    work_tree: &Location,
    path: &Path,
    objects: &Objects,
    commit: CommitId,
) -> bool {
    let proof = || {
        // Taken first, because an earlier time puts more files in doubt.
        let written = fs::metadata(path).ok().filter(|index| index.len() <= MAX_INDEX_BYTES)?;
        // libgit2 refuses a split or a sparse index.
        let mut index = Index::open(path).ok()?;
        Some(
            is_ordinary(work_tree)?
                && cached_tree(&mut index)? == objects.tree_of(commit).ok()?.id()
                && files_match(work_tree.top(), &index, &written),
        )
    };
    !work_tree.is_reftable() && proof() == Some(true)
}

/// Whether git checks out every file, and from the objects that we read.
fn is_ordinary(work_tree: &Location) -> Option<bool> {
    Some(
        work_tree.config().ok()?.flag("core.sparsecheckout").ok()? != Some(true)
            && std::env::var_os("GIT_REPLACE_REF_BASE").is_none()
            && loose::list(work_tree.common_dir(), "refs/replace/").ok()?.is_empty(),
    )
}

/// The tree that the index remembers being, as it does after a checkout or a commit. Any other
/// would have to be built, which fails in a database with no objects.
fn cached_tree(index: &mut Index) -> Option<Oid> {
    index.write_tree_to(&Repository::from_odb(Odb::new().ok()?).ok()?).ok()
}

fn files_match(top: &Path, index: &Index, written: &Metadata) -> bool {
    let mut last_folder = top.to_owned();
    index.iter().all(|entry| {
        let path = top.join(OsStr::from_bytes(&entry.path));
        // A file that is reached through a symbolic link is not the tracked one.
        let folder = path.parent().unwrap_or(top);
        let mut unseen = folder.ancestors().take_while(|folder| !last_folder.starts_with(folder));
        let is_direct = unseen.all(|folder| folder.symlink_metadata().is_ok_and(|it| it.is_dir()));
        folder.clone_into(&mut last_folder);
        is_direct
            && entry.flags & SPECIAL == 0
            && (entry.mode == SUBMODULE || file_matches(&path, &entry, written))
    })
}

fn file_matches(path: &Path, entry: &IndexEntry, written: &Metadata) -> bool {
    let Ok(file) = path.symlink_metadata() else { return false };
    let time = |time: IndexTime| (i64::from(time.seconds()), i64::from(time.nanoseconds()));
    let mode = match file.file_type() {
        kind if kind.is_symlink() => 0o120_000,
        kind if kind.is_file() && file.mode() & 0o100 == 0 => 0o100_644,
        kind if kind.is_file() => 0o100_755,
        _ => return false,
    };
    let (modified, changed) =
        ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
    // The index keeps the low half of an inode's number.
    let is_as_recorded = (mode, modified, changed, file.ino() as u32, file.uid(), file.gid())
        == (entry.mode, time(entry.mtime), time(entry.ctime), entry.ino, entry.uid, entry.gid)
        && file.len() == u64::from(entry.file_size);
    // git's racy-git.txt: a file that is no older than the index may have changed again within one
    // tick of the clock. git zeroes the size of an entry that it has caught so.
    let is_in_doubt = modified >= (written.mtime(), written.mtime_nsec()) || file.len() == 0;
    is_as_recorded
        && (!is_in_doubt || content(path, &file).is_some_and(|it| blob_id(&it) == entry.id))
}

/// Whether `read-tree` too will find the files unchanged that it is to replace. It may compare whole
/// seconds, and then reads those of the index's own second again, through any conversion.
pub(super) fn survives_rereading(
    work_tree: &Location,
    index: &Path,
    differences: &[Difference],
) -> bool {
    let (top, Ok(written)) = (work_tree.top(), fs::metadata(index)) else { return false };
    let mut folders = BTreeSet::new();
    for difference in differences.iter().filter(|difference| !difference.is_addition()) {
        let path = top.join(&difference.path);
        let Ok(file) = path.symlink_metadata() else { return false };
        if file.mtime() >= written.mtime() {
            let Some(content) = content(&path, &file) else { return false };
            if content.contains(&b'\r') || blob_id(&content).to_string() != difference.old_id {
                return false;
            }
            folders.extend(difference.path.ancestors().skip(1));
        }
    }
    let Ok(config) = work_tree.config() else { return false };
    let info = work_tree.common_dir().join("info/attributes");
    let general = [info, config.attributes_file(), "/etc/gitattributes".into()];
    let rules = folders.iter().map(|folder| top.join(folder).join(".gitattributes"));
    folders.is_empty()
        || rules.chain(general).flat_map(fs::read).all(|rules| {
            let rules = String::from_utf8_lossy(&rules);
            !CONVERSIONS.iter().any(|attribute| rules.contains(attribute))
        })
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
