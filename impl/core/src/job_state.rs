//! The states that users see. Several phases may share one.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

/// How far a job has got. It displays as its name in the JSON output.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobState {
    /// A restack is checking permission, and pinning the tips.
    Validating,
    /// A restack is rebasing in private.
    Rewriting,
    /// A restack is moving the branches.
    Publishing,
    /// A restack has published, and is finishing up.
    WaitingForChecks,
    /// A restack or a stack merge has done all that was asked.
    Completed,
    /// A restack met a push, and moved nothing.
    StaleRefs,
    /// A restack could not be done, and moved nothing.
    Failed,
    /// A restack was cancelled, and moved nothing.
    Cancelled,
    /// A restack was torn, and a push kept it from being repaired.
    Diverged,
    /// A stack merge is building or checking its next layer.
    Preparing,
    /// A stack merge is landing a layer.
    Landing,
    /// A stack merge is recording a layer that has landed.
    Recording,
    /// A stack merge has stopped short.
    Stopped,
    /// A batch is being built.
    Staging,
    /// A batch is being checked as a whole.
    Testing,
    /// A batch has failed, and its culprit is being looked for.
    Bisecting,
    /// A batch is landing.
    Merging,
    /// A batch waits for a person.
    Blocked,
    /// A batch has landed.
    Merged,
    /// A batch has ejected an entry.
    Ejected,
    /// A batch has made way for another.
    Superseded,
}

impl JobState {
    /// Its name in the JSON output.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the job has done what it was asked to.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Completed | Self::Merged)
    }
}
