//! The properties that the probe judges.

use std::fmt;
use std::str::FromStr;

/// Something that must hold in every trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`wording` describes each")]
pub enum Property {
    NoHalfPublish,
    NoLostPush,
    SuccessMeansPublished,
    RerunRecovers,
    LandsOnlyGreen,
    LandsWhatWasQueued,
}

impl Property {
    pub(crate) const ALL: [Self; 6] = [
        Self::NoHalfPublish,
        Self::NoLostPush,
        Self::SuccessMeansPublished,
        Self::RerunRecovers,
        Self::LandsOnlyGreen,
        Self::LandsWhatWasQueued,
    ];

    /// Such as `no-lost-push`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoHalfPublish => "no-half-publish",
            Self::NoLostPush => "no-lost-push",
            Self::SuccessMeansPublished => "success-means-published",
            Self::RerunRecovers => "rerun-recovers",
            Self::LandsOnlyGreen => "lands-only-green",
            Self::LandsWhatWasQueued => "lands-what-was-queued",
        }
    }

    /// What it promises, in plain words.
    pub fn wording(self) -> &'static str {
        match self {
            Self::NoHalfPublish => {
                "All of the branches move or none, unless the remote itself tore the push."
            }
            Self::NoLostPush => "A push that was accepted stays on its branch, or lands.",
            Self::SuccessMeansPublished => "A command that exits with 0 has moved every branch.",
            Self::RerunRecovers => "After a kill or a failure, one more run finishes the work.",
            Self::LandsOnlyGreen => "The base moves only to files that have passed the check.",
            Self::LandsWhatWasQueued => {
                "A landing adds whole changes, with those that they are built on, and nothing else."
            }
        }
    }

    /// The word with which a case of it starts.
    pub(crate) fn harm(self) -> &'static str {
        match self {
            Self::NoHalfPublish => "torn",
            Self::NoLostPush => "lost",
            Self::SuccessMeansPublished => "unpublished",
            Self::RerunRecovers => "unrecovered",
            Self::LandsOnlyGreen => "unchecked",
            Self::LandsWhatWasQueued => "wrong",
        }
    }

    pub(crate) fn list(properties: &[Self]) -> String {
        Vec::from_iter(properties.iter().map(|it| it.name())).join(", ")
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The text is not the name of a [`Property`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the probe judges {}", Property::list(&Property::ALL))]
#[non_exhaustive]
pub struct ParsePropertyError;

impl FromStr for Property {
    type Err = ParsePropertyError;

    fn from_str(text: &str) -> Result<Self, ParsePropertyError> {
        Self::ALL.into_iter().find(|it| it.name() == text).ok_or(ParsePropertyError)
    }
}
