//! Keeps processes with different checks from running one repository's queue at once.

use std::fs;

use stackwright_node::Checking;

use crate::ForgeError;
use crate::check::fingerprint;
use crate::disk::children;
use crate::error::{AtPath, Result};
use crate::ledger::Ledger;
use crate::lock::Lock;

/// The right to run the queue under one check. It ends when this is dropped or its process dies.
#[must_use]
pub struct QueueTurn {
    _shared: Lock,
}

impl QueueTurn {
    pub(crate) fn take(ledger: &Ledger, checking: &Checking) -> Result<Self> {
        let (folder, sharing) = (ledger.folder("queues")?, ledger.sharing()?);
        let _alone = Lock::wait_for(&ledger.root.join("taking-queue"), sharing)?;
        let own = folder.join(format!("{:016x}", checking.check().map_or(0, fingerprint)));
        for other in children(&folder)? {
            if other != own {
                let _unused = Lock::if_free(&other, sharing)?.ok_or(ForgeError::CheckDiffers)?;
                fs::remove_file(&other).at(&other)?;
            }
        }
        Ok(Self { _shared: Lock::share(&own, sharing)? })
    }
}
