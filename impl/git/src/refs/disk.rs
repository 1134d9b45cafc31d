//! File operations with the repository's permissions and the chosen durability.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use super::{RefError, Sharing};

/// How often an operation is tried while git keeps pruning the empty folder that it needs.
const FOLDER_RACES: usize = 16;

/// Files synced together are open together, and macOS allows 256 open files by default.
const FILES_PER_BATCH: usize = 128;

/// Names the path in an I/O error.
pub(super) trait AtPath<T>: Sized {
    fn at(self, path: &Path) -> Result<T, RefError>;

    /// Like `at`, but a path that does not exist gives `None`.
    fn if_present(self, path: &Path) -> Result<Option<T>, RefError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, RefError> {
        self.map_err(|cause| RefError::Io { path: path.to_owned(), cause })
    }

    fn if_present(self, path: &Path) -> Result<Option<T>, RefError> {
        match self {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            other => other.map(Some).at(path),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Disk {
    pub(super) durable: bool,
    pub(super) sharing: Sharing,
}

impl Disk {
    /// Opens a file that `options` may create, and creates its folders if need be.
    pub(super) fn open(self, path: &Path, options: &OpenOptions) -> Result<File, RefError> {
        let file = self.with_folders(path, || options.open(path)).at(path)?;
        self.sharing.apply(path).at(path)?;
        Ok(file)
    }

    pub(super) fn write(self, path: &Path, content: &[u8]) -> Result<File, RefError> {
        let mut file = self.open(path, File::options().write(true).create(true).truncate(true))?;
        file.write_all(content).at(path)?;
        Ok(file)
    }

    pub(super) fn write_synced(self, path: &Path, content: &[u8]) -> Result<(), RefError> {
        self.sync(&self.write(path, content)?).at(path)
    }

    /// Writes many small files for the price of one flush of the disk's cache, as git does with
    /// `core.fsyncMethod=batch`. Like git, this counts on the last sync to commit the file
    /// system's journal, and with it the sizes of the other files.
    pub(super) fn write_all_synced(self, files: &[(PathBuf, Vec<u8>)]) -> Result<(), RefError> {
        for batch in files.chunks(FILES_PER_BATCH) {
            let mut written = Vec::with_capacity(batch.len());
            for (path, content) in batch {
                written.push((path, self.write(path, content)?));
            }
            if let Some(((path, last), others)) = written.split_last().filter(|_| self.durable) {
                for wait in [false, true] {
                    others.iter().try_for_each(|(path, file)| write_out(file, wait).at(path))?;
                }
                last.sync_all().at(path)?;
            }
        }
        Ok(())
    }

    pub(super) fn sync(self, file: &File) -> io::Result<()> {
        if self.durable { file.sync_data() } else { Ok(()) }
    }

    /// Makes the renames and deletions in a folder durable.
    pub(super) fn sync_folder(self, folder: &Path) -> Result<(), RefError> {
        if self.durable {
            File::open(folder).and_then(|folder| folder.sync_all()).if_present(folder)?;
        }
        Ok(())
    }

    /// Holds files open that are about to lose their names.
    pub(super) fn outgoing(self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Outgoing {
        // A simulation starts no thread.
        let held = if self.durable { FILES_PER_BATCH / 2 } else { 0 };
        Outgoing(paths.into_iter().take(held).flat_map(File::open).collect())
    }

    /// Renames a file over another.
    pub(super) fn replace(self, from: &Path, to: &Path) -> Result<(), RefError> {
        let _outgoing = self.outgoing([to]);
        fs::rename(from, to).at(to)
    }

    /// Runs `create`, which makes `path`, again after making the folders that it lacked.
    pub(super) fn with_folders<T>(
        self,
        path: &Path,
        create: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        for _ in 0..FOLDER_RACES {
            match (create(), path.parent()) {
                (Err(e), Some(folder)) if e.kind() == ErrorKind::NotFound => self.make(folder)?,
                (result, _) => return result,
            }
        }
        create()
    }

    fn make(self, folder: &Path) -> io::Result<()> {
        match self.with_folders(folder, || {
            fs::create_dir(folder).and_then(|()| self.sharing.apply(folder))
        }) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }
}

/// Deleted files, which another thread closes once this is dropped. Their blocks are freed on that
/// close, for which a file system that trims its disk can take as long as for a sync.
pub(super) struct Outgoing(Vec<File>);

impl Drop for Outgoing {
    fn drop(&mut self) {
        static CLOSER: LazyLock<SyncSender<Vec<File>>> = LazyLock::new(|| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let _or_closed_by_senders =
                thread::Builder::new().spawn(|| receiver.into_iter().for_each(drop));
            sender
        });
        if !self.0.is_empty() {
            let _or_closed_here = CLOSER.try_send(std::mem::take(&mut self.0));
        }
    }
}

/// Hands a file's data to the disk without flushing the disk's cache.
#[cfg(target_os = "linux")]
pub(crate) fn write_out(file: &File, wait: bool) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let waits = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    let flags = libc::SYNC_FILE_RANGE_WRITE | if wait { waits } else { 0 };
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    match unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } {
        0 => Ok(()),
        // Some sandboxes lack the call. A real write error shows again here.
        _ => file.sync_data(),
    }
}

/// Hands a file's data to the disk. On macOS a plain `fsync` does not flush the disk's cache.
#[cfg(not(target_os = "linux"))]
pub(crate) fn write_out(file: &File, wait: bool) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    let failed = wait && unsafe { libc::fsync(file.as_raw_fd()) } != 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Calls `visit` for everything below `folder` that is not a folder. Entries may vanish meanwhile.
pub(super) fn walk(
    folder: &Path,
    visit: &mut impl FnMut(PathBuf) -> Result<(), RefError>,
) -> Result<(), RefError> {
    for entry in fs::read_dir(folder).if_present(folder)?.into_iter().flatten() {
        let Some(entry) = entry.if_present(folder)? else { break };
        match entry.file_type().if_present(folder)? {
            Some(kind) if kind.is_dir() => walk(&entry.path(), visit)?,
            Some(_) => visit(entry.path())?,
            None => {}
        }
    }
    Ok(())
}

/// Removes `folder` and the folders in it, as far as they hold no file.
pub(super) fn remove_empty_tree(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_empty_tree(&entry.path());
        }
    }
    let _not_empty = fs::remove_dir(folder);
}

/// Removes a file, if there is one. Says whether there was.
pub(super) fn remove_file(path: &Path) -> Result<bool, RefError> {
    match fs::remove_file(path).if_present(path) {
        Err(_) if path.is_dir() => Ok(false),
        removed => removed.map(|removed| removed.is_some()),
    }
}
