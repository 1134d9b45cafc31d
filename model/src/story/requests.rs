//! The words for requests, answers and rows, in a trace or in a report.

use stackwright_core::{
    Answer, Commit, EntryResult, Job, Mark, Position, Purpose, Request, Transaction, Verdict,
    restack,
};

use super::Lane;
use crate::action::Label;

/// `a`, `a and b`, or `a, b and c`, with the middle of a long list left out.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match &items[..] {
        [] => "nothing".into(),
        [only] => only.clone(),
        [first, second, _, _, _, .., last] => {
            format!("{first}, {second}, {} more and {last}", items.len() - 3)
        }
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

fn mark(mark: Mark) -> &'static str {
    match mark {
        Mark::Armed => "armed",
        Mark::Published => "published",
        Mark::Sealed => "sealed",
        Mark::Closed => "closed",
    }
}

pub(crate) fn lane(label: Label) -> Lane {
    match label {
        Label::Reserve | Label::Write | Label::Reconcile => Lane::Store,
        Label::Authorize
        | Label::Inspect
        | Label::StartChecks
        | Label::ReadChecks
        | Label::Settle => Lane::Forge,
        _ => Lane::Git,
    }
}

/// Whether the row's state says how the job ends, and its phase only what is left to do.
fn is_carrying_out_its_ending<C: Commit>(row: &Job<C>) -> bool {
    match row {
        Job::Restack(row) => {
            matches!(&row.phase, restack::Phase::CleaningUp(end) if end.ending != restack::Ending::Completed)
        }
        Job::Merge(row) => row.ending().is_some(),
        Job::Batch(row) => row.ending().is_some(),
    }
}

/// How far a row says that its job has come.
pub(crate) fn progress<C: Commit>(row: &Job<C>) -> String {
    if row.has_ended() {
        format!("ended as {}", row.state())
    } else if is_carrying_out_its_ending(row) {
        format!("{}, {}", row.state(), row.phase())
    } else {
        row.phase().into()
    }
}

/// What one job's branches and commits are called.
pub(crate) trait Naming<C: Commit> {
    fn branch(&self, position: Position) -> String;

    fn commit(&mut self, commit: C) -> String;

    fn branches(&self, positions: impl IntoIterator<Item = Position>) -> String {
        list(positions.into_iter().map(|position| self.branch(position)))
    }

    /// What a worker does by a request.
    fn deed(&mut self, request: &Request<C>) -> String {
        match request {
            Request::Authorize => "checks permission".into(),
            Request::Inspect => "reads the base, the heads and the rules".into(),
            Request::Pin => "pins the branches".into(),
            Request::ReadPins => "reads the pins back".into(),
            Request::Arm { .. } => "arms the outcome ref".into(),
            Request::Rewrite { .. } => "rebases the stack in private".into(),
            Request::Stage { members, .. }
                if members.iter().any(|one| one.position == Position::BASE) =>
            {
                format!("sees whether {} can be fast-forwarded", self.branch(Position::BASE))
            }
            Request::Stage { members, base, .. } => format!(
                "stages {} on {}",
                self.branches(members.iter().map(|one| one.position)),
                self.commit(*base)
            ),
            Request::Transact(transaction) => self.transaction(transaction),
            Request::ReadRefs { .. } => "reads the outcome ref and the branches".into(),
            Request::Follow { moves, .. } if moves.is_empty() => {
                "deletes the ticket, and moves no local branch".into()
            }
            Request::Follow { moves, .. } => {
                format!("moves the local {}", self.branches(moves.iter().map(|one| one.position)))
            }
            Request::PinDiffs(_) => "pins the diffs".into(),
            Request::Reconcile(_) => "records the new versions and queues their checks".into(),
            Request::StartChecks { commit, attempt: 1, .. } => {
                format!("starts the checks on {}", self.commit(*commit))
            }
            Request::StartChecks { commit, attempt, .. } => {
                format!("starts attempt {attempt} at the checks on {}", self.commit(*commit))
            }
            Request::ReadChecks(commits) => format!(
                "reads the checks on {}",
                list(commits.iter().map(|&commit| self.commit(commit)))
            ),
            Request::Settle(results) => {
                let result = |(position, result): &(Position, EntryResult<C>)| {
                    let word = match result {
                        EntryResult::Merged(_) => "merged",
                        EntryResult::Ejected(_) => "ejected",
                        EntryResult::Removed(_) => "removed",
                        EntryResult::Blocked(_) => "blocked",
                    };
                    format!("{} {word}", self.branch(*position))
                };
                format!("marks {}", list(results.iter().map(result)))
            }
            Request::CleanUp { .. } => "deletes the job's refs".into(),
        }
    }

