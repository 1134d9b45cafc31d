//! What a branch's reflog says about where the branch has been.

use std::collections::HashSet;

use stackwright_node::PUSHED;

use crate::CommitId;

/// A branch's reflog. It may be empty, or name commits that are gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reflog {
    /// Every tip, newest first and once each. The present one is usually the first.
    pub tips: Vec<CommitId>,
    /// Every move, newest first. Each starts where the next in the list ends.
    pub moves: Vec<Move>,
    /// The moves of `HEAD`, newest first, if they were read. They tell in which order things
    /// happened on different branches within one second.
    pub head: Vec<Move>,
    /// The names that the branch has had before.
    pub former_names: Vec<String>,
}

/// One entry of a reflog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The tip before, unless the branch was created or that is not known.
    pub from: Option<CommitId>,
    /// The tip after.
    pub to: CommitId,
    /// What moved the branch.
    pub action: Action,
    /// When, if that is known.
    pub seconds: Option<i64>,
}

impl Move {
    fn is_return(&self) -> bool {
        self.action == Action::Undo && self.from.is_none()
    }
}

/// What moved a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A commit was made on it, by `commit`, `cherry-pick`, `revert`, `am` or a true merge.
    Commit,
    /// `git commit --amend`.
    Amend,
    /// `git rebase`, or `git pull --rebase`.
    Rebase,
    /// `git rebase --update-refs` of a branch above it, which may only have handed its commits up.
    UpdateRefs,
    /// It took another repository's tip, by a clone, a fetch, a push or a pull that fast-forwarded.
    Transfer,
    /// It is a remote-tracking branch, and followed a push from here.
    OwnPush,
    /// `git reset`, or `git branch --force` and the like.
    Reset,
    /// `stackwright undo`, of a job that may have taken in a remote's commits.
    Undo,
    /// Anything else, or the reflog does not say.
    Other,
}

impl Action {
    /// Reads an entry's message. Only the part before the colon is sure to be git's own words.
    pub fn of(message: &[u8]) -> Self {
        let message = String::from_utf8_lossy(message);
        let (command, rest) = message.split_once(": ").unwrap_or((&message, ""));
        match command.split(' ').next().unwrap_or_default() {
            _ if command.ends_with(" (finish)") => Self::Rebase,
            _ if command.trim_end() == "rewritten during rebase" => Self::UpdateRefs,
            _ if command == "commit (amend)" => Self::Amend,
            "commit" | "cherry-pick" | "revert" | "am" => Self::Commit,
            "merge" | "pull" if rest.starts_with("Merge made") => Self::Commit,
            "clone" | "fetch" | "pull" | "push" => Self::Transfer,
            "stackwright" if rest.starts_with("undo ") => Self::Undo,
            _ if command == PUSHED => Self::OwnPush,
            "reset" => Self::Reset,
            "branch" if rest.starts_with("Reset") => Self::Reset,
            _ => Self::Other,
        }
    }

    pub(crate) fn makes_a_commit(self) -> bool {
        matches!(self, Self::Commit | Self::Amend)
    }
}

/// The name that a branch had before an entry with this message, if `git branch --move` wrote that.
pub(crate) fn former_name(message: &[u8]) -> Option<String> {
    let names = message.strip_prefix(b"Branch: renamed refs/heads/")?;
    Some(String::from_utf8_lossy(names).split_once(' ')?.0.to_owned())
}

impl Reflog {
    /// Reads entries of a tip and the message that the branch arrived there with, newest first.
    pub fn of<'a>(entries: impl IntoIterator<Item = (CommitId, &'a [u8])>) -> Self {
        let entry =
            |(to, message)| Move { from: None, to, action: Action::of(message), seconds: None };
        Self::of_moves(entries.into_iter().map(entry))
    }

    /// Takes entries newest first. One with no `from` starts where the entry before it ended.
    pub fn of_moves(entries: impl IntoIterator<Item = Move>) -> Self {
        let (mut entries, mut moves) = (entries.into_iter().peekable(), Vec::new());
        while let Some(entry) = entries.next() {
            let earlier = entries.peek().map(|earlier| earlier.to);
            let from = entry.from.or(earlier);
            if from != Some(entry.to) {
                moves.push(Move { from, ..entry });
            }
            // Entries have expired, or a program moved the branch and wrote none.
            if let Some(to) = from.filter(|_| from != earlier) {
                moves.push(Move { from: earlier, to, action: Action::Other, seconds: None });
            }
        }
        let mut seen = HashSet::new();
        let tips = moves.iter().map(|step| step.to).filter(|&tip| seen.insert(tip)).collect();
        Self { tips, moves, head: Vec::new(), former_names: Vec::new() }
    }

    /// The moves up to the last one that ended at `tip`, newest first.
    pub(crate) fn leading_to(&self, tip: CommitId) -> Vec<Move> {
        match self.moves.iter().position(|step| step.to == tip) {
            Some(position) => self.moves[position..].to_vec(),
            None => {
                let from = self.moves.first().map(|newest| newest.to);
                let unlogged = Move { from, to: tip, action: Action::Other, seconds: None };
                [unlogged].into_iter().chain(self.moves.iter().copied()).collect()
            }
        }
    }

    /// Whether the commits beneath its tip are its work, and not merely where it was started or reset to.
    pub fn has_work(&self) -> bool {
        let mut since_reset = self.moves.iter().take_while(|it| it.action != Action::Reset);
        since_reset.any(|it| it.action.makes_a_commit() || it.is_return())
    }

    /// Whether an undo has brought it back, without the reflog that it had.
    pub fn has_returned(&self) -> bool {
        self.moves.last().is_some_and(Move::is_return)
    }

    /// Whether this branch was created at a tip that the other had moved to.
    pub fn was_started_from(&self, other: &Self) -> bool {
        other.tips.iter().rev().skip(1).any(|tip| Some(tip) == self.tips.last())
    }

    /// The tips, less those that an undo has taken back. Their work was not given up, but unseen.
    pub(crate) fn held(&self) -> Vec<CommitId> {
        let (mut standing, mut undos) = (Vec::<&Move>::new(), Vec::new());
        for step in self.moves.iter().rev() {
            // The undo of an undo is a move like the first.
            if let (Action::Undo, Some(undone)) = (step.action, step.from)
                && undos.extract_if(.., |it| *it == (step.to, undone)).next().is_none()
            {
                undos.push((undone, step.to));
                // Not the job's own entry, which may have expired or gone with an earlier branch of this name.
                let arrived = standing.iter().position(|it| it.to == undone);
                standing.truncate(arrived.unwrap_or(standing.len()));
            }
            standing.push(step);
        }
        standing.iter().rev().map(|step| step.to).collect()
    }

    /// The reflog as if the branch had never left the tip that this move returned to, if it did.
    pub(crate) fn without_detour(&self, back: usize) -> Option<Self> {
        let (since, [back, before @ ..]) = self.moves.split_at(back) else { return None };
        let left = before.iter().position(|it| it.to == back.to)?;
        Some(Self::of_moves([since, &before[left..]].concat()))
    }

    /// Whether a push from here last took the branch off this tip and back to an earlier one.
    pub(crate) fn has_rolled_back(&self, tip: CommitId) -> bool {
        let mut since = self.moves.iter().skip_while(|it| it.to != tip && it.from != Some(tip));
        since.next().is_some_and(|last| {
            last.action == Action::OwnPush && last.to != tip && since.any(|it| it.to == last.to)
        })
    }

    pub(crate) fn has(&self, action: Action) -> bool {
        self.moves.iter().any(|step| step.action == action)
    }
}
