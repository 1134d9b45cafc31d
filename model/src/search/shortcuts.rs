//! Steps that a search takes at once instead of trying them at every later moment.
//!
//! Most states differ only in where some outdated worker has stalled. Each rule here names a step
//! whose timing cannot matter to the branches, the rows or the queue. The rules lean on how the
//! hardened design behaves, so no other design gets them, and a test checks that they hide nothing.

use stackwright_core::batch::{self, Batch};
use stackwright_core::merge::{self, Merge};
use stackwright_core::restack::{self, Restack};
use stackwright_core::{Call, Job, Lease, Request};

use crate::Branch;
use crate::action::{Action, Conclusion, JobKind, Label};
use crate::graph::Commit;
use crate::world::{JobNumber, Setting, World};

/// Whether nothing but one sender is left that could see an ended job's refs.
fn is_unobserved(world: &World, job: JobNumber, senders: usize) -> bool {
    world.job(job).record.row.has_ended() && world.senders(job) <= senders
}

/// Whether a request that nobody acts on is as good now as at any later time.
fn is_spent(world: &World, number: JobNumber, request: &Request<Commit>) -> bool {
    let job = world.job(number);
    let own = &job.refs;
    match request {
        // A marker is never written twice, so a lease on one that has failed fails for good.
        Request::Transact(transaction) => {
            transaction.outcome.is_some_and(|update| match update.lease {
                Lease::At(armed) => {
                    own.outcome(update.round).is_none_or(|outcome| outcome.object != armed)
                }
                Lease::Any | Lease::Absent => {
                    transaction.moves.is_empty() && is_unobserved(world, number, 1)
                }
            })
        }
        Request::Follow { ticket, .. } => own.pins.as_ref().is_none_or(|it| it.ticket != *ticket),
        Request::Rewrite { lease, .. } => lease.is_some() && own.pins != *lease,
        // The row moves on only after these have been served, and they are idempotent.
        Request::PinDiffs(_) | Request::Reconcile(_) => !matches!(
            *job.record.row,
            Job::Restack(Restack { phase: restack::Phase::Reconciling(_), .. })
        ),
        Request::Settle(_) => {
            job.is_decided()
                && !matches!(
                    *job.record.row,
                    Job::Batch(Batch { phase: batch::Phase::Settling(_), .. })
                )
        }
        // These only leave litter. Only a restack ever reads its pins or repairs by its outcome ref.
        Request::Pin | Request::Arm { .. } | Request::Stage { .. } => {
            job.name().0 != JobKind::Restack || is_unobserved(world, number, 1)
        }
        // To a later batch this is one more way to lose the staging branch, as to a late clean-up.
        Request::StartChecks { .. } => {
            !job.is_checking()
                && !matches!(
                    *job.record.row,
                    Job::Merge(Merge { phase: merge::Phase::Preparing, .. })
                )
        }
        // A batch shares its staging branch with the batches after it.
        Request::CleanUp { .. } => {
            job.name().0 != JobKind::Batch && is_unobserved(world, number, 1)
        }
        Request::Authorize
        | Request::Inspect
        | Request::ReadPins
        | Request::ReadRefs { .. }
        | Request::ReadChecks(_) => false,
    }
}

