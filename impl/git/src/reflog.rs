//! What a branch's reflog says about where the branch has been.

use std::collections::HashSet;

use crate::CommitId;

/// A branch's reflog. It may be empty, or name commits that are gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reflog {
    /// Every tip, newest first and once each. The present one is usually the first.
    pub tips: Vec<CommitId>,
    /// The tips that `git rebase` moved the branch away from.
    pub rebased: Vec<CommitId>,
}

impl Reflog {
    /// Reads entries of a tip and the message that the branch arrived there with, newest first.
    pub fn of<'a>(entries: impl IntoIterator<Item = (CommitId, &'a [u8])>) -> Self {
        let (mut reflog, mut seen, mut was_rebased) = (Self::default(), HashSet::new(), false);
        for (tip, message) in entries {
            reflog.tips.extend(seen.insert(tip).then_some(tip));
            reflog.rebased.extend(was_rebased.then_some(tip));
            // As in `rebase (finish): …` and `pull --rebase (finish): …`.
            let action = message.split(|&byte| byte == b':').next().unwrap_or_default();
            was_rebased = action.ends_with(b" (finish)");
        }
        reflog
    }
}
