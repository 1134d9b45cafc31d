//! The folders that checks run in. They are in the user's cache folder, so that a tool which
//! searches upwards finds neither a `.git` nor the user's work tree.
//!
//! ```text
//! stackwright/checkouts/
//!   taking            locked while a slot is being taken or deleted
//!   REPOSITORY/N/     a slot
//!     in-use          locked by its user, and as old as its last use
//!     repository      the path of the git directory that it serves
//!     checkout/       the files, and what is kept to write the next ones quickly
//! ```

use std::ffi::OsString;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use stackwright_core::batch::MAX_SLOTS;
use stackwright_git::refs::{Location, Sharing};

use crate::ForgeError;
use crate::disk::{children, hashed, remove};
use crate::error::{AtPath, Result};
use crate::lock::Lock;

/// How many checks one user can run at once in one repository.
const SLOTS: usize = 2 * MAX_SLOTS;

const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);

/// The user's cache folder, if there is one.
#[derive(Clone)]
pub(crate) struct Cache(pub(crate) Option<PathBuf>);

/// A folder that nobody else is using.
pub(crate) struct Slot {
    pub(crate) lock: Lock,
    pub(crate) folder: PathBuf,
}

impl Cache {
    fn root(&self) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join("stackwright/checkouts"))
    }

    /// Takes the first slot that is free.
    pub(crate) fn take(&self, location: &Location) -> Result<Option<Slot>> {
        let root = self
            .root()
            .ok_or_else(|| ForgeError::NoCache("this user has no home folder".into()))?;
        let root = prepare(&root, location).map_err(|why| ForgeError::NoCache(why.to_string()))?;
        let repository = location.common_dir().as_os_str().as_bytes();
        let _taking = Lock::wait_for(&root.join("taking"), Sharing::Umask)?;
        for number in 1..=SLOTS {
            let folder = root.join(hashed(repository)).join(number.to_string());
            fs::create_dir_all(&folder).at(&folder)?;
            if let Some(lock) = Lock::if_free(&folder.join("in-use"), Sharing::Umask)? {
                lock.0.set_modified(SystemTime::now()).at(&folder)?;
                let label = folder.join("repository");
                if fs::read(&label).if_present(&label)?.as_deref() != Some(repository) {
                    fs::write(&label, repository).at(&label)?;
                }
                return Ok(Some(Slot { lock, folder: folder.join("checkout") }));
            }
        }
        Ok(None)
    }

    /// Deletes the slots, of any repository, that are long unused or whose repository is gone.
    /// What cannot be deleted is left for next time: it is no reason to stop a queue.
    pub(crate) fn prune(&self) {
        let Some(root) = self.root().filter(|root| make_private(root).is_ok()) else { return };
        for repository in children(&root).into_iter().flatten() {
            for slot in children(&repository).into_iter().flatten() {
                let _left = prune_slot(&root, &slot);
            }
        }
    }
}

fn prune_slot(root: &Path, slot: &Path) -> Result<()> {
    let taking = || Lock::wait_for(&root.join("taking"), Sharing::Umask);
    let lock = taking().and_then(|_taking| Lock::if_free(&slot.join("in-use"), Sharing::Umask))?;
    let Some(lock) = lock else { return Ok(()) };
    let used = lock.0.metadata().and_then(|file| file.modified()).at(slot)?;
    let repository = fs::read(slot.join("repository")).if_present(slot)?.unwrap_or_default();
    let is_gone = !Path::new(&OsString::from_vec(repository)).try_exists().unwrap_or(true);
    if is_gone || used.elapsed().is_ok_and(|unused| unused >= KEEP_UNUSED) {
        remove(&slot.join("checkout"))?;
        let _taking = taking()?;
        remove(slot)?;
        let _has_other_slots = slot.parent().map(fs::remove_dir);
    }
    Ok(())
}

/// Makes the root, and gives its real path.
fn prepare(root: &Path, location: &Location) -> Result<PathBuf> {
    let root = std::path::absolute(root).at(root)?;
    let real =
        |known: &Path| Some(fs::canonicalize(known).ok()?.join(root.strip_prefix(known).ok()?));
    let root = root.ancestors().find_map(real).unwrap_or_else(|| root.clone());
    let common_dir = location.common_dir();
    let main_work_tree = common_dir.parent().filter(|_| common_dir.ends_with(".git"));
    let git_dir = root.ancestors().find(|folder| folder.ends_with(".git"));
    let forbidden = [location.work_tree(), main_work_tree, Some(common_dir), git_dir];
    if let Some(folder) = forbidden.into_iter().flatten().find(|it| root.starts_with(it)) {
        let why = format!("it is inside {}, which a check must not see", folder.display());
        return Err(io::Error::other(why)).at(&root);
    }
    DirBuilder::new().recursive(true).mode(0o700).create(&root).at(&root)?;
    make_private(&root).at(&root)?;
    Ok(root.components().collect())
}

/// Whoever owns the root, or the folder that holds it, could swap the files under a check.
fn make_private(root: &Path) -> io::Result<()> {
    for folder in root.ancestors().take(2) {
        let found = fs::metadata(folder)?;
        // SAFETY: the call takes no argument and cannot fail.
        if found.uid() != unsafe { libc::geteuid() } {
            return Err(io::Error::other(format!("{} belongs to another user", folder.display())));
        } else if found.mode() & 0o077 != 0 {
            fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}
