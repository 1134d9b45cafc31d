//! The name of one question that the probe asks, by which it can be asked again.

use std::fmt;
use std::str::FromStr;

use crate::Property;
use crate::queue::SETS;

/// What goes wrong in one trial. Steps and reads count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Nothing does.
    Alone,
    /// The step has been asked for, and does not happen. Someone may then push to a branch.
    KillBefore(usize, Option<String>),
    /// The step has happened, and the command does not learn of it. Someone may then push to a branch.
    KillAfter(usize, Option<String>),
    /// Someone pushes to a branch just before the step.
    Race(usize, String),
    /// The same, just before this read of the branch.
    RaceRead(usize, String),
    /// The same, within a push, once the remote has listed its refs.
    RaceDuring(usize, String),
    /// Someone pushes just before a push or a check, and again before the next, which may be a retry.
    RaceTwice(usize, String),
    /// The remote refuses a fetch or a push, or a check dies. With a branch, the remote refuses
    /// only that one, and goes on refusing it until the command ends.
    Refuse(usize, Option<String>),
    /// The remote applies this many of a push's updates, and hangs up. Someone may then push to a branch.
    Cut(usize, usize, Option<String>),
}

impl Fault {
    pub(crate) fn step(&self) -> Option<usize> {
        match *self {
            Self::Alone | Self::RaceRead(..) => None,
            Self::KillBefore(step, _)
            | Self::KillAfter(step, _)
            | Self::Race(step, _)
            | Self::RaceDuring(step, _)
            | Self::RaceTwice(step, _)
            | Self::Refuse(step, _)
            | Self::Cut(step, ..) => Some(step),
        }
    }

    /// The branch that someone pushes to.
    pub(crate) fn raced(&self) -> Option<&str> {
        match self {
            Self::Alone | Self::Refuse(..) => None,
            Self::Race(_, branch)
            | Self::RaceRead(_, branch)
            | Self::RaceDuring(_, branch)
            | Self::RaceTwice(_, branch) => Some(branch),
            Self::KillBefore(_, branch) | Self::KillAfter(_, branch) | Self::Cut(.., branch) => {
                branch.as_deref()
            }
        }
    }

    pub(crate) fn is_kill(&self) -> bool {
        matches!(self, Self::KillBefore(..) | Self::KillAfter(..))
    }

    /// Whether it is nothing but one push of someone's.
    pub(crate) fn is_race(&self) -> bool {
        matches!(self, Self::Race(..) | Self::RaceRead(..) | Self::RaceDuring(..))
    }

    fn parse(words: &[&str]) -> Option<Self> {
        let number = |text: &str| text.parse().ok();
        let optional = |rest: &[&str]| match rest {
            [] => Some(None),
            [branch] => Some(Some((*branch).to_owned())),
            _ => None,
        };
        Some(match *words {
            ["alone"] => Self::Alone,
            ["before", step, ref rest @ ..] => Self::KillBefore(number(step)?, optional(rest)?),
            ["after", step, ref rest @ ..] => Self::KillAfter(number(step)?, optional(rest)?),
            ["read", read, branch] => Self::RaceRead(number(read)?, branch.into()),
            ["during", step, branch] => Self::RaceDuring(number(step)?, branch.into()),
            ["twice", step, branch] => Self::RaceTwice(number(step)?, branch.into()),
            ["refuse", step, ref rest @ ..] => Self::Refuse(number(step)?, optional(rest)?),
            ["cut", step, applied, ref rest @ ..] => {
                Self::Cut(number(step)?, number(applied)?, optional(rest)?)
            }
            [step, branch] => Self::Race(number(step)?, branch.into()),
            _ => return None,
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest = |branch: &Option<String>| {
            branch.as_ref().map(|branch| format!(":{branch}")).unwrap_or_default()
        };
        match self {
            Self::Alone => write!(f, "alone"),
            Self::KillBefore(step, branch) => write!(f, "before:{step}{}", rest(branch)),
            Self::KillAfter(step, branch) => write!(f, "after:{step}{}", rest(branch)),
            Self::Race(step, branch) => write!(f, "{step}:{branch}"),
            Self::RaceRead(read, branch) => write!(f, "read:{read}:{branch}"),
            Self::RaceDuring(step, branch) => write!(f, "during:{step}:{branch}"),
            Self::RaceTwice(step, branch) => write!(f, "twice:{step}:{branch}"),
            Self::Refuse(step, branch) => write!(f, "refuse:{step}{}", rest(branch)),
            Self::Cut(step, applied, branch) => write!(f, "cut:{step}:{applied}{}", rest(branch)),
        }
    }
}

/// The harm to look for, a queue's set of changes, and a fault. Its text reads `torn:after:4`,
/// `lost:4:layer-2` or `unchecked:together:alone`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub(crate) property: Property,
    pub(crate) set: Option<&'static str>,
    pub(crate) fault: Fault,
}

impl Case {
    /// The name of the property that this harm violates.
    pub fn property(&self) -> &'static str {
        self.property.name()
    }

    /// What that property promises.
    pub fn wording(&self) -> &'static str {
        self.property.wording()
    }

    /// Its text, as part of a file's name.
    pub fn file_name(&self) -> String {
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        self.to_string().chars().map(plain).take(120).collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set = self.set.map(|set| format!("{set}:")).unwrap_or_default();
        write!(f, "{}:{set}{}", self.property.harm(), self.fault)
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
        // Git allows no colon in a branch name.
        let words = Vec::from_iter(text.split(':'));
        let property = Property::ALL.into_iter().find(|it| it.harm() == words[0]);
        let set = SETS.iter().map(|set| set.name).find(|name| words.get(1) == Some(name));
        let fault = Fault::parse(&words[1 + usize::from(set.is_some())..]);
        let (property, fault) = property.zip(fault).ok_or(ParseCaseError)?;
        Ok(Self { property, set, fault })
    }
}
