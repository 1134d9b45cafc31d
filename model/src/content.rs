//! What commits contain. A tree gives a few paths a value each, and they merge three ways.

use std::collections::BTreeMap;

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
    /// Edits this line of the shared file, so it conflicts with a change that does so beside it.
    Line(u8),
    /// Renames the shared file.
    Rename,
    /// Deletes the files that the commit beneath it added.
    Delete,
    /// Reverts the commit beneath it, and has no file of its own.
    Revert,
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

/// A part of a tree that merges as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Path {
    /// The file of the change with this number on this branch.
    File(Branch, u16),
    /// A line of the shared file.
    Line(u8),
    /// The name of the shared file.
    Name,
}

/// A tree: the change that each path is from. The shared file's other parts are as in the root.
pub type Files = BTreeMap<Path, Change>;

/// Does to `ours` what leads from `base` to `theirs`, and says whether that was clean.
pub(crate) fn merge(base: &Files, ours: &Files, theirs: &Files) -> (Files, bool) {
    let (mut merged, mut is_clean) = (ours.clone(), true);
    for path in base.keys().chain(theirs.keys()) {
        let [was, here, there] = [base, ours, theirs].map(|files| files.get(path));
        match there {
            _ if there == was || there == here => None,
            _ if here != was => {
                is_clean = false;
                merged.insert(*path, Change::CONFLICT)
            }
            Some(&value) => merged.insert(*path, value),
            None => merged.remove(path),
        };
    }
    (merged, is_clean)
}

impl Change {
    /// What a conflict leaves at a path.
    pub(crate) const CONFLICT: Self = Self { revision: u16::MAX, ..Self::RENAME };
    /// The shared file's other name, which is the same whoever gives it.
    pub const RENAME: Self = Self { branch: Branch(0), number: 0, revision: 0, edit: Edit::Rename };

    /// The tree that it makes of its parent's, whose own parent has `earlier`.
    pub(crate) fn applied_to(self, parent: &Files, earlier: &Files) -> Files {
        let mut files = parent.clone();
        match self.edit {
            Edit::Revert if parent != earlier => return earlier.clone(),
            Edit::Delete => files
                .retain(|path, _| !matches!(path, Path::File(..)) || earlier.contains_key(path)),
            Edit::Line(line) => drop(files.insert(Path::Line(line), Self { revision: 0, ..self })),
            Edit::Rename => drop(files.insert(Path::Name, Self::RENAME)),
            Edit::Plain | Edit::Broken | Edit::Fix | Edit::Hangs | Edit::Half | Edit::Revert => {}
        }
        files.insert(Path::File(self.branch, self.number), self);
        files
    }

    pub(crate) fn is_revision_of(&self, other: &Self) -> bool {
        (self.branch, self.number) == (other.branch, other.number)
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
    /// The fitness of a tree that has these files.
    pub fn of(files: &Files) -> Self {
        let count = |wanted| files.values().filter(|change| change.edit == wanted).count();
        if count(Edit::Hangs) > 0 {
            Self::Hangs
        } else if count(Edit::Half) > 1 || (count(Edit::Broken) > 0 && count(Edit::Fix) == 0) {
            Self::Red
        } else {
            Self::Green
        }
    }
}
