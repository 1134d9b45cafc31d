//! Tells the stacks that people have left behind, at a cost that does not grow with their age.

use std::collections::{HashMap, HashSet};

use stackwright_git::history::History;
use stackwright_git::lineage::Lineage;
use stackwright_node::{Clock, CommitId};
use stackwright_service::SystemClock;

use super::discovery::Forest;
use super::holders::first_parents;
use crate::error::Result;

const DAY: i64 = 24 * 60 * 60;

/// A stack with a commit this recent is never stale.
const IDLE_SECONDS: i64 = 14 * DAY;

/// An idle stack is stale once the trunk has gone on this long after its last commit. By the clock
/// alone, all would be stale in a repository that has been at rest.
const OUTLIVED_SECONDS: i64 = 30 * DAY;

/// An idle stack is also stale if it holds none of this many of the trunk's newest commits.
const NEWEST_COMMITS: usize = 500;

/// What a stack's age is measured against.
pub(super) struct Present<'a> {
    history: &'a History,
    now: i64,
    /// The time of the trunk's last commit, here or on a remote.
    trunk_seconds: i64,
    newest: HashSet<CommitId>,
    /// The tips of the remote-tracking branches of each name.
    copies: HashMap<&'a str, Vec<CommitId>>,
}

impl<'a> Present<'a> {
    pub(super) fn of(forest: &'a Forest<'_>) -> Result<Self> {
        let (mut newest, mut trunk_seconds) = (HashSet::new(), 0);
        for version in forest.versions(&forest.trunk) {
            newest.extend(forest.history.newest(version.tip, NEWEST_COMMITS)?);
            trunk_seconds = trunk_seconds.max(seconds(forest.history, version.tip));
        }
        let mut copies = HashMap::<_, Vec<_>>::new();
        for branch in forest.branches.iter().filter(|branch| branch.remote.is_some()) {
            copies.entry(branch.name.as_str()).or_default().push(branch.tip);
        }
        let now = (SystemClock.now() / 1000).cast_signed();
        Ok(Self { history: forest.history, now, trunk_seconds, newest, copies })
    }

    /// Marks the branches that are stale by themselves, and share no commit with one that is not.
    pub(super) fn mark_dormant(&self, lineage: &mut Lineage<'_>) {
        let live = (0..lineage.branches.len()).filter(|&at| !self.has_left(lineage, &[at]));
        // Lines that share any commit share their first.
        let roots: HashSet<_> =
            live.filter_map(|at| lineage.branches[at].line.first().copied()).collect();
        for branch in &mut lineage.branches {
            branch.is_dormant = branch.line.first().is_none_or(|root| !roots.contains(root));
        }
    }

    /// Whether the stack of these layers is stale. A colleague's push to one keeps it live.
    pub(super) fn has_left(&self, lineage: &Lineage<'_>, chain: &[usize]) -> bool {
        let branches = || chain.iter().map(|&at| &lineage.branches[at]);
        let commits = || branches().flat_map(|it| &it.line).map(|id| &lineage.commits[id]);
        let copies = branches().filter_map(|it| self.copies.get(it.name.as_str())).flatten();
        let pushed = copies.map(|&tip| seconds(self.history, tip));
        let Some(last) = commits().map(|commit| commit.seconds).chain(pushed).max() else {
            return false;
        };
        let is_near = commits().flat_map(|it| &it.parents).any(|id| self.newest.contains(id));
        self.now.saturating_sub(last) > IDLE_SECONDS
            && (!is_near || self.trunk_seconds.saturating_sub(last) > OUTLIVED_SECONDS)
    }
}

fn seconds(history: &History, commit: CommitId) -> i64 {
    first_parents(history, commit).next().map_or(0, |(_, seconds)| seconds)
}
