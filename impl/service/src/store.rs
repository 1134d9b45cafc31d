//! Opens a repository's store. Every command and the service come through here.

use std::io;

use stackwright_git::refs::{LocalRefs, Location, Refs};
use stackwright_node::{PRIVATE, inline};
use stackwright_store::{Loss, Obstacle, Repository, SqlStore, StoreError};

/// Opens the store at `url`, or else the repository's own SQLite file. `forge` names the hosted
/// repository that `location` mirrors. `None` if there has never been a store and `create` is off.
pub fn open_store(
    location: &Location,
    url: Option<&str>,
    forge: Option<&str>,
    create: bool,
) -> Result<Option<SqlStore>, StoreError> {
    if url.is_none() && has_orphaned_jobs(location) {
        let store = format!(
            "the SQLite store `{}`",
            inline(SqlStore::default_path(location.common_dir()).display())
        );
        return Err(StoreError::Lost { store, loss: Loss::Missing });
    }
    as_repository(location, forge, |repository| SqlStore::open_for(repository, url, create))
}

/// The store's markers go when its whole folder does, and then only its jobs' refs show the loss.
fn has_orphaned_jobs(location: &Location) -> bool {
    let is_gone = || !location.common_dir().join("stackwright").exists();
    let pins = || LocalRefs::at(location)?.list(PRIVATE);
    // A first job makes the folder before its refs, so look again after them.
    is_gone() && pins().is_ok_and(|pins| !pins.is_empty()) && is_gone()
}

/// Describes a repository to the store, which knows nothing of git.
pub(crate) fn as_repository<T>(
    location: &Location,
    forge: Option<&str>,
    open: impl FnOnce(&Repository<'_>) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    // Asked for late, because git may still be reading its configuration.
    let sharing = || location.sharing().map_err(io::Error::other);
    let opened = open(&Repository {
        common_dir: location.common_dir(),
        forge,
        create_dir_all: &|folder| sharing()?.create_dir_all(folder),
        share: &|path| sharing()?.apply(path),
    });
    sharing().map_err(|it| StoreError::Refused(Obstacle::Other, it.to_string()))?;
    opened
}
