//! A repository's record of one store: its id, and how far it had got.
//!
//! A marker may lag behind its store and is never ahead of it, because it takes only numbers that
//! are on disk. So it needs no sync and no lock. One that a crash tore counts as none.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use super::{Mark, Numbers, Repository, hex};
use crate::StoreError;
use crate::error::Result;

const FOLDER: &str = "stackwright/stores";

pub(super) struct Marker {
    path: PathBuf,
}

fn fingerprint(bytes: &[u8]) -> String {
    hex(&digest(&SHA256, bytes).as_ref()[..8])
}

/// Every line has the same length, so one write replaces another.
fn line(mark: &Mark) -> String {
    let Numbers { job, entry, withdrawals } = mark.numbers;
    let text = format!("{} {job:020} {entry:020} {withdrawals:020}", mark.store);
    format!("{text} {}\n", fingerprint(text.as_bytes()))
}

fn parse(bytes: &[u8]) -> Option<Mark> {
    let mut words = str::from_utf8(bytes).ok()?.split(' ');
    let store = words.next()?.to_owned();
    let mut number = || words.next()?.parse().ok();
    let numbers = Numbers { job: number()?, entry: number()?, withdrawals: number()? };
    Some(Mark { store, numbers }).filter(|mark| line(mark).as_bytes() == bytes)
}

impl Marker {
    /// The marker for the store at this place.
    pub(super) fn of(common_dir: &Path, place: &[u8]) -> Self {
        Self { path: common_dir.join(FOLDER).join(fingerprint(place)) }
    }

    pub(super) fn read(&self) -> Result<Option<Mark>> {
        match fs::read(&self.path) {
            Ok(bytes) => Ok(parse(&bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(StoreError::of_file(&self.path, &error)),
        }
    }

    /// The marks of all the stores that the repository has used.
    pub(super) fn all(common_dir: &Path) -> Result<Vec<Mark>> {
        let folder = common_dir.join(FOLDER);
        let failed = |error| StoreError::of_file(&folder, &error);
        let mut marks = Vec::new();
        for file in fs::read_dir(&folder).map_err(failed)? {
            marks.extend(Self { path: file.map_err(failed)?.path() }.read()?);
        }
        Ok(marks)
    }

    pub(super) fn write(&self, repository: &Repository<'_>, mark: &Mark) -> Result<()> {
        let (file, line) = (repository.create_file(&self.path)?, line(mark));
        let written = file.write_all_at(line.as_bytes(), 0);
        let written = written.and_then(|()| file.set_len(line.len() as u64));
        written.map_err(|error| StoreError::of_file(&self.path, &error))
    }

    /// Moves the numbers on, unless the marker is of another store by now.
    pub(super) fn raise(&self, mark: &Mark) -> io::Result<()> {
        let Some(old) = parse(&fs::read(&self.path)?).filter(|old| old.store == mark.store) else {
            return Ok(());
        };
        let new = Mark { numbers: old.numbers.highest(mark.numbers), ..old };
        OpenOptions::new().write(true).open(&self.path)?.write_all_at(line(&new).as_bytes(), 0)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}
