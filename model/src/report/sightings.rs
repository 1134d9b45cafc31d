//! What each recorded answer shows of the refs.

use stackwright_core::{Answer, Host, Job, Lease, Mark, Move, Position, Raced, Request};

use super::format::Id;
use super::journal::{Exchange, Journal};

/// A ref. Branches and jobs have the report's numbers, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ref {
    /// A branch on its host.
    Branch(usize),
    /// The local branch that follows one on a remote.
    Local(usize),
    /// A job's staging branch.
    Staging(usize),
    /// One of a job's outcome refs.
    Outcome(usize, u32),
}

impl Ref {
    pub(super) fn branch(self) -> Option<usize> {
        match self {
            Self::Branch(branch) | Self::Local(branch) => Some(branch),
            Self::Staging(_) | Self::Outcome(..) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Seen {
    /// The first of these values, or else the second.
    Either(Option<Id>, Option<Id>),
    /// No marker, or else this one.
    GoneOr(Id),
    /// This marker.
    Marker(Id, Option<Mark>),
    /// A marker with this mark, which is not the one that was leased.
    Marked(Mark, Lease<Id>),
}

#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub(super) name: Ref,
    pub(super) seen: Seen,
    /// A commit that was looked for, and whether the tip is at or above it.
    pub(super) carries: Option<(Id, bool)>,
}

fn at(name: Ref, tip: Option<Id>) -> Sighting {
    let tip = tip.and_then(Id::present);
    Sighting { name, seen: Seen::Either(tip, tip), carries: None }
}

impl Journal<'_> {
    /// The ref that a request means by a position.
    pub(super) fn ref_of(&self, exchange: &Exchange<'_>, position: Position) -> Ref {
        let branch = self.branch(exchange.job, position);
        match exchange.request {
            Request::Follow { .. } => Ref::Local(branch),
            _ => Ref::Branch(branch),
        }
    }

    /// Whether the request goes to a host that can tear it, and that skips updates with no effect.
    pub(super) fn is_unfenced(&self, exchange: &Exchange<'_>) -> bool {
        self.host(exchange.job) == Host::Unfenced
            && matches!(exchange.request, Request::Transact(_))
    }

    /// Of a transaction that was applied, this is what the refs were just before it.
    pub(super) fn sightings(&self, exchange: &Exchange<'_>) -> Vec<Sighting> {
        let branch = |(position, tip)| at(self.ref_of(exchange, position), tip);
        let all = |tips: &mut dyn Iterator<Item = _>| Position::number(tips).map(branch).collect();
        let outcome =
            |round, seen| Sighting { name: Ref::Outcome(exchange.job, round), seen, carries: None };
        let Some(answer) = exchange.answer else { return Vec::new() };
        let (stale, mark) = match answer {
            Answer::Stale(stale) => (&stale.branches[..], stale.outcome),
            _ => (&[][..], None),
        };
        match (exchange.request, answer) {
            (_, Answer::Pinned(pins)) => all(&mut pins.tips.iter().copied().map(Some)),
            (_, Answer::ReadBack { tips, .. }) => all(&mut tips.iter().copied()),
            (_, &Answer::Missing(position)) => vec![branch((position, None))],
            (_, Answer::Facts(facts)) => {
                all(&mut [facts.base].into_iter().chain(facts.heads.iter().map(|head| head.tip)))
            }
            (&Request::Arm { round }, &Answer::Armed(object)) => {
                vec![outcome(round, Seen::Marker(object, None))]
            }
            (Request::ReadRefs { round, branches }, Answer::Refs(refs)) => {
                let seen = refs
                    .outcome
                    .map_or(Seen::Either(None, None), |it| Seen::Marker(it.object, Some(it.mark)));
                let is_restack = matches!(self.admitted[exchange.job], Job::Restack(_));
                let tips =
                    branches.iter().zip(&refs.branches).map(|(&(position, wanted), it)| Sighting {
                        // A layer that a restack takes back to a commit descends from it by its old tip, and
                        // does not carry it.
                        carries: (wanted.present().zip(Some(it.carries))).filter(|_| {
                            it.carries
                                || !is_restack
                                || position == Position::BASE
                                || it.tip == Some(wanted)
                        }),
                        ..branch((position, it.tip))
                    });
                [outcome(*round, seen)].into_iter().chain(tips).collect()
            }
            (Request::Follow { moves, .. }, Answer::Done | Answer::Stale(_)) => {
                self.leased(exchange, moves, stale)
            }
            (Request::Transact(transaction), Answer::Done | Answer::Stale(_)) => {
                let seen = transaction.outcome.and_then(|update| {
                    let seen = match (mark, update.lease) {
                        (Some(mark), lease) => Seen::Marked(mark, lease),
                        (None, Lease::At(object)) if *answer == Answer::Done => {
                            Seen::Marker(object, None)
                        }
                        // An outcome ref that is gone fails its lease, and has no mark to show for it.
                        (None, Lease::At(object)) if !stale.is_empty() => Seen::GoneOr(object),
                        (None, Lease::At(_) | Lease::Absent) => Seen::Either(None, None),
                        (None, Lease::Any) => return None,
                    };
                    Some(outcome(update.round, seen))
                });
                seen.into_iter().chain(self.leased(exchange, &transaction.moves, stale)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn leased(
        &self,
        exchange: &Exchange<'_>,
        moves: &[Move<Id>],
        stale: &[Raced<Id>],
    ) -> Vec<Sighting> {
        let sighting = |one: &Move<Id>| {
            let name = self.ref_of(exchange, one.position);
            match (stale.iter().find(|raced| raced.position == one.position), one.lease) {
                (Some(raced), _) => Some(at(name, raced.actual)),
                (None, Lease::At(from)) if self.is_unfenced(exchange) => {
                    one.changes().then_some(Sighting {
                        name,
                        seen: Seen::Either(from.present(), one.to.present()),
                        carries: None,
                    })
                }
                (None, Lease::At(from)) => Some(at(name, Some(from))),
                (None, Lease::Absent) => Some(at(name, None)),
                (None, Lease::Any) => None,
            }
        };
        moves.iter().filter_map(sighting).collect()
    }
}
