//! The restack's decisions.

use super::{End, Ending, Failure, Phase, Publication, Restack, Rewrite, following, recovery};
use crate::{
    Answer, Circumstances, Commit, Lease, Mark, OutcomeUpdate, Pins, Position, Protocol, Purpose,
    Raced, Request, Step, Transaction, Verdict,
};

/// The hardened restack.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RestackProtocol;

type Next<C> = Step<Phase<C>, C>;

impl<C: Commit> Protocol<C> for RestackProtocol {
    type Row = Restack<C>;

    fn begin(&self, row: &Restack<C>, now: Circumstances) -> Step<Restack<C>, C> {
        let next = match &row.phase {
            Phase::Validating
            | Phase::Arming(_)
            | Phase::Rewriting { .. }
            | Phase::Publishing(_) => {
                if now.cancelled {
                    give_up(row, Ending::Cancelled)
                } else {
                    Step::Send(Request::Authorize)
                }
            }
            Phase::Sealing(publication, _) => {
                Step::Send(Request::Transact(Transaction::seal(0, publication.armed)))
            }
            Phase::Repairing(rewrite) => Step::Send(recovery::read_refs(rewrite)),
            Phase::Closing(_) => {
                let outcome =
                    Some(OutcomeUpdate { round: 0, lease: Lease::Any, mark: Mark::Closed });
                let close = Transaction { purpose: Purpose::Close, moves: Vec::new(), outcome };
                Step::Send(Request::Transact(close))
            }
            Phase::Following { end, ticket } => following::begin(row, end, *ticket, now.cancelled),
            Phase::Reconciling(end) => Step::Send(Request::PinDiffs(end.versions())),
            Phase::WaitingForChecks(end) => {
                Step::Send(Request::ReadChecks(end.versions().iter().map(|one| one.new).collect()))
            }
            Phase::CleaningUp(end) => Step::Send(Request::CleanUp { keep_pins: end.keeps_pins() }),
            Phase::Ended(_) => Step::Wait,
        };
        next.map(|phase| row.at(phase))
    }

