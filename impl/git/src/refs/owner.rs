//! The owner file, which proves that a lock is ours and that its holder is dead.
//!
//! A writer holds `flock` on the file, which the system releases when the writer dies, and takes
//! each of git's locks by making a hard link to it. Whoever gets the `flock` next therefore knows
//! that every lock with this inode was abandoned. The file's content is the writer's intent,
//! followed by any number of NULs.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use stackwright_node::inline;

use super::RefError;
use super::branch_settings;
use super::disk::{self, AtPath};
use super::intent::Intent;
use super::name::KEEPER;
use super::settings::Settings;

const OWNER_FILE: &str = "stackwright/refs.owner";

/// An intent of up to this many bytes is cleared by overwriting it. The next then needs no new block,
/// and its sync has no metadata to write.
const KEPT_LENGTH: usize = 4096;

/// How long a live git gets to release its lock. git waits one second for `packed-refs.lock`.
const FOREIGN_LOCK_WAIT: Duration = Duration::from_secs(2);

/// How long another Stackwright process gets. It may be updating a large work tree.
const OWNER_WAIT: Duration = Duration::from_secs(120);

/// Pauses that double, until a total is spent.
pub(super) struct Patience {
    left: Duration,
    pause: Duration,
}

impl Patience {
    pub(super) fn for_foreign_lock() -> Self {
        Self::of(FOREIGN_LOCK_WAIT)
    }

    fn of(total: Duration) -> Self {
        Self { left: total, pause: Duration::from_micros(100) }
    }

    /// Sleeps, or says that it is time to give up.
    pub(super) fn wait(&mut self) -> bool {
        let Some(left) = self.left.checked_sub(self.pause) else { return false };
        std::thread::sleep(self.pause);
        *self = Self { left, pause: (self.pause * 2).min(Duration::from_millis(5)) };
        true
    }
}

/// A held `flock`.
pub(super) struct Flock(File);

impl Flock {
    fn take(
        file: File,
        path: &Path,
        settings: &Settings,
        attempt: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Self, RefError> {
        let mut patience = Patience::of(OWNER_WAIT);
        loop {
            match attempt(&file) {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error).at(path),
                Err(TryLockError::WouldBlock) if !settings.simulated && patience.wait() => {}
                Err(TryLockError::WouldBlock) => return Err(RefError::Busy(path.to_owned())),
            }
        }
    }

    /// Waits until nobody holds `path` exclusively, if it exists.
    pub(super) fn shared(path: &Path, settings: &Settings) -> Result<Option<Self>, RefError> {
        let file = File::open(path).if_present(path)?;
        file.map(|file| Self::take(file, path, settings, File::try_lock_shared)).transpose()
    }

    /// Keeps our writers out, so that several refs are read from one side of a commit point.
    pub(super) fn for_reading(
        common_dir: &Path,
        settings: &Settings,
    ) -> Result<Option<Self>, RefError> {
        Self::shared(&common_dir.join(OWNER_FILE), settings)
    }
}

impl Drop for Flock {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread is starting shares the descriptor.
        let _released_on_close = self.0.unlock();
    }
}

/// The right to move refs. Dropping it releases the `flock` and nothing else, as a kill does.
pub(super) struct Owner<'a> {
    common_dir: &'a Path,
    settings: &'a Settings,
    path: PathBuf,
    flock: Flock,
    found: Metadata,
    /// The length of the intent, or of what is left of one.
    intent: usize,
    locks: Vec<PathBuf>,
}

impl<'a> Owner<'a> {
    pub(super) fn acquire(common_dir: &'a Path, settings: &'a Settings) -> Result<Self, RefError> {
        let path = common_dir.join(OWNER_FILE);
        let file =
            settings.disk.open(&path, File::options().read(true).write(true).create(true))?;
        let flock = Flock::take(file, &path, settings, File::try_lock)?;
        let found = flock.0.metadata().at(&path)?;
        let mut content = Vec::new();
        (&flock.0).read_to_end(&mut content).at(&path)?;
        let intent = without_padding(&content).len();
        Ok(Self { common_dir, settings, path, flock, found, intent, locks: Vec::new() })
    }

    /// Whether any transaction of ours has ever begun here.
    pub(super) fn has_existed(common_dir: &Path) -> bool {
        common_dir.join(OWNER_FILE).exists()
    }

    /// Whether the last owner may have left something unfinished.
    pub(super) fn was_abandoned(&self) -> bool {
        self.found.nlink() > 1 || self.intent > 0
    }

    fn owns(&self, lock: &Path) -> bool {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        fs::symlink_metadata(lock).is_ok_and(|lock| identity(&lock) == identity(&self.found))
    }

