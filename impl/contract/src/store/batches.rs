//! Promises about batches and their members.

use stackwright_core::batch::{Batch, Slot, Supersession};
use stackwright_core::{Job, MAX_BATCH, Plan, Record};
use stackwright_node::EntryState::{self, Ejected, Merged, Queued, Removed, Testing};
use stackwright_node::{EntryId, JobId, JobSpec, Store, StoredJob};

use super::sample::{
    SETTINGS, admit, commit, end, end_because, enqueue, entry, load, new_batch, open, try_enqueue,
};

async fn states(store: &impl Store) -> Vec<EntryState> {
    store.entries(EntryId(0), 99).await.unwrap().iter().map(|entry| entry.state).collect()
}

async fn members(store: &impl Store, batch: JobId) -> Vec<String> {
    load(store, batch).await.spec.plan.heads().to_vec()
}

async fn wanted(store: &impl Store, batch: JobId) -> Vec<String> {
    let mut wanted = store.membership(batch).await.unwrap().wanted;
    wanted.sort();
    wanted
}

async fn is_free(store: &impl Store, branch: &str) -> bool {
    try_enqueue(store, "elsewhere", branch, commit(9)).await.unwrap().is_ok()
}

fn result(branch: &str, state: EntryState) -> (String, EntryState, String) {
    (branch.to_owned(), state, format!("`{branch}` is {state:?}"))
}

pub(super) async fn a_batch_takes_the_oldest_entries_of_its_base(store: &impl Store) {
    admit(store, &["main", "layer"]).await;
    let queue = [("main", "z"), ("next", "x"), ("main", "a"), ("main", "b"), ("next", "y")];
    for (number, (base, branch)) in (1..).zip(queue) {
        try_enqueue(store, base, branch, commit(number)).await.unwrap().unwrap();
    }
    let asked = new_batch("main", 2);
    let id = store.open_batch(asked).await.unwrap().unwrap();
    assert_eq!(id, JobId(2));

    let plan = Plan::batch(["main", "z", "a"].map(String::from).to_vec()).unwrap();
    let (nonce, admitted) = (asked.nonce, asked.now);
    let spec = JobSpec::new(plan, nonce, admitted);
    // It leaves an entry out, so it does not account for the newest.
    let row = Batch::new(SETTINGS, [1, 3].map(|it| (commit(it), Default::default())).into(), 0);
    let slot =
        Slot { number: 0, is_shared: false, behind: None, passed: None, failed: None, rescues: 0 };
    let row = Job::Batch(Batch { slot: Some(slot), ..row });
    let record = Record::new(row, admitted);
    assert_eq!(load(store, id).await, StoredJob { id, spec, record, version: 0, cancelled: false });
    assert_eq!(states(store).await, [Testing, Queued, Testing, Queued, Queued]);
    assert_eq!((entry(store, 3).await.batch, entry(store, 4).await.batch), (Some(id), None));
    assert_eq!(store.active_jobs().await.unwrap(), [JobId(1), id]);
}

pub(super) async fn one_slot_holds_one_batch_at_a_time(store: &impl Store) {
    assert_eq!(store.open_batch(new_batch("main", 1)).await.unwrap(), None);
    enqueue(store, "main", &["a", "b"]).await;
    enqueue(store, "next", &["c"]).await;
    let first = open(store, "main", 1).await;
    assert_eq!(store.open_batch(new_batch("main", 1)).await.unwrap(), None);
    open(store, "next", 1).await;

    end(store, first).await;
    assert_eq!(states(store).await, [Queued, Queued, Testing]);
    assert_eq!(entry(store, 1).await.batch, Some(first));
    assert!(!is_free(store, "a").await);
    let second = open(store, "main", 9).await;
    assert_eq!(members(store, second).await, ["a", "b"]);

    store.settle(second, &[result("a", Merged), result("b", Merged)]).await.unwrap();
    end(store, second).await;
    assert_eq!(store.open_batch(new_batch("main", 1)).await.unwrap(), None);
}

