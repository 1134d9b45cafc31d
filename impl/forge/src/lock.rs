//! Locks that the system releases when their holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;

use stackwright_git::refs::Sharing;

use crate::error::{AtPath, Result};

/// A held `flock`.
pub(crate) struct Lock(pub(crate) File);

impl Lock {
    fn open(path: &Path, sharing: Sharing) -> Result<File> {
        match File::options().append(true).create(true).open(path) {
            Ok(file) => sharing.apply(path).map(|()| file),
            // Another user has made it, and has yet to share it.
            Err(refused) => File::open(path).map_err(|_| refused),
        }
        .at(path)
    }

    pub(crate) fn share(path: &Path, sharing: Sharing) -> Result<Self> {
        let file = Self::open(path, sharing)?;
        file.lock_shared().at(path)?;
        Ok(Self(file))
    }

    pub(crate) fn wait_for(path: &Path, sharing: Sharing) -> Result<Self> {
        let file = Self::open(path, sharing)?;
        file.lock().at(path)?;
        Ok(Self(file))
    }

    pub(crate) fn if_free(path: &Path, sharing: Sharing) -> Result<Option<Self>> {
        let file = Self::open(path, sharing)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread is starting shares the descriptor.
        let _released_on_close = self.0.unlock();
    }
}
