//! What a merge queue is given, and how its history is judged.

mod check;
mod sets;
pub(crate) mod verdict;

pub(crate) use check::Check;
pub(crate) use sets::{SETS, Set};

/// The branch that changes land on.
pub(crate) const BASE: &str = "main";

/// In a fault, this stands for the branches of all the changes.
pub(crate) const HEADS: &str = "heads";