    fn transaction(&mut self, transaction: &Transaction<C>) -> String {
        let changing = transaction.moves.iter().filter(|one| one.changes());
        let moved = self.branches(changing.clone().map(|one| one.position));
        match (transaction.purpose, transaction.moves.first()) {
            (Purpose::Land, Some(base)) => {
                format!("lands {} on {}", self.commit(base.to), self.branch(base.position))
            }
            (Purpose::Publish | Purpose::Land, _) => format!("publishes {moved}"),
            (Purpose::Repair, _) => format!("rolls {moved} forward"),
            (Purpose::Lead, _) if changing.count() == 0 => "arms the outcome ref afresh".into(),
            (Purpose::Lead, _) => format!("moves {moved} ahead of the base"),
            (Purpose::Restore, _) => format!("puts {moved} back"),
            (Purpose::Seal, _) => "seals the outcome ref".into(),
            (Purpose::Close, _) => "closes the outcome ref".into(),
        }
    }

    fn place(&mut self, position: Position, tip: Option<C>) -> String {
        match tip {
            Some(tip) => format!("{} is at {}", self.branch(position), self.commit(tip)),
            None => format!("{} is gone", self.branch(position)),
        }
    }

    /// What an answer adds to the deed, from its colon on. An answer that surprises nobody adds nothing.
    fn result(&mut self, request: &Request<C>, answer: &Answer<C>) -> String {
        let says =
            |outcome: Option<Mark>| outcome.map(|said| format!("the outcome is {}", mark(said)));
        let result = match answer {
            Answer::Refused(_) | Answer::Authorized(false) => "refused".into(),
            Answer::PinsExist => "the pins exist already".into(),
            Answer::PinsMoved if matches!(request, Request::Follow { .. }) => {
                "the ticket is gone, so nothing is done".into()
            }
            Answer::PinsMoved => "the pins have moved, so nothing is done".into(),
            Answer::Missing(position) => self.place(*position, None),
            Answer::Conflict(conflict) => format!("{} conflicts", self.branch(conflict.position)),
            Answer::BuiltWithout { clashing, .. } => format!(
                "{} must wait, for a conflict with an earlier entry",
                self.branches(clashing.iter().copied())
            ),
            Answer::Rewritten(position) => format!("{} has been rewritten", self.branch(*position)),
            Answer::Stale(stale) if stale.branches.is_empty() && stale.outcome.is_none() => {
                "stale, the outcome ref is gone".into()
            }
            Answer::Stale(stale) => {
                let places = stale.branches.iter().map(|it| self.place(it.position, it.actual));
                format!("stale, {}", list(places.chain(says(stale.outcome))))
            }
            Answer::Refs(refs) => {
                let places = refs.branches.iter().map(|it| self.place(it.position, it.tip));
                list(places.chain(says(refs.outcome.map(|outcome| outcome.mark))))
            }
            Answer::Checks(checks) => list(checks.iter().map(|one| match one.verdict(1) {
                Verdict::Pending => "pending",
                Verdict::Green => "green",
                Verdict::Red => "red",
            })),
            _ => return String::new(),
        };
        format!(": {result}")
    }
}
