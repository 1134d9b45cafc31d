//! What a rehearsal has made for its job. Another thread stores it while the job is admitted.
//!
//! Each thing is handed out once only. A marker must be new to every ref, and a second request may
//! be due to `git gc` having collected what the first was given.

use std::mem;

use stackwright_node::{Built, CommitId};

use crate::history::{HistoryError, Storing};

#[derive(Default)]
pub(crate) struct Rehearsal {
    /// The tips that it started from, and what became of them.
    pub(crate) restack: Option<(Vec<CommitId>, Built)>,
    pub(crate) storing_commits: Storing,
    /// Each with its label.
    pub(crate) markers: Vec<(String, CommitId)>,
    pub(crate) storing_markers: Storing,
}

impl Rehearsal {
    pub(crate) fn take_restack(
        &mut self,
        tips: &[CommitId],
    ) -> Result<Option<Built>, HistoryError> {
        let found = self.restack.take().filter(|(rehearsed, _)| rehearsed == tips);
        found.map(|(_, built)| self.await_commits().map(|()| built)).transpose()
    }

    pub(crate) fn await_commits(&mut self) -> Result<(), HistoryError> {
        mem::take(&mut self.storing_commits).wait().inspect_err(|_| self.restack = None)
    }

    pub(crate) fn take_marker(&mut self, label: &str) -> Result<Option<CommitId>, HistoryError> {
        mem::take(&mut self.storing_markers).wait().inspect_err(|_| self.markers.clear())?;
        let place = self.markers.iter().position(|(own, _)| own == label);
        Ok(place.map(|place| self.markers.swap_remove(place).1))
    }
}
