//! The words for why a row ends as it does, and for what the forge says of a job's pull requests.

use stackwright_core::batch::{self, Block, Link, Retreat, Supersession};
use stackwright_core::merge::{self, Stop};
use stackwright_core::restack::{self, Failure};
use stackwright_core::{
    Conflict, Defect, Ejection, Facts, Health, InputChange, Job, Position, PullState, PullTarget,
    Removal,
};

use super::format::Id;
use crate::story::requests::{Naming, list};

/// The members of a batch that someone is on record as taking out of the queue.
pub(super) struct Withdrawn<'a>(pub(super) &'a [Position]);

/// A text that only a report with real names has, quoted so that it can pass for nothing else.
pub(super) fn quoted(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" ({text:?})") }
}

pub(super) trait Reasons: Naming<Id> {
    /// Why a row says that its job, or its attempt, does not succeed.
    fn reason(&mut self, row: &Job<Id>, withdrawn: &Withdrawn<'_>) -> Option<String> {
        Some(match row {
            Job::Restack(row) => match &row.phase {
                restack::Phase::Sealing(_, ending) => self.restack_ending(ending)?,
                _ => self.restack_ending(&row.end()?.ending)?,
            },
            Job::Merge(row) => match (&row.phase, row.ending()) {
                (
                    merge::Phase::Sealing(_, Some(stop)) | merge::Phase::Restoring(_, Some(stop)),
                    _,
                )
                | (_, Some(merge::Ending::Stopped(stop))) => self.stop(stop),
                _ => return None,
            },
            Job::Batch(row) => match (&row.phase, row.ending()) {
                (batch::Phase::Sealing(_, retreat) | batch::Phase::Restoring(_, retreat), _) => {
                    match retreat {
                        Retreat::Supersede(why) => self.supersession(why, withdrawn),
                        Retreat::Block(text) => refused(text),
                    }
                }
                (batch::Phase::Blocked { block: Block::Refused(text), .. }, _) => refused(text),
                (&batch::Phase::Blocked { block: Block::RedBase(base), .. }, _) => {
                    format!(
                        "{} itself is red at {}",
                        self.branch(Position::BASE),
                        self.commit(base)
                    )
                }
                (_, Some(batch::Ending::Superseded(why))) => self.supersession(why, withdrawn),
                (_, Some(batch::Ending::Ejected(at, why))) => self.ejection(*at, why),
                (_, Some(batch::Ending::Merged(_)) | None) => return None,
            },
        })
    }

    fn restack_ending(&mut self, ending: &restack::Ending<Id>) -> Option<String> {
        Some(match ending {
            restack::Ending::Completed => return None,
            restack::Ending::Cancelled => "it was cancelled".into(),
            restack::Ending::StaleRefs(raced) if raced.is_empty() => {
                "its outcome ref changed".into()
            }
            restack::Ending::StaleRefs(raced) => {
                list(raced.iter().map(|it| self.place(it.position, it.actual)))
            }
            restack::Ending::Diverged(_) => "a branch moved before the stack was whole".into(),
            restack::Ending::Failed(failure) => match failure {
                Failure::Conflict(conflict) => self.conflict(conflict),
                Failure::AuthorizationChanged => "the requester has lost permission".into(),
                Failure::MissingBranch(position) => self.place(*position, None),
                Failure::PinsCorrupt => "another program has changed its private refs".into(),
                Failure::Refused(text) => refused(text),
            },
        })
    }

    fn stop(&mut self, stop: &Stop<Id>) -> String {
        match *stop {
            Stop::Cancelled => "it was cancelled".into(),
            Stop::AuthorizationChanged => "the requester has lost permission".into(),
            Stop::MissingBranch(position) => self.place(position, None),
            Stop::Unhealthy(position, health) => {
                let health = match health {
                    Health::Merged => "has merged",
                    Health::Ready => "is ready",
                    Health::NeedsRestack => "needs a restack",
                    Health::MergedOutOfOrder => "has merged out of order",
                    Health::Retargeted => "was retargeted",
                    Health::Closed => "is closed",
                };
                format!("{} {health}", self.branch(position))
            }
            Stop::Changed(position, how) => self.removal(position, how),
            Stop::TrunkRewound => {
                format!("{} has lost the last layer", self.branch(Position::BASE))
            }
            Stop::Conflict(ref conflict) => self.conflict(conflict),
            Stop::Red { commit, timed_out } => self.red(commit, timed_out),
            Stop::Refused(ref text) => refused(text),
        }
    }