    fn resume(
        &self,
        row: &Restack<C>,
        request: &Request<C>,
        answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Restack<C>, C> {
        let next = match (&row.phase, answer) {
            (_, Answer::NoReply) => Step::Wait,
            (_, Answer::Authorized(false)) => fail(row, Failure::AuthorizationChanged),
            (Phase::Validating, answer) => validating(row, answer),
            (Phase::Arming(pins), answer) => arming(row, pins, answer),
            (Phase::Rewriting { pins, armed }, answer) => rewriting(row, pins, *armed, answer),
            (Phase::Publishing(publication), answer) => {
                publishing(row, publication, request, answer)
            }
            (Phase::Sealing(publication, ending), Answer::Refs(refs)) => {
                recovery::after_seal(row, publication, ending, &refs)
            }
            (Phase::Repairing(rewrite), Answer::Refs(refs)) => recovery::repair(rewrite, &refs),
            // Ending here would leave a torn stack that nobody has pushed to. The job stays unresolved
            // until the host relents, or someone does push.
            (Phase::Repairing(_), Answer::Refused(_)) => Step::Wait,
            (Phase::Closing(rewrite), Answer::Refs(refs)) => {
                recovery::after_close(row, rewrite, refs)
            }
            (
                Phase::Sealing(Publication { rewrite, .. }, _)
                | Phase::Repairing(rewrite)
                | Phase::Closing(rewrite),
                _,
            ) => Step::Send(recovery::read_refs(rewrite)),
            // A work tree has uncommitted changes. The job waits until its owner has dealt with them.
            (Phase::Following { .. }, Answer::Refused(_)) => Step::Wait,
            (Phase::Following { end, .. } | Phase::Reconciling(end), answer) => {
                catching_up(end, request, answer)
            }
            (Phase::WaitingForChecks(end), Answer::Checks(checks)) => {
                let pending = checks.iter().any(|one| one.verdict(1) == Verdict::Pending);
                if pending && now.waited < row.check_deadline {
                    Step::Wait
                } else {
                    Step::Write(Phase::CleaningUp(end.clone()))
                }
            }
            (Phase::CleaningUp(end), Answer::Done) => Step::Write(Phase::Ended(end.clone())),
            (Phase::WaitingForChecks(_) | Phase::CleaningUp(_) | Phase::Ended(_), _) => Step::Wait,
        };
        next.map(|phase| row.at(phase))
    }
}

/// Once the row says `publishing`, a publish may be on its way, so only a seal can end the job.
fn give_up<C: Commit>(row: &Restack<C>, ending: Ending<C>) -> Next<C> {
    Step::Write(match &row.phase {
        Phase::Publishing(publication) => Phase::Sealing(publication.clone(), ending),
        _earlier => Phase::abandoned(ending, None),
    })
}

fn fail<C: Commit>(row: &Restack<C>, failure: Failure<C>) -> Next<C> {
    give_up(row, Ending::Failed(failure))
}

/// The layers that are not at their expected tips.
fn raced<C: Commit>(expected: &[C], actual: impl IntoIterator<Item = Option<C>>) -> Vec<Raced<C>> {
    let layers = Position::number(expected.iter().zip(actual)).skip(1);
    let moved = layers.filter(|(_, (expected, actual))| Some(**expected) != *actual);
    moved.map(|(position, (_, actual))| Raced { position, actual }).collect()
}

fn validating<C: Commit>(row: &Restack<C>, answer: Answer<C>) -> Next<C> {
    let (pins, tips) = match answer {
        Answer::Authorized(_) => return Step::Send(Request::Pin),
        Answer::PinsExist => return Step::Send(Request::ReadPins),
        Answer::Missing(position) => return fail(row, Failure::MissingBranch(position)),
        Answer::Refused(reason) => return fail(row, Failure::Refused(reason)),
        Answer::ReadBack { pins: None, .. } => return fail(row, Failure::PinsCorrupt),
        Answer::ReadBack { pins: Some(pins), tips } => (pins, tips),
        Answer::Pinned(pins) => {
            let tips = pins.tips.iter().copied().map(Some).collect();
            (pins, tips)
        }
        _ => return Step::Wait,
    };
    // A local branch that followed a rewrite of some other tip could lose its commits.
    let mut expected = pins.tips.clone();
    row.local.iter().for_each(|local| expected[local.position.index()] = local.from);
    let raced = raced(row.given.as_ref().map_or(&expected, |given| &given.old), tips);
    if raced.is_empty() {
        Step::Draft(Phase::Arming(pins), Request::Arm { round: 0 })
    } else {
        give_up(row, Ending::StaleRefs(raced))
    }
}

fn arming<C: Commit>(row: &Restack<C>, pins: &Pins<C>, answer: Answer<C>) -> Next<C> {
    match (answer, &row.given) {
        (Answer::Armed(armed), None) => Step::Write(Phase::Rewriting { pins: pins.clone(), armed }),
        (Answer::Armed(armed), Some(given)) => rewritten(row, given.clone(), armed),
        (Answer::Refused(reason), _) => fail(row, Failure::Refused(reason)),
        _ => Step::Wait,
    }
}

fn rewriting<C: Commit>(row: &Restack<C>, pins: &Pins<C>, armed: C, answer: Answer<C>) -> Next<C> {
    let new = match answer {
        Answer::Authorized(_) => {
            return Step::Send(Request::Rewrite {
                tips: pins.tips.clone(),
                lease: Some(pins.clone()),
            });
        }
        Answer::PinsMoved => return Step::Send(Request::ReadPins),
        Answer::Conflict(conflict) => return fail(row, Failure::Conflict(conflict)),
        Answer::Refused(reason) => return fail(row, Failure::Refused(reason)),
        Answer::Built(new) => new,
        // Only a rewrite moves the pins, and never the trunk's. One that moves none puts the ticket
        // there instead. So these are the result of a rewrite whose reply was lost.
        Answer::ReadBack { pins: Some(now), .. }
            if now.tips.first() == pins.tips.first()
                && (now.ticket == pins.ticket || now.tips.first() == Some(&now.ticket)) =>
        {
            now.tips
        }
        Answer::ReadBack { .. } => return fail(row, Failure::PinsCorrupt),
        _ => return Step::Wait,
    };
    rewritten(row, Rewrite { old: pins.tips.clone(), new }, armed)
}

fn rewritten<C: Commit>(row: &Restack<C>, rewrite: Rewrite<C>, armed: C) -> Next<C> {
    Step::Write(if rewrite.moves().any(|one| one.changes()) {
        Phase::Publishing(Publication { rewrite, armed })
    } else {
        row.published(rewrite)
    })
}

fn publishing<C: Commit>(
    row: &Restack<C>,
    Publication { rewrite, armed }: &Publication<C>,
    request: &Request<C>,
    answer: Answer<C>,
) -> Next<C> {
    match (request, answer) {
        (_, Answer::Authorized(_)) => {
            let publish =
                Transaction::deciding(Purpose::Publish, rewrite.moves().collect(), 0, *armed);
            Step::Send(Request::Transact(publish))
        }
        (_, Answer::Done) => Step::Write(row.published(rewrite.clone())),
        (Request::Transact(publish), Answer::Stale(stale)) if publish.is_receipt(&stale) => {
            Step::Write(row.published(rewrite.clone()))
        }
        (_, Answer::Stale(stale)) => give_up(row, Ending::StaleRefs(stale.branches)),
        (_, Answer::Refused(reason)) => fail(row, Failure::Refused(reason)),
        _ => Step::Wait,
    }
}

/// Brings the local branches, and then the records, in line with what was published.
fn catching_up<C: Commit>(end: &End<C>, request: &Request<C>, answer: Answer<C>) -> Next<C> {
    match (request, answer) {
        (Request::ReadPins, answer) => following::after_read(end, answer),
        (Request::Follow { moves, ticket }, answer) => {
            following::after_follow(end, moves, *ticket, answer)
        }
        (_, Answer::Done) => reconciling(end, request),
        _ => Step::Wait,
    }
}

/// Leaving this phase is the reconciled stamp, so it comes after every record.
fn reconciling<C: Commit>(end: &End<C>, request: &Request<C>) -> Next<C> {
    match request {
        Request::PinDiffs(versions) => Step::Send(Request::Reconcile(versions.clone())),
        _ if end.ending == Ending::Completed => Step::Write(Phase::WaitingForChecks(end.clone())),
        _ => Step::Write(Phase::CleaningUp(end.clone())),
    }
}
