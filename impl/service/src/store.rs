//! Opens a repository's store. Every command and the service come through here.

use stackwright_git::refs::Location;
use stackwright_store::{SqlStore, StoreError};

/// Opens the store at `url`, or else the repository's own SQLite file. `forge` names the hosted
/// repository that `location` mirrors. `None` if there has never been a store and `create` is off.
pub fn open_store(
    location: &Location,
    url: Option<&str>,
    _forge: Option<&str>,
    create: bool,
) -> Result<Option<SqlStore>, StoreError> {
    let default = SqlStore::default_path(location.common_dir());
    match url {
        Some(url) => SqlStore::open(url).map(Some),
        None => (create || default.exists()).then(|| SqlStore::sqlite(default)).transpose(),
    }
}
