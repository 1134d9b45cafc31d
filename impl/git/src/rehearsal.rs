//! What a rehearsal has made for its job. Another thread stores it while the job is admitted.
//!
//! Each thing is handed out once only. A marker must be new to every ref, and a second request may
//! be due to `git gc` having collected what the first was given.

use std::mem;

use stackwright_node::{Built, CommitId};

use crate::history::{HistoryError, Parcel, Storing};

#[derive(Default)]
pub(crate) struct Rehearsal {
    /// The tips that it started from, and what became of them.
    restack: Option<(Vec<CommitId>, Built)>,
    storing_commits: Storing,
    /// Each with its label.
    markers: Vec<(String, CommitId)>,
    storing_markers: Storing,
}

impl Rehearsal {
    pub(crate) fn new(
        restack: (Vec<CommitId>, Built),
        of_commits: Option<Parcel>,
        markers: Vec<(String, CommitId)>,
        of_markers: Option<Parcel>,
    ) -> Self {
        // The job needs its first marker before its commits.
        let [storing_markers, storing_commits] =
            [of_markers, of_commits].map(|it| it.map(Parcel::start_storing).unwrap_or_default());
        Self { restack: Some(restack), storing_commits, markers, storing_markers }
    }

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

    /// The markers, in the order in which they were asked for, if none has been handed out.
    pub(crate) fn markers(&self) -> Option<[CommitId; 3]> {
        Vec::from_iter(self.markers.iter().map(|&(_, id)| id)).try_into().ok()
    }

    pub(crate) fn take_marker(&mut self, label: &str) -> Result<Option<CommitId>, HistoryError> {
        mem::take(&mut self.storing_markers).wait().inspect_err(|_| self.markers.clear())?;
        let place = self.markers.iter().position(|(own, _)| own == label);
        Ok(place.map(|place| self.markers.swap_remove(place).1))
    }
}