/// The next step to take at once, after `last`.
pub(super) fn shortcut(
    world: &World,
    setting: &Setting,
    last: &Action<Branch>,
) -> Option<Action<Branch>> {
    // A restack waits for all of its checks and ignores their results, so they conclude as one.
    if matches!(last, Action::Report { .. })
        && let Some((_, report)) =
            world.reports(setting, Conclusion::Deserved).find(|(run, _)| !run.gates)
    {
        return Some(report);
    }
    for (id, worker) in (1..).zip(&world.workers).filter(|(_, worker)| worker.outdated) {
        let Some(activity) = &worker.activity else { continue };
        let label = Label::of_call(&activity.pass.call);
        let at_once = match &activity.pass.call {
            // An outdated compare-and-swap fails whenever it is tried.
            Call::Reserve | Call::Write => true,
            // What it reads can lead only to a doomed write, or to a request that it could have been
            // holding already, unless it may yet move branches.
            Call::Send(_) if label.only_reads() => {
                let may_move = matches!(
                    activity.pass.record.row,
                    Job::Restack(Restack { phase: restack::Phase::Repairing(_), .. })
                        | Job::Merge(Merge {
                            phase: merge::Phase::Leading(_)
                                | merge::Phase::Landing(_)
                                | merge::Phase::Restoring(..),
                            ..
                        })
                        | Job::Batch(Batch {
                            phase: batch::Phase::Leading(_)
                                | batch::Phase::Landing(_)
                                | batch::Phase::Restoring(..),
                            ..
                        })
                );
                !may_move || world.job(activity.job).refs.outcomes.is_empty()
            }
            Call::Send(request) => is_spent(world, activity.job, request),
        };
        if at_once {
            return Some(Action::serve(id, label));
        }
    }
    if let Some(index) = world.late.iter().position(|late| is_spent(world, late.job, &late.request))
    {
        return Some(world.late_step(index, None));
    }
    let mut littered = world.jobs().filter(|(_, job)| job.has_litter()).peekable();
    let unobserved =
        littered.peek().is_some() && littered.all(|(number, _)| is_unobserved(world, number, 0));
    (unobserved && !world.repository.locked).then_some(Action::Tidy {})
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashSet};

    use stackwright_core::Host;

    use super::super::space::Space;
    use crate::bounds::{Bounds, Model, Script};
    use crate::design::Design;
    use crate::graph::Stamp;
    use crate::shared::digest;
    use crate::world::EntryState;

    #[global_allocator]
    static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

    /// Every combination of branches, rows, entries and pull requests that a search reaches.
    fn observable(script: Script, bounds: Bounds, shortcuts: bool) -> BTreeSet<u64> {
        let mut space = Space::new(script, bounds, Design::hardened(), None, shortcuts);
        space.watched = Design::<crate::Commit>::hardened().properties();
        let (mut pending, mut seen, mut observed) =
            (vec![space.start()], HashSet::new(), BTreeSet::new());
        while let Some(state) = pending.pop() {
            let world = &state.world;
            let nodes =
                world.repository.heads.iter().map(|head| space.setting.graph.node(head.tip));
            let tips: Vec<_> = nodes
                .map(|node| (node.definition.files.clone(), node.definition.stamp == Stamp::User))
                .collect();
            let rows: Vec<_> = world
                .active_jobs()
                .map(|(_, job)| (job.record.row.state(), job.record.row.phase()))
                .collect();
            let entries: Vec<_> = world
                .entries()
                .iter()
                .map(|entry| std::mem::discriminant::<EntryState>(&entry.state))
                .collect();
            let local = world.repository.heads.iter().filter_map(|head| head.local);
            let local: Vec<_> = local.map(|tip| space.setting.graph.files(tip)).collect();
            observed.insert(digest((
                tips,
                local,
                rows,
                entries,
                &world.forge.pulls,
                &state.broken,
            )));

            let mut moves = Vec::new();
            space.moves(&state, &mut moves);
            let next = moves.into_iter().filter_map(|step| space.advance(&state, step, drop));
            pending.extend(next.filter(|next| seen.insert(digest(next))));
        }

        observed
    }

    #[test]
    fn shortcuts_hide_nothing_that_a_person_could_observe() {
        compare(&[
            (Model::Restack, 2, 1, 1, None),
            (Model::Undo, 2, 1, 0, None),
            (Model::Undo, 2, 0, 1, None),
            (Model::Merge, 1, 1, 1, None),
            (Model::Queue, 1, 1, 1, Some(Host::Atomic)),
            (Model::Queue, 2, 1, 0, None),
            (Model::Chain, 2, 1, 0, Some(Host::Atomic)),
            (Model::Combined, 1, 0, 0, None),
        ]);
    }

    #[test]
    #[ignore = "slow"]
    fn shortcuts_hide_nothing_in_the_larger_searches_of_a_fault_and_a_push() {
        compare(&[(Model::Undo, 2, 1, 1, None), (Model::Queue, 1, 1, 1, Some(Host::Unfenced))]);
    }

    /// Each case is a model, its size, its faults, its pushes and its only host.
    fn compare(cases: &[(Model, u8, u8, u8, Option<Host>)]) {
        std::thread::scope(|scope| {
            for &(model, size, faults, pushes, host) in cases {
                let bounds =
                    Bounds { layers: size, prs: size, faults, pushes, host, ..Bounds::of(model) };
                for script in bounds.scripts() {
                    scope.spawn(move || {
                        let [with, without] = [true, false]
                            .map(|shortcuts| observable(script.clone(), bounds, shortcuts));
                        assert!(
                            with == without,
                            "{} against {} in {script:?}",
                            with.len(),
                            without.len()
                        );
                    });
                }
            }
        });
    }
}
