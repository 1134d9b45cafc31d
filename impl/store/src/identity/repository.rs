//! The repository that opens a store, and whether the store is its own.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::{ID_LENGTH, Owner, random_id};
use crate::StoreError;
use crate::error::Result;

const ID_FILE: &str = "stackwright/repository-id";

/// The repository that a store is opened for. Its paths are absolute, with no links in them.
pub struct Repository<'a> {
    /// The git directory that all its work trees share.
    pub common_dir: &'a Path,
    /// The hosted repository that it mirrors, if that is known.
    pub forge: Option<&'a str>,
    /// Creates a folder and its parents, as `core.sharedRepository` asks.
    pub create_dir_all: &'a dyn Fn(&Path) -> io::Result<()>,
    /// Gives a file or a folder the mode that `core.sharedRepository` asks for, without opening it.
    pub share: &'a dyn Fn(&Path) -> io::Result<()>,
}

fn parse_id(bytes: Vec<u8>) -> Option<String> {
    let is_whole = bytes.len() == ID_LENGTH && bytes.iter().all(u8::is_ascii_hexdigit);
    String::from_utf8(bytes).ok().filter(|_| is_whole)
}

fn id_at(common_dir: &Path) -> io::Result<Option<String>> {
    match fs::read(common_dir.join(ID_FILE)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        bytes => bytes.map(parse_id),
    }
}

pub(super) fn sync_folder(folder: &Path) -> Result<()> {
    let synced = File::open(folder).and_then(|folder| folder.sync_all());
    synced.map_err(|error| StoreError::of_file(folder, &error))
}

impl Repository<'_> {
    pub(super) fn id(&self) -> Result<Option<String>> {
        id_at(self.common_dir)
            .map_err(|it| StoreError::of_file(&self.common_dir.join(ID_FILE), &it))
    }

    /// Its id, which is made if there is none. It is on disk before any store records it.
    pub(super) fn lasting_id(&self) -> Result<String> {
        let (path, fresh) = (self.common_dir.join(ID_FILE), random_id()?);
        let mut file = self.create_file(&path)?;
        let settle = || {
            file.lock()?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let id = match parse_id(bytes) {
                Some(id) => id,
                None => {
                    file.write_all_at(fresh.as_bytes(), 0)?;
                    file.set_len(ID_LENGTH as u64)?;
                    fresh
                }
            };
            file.sync_all().map(|()| id)
        };
        let id = settle().map_err(|error| StoreError::of_file(&path, &error))?;
        path.ancestors().skip(1).take(2).try_for_each(sync_folder)?;
        Ok(id)
    }

    pub(super) fn as_owner(&self, id: String) -> Owner {
        let path = self.common_dir.to_string_lossy().into_owned();
        Owner { id, path, forge: self.forge.unwrap_or_default().to_owned() }
    }

    /// Whether a file moves, and is copied, with the repository.
    pub(super) fn holds(&self, file: &Path) -> bool {
        let top = self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"));
        let Some(top) = top else { return file.starts_with(self.common_dir) };
        // The work tree may have other repositories in it.
        let is_repository = |it: &&Path| it.join(".git").exists() || it.join("objects").is_dir();
        file.starts_with(self.common_dir) || file.ancestors().find(is_repository) == Some(top)
    }

    /// Whether the owner is still where it was, and that is not here.
    pub(super) fn is_apart_from(&self, owner: &Owner) -> bool {
        let (there, inode) = (Path::new(&owner.path), |it: fs::Metadata| (it.dev(), it.ino()));
        // A folder can be mounted twice. One that we may not read is taken to be the owner still.
        fs::metadata(there).map(inode).ok() != fs::metadata(self.common_dir).map(inode).ok()
            && id_at(there).map_or(true, |id| id.as_ref() == Some(&owner.id))
    }

    /// Opens a file for writing, and creates it and its folder for all who share the repository.
    pub(super) fn create_file(&self, path: &Path) -> Result<File> {
        let folder = path.parent().unwrap_or(path);
        (self.create_dir_all)(folder).map_err(|error| StoreError::of_file(folder, &error))?;
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|error| StoreError::of_file(path, &error))?;
        self.mend(path);
        Ok(file)
    }

    /// Shares a file that was made before the repository was shared, or by a process that was
    /// killed. Only its owner can, and for anyone else the next use of the file says what is wrong.
    pub(super) fn mend(&self, path: &Path) {
        let _not_ours = (self.share)(path);
    }

    pub(super) fn mend_own_files(&self, marker: &Path) {
        marker.ancestors().take(3).for_each(|path| self.mend(path));
        self.mend(&self.common_dir.join(ID_FILE));
    }
}
