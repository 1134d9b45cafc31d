//! Files that another thread writes and syncs for transactions that have not begun.
//!
//! A transaction still works out what to write under its locks, and takes a draft only if that has
//! exactly those bytes. So a wrong forecast costs time and nothing else.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::disk::{self, AtPath, Disk};
use super::packed::Packed;
use super::{Lease, RefError, RefUpdate, name, swap};

const PREFIX: &str = "draft-";

/// About 15,000 refs. Each draft of `packed-refs` is held in memory.
const MAX_PACKED_BYTES: u64 = 1 << 20;

/// So many transactions' drafts are written together, which spares the disk but delays the first.
const BATCH: usize = 3;

/// Files, each with its content. Those that are not taken are deleted.
#[derive(Default)]
pub(super) struct Drafts(Vec<(PathBuf, Vec<u8>)>);

impl Drafts {
    /// Only for the owner, since any other owner may delete drafts.
    pub(super) fn take(&mut self, content: &[u8]) -> Option<PathBuf> {
        let place = self.0.iter().position(|(_, drafted)| drafted == content)?;
        Some(self.0.remove(place).0).filter(|path| path.exists())
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        for (path, _) in &self.0 {
            let _or_swept_later = disk::remove_file(path);
        }
    }
}

type Running = Option<(Receiver<Drafts>, JoinHandle<()>)>;

pub(super) struct Drafter {
    /// What the paths of its drafts start with. No other process, in whatever container, has the same.
    stem: PathBuf,
    disk: Disk,
    running: Mutex<Running>,
}

impl Drafter {
    pub(super) fn new(folder: &Path, disk: Disk) -> Self {
        let stem = folder.join(format!("{PREFIX}{:016x}", RandomState::new().hash_one(())));
        Self { stem, disk, running: Mutex::default() }
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn start(&self, common_dir: &Path, transactions: Vec<Vec<RefUpdate>>) {
        self.stop();
        if fs::metadata(Packed::path(common_dir)).is_ok_and(|it| it.len() > MAX_PACKED_BYTES) {
            return;
        }
        let stem = self.stem.clone();
        let (common_dir, disk, (sender, receiver)) =
            (common_dir.to_owned(), self.disk, mpsc::channel());
        // A transaction that gets no drafts writes its own files, and reports what goes wrong.
        let work = move || drop(write(&common_dir, &transactions, &stem, disk, &sender));
        *self.running() = thread::Builder::new().spawn(work).ok().map(|thread| (receiver, thread));
    }

    /// Waits until the next transaction's drafts are on disk, if there are to be any.
    pub(super) fn next(&self) -> Drafts {
        self.running().as_ref().and_then(|(drafts, _)| drafts.recv().ok()).unwrap_or_default()
    }

    /// Gives up the forecast, and deletes what was written for it.
    pub(super) fn stop(&self) {
        if let Some((drafts, thread)) = self.running().take() {
            drop(drafts);
            let _has_ended = thread.join();
        }
    }

    /// Whether a file is a draft of another process, which may have been killed.
    pub(super) fn is_foreign(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default();
        name.as_bytes().starts_with(PREFIX.as_bytes()) && file.with_extension("") != self.stem
    }
}

impl Drop for Drafter {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Sends each transaction's drafts once they are synced. Their names start with `stem`.
fn write(
    common_dir: &Path,
    transactions: &[Vec<RefUpdate>],
    stem: &Path,
    disk: Disk,
    sender: &Sender<Drafts>,
) -> Result<(), RefError> {
    let mut packed = Packed::read(common_dir)?;
    let mut paths = (0_u32..).map(|number| stem.with_extension(number.to_string()));
    for batch in transactions.chunks(BATCH) {
        let (mut files, mut counts, mut of_packed) = (Drafts::default(), Vec::new(), Vec::new());
        for updates in batch {
            let Contents { loose, old_values, new_values } = Contents::of(updates, &packed)?;
            packed = Packed::parse(common_dir, new_values.clone())?;
            let (start, before_packed) = (files.0.len(), files.0.len() + loose.len());
            let contents = loose.into_iter().chain(old_values).chain([new_values]);
            files.0.extend(contents.zip(&mut paths).map(|(content, path)| (path, content)));
            of_packed.extend(before_packed..files.0.len());
            counts.push(files.0.len() - start);
        }
        disk.write_all_synced(&files.0)?;
        // A file that holds every ref gets a sync of its own, which only the last has had.
        for (path, _) in of_packed.iter().rev().skip(1).map(|&at| &files.0[at]) {
            File::open(path).and_then(|file| disk.sync(&file)).at(path)?;
        }
        for count in counts {
            if sender.send(Drafts(files.0.drain(..count).collect())).is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// What a transaction stages if its leases hold.
struct Contents {
    loose: Vec<Vec<u8>>,
    old_values: Option<Vec<u8>>,
    new_values: Vec<u8>,
}

impl Contents {
    fn of(updates: &[RefUpdate], packed: &Packed) -> Result<Self, RefError> {
        let leased = |update: &RefUpdate| match update.lease {
            Lease::At(id) if name::is_branch(&update.name) => Some((update.name.clone(), id)),
            _ => None,
        };
        let branches = BTreeMap::from_iter(updates.iter().filter_map(leased));
        let values = || updates.iter().map(|it| (it.name.as_str(), it.target.applied_to(None)));
        let has_loose = !swap::is_packed_only(updates);
        Ok(Self {
            loose: values()
                .filter_map(|(_, id)| id.filter(|_| has_loose))
                .map(swap::loose_file)
                .collect(),
            old_values: swap::with_old_values(&branches, packed, |_| Ok(None))?,
            new_values: swap::with_new_values(values(), packed),
        })
    }
}
