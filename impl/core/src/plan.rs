//! The branch list that a job freezes at admission.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The most layers in a stack.
pub const MAX_LAYERS: usize = 50;

/// The most entries in a batch.
pub const MAX_BATCH: usize = 64;

/// A branch's place in its job's [`Plan`]. Rows and requests name branches only this way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub u8);

impl Position {
    /// A stack's trunk, or a batch's base.
    pub const BASE: Self = Self(0);

    /// The position as an index into a list that starts with the base.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Pairs each item of a list that starts with the base with its position.
    pub fn number<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (Self, T)> {
        (0..=u8::MAX).map(Self).zip(items)
    }
}

/// The base, followed by a stack's layers (bottom first) or a batch's members (oldest first).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Plan(Vec<String>);

/// Why a branch list cannot be admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlanError {
    /// There is nothing above the base.
    Empty,
    /// There are more branches above the base than the limit allows.
    TooMany {
        /// How many were given.
        count: usize,
        /// How many are allowed.
        limit: usize,
    },
    /// This branch is listed twice.
    Repeated(String),
}

impl Plan {
    /// The plan of a restack or a stack merge: the trunk, then 1 to [`MAX_LAYERS`] layers.
    pub fn stack(branches: Vec<String>) -> Result<Self, PlanError> {
        Self::bounded(branches, MAX_LAYERS)
    }

    /// The plan of a batch: the base, then 1 to [`MAX_BATCH`] members.
    pub fn batch(branches: Vec<String>) -> Result<Self, PlanError> {
        Self::bounded(branches, MAX_BATCH)
    }

    fn bounded(branches: Vec<String>, limit: usize) -> Result<Self, PlanError> {
        match branches.len().saturating_sub(1) {
            0 => return Err(PlanError::Empty),
            count if count > limit => return Err(PlanError::TooMany { count, limit }),
            _ => {}
        }
        let mut seen = BTreeSet::new();
        match branches.iter().find(|branch| !seen.insert(*branch)) {
            Some(repeated) => Err(PlanError::Repeated(repeated.clone())),
            None => Ok(Self(branches)),
        }
    }

    /// Every branch, the base first.
    pub fn branches(&self) -> &[String] {
        &self.0
    }

    /// The trunk or base.
    pub fn base(&self) -> &str {
        &self.0[0]
    }

    /// The layers or members: the branches whose pull requests the job claims.
    pub fn heads(&self) -> &[String] {
        &self.0[1..]
    }

    /// The branch at a position.
    pub fn branch(&self, position: Position) -> Option<&str> {
        self.0.get(position.index()).map(String::as_str)
    }
}

impl TryFrom<Vec<String>> for Plan {
    type Error = PlanError;

    fn try_from(branches: Vec<String>) -> Result<Self, PlanError> {
        Self::bounded(branches, MAX_BATCH.max(MAX_LAYERS))
    }
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(f, "at least one branch must follow the trunk"),
            Self::TooMany { count, limit } => {
                write!(f, "{count} branches follow the trunk, and the limit is {limit}")
            }
            Self::Repeated(branch) => write!(f, "`{branch}` is listed twice"),
        }
    }
}

impl std::error::Error for PlanError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn branches(layers: usize) -> Vec<String> {
        (0..=layers).map(|n| format!("b{n}")).collect()
    }

    #[test]
    fn a_stack_has_one_to_fifty_layers() {
        assert_eq!(Plan::stack(branches(0)), Err(PlanError::Empty));
        assert_eq!(Plan::stack(branches(1)).unwrap().heads(), ["b1"]);
        assert_eq!(Plan::stack(branches(50)).unwrap().heads().len(), 50);
        assert_eq!(Plan::stack(branches(51)), Err(PlanError::TooMany { count: 51, limit: 50 }));
    }

    #[test]
    fn the_trunk_cannot_be_a_layer_too() {
        let repeated = ["main", "a", "main"].map(String::from).to_vec();
        assert_eq!(Plan::stack(repeated), Err(PlanError::Repeated("main".into())));
    }
}
