//! Which of a branch's commits are its own work.

use serde::{Deserialize, Serialize};

use crate::Position;

/// A change's own work is what its head reaches, and neither its base nor `starts` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range<C> {
    /// The commits that its own are built on. The head reaches each, which keeps it from garbage
    /// collection. A change that release 0.1.0 admitted has none.
    pub starts: Vec<C>,
    /// The earlier members of its batch that it cannot land without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Position>,
    /// Why it cannot land at all.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub defect: Option<Defect<C>>,
    /// The base's tip, if that held all of its work when it was queued.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub landed_in: Option<C>,
    /// The last commits that it shares with each sibling that has landed, each with that landing.
    /// They count among `starts` on a base that holds it. On one that was rewound, they are its own again.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub brought: Vec<(C, C)>,
}

/// Why a change cannot land as it was queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defect<C> {
    /// The base has had its work and has undone it, so merging it would not bring that back.
    Reverted,
    /// It holds this commit, which has landed or which a branch beneath it has replaced or dropped,
    /// and only a restack can take that out.
    Outdated(C),
    /// A child that was landing as it was queued has brought an earlier version of it.
    Overtaken,
    /// The base had its work when it was queued, and has been rewound since.
    Rewound,
}

impl<C> Range<C> {
    /// Whether it says nothing, so that the change brings all that its base lacks.
    pub(crate) fn is_whole(&self) -> bool {
        self.starts.is_empty()
            && self.needs.is_empty()
            && self.brought.is_empty()
            && self.defect.is_none()
    }
}

impl<C> Default for Range<C> {
    fn default() -> Self {
        Self {
            starts: Vec::new(),
            needs: Vec::new(),
            defect: None,
            landed_in: None,
            brought: Vec::new(),
        }
    }
}

/// A queue entry's range, and the entries that it depends on, by their numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct QueuedRange<C> {
    /// As in [`Range`].
    pub starts: Vec<C>,
    /// The entries that it is built on. It lands after them or with them, and leaves with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<u64>,
    /// The entries that hold some of its commits too. Whichever lands first brings those.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub siblings: Vec<Sibling<C>>,
    /// As in [`Range`].
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub defect: Option<Defect<C>>,
    /// As in [`Range`].
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub landed_in: Option<C>,
}

/// An entry that shares commits with another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sibling<C> {
    /// Its number.
    pub entry: u64,
    /// The last commits that both hold.
    pub shared: Vec<C>,
    /// Whether it holds earlier versions of the other's commits, which no range can tell from new work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_older: bool,
}

impl<C> Default for QueuedRange<C> {
    fn default() -> Self {
        Self {
            starts: Vec::new(),
            parents: Vec::new(),
            siblings: Vec::new(),
            defect: None,
            landed_in: None,
        }
    }
}
