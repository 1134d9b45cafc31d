//! Built-in properties, written again with nothing but the public view. Each finds its flaw, and holds
//! for the shipped design within the same bounds.

use std::collections::BTreeSet;

use stackwright_core::batch::Ending;
use stackwright_core::{Answer, Ejection, Job, Purpose, Request, Status};
use stackwright_model::own::{EntryState, Event, Heard, Move, Next};
use stackwright_model::{Design, Flaw, Property, Search, Selection, Verdict, View};
use stackwright_sim::{Replay, Replayed};

/// The moves that jobs made in this step.
fn jobs_moves(view: &dyn View) -> impl Iterator<Item = (usize, &Move)> {
    view.events().iter().filter_map(|event| match event {
        Event::Moved(moved) => Some((moved.job?, moved)),
        _ => None,
    })
}

fn landings(view: &dyn View) -> impl Iterator<Item = (usize, &Move)> {
    jobs_moves(view).filter(|(_, moved)| view.pull(&moved.branch).target.is_none())
}

fn no_lost_push(view: &dyn View) -> bool {
    jobs_moves(view).all(|(mover, moved)| {
        let pinned = view.history().iter().find_map(|event| match event {
            Event::Pinned { job, tips } if *job == mover => Some(tips),
            _ => None,
        });
        let position = view.jobs()[mover].branches.iter().position(|it| *it == moved.branch);
        pinned.unwrap()[position.unwrap()] == moved.from
    })
}

fn no_half_publish(view: &dyn View) -> bool {
    view.jobs().iter().enumerate().all(|(index, job)| {
        let Job::Restack(row) = job.row else { return true };
        let changed = row.rewrite().map(|it| it.old.iter().zip(&it.new).filter(|(a, b)| a != b));
        let moved = view.moves().into_iter().filter(|it| it.job == Some(index)).count();
        moved == 0 || changed.is_none_or(|changed| changed.count() == moved)
    })
}

fn quiet_after_end(view: &dyn View) -> bool {
    jobs_moves(view)
        .all(|(job, _)| !matches!(view.jobs()[job].row, Job::Restack(row) if row.end().is_some()))
}

fn lands_only_green(view: &dyn View) -> bool {
    landings(view).all(|(_, moved)| {
        view.checks().iter().any(|run| run.commit == moved.to && run.status == Status::Passed)
    })
}

fn one_owner_per_pr(view: &dyn View) -> bool {
    let (jobs, entries, mut held) = (view.jobs(), view.entries(), BTreeSet::new());
    let stacks = jobs.iter().filter(|job| !job.row.has_ended() && job.entries.is_empty());
    let queued =
        entries.iter().filter(|it| matches!(it.state, EntryState::Queued | EntryState::Testing));
    let claims = stacks.flat_map(|job| &job.branches[1..]).chain(queued.map(|it| &it.branch));
    claims.into_iter().all(|branch| held.insert(*branch))
}

fn valid_at_decision(view: &dyn View) -> bool {
    let Some(decision) = view.decision() else { return true };
    let publishes = matches!(decision.next, Next::Send(Request::Transact(it)) if it.purpose == Purpose::Publish);
    let is_leave =
        |it: &Heard| matches!(it, Heard::Answer(_, it) if **it == Answer::Authorized(true));
    !publishes || decision.heard.iter().any(is_leave)
}

fn eject_is_justified(view: &dyn View) -> bool {
    view.jobs().iter().all(|job| {
        let Job::Batch(row) = job.row else { return true };
        let Some(&Ending::Ejected(_, Ejection::Checks { commit, .. })) = row.ending() else {
            return true;
        };
        let flakes = view.checks().iter().filter(|it| it.commit == commit && it.is_flake).count();
        view.is_green(view.parents(commit)[0]) && (!view.is_green(commit) || flakes > 1)
    })
}

/// The base gains no file but those that the members' own commits write.
fn lands_what_was_queued(view: &dyn View) -> bool {
    let written = |from, to| {
        let old = view.tree(from);
        view.tree(to).into_iter().filter(move |(path, file)| old.get(path) != Some(file))
    };
    landings(view).all(|(job, moved)| {
        let Job::Batch(row) = view.jobs()[job].row else { return true };
        let members = row.heads.iter().zip(&*row.ranges);
        let own = members.flat_map(|(&head, range)| {
            let brought = range.brought.iter().map(|&(start, _)| start);
            view.commits(head, &Vec::from_iter(brought.chain(range.starts.iter().copied())))
        });
        let own = Vec::from_iter(own.flat_map(|commit| written(view.parents(commit)[0], commit)));
        written(moved.from, moved.to).all(|file| own.contains(&file))
    })
}

fn assert_finds(flaw: Flaw, rewritten: fn(&dyn View) -> bool) {
    let own = Property::Own("rewritten");
    let search = |design: Design| {
        let only = Selection { only: vec![own], ignored: Vec::new() };
        Search::new(flaw.bounds(), design.property("rewritten", rewritten)).judging(only).run()
    };
    let sound = search(Design::hardened());
    assert!(matches!(sound.verdict, Verdict::Holds), "{flaw}: {:?}", sound.verdict);

    let found = search(Design::flawed([flaw])).verdict;
    let Verdict::Violated(mut trace) = found else { panic!("{flaw}: {found:?}") };
    let added = Design::hardened().property("rewritten", rewritten);
    assert_eq!(Replay::new(&trace).properties_of(&added).run().unwrap(), Replayed::Violated(own));
    // The built-in judge says the same of these steps.
    trace.violates = Some(flaw.property());
    assert_eq!(Replay::new(&trace).run().unwrap(), Replayed::Violated(flaw.property()), "{flaw}");
}

#[test]
fn properties_of_the_history_find_their_flaws() {
    assert_finds(Flaw::NoLease, no_lost_push);
    assert_finds(Flaw::PushLoop, no_half_publish);
}

#[test]
fn properties_of_rows_and_entries_find_their_flaws() {
    assert_finds(Flaw::NoSeal, quiet_after_end);
    assert_finds(Flaw::NoExclusion, one_owner_per_pr);
}

#[test]
fn properties_of_checks_find_their_flaws() {
    assert_finds(Flaw::ChecksByBranch, lands_only_green);
    assert_finds(Flaw::NoBaseTest, eject_is_justified);
    assert_finds(Flaw::NoConfirm, eject_is_justified);
}

#[test]
fn a_property_of_what_a_pass_has_read_finds_its_flaw() {
    assert_finds(Flaw::AuthorizeOnce, valid_at_decision);
}

#[test]
fn a_property_of_trees_finds_its_flaw() {
    assert_finds(Flaw::WholeBranches, lands_what_was_queued);
}
