//! New objects on their way to the disk.

use std::panic;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use git2::Oid;

use super::error::{HistoryError, Result};
use super::loose::{self, Flush};
use super::objects::Object;
use super::pack;
use crate::beside;
use crate::refs::Sharing;

pub(super) struct Parcel {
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

    pub(super) fn start_storing(self) -> Result<Storing> {
        let parcel = Arc::new(self);
        let shared = parcel.clone();
        match beside::spawn(move || shared.store()) {
            Some(thread) => Ok(Storing(Some(thread))),
            None => parcel.store().map(|()| Storing::default()),
        }
    }
}

/// Objects that another thread is storing. Dropping it waits too, so that an exit leaves no litter.
#[derive(Default)]
pub(crate) struct Storing(Option<JoinHandle<Result<()>>>);

impl Storing {
    /// Returns once they are on disk.
    pub(crate) fn wait(&mut self) -> Result<()> {
        self.0
            .take()
            .map_or(Ok(()), |it| it.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    }
}

impl Drop for Storing {
    fn drop(&mut self) {
        let _nobody_needs_them = self.0.take().map(JoinHandle::join);
    }
}
