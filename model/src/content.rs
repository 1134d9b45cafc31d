//! What commits contain. A tree is a set of changes, and a merge is a union.

use serde::{Deserialize, Serialize};

use crate::Branch;

/// How many lines of the shared file can be edited.
pub const LINES: u8 = 8;

/// What a change does, besides adding a file of its own.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    /// Nothing.
    #[default]
    Plain,
    /// Fails the checks.
    Broken,
    /// Makes broken changes pass.
    Fix,
    /// Makes the checks run for ever.
    Hangs,
    /// Fails the checks, but only together with another such change.
    Half,
    /// Edits this line of the shared file, so it conflicts with any other change that does.
    Line(u8),
    /// Renames the shared file.
    Rename,
}

/// One revision of one change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Change {
    /// The branch it was written on.
    pub branch: Branch,
    /// Counts the changes written on that branch.
    pub number: u16,
    /// Differs each time it is amended.
    pub revision: u16,
    /// What it does.
    pub edit: Edit,
}

impl Change {
    pub(crate) fn is_revision_of(&self, other: &Self) -> bool {
        (self.branch, self.number) == (other.branch, other.number)
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        let same_line = matches!(self.edit, Edit::Line(_)) && self.edit == other.edit;
        self != other && (same_line || self.is_revision_of(other))
    }
}

/// What the checks do on a tree, flakes aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fitness {
    /// They pass.
    Green,
    /// They fail.
    Red,
    /// They never end.
    Hangs,
}

impl Fitness {
    /// The fitness of a tree that holds these edits.
    pub fn of(edits: impl Iterator<Item = Edit> + Clone) -> Self {
        let count = |wanted| edits.clone().filter(|&edit| edit == wanted).count();
        if count(Edit::Hangs) > 0 {
            Self::Hangs
        } else if count(Edit::Half) > 1 || (count(Edit::Broken) > 0 && count(Edit::Fix) == 0) {
            Self::Red
        } else {
            Self::Green
        }
    }
}
