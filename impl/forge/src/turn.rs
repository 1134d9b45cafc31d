//! Keeps processes with different checks from running one repository's queue at once.

use std::fs;

use stackwright_node::Checking;

use crate::ForgeError;
use crate::check::fingerprint;
use crate::error::{AtPath, Result};
use crate::ledger::{Ledger, Lock};

/// The right to run the queue under one check. It ends when this is dropped or its process dies.
#[must_use]
pub struct QueueTurn {
    _shared: Lock,
}

impl QueueTurn {
    pub(crate) fn take(ledger: &Ledger, checking: &Checking) -> Result<Self> {
        let folder = ledger.root.join("queues");
        fs::create_dir_all(&folder).at(&folder)?;
        let _alone = Lock::wait_for(&ledger.root.join("taking-queue"))?;
        let own = folder.join(format!("{:016x}", checking.check().map_or(0, fingerprint)));
        for entry in fs::read_dir(&folder).at(&folder)? {
            let other = entry.at(&folder)?.path();
            if other != own {
                let _unused = Lock::if_free(&other)?.ok_or(ForgeError::CheckDiffers)?;
                fs::remove_file(&other).at(&other)?;
            }
        }
        Ok(Self { _shared: Lock::share(&own)? })
    }
}
