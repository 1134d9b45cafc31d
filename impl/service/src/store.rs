//! Opens a repository's store. Every command and the service come through here.

use stackwright_git::refs::Location;
use stackwright_store::{Obstacle, Repository, SqlStore, StoreError};

/// Opens the store at `url`, or else the repository's own SQLite file. `forge` names the hosted
/// repository that `location` mirrors. `None` if there has never been a store and `create` is off.
pub fn open_store(
    location: &Location,
    url: Option<&str>,
    forge: Option<&str>,
    create: bool,
) -> Result<Option<SqlStore>, StoreError> {
    as_repository(location, forge, |repository| SqlStore::open_for(repository, url, create))
}

/// Describes a repository to the store, which knows nothing of git.
pub(crate) fn as_repository<T>(
    location: &Location,
    forge: Option<&str>,
    open: impl FnOnce(&Repository<'_>) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    let sharing = location.sharing();
    let sharing = sharing.map_err(|it| StoreError::Refused(Obstacle::Other, it.to_string()))?;
    open(&Repository {
        common_dir: location.common_dir(),
        forge,
        create_dir_all: &|folder| sharing.create_dir_all(folder),
        share: &|path| sharing.apply(path),
    })
}
