//! Chooses which of a local queue's reads of a branch are raced.
//!
//! A push to a branch that is checked out updates its files. In the middle of one git command that
//! would spoil the work tree through no fault of the queue, so git is raced only as it starts.

use std::collections::BTreeSet;
use std::fs;

use crate::step::Change;

/// Each git process, with a branch that it has read.
#[derive(Default)]
pub(crate) struct Readers(BTreeSet<(String, String)>);

impl Readers {
    /// Whether no git command is part of the way through its work on the branch.
    pub(crate) fn is_at_rest(&mut self, change: &Change, branch: &str) -> bool {
        let Change::Read { process, .. } = change else { return false };
        parent_if_git(process).is_none_or(|parent| {
            parent_if_git(&parent).is_none() && self.0.insert((process.clone(), branch.to_owned()))
        })
    }
}

fn parent_if_git(process: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    // After the name come the state and the parent.
    stat.split_once(" (git) ")?.1.split(' ').nth(1).map(str::to_owned)
}