    /// Every lock in the repository that is a link to the owner file, sorted.
    pub(super) fn find_locks(&self) -> Result<Vec<PathBuf>, RefError> {
        let mut locks = vec![self.common_dir.join("packed-refs.lock")];
        let mut collect = |path: PathBuf| {
            locks.extend(path.extension().is_some_and(|end| end == "lock").then_some(path));
            Ok(())
        };
        disk::walk(&self.common_dir.join("refs"), &mut collect)?;
        disk::walk(&self.common_dir.join("worktrees"), &mut collect)?;
        let at_root = |file| self.common_dir.join(format!("{file}.lock"));
        locks.extend(["HEAD", "index", KEEPER].map(at_root));
        locks.push(lock_of(&branch_settings::file(self.common_dir)));
        locks.retain(|lock| self.owns(lock));
        locks.sort();
        Ok(locks)
    }

    /// Takes over the last owner's locks.
    pub(super) fn adopt_locks(&mut self) -> Result<(), RefError> {
        self.locks = self.find_locks()?;
        Ok(())
    }

    /// Locks `file` as git would. Gives `false` if a file stands where its folder should be, in
    /// which case it cannot exist.
    pub(super) fn lock(&mut self, file: &Path) -> Result<bool, RefError> {
        let lock = lock_of(file);
        let mut patience = Patience::for_foreign_lock();
        loop {
            let link = || fs::hard_link(&self.path, &lock);
            let Err(error) = self.settings.disk.with_folders(&lock, link) else {
                self.locks.push(lock);
                return Ok(true);
            };
            match error.kind() {
                ErrorKind::NotADirectory => return Ok(false),
                ErrorKind::AlreadyExists if self.owns(&lock) => return Ok(true),
                ErrorKind::AlreadyExists if !self.settings.simulated && patience.wait() => {}
                ErrorKind::AlreadyExists => return Err(RefError::Locked(lock)),
                _ => return Err(link_failure(error, lock)),
            }
        }
    }

    /// Releases every lock but those that `stays` picks, and gives the paths of the released.
    pub(super) fn unlock(
        &mut self,
        stays: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>, RefError> {
        // A person may have deleted one of ours, as git's messages advise, and git taken it since.
        for lock in self.locks.iter().rev().filter(|lock| !stays(lock) && self.owns(lock)) {
            disk::remove_file(lock)?;
        }
        Ok(self.locks.extract_if(.., |lock| !stays(lock)).collect())
    }

    pub(super) fn read_intent(&self) -> Result<Option<Intent>, RefError> {
        Intent::parse(without_padding(&fs::read(&self.path).at(&self.path)?), &self.path)
    }

    pub(super) fn write_intent(&mut self, intent: &Intent) -> Result<(), RefError> {
        self.append(&serde_json::to_vec(intent).map_err(io::Error::from).at(&self.path)?)
    }

    /// Records that the reflogs are complete.
    pub(super) fn mark_logged(&mut self) -> Result<(), RefError> {
        self.append(b"\n")
    }

    fn append(&mut self, text: &[u8]) -> Result<(), RefError> {
        let written = self.flock.0.write_all_at(text, self.intent as u64);
        // Whatever part of it was written must be cleared.
        self.intent += text.len();
        written.at(&self.path)
    }

    pub(super) fn sync_intent(&self) -> Result<(), RefError> {
        self.settings.disk.sync(&self.flock.0).at(&self.path)
    }

    pub(super) fn clear_intent(&mut self) -> Result<(), RefError> {
        match self.intent {
            0 => {}
            length @ ..=KEPT_LENGTH => {
                self.flock.0.write_all_at(&vec![0; length], 0).at(&self.path)?
            }
            _ => self.flock.0.set_len(0).at(&self.path)?,
        }
        self.intent = 0;
        Ok(())
    }
}

fn lock_of(file: &Path) -> PathBuf {
    let mut lock = file.to_owned();
    lock.as_mut_os_string().push(".lock");
    lock
}

fn without_padding(content: &[u8]) -> &[u8] {
    &content[..content.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

fn link_failure(cause: io::Error, path: PathBuf) -> RefError {
    // link(2) gives EPERM on FAT, ENOTSUP or ENOSYS on some network and FUSE mounts.
    let no_links = [libc::EPERM, libc::ENOTSUP, libc::ENOSYS, libc::EXDEV];
    if cause.raw_os_error().is_some_and(|code| no_links.contains(&code)) {
        return RefError::Unsupported(format!(
            "cannot create {} as a hard link ({cause}); moving refs safely needs the whole git \
             directory on one file system that has hard links",
            inline(path.display())
        ));
    }
    RefError::Io { path, cause }
}
