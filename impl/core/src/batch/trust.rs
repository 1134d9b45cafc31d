//! When a base needs no check before an entry on it is blamed.

use serde::{Deserialize, Serialize};

use crate::{Commit, Inputs};

/// A machine that has broken fails every entry, and only a check of the base tells that from bad
/// entries. So a pass is good for this many ejections in a row, and the rest of the queue is safe.
const EJECTIONS: u8 = 2;

/// The base as it last passed, and how many entries have been ejected on the strength of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Trust<C> {
    base: Inputs<C>,
    ejections: u8,
}

impl<C: Commit> Trust<C> {
    pub(super) fn new(base: Inputs<C>) -> Self {
        Self { base, ejections: 0 }
    }

    pub(super) fn base(self) -> Inputs<C> {
        self.base
    }

    /// What is left once an entry on `base` is ejected. A base that was not trusted has just passed.
    pub(super) fn after_ejection(trust: Option<Self>, base: Inputs<C>) -> Option<Self> {
        let ejections = trust.filter(|it| it.base == base).map_or(0, |it| it.ejections + 1);
        (ejections < EJECTIONS).then_some(Self { base, ejections })
    }
}
