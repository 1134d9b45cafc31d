//! New objects on their way to the disk.

use std::path::PathBuf;

use git2::Oid;

use super::error::{HistoryError, Result};
use super::loose::{self, Flush};
use super::objects::Object;
use super::pack;
use crate::beside::{self, Pending};
use crate::refs::Sharing;

pub(crate) struct Parcel {
    pub(super) folder: PathBuf,
    pub(super) objects: Vec<(Oid, Object)>,
    /// Set unless they go in a pack.
    pub(super) loose: Option<Flush>,
    pub(super) sharing: Sharing,
}

impl Parcel {
    pub(super) fn store(&self) -> Result<()> {
        let Self { folder, objects, sharing, .. } = self;
        let packs = folder.join("pack");
        match self.loose {
            Some(flush) => {
                loose::write(folder, objects, *sharing, flush).map_err(HistoryError::io(folder))
            }
            None => pack::write(&packs, objects, *sharing).map_err(HistoryError::io(&packs)),
        }
    }

    pub(crate) fn start_storing(self) -> Storing {
        Storing(Some(beside::spawn(move || self.store())))
    }
}

/// Objects that another thread is storing. Dropping it waits too, so that an exit leaves no litter.
#[derive(Default)]
pub(crate) struct Storing(Option<Pending<Result<()>>>);

impl Storing {
    /// Returns once they are on disk.
    pub(crate) fn wait(mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), Pending::wait)
    }
}

impl Drop for Storing {
    fn drop(&mut self) {
        let _nobody_needs_them = self.0.take().map(Pending::wait);
    }
}