    fn supersession(&mut self, why: &Supersession, Withdrawn(withdrawn): &Withdrawn<'_>) -> String {
        match why {
            Supersession::Changed(InputChange::Members(members)) => {
                list(members.iter().map(|&(at, how)| self.removal(at, how)))
            }
            Supersession::Changed(InputChange::Rules) => "the required checks changed".into(),
            Supersession::Changed(InputChange::Base) => {
                format!("{} moved", self.branch(Position::BASE))
            }
            Supersession::NewEntry => "the queue has a new entry".into(),
            Supersession::BaseRecovered => {
                format!("{} is green again", self.branch(Position::BASE))
            }
            Supersession::Cancelled if withdrawn.is_empty() => "it was asked to make way".into(),
            Supersession::Cancelled => {
                list(withdrawn.iter().map(|&at| self.removal(at, Removal::Withdrawn)))
            }
            Supersession::ChainBroken => "the batch ahead went another way".into(),
            Supersession::Failed => {
                "its members failed together, and go on in smaller batches".into()
            }
            Supersession::Clashed => {
                "its members did not all apply, and go on in smaller batches".into()
            }
        }
    }

    fn ejection(&mut self, position: Position, why: &Ejection<Id>) -> String {
        let defect = match *why {
            Ejection::Conflict(ref conflict) => return self.conflict(conflict),
            Ejection::Checks { commit, timed_out } => {
                return format!(
                    "{}, and they pass without {}",
                    self.red(commit, timed_out),
                    self.branch(position)
                );
            }
            Ejection::Defect(Defect::Reverted) => "has landed before, and was reverted",
            Ejection::Defect(Defect::Outdated(_)) => {
                "is outdated: it holds a commit that a branch beneath it has replaced"
            }
            Ejection::Defect(Defect::Overtaken) => {
                "was overtaken by a branch that holds an earlier version of it"
            }
            Ejection::Defect(Defect::Rewound) => "had landed, and the base has been rewound since",
        };
        format!("{} {defect}", self.branch(position))
    }

    fn removal(&self, position: Position, how: Removal) -> String {
        let how = match how {
            Removal::Withdrawn => "was withdrawn",
            Removal::Closed => "is no longer open",
            Removal::HeadChanged => "moved or was deleted",
            Removal::Retargeted => "no longer targets the base",
            Removal::ParentLeft => "is built on an entry that has left the queue",
        };
        format!("{} {how}", self.branch(position))
    }

    fn conflict(&self, conflict: &Conflict<Id>) -> String {
        format!(
            "{} conflicts{}",
            self.branch(conflict.position),
            quoted(&conflict.files.join(", "))
        )
    }

    fn red(&mut self, commit: Id, timed_out: bool) -> String {
        format!(
            "the checks {} on {}",
            if timed_out { "timed out" } else { "did not pass" },
            self.commit(commit)
        )
    }

    /// What has changed between two looks, branches' tips aside. Before the first, all is as usual.
    fn news(
        &self,
        before: Option<&Facts<Id>>,
        now: &Facts<Id>,
        withdrawn: &Withdrawn<'_>,
    ) -> Vec<String> {
        let mut news = Vec::new();
        let mut note = |is_news: bool, text: &str| news.extend(is_news.then(|| text.to_owned()));
        let (authorized, paused) = before.map_or((true, false), |it| (it.authorized, it.paused));
        note(authorized && !now.authorized, "the requester loses permission");
        note(!paused && now.paused, "someone pauses the queue");
        note(paused && !now.paused, "someone unpauses the queue");
        note(before.is_some_and(|it| it.rules != now.rules), "the required checks change");
        note(
            before.is_some_and(|it| it.newest_entry < now.newest_entry),
            "another entry joins the queue",
        );
        let link = before.map(|it| it.link);
        note(
            link == Some(Link::Behind) && now.link == Link::First,
            "the batch ahead ends as expected",
        );
        note(
            link != Some(Link::Broken) && now.link == Link::Broken,
            "the batch ahead goes another way",
        );

        for (position, head) in (1..).map(Position).zip(&now.heads) {
            let (name, was) = (self.branch(position), before.and_then(|it| it.head(position)));
            let state = match head.state {
                PullState::Open => "is reopened",
                PullState::Closed => "is closed",
                PullState::Merged => "shows as merged",
            };
            note(
                was.map_or(PullState::Open, |it| it.state) != head.state,
                &format!("{name}'s pull request {state}"),
            );
            let (target, is_usual) = match head.target {
                PullTarget::Planned(at) => {
                    (self.branch(at), at == Position::BASE || at.0 + 1 == position.0)
                }
                PullTarget::Elsewhere => ("a branch outside the job".into(), false),
                PullTarget::Untracked => (String::new(), true),
            };
            let is_retargeted =
                was.map_or(!is_usual, |it| it.target != head.target && !target.is_empty());
            note(is_retargeted, &format!("{name}'s pull request is retargeted to {target}"));
            let is_withdrawn = head.withdrawn
                && !was.is_some_and(|it| it.withdrawn)
                && !withdrawn.0.contains(&position);
            note(is_withdrawn, &format!("{name} is taken out of the queue, or loses its approval"));
            let is_orphaned = head.orphaned && !was.is_some_and(|it| it.orphaned);
            note(is_orphaned, &format!("an entry that {name} is built on leaves the queue"));
        }
        news
    }
}

impl<T: Naming<Id>> Reasons for T {}

fn refused(text: &str) -> String {
    format!("a request was refused{}", quoted(text))
}
