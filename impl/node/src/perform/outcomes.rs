//! A job's outcome refs: arming and marking them, and where a remote lets them live.
//!
//! If a remote refuses or hides an outcome ref, it is kept among the branches instead. Any worker
//! finds it in either place.

use stackwright_core::restack::Phase;
use stackwright_core::{Answer, Mark, Outcome};

use super::{Performed, Task};
use crate::layout::among_branches;
use crate::marker::{mark_in, word};
use crate::{
    Clock, CommitId, Git, Lease, Marker, PortError, RarePath, RefUpdate, Target, Transacted,
};

impl<G: Git, S, F, C: Clock> Task<'_, G, S, F, C> {
    pub(super) async fn fresh_marker(
        &self,
        word: &str,
        parent: Option<CommitId>,
    ) -> Result<CommitId, PortError> {
        let serial = format!("{} {:016x}", self.layout.key(), self.clock.nonce());
        self.git.write_marker(&Marker::new(word, serial), parent, self.clock.now()).await
    }

    /// The names that an outcome ref may have, the usual one first.
    fn places(&self, round: u32) -> Vec<String> {
        let usual = self.layout.outcome(round);
        let other = self.job.spec.remote.as_ref().and_then(|_| among_branches(&usual));
        [usual].into_iter().chain(other).collect()
    }

    /// The outcome ref's name and value, if it exists.
    pub(super) async fn find_outcome(
        &self,
        round: u32,
    ) -> Result<Option<(String, Outcome<CommitId>)>, PortError> {
        let places = self.places(round);
        let objects = self.git.read(self.host(), &places).await?;
        let mut found = Vec::new();
        for (name, object) in places.into_iter().zip(objects) {
            let Some(object) = object else { continue };
            let mark = mark_in(&self.git.read_marker(object).await?);
            let unknown =
                || PortError::new(format!("{name} points at {object}, which is no outcome"));
            found.push((Outcome { mark: mark.ok_or_else(unknown)?, object }, name));
        }
        if let [_, _] = found[..] {
            self.clock.mark(RarePath::OutcomeInBothPlaces);
        }
        // A late request can arm the other place too. Nothing leases that one, so it stays armed.
        let is_stray = |it: &Outcome<_>| it.mark == Mark::Armed && Some(it.object) != self.armed();
        let real = found.into_iter().min_by_key(|(outcome, _)| is_stray(outcome));
        Ok(real.map(|(outcome, name)| (name, outcome)))
    }

    /// The object that a restack's row says it armed.
    fn armed(&self) -> Option<CommitId> {
        match &self.job.restack()?.phase {
            Phase::Publishing(publication) | Phase::Sealing(publication, _) => {
                Some(publication.armed)
            }
            _ => None,
        }
    }

    pub(super) async fn arm(&self, round: u32) -> Performed {
        let armed = self.fresh_marker(word(Mark::Armed), None).await?;
        let mut answer = Answer::NoReply;
        for name in self.places(round) {
            let create = RefUpdate { name, lease: Lease::Absent, target: Target::Set(armed) };
            match self.git.transact(self.host(), &[create], &self.reason()).await? {
                Transacted::Applied => {
                    if let Answer::Refused(_) = answer {
                        self.clock.mark(RarePath::OutcomeAmongBranches);
                    }
                    return Ok(Answer::Armed(armed));
                }
                Transacted::Stale(stale) => {
                    self.clock.mark(RarePath::ArmedAlready);
                    let actual = stale.first().and_then(|&(_, actual)| actual);
                    return Ok(actual.map_or(Answer::NoReply, Answer::Armed));
                }
                Transacted::Refused(reason) => answer = Answer::Refused(reason),
            }
        }
        Ok(answer)
    }

    /// The outcome ref's part in a transaction.
    pub(super) async fn mark_outcome(
        &self,
        round: u32,
        lease: Lease,
        mark: Mark,
    ) -> Result<RefUpdate, PortError> {
        let (mut name, mut parent) = (self.layout.outcome(round), None);
        if self.job.spec.remote.is_some()
            && let Some((place, outcome)) = self.find_outcome(round).await?
        {
            // As a child of the old value, the new one passes a server that forbids forced pushes.
            (name, parent) = (place, Some(outcome.object));
        }
        let marker = self.fresh_marker(word(mark), parent).await?;
        Ok(RefUpdate { name, lease, target: Target::Set(marker) })
    }
}