pub(super) async fn only_the_batch_after_a_new_entry_is_widened(store: &impl Store) {
    for number in 0..=MAX_BATCH {
        enqueue(store, "main", &[&format!("pr-{number}")]).await;
    }
    enqueue(store, "next", &["a", "b"]).await;
    let blocked = open(store, "main", 0).await;
    assert_eq!(members(store, blocked).await, ["pr-0"]);
    end_because(store, blocked, Supersession::NewEntry).await;

    assert_eq!(members(store, open(store, "next", 1).await).await, ["a"]);
    admit(store, &["main", "layer"]).await;
    let widened = open(store, "main", 1).await;
    assert_eq!(members(store, widened).await.len(), MAX_BATCH);
    end(store, widened).await;
    assert_eq!(members(store, open(store, "main", 1).await).await, ["pr-0"]);
}

pub(super) async fn a_withdrawn_member_keeps_its_claim_until_the_batch_ends(store: &impl Store) {
    enqueue(store, "main", &["stays", "leaves", "lands"]).await;
    let batch = open(store, "main", 3).await;
    assert_eq!(wanted(store, batch).await, ["lands", "leaves", "stays"]);
    for branch in ["leaves", "leaves", "lands"] {
        assert!(store.withdraw(branch).await.unwrap());
    }
    assert_eq!(wanted(store, batch).await, ["stays"]);
    assert_eq!(states(store).await, [Testing; 3]);
    assert!(entry(store, 2).await.withdrawn);
    assert!(!is_free(store, "leaves").await);

    store.settle(batch, &[result("lands", Merged)]).await.unwrap();
    end(store, batch).await;
    assert_eq!(states(store).await, [Queued, Removed, Merged]);
    assert!(is_free(store, "leaves").await);
}

pub(super) async fn the_newest_entry_counts_finished_entries_of_the_base(store: &impl Store) {
    enqueue(store, "main", &["a"]).await;
    let batch = open(store, "main", 1).await;
    enqueue(store, "next", &["b"]).await;
    assert_eq!(store.membership(batch).await.unwrap().newest_entry, 1);
    enqueue(store, "main", &["c"]).await;
    assert!(store.withdraw("c").await.unwrap());
    assert_eq!(store.membership(batch).await.unwrap().newest_entry, 3);
}

pub(super) async fn settling_gives_each_member_its_result_once(store: &impl Store) {
    enqueue(store, "main", &["a", "b", "c", "blocked", "outside"]).await;
    let batch = open(store, "main", 4).await;
    let results = [
        result("a", Merged),
        result("b", Ejected),
        result("c", Removed),
        result("blocked", Testing),
        result("outside", Merged),
        result("unknown", Merged),
    ];
    store.settle(batch, &results).await.unwrap();
    assert_eq!(states(store).await, [Merged, Ejected, Removed, Testing, Queued]);
    for (number, (_, _, reason)) in (1..).zip(&results[..4]) {
        assert_eq!(entry(store, number).await.reason.as_ref(), Some(reason));
    }
    assert_eq!(wanted(store, batch).await, ["blocked"]);
    assert!(!is_free(store, "blocked").await);

    // A repeat can come after the branch is queued again.
    enqueue(store, "main", &["a", "b", "c"]).await;
    let before = store.entries(EntryId(0), 99).await.unwrap();
    store.settle(batch, &[result("a", Ejected), result("b", Ejected)]).await.unwrap();
    assert_eq!(store.entries(EntryId(0), 99).await.unwrap(), before);
    end(store, batch).await;
    assert!(!is_free(store, "a").await);
}

pub(super) async fn an_ended_batch_cannot_touch_its_successor(store: &impl Store) {
    enqueue(store, "main", &["a"]).await;
    let first = open(store, "main", 1).await;
    end(store, first).await;
    store.settle(first, &[result("a", Ejected)]).await.unwrap();
    assert_eq!(states(store).await, [Queued]);

    let second = open(store, "main", 1).await;
    store.settle(first, &[result("a", Ejected)]).await.unwrap();
    end(store, first).await;
    assert_eq!(states(store).await, [Testing]);
    assert!(wanted(store, first).await.is_empty());
    assert_eq!(wanted(store, second).await, ["a"]);
    enqueue(store, "main", &["b"]).await;
    assert_eq!(store.open_batch(new_batch("main", 1)).await.unwrap(), None);
}
