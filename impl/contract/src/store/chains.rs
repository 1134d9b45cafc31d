//! Promises about a base's batches together, and about the queue's controls.

use stackwright_core::batch::{Batch, Behind, Bisection, Ending, Link, Phase, Supersession, Trial};
use stackwright_core::{Candidate, Inputs, Job, MAX_BATCH, Position, Record, Staged};
use stackwright_node::{CommitId, EntryState, JobId, NewBatch, Store};

use super::sample::{commit, end, end_because, enqueue, entry, load, new_batch, open};

async fn open_shared(store: &impl Store) -> Option<JobId> {
    store.open_batch(NewBatch { slots: 3, ..new_batch("main", 8) }).await.unwrap()
}

async fn row(store: &impl Store, job: JobId) -> Batch<CommitId> {
    load(store, job).await.batch().unwrap().clone()
}

async fn members(store: &impl Store, job: JobId) -> Vec<String> {
    load(store, job).await.spec.plan.heads().to_vec()
}

async fn write(store: &impl Store, job: JobId, row: Batch<CommitId>) {
    let version = load(store, job).await.version;
    assert!(store.save(job, version, &Record::new(Job::Batch(row), 0)).await.unwrap());
}

/// One member, which makes `commit(7)` of `commit(6)`.
fn candidate() -> Candidate<CommitId> {
    let member = Staged {
        position: Position(1),
        head: commit(1),
        commit: commit(7),
        follows: false,
        leads: false,
    };
    Candidate { inputs: Inputs { base: commit(6), rules: 1 }, members: vec![member] }
}

async fn start_checks(store: &impl Store, job: JobId) {
    let (trial, bisection) =
        (Trial { candidate: candidate(), armed: commit(9) }, Bisection::Whole { members: 1 });
    write(
        store,
        job,
        row(store, job).await.at(Phase::Checking { trial, bisection, started: true }),
    )
    .await;
}

async fn land(store: &impl Store, job: JobId) {
    let landed = (members(store, job).await.remove(0), EntryState::Merged, "landed".into());
    store.settle(job, &[landed]).await.unwrap();
    write(store, job, row(store, job).await.at(Phase::Ended(Ending::Merged(candidate())))).await;
}

pub(super) async fn a_batch_opens_behind_one_that_is_being_checked_and_follows_its_fate(
    store: &impl Store,
) {
    enqueue(store, "main", &["a", "b", "c"]).await;
    let first = open_shared(store).await.unwrap();
    assert_eq!(open_shared(store).await, None);
    start_checks(store, first).await;
    let second = open_shared(store).await.unwrap();
    let behind = Behind { job: first.0, onto: commit(7), is_suspect: false };
    assert_eq!(
        (row(store, second).await.behind(), row(store, second).await.slot_number()),
        (Some(behind), 1)
    );
    start_checks(store, second).await;
    let third = open_shared(store).await.unwrap();

    let link = async |job| store.membership(job).await.unwrap().link;
    assert_eq!([link(first).await, link(second).await], [Link::First, Link::Behind]);
    land(store, first).await;
    assert_eq!([link(second).await, link(third).await], [Link::First, Link::Behind]);
    start_checks(store, third).await;
    end(store, second).await;
    assert_eq!((link(third).await, open_shared(store).await), (Link::Broken, None));
}

pub(super) async fn entries_that_failed_together_are_halved_and_the_last_to_pass_was_flaky(
    store: &impl Store,
) {
    enqueue(store, "main", &["a", "b", "c"]).await;
    end_because(store, open(store, "main", 2).await, Supersession::Failed).await;
    for expected in ["a", "b"] {
        let batch = open(store, "main", 8).await;
        assert_eq!(members(store, batch).await, [expected]);
        land(store, batch).await;
    }
    assert_eq!([entry(store, 1).await.flaky, entry(store, 2).await.flaky], [false, true]);
    let passed = row(store, open(store, "main", 8).await).await.slot.unwrap().passed;
    assert_eq!(passed, Some(Inputs { base: commit(7), rules: 1 }));
}

pub(super) async fn a_fix_is_looked_for_beyond_the_largest_batch(store: &impl Store) {
    for number in 0..=MAX_BATCH {
        enqueue(store, "main", &[&format!("pr-{number}")]).await;
    }
    end_because(store, open(store, "main", 1).await, Supersession::NewEntry).await;
    let full = open(store, "main", 1).await;
    let mut spent =
        row(store, full).await.at(Phase::Ended(Ending::Superseded(Supersession::NewEntry)));
    spent.slot.iter_mut().for_each(|slot| slot.rescues = 1);
    write(store, full, spent).await;
    let rest = open(store, "main", 1).await;
    assert_eq!(members(store, rest).await, [format!("pr-{MAX_BATCH}")]);
    assert_eq!(
        row(store, rest).await.newest_entry,
        store.membership(rest).await.unwrap().newest_entry
    );
}

pub(super) async fn the_search_for_a_fix_outlasts_a_batch_that_was_behind_the_blocked_one(
    store: &impl Store,
) {
    enqueue(store, "main", &["a", "b", "c"]).await;
    let first = open_shared(store).await.unwrap();
    start_checks(store, first).await;
    let second = open_shared(store).await.unwrap();
    end_because(store, first, Supersession::NewEntry).await;
    end_because(store, second, Supersession::Cancelled).await;
    assert_eq!(members(store, open_shared(store).await.unwrap()).await, ["a", "b", "c"]);
}

pub(super) async fn priority_orders_the_queue_and_a_pause_opens_nothing(store: &impl Store) {
    enqueue(store, "main", &["a", "b", "c", "d"]).await;
    for (branch, priority) in [("a", i32::MIN), ("d", 1), ("none", 1)] {
        assert_eq!(store.prioritize(branch, priority).await.unwrap(), branch != "none");
    }
    store.set_paused(true).await.unwrap();
    assert_eq!((store.is_paused().await.unwrap(), open_shared(store).await), (true, None));
    store.set_paused(false).await.unwrap();
    let batch = open(store, "main", 8).await;
    assert_eq!(members(store, batch).await, ["d", "b", "c", "a"]);
    store.set_paused(true).await.unwrap();
    assert!(store.membership(batch).await.unwrap().paused);
}
