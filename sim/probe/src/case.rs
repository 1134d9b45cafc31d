//! The name of one question that the probe asks, by which it can be asked again.

use std::fmt;
use std::str::FromStr;

/// When a kill strikes. Steps count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The step has been asked for, and does not happen.
    Before(usize),
    /// The step has happened, and the command does not learn of it.
    After(usize),
}

/// One fault, and the harm to look for. Its text reads `torn:after:4`, `unrecovered:before:4` or
/// `lost:4:layer-2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Case {
    /// A kill leaves the branches neither as they were nor as the reference run left them.
    Torn(Moment),
    /// After a kill, one re-run does not give the reference result.
    Unrecovered(Moment),
    /// An accepted push is missing from its branch when the command ends.
    Lost {
        /// The push arrives just before this step.
        step: usize,
        /// The branch that is pushed to.
        layer: String,
    },
}

impl Case {
    /// The property that this harm violates.
    pub fn property(&self) -> &'static str {
        match self {
            Self::Torn(_) => "no-half-publish",
            Self::Unrecovered(_) => "rerun-recovers",
            Self::Lost { .. } => "no-lost-push",
        }
    }

    pub(crate) fn step(&self) -> usize {
        match self {
            Self::Torn(moment) | Self::Unrecovered(moment) => moment.step(),
            Self::Lost { step, .. } => *step,
        }
    }
}

impl Moment {
    pub(crate) fn step(self) -> usize {
        match self {
            Self::Before(step) | Self::After(step) => step,
        }
    }

    pub(crate) fn side(self) -> &'static str {
        match self {
            Self::Before(_) => "before",
            Self::After(_) => "after",
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Torn(at) => write!(f, "torn:{}:{}", at.side(), at.step()),
            Self::Unrecovered(at) => write!(f, "unrecovered:{}:{}", at.side(), at.step()),
            Self::Lost { step, layer } => write!(f, "lost:{step}:{layer}"),
        }
    }
}

/// The text is not the name of a [`Case`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a case such as `torn:after:4`, `unrecovered:before:4` or `lost:4:layer-2`")]
#[non_exhaustive]
pub struct ParseCaseError;

impl FromStr for Case {
    type Err = ParseCaseError;

    fn from_str(text: &str) -> Result<Self, ParseCaseError> {
        let number = |text: &str| text.parse().map_err(|_| ParseCaseError);
        let moment = |side, step| match side {
            "before" => number(step).map(Moment::Before),
            "after" => number(step).map(Moment::After),
            _ => Err(ParseCaseError),
        };
        // Git allows no colon in a branch name.
        match text.split(':').collect::<Vec<_>>()[..] {
            ["torn", side, step] => moment(side, step).map(Self::Torn),
            ["unrecovered", side, step] => moment(side, step).map(Self::Unrecovered),
            ["lost", step, layer] => Ok(Self::Lost { step: number(step)?, layer: layer.into() }),
            _ => Err(ParseCaseError),
        }
    }
}
