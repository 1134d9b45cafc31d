//! New objects on their way to the disk.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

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
}

/// Has another thread store the parcels, in this order.
pub(super) fn start_storing<const N: usize>(parcels: [Option<Parcel>; N]) -> [Storing; N] {
    let mut queue = Vec::new();
    let storing = parcels.map(|parcel| {
        Storing(parcel.map(|parcel| {
            let (done, outcome) = mpsc::channel();
            queue.push((parcel, done));
            outcome
        }))
    });
    let queue = Arc::new(queue);
    let (is_empty, store) = (queue.is_empty(), move || {
        queue.iter().for_each(|(parcel, done)| drop(done.send(parcel.store())));
    });
    if !is_empty && beside::spawn(store.clone()).is_none() {
        store();
    }
    storing
}

/// Objects that another thread is storing. Dropping it waits too, so that an exit leaves no litter.
#[derive(Default)]
pub(crate) struct Storing(Option<mpsc::Receiver<Result<()>>>);

impl Storing {
    /// Returns once they are on disk.
    pub(crate) fn wait(mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |it| it.recv().expect("storing objects does not panic"))
    }
}

impl Drop for Storing {
    fn drop(&mut self) {
        let _nobody_needs_them = self.0.take().map(|it| it.recv());
    }
}
