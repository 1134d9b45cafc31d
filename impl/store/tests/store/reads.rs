//! What the command line and the dashboard read, and text that a database could mangle.

use stackwright_contract::store::sample::{
    admit, commit, end, enqueue, entry, merge, open, spec, try_enqueue,
};
use stackwright_node::{
    Amendment, Catalogue, Checking, Claimed, EntryId, EntryState, JobId, Store, TimedEntry,
};
use stackwright_store::{EntryCounts, StoreError};

use crate::database::Database;

on_both_databases![
    jobs_are_found_by_age_and_by_claim,
    entries_are_found_by_age_state_and_branch,
    the_current_entries_are_the_active_ones_and_the_newest,
    an_amendment_lasts_and_keeps_the_version,
    a_reason_with_a_nul_is_stored,
    an_entry_that_no_batch_could_take_is_refused,
    a_damaged_row_is_an_error,
];

async fn jobs_are_found_by_age_and_by_claim(database: &Database) {
    let store = &database.open();
    end(store, admit(store, &["main", "a", "b"]).await).await;
    admit(store, &["main", "a"]).await;
    store.admit(&spec(&["main", "b"]), merge()).await.unwrap().unwrap();

    let page = async |before, limit| -> Vec<_> {
        store.jobs(before, limit).await.unwrap().iter().map(|job| job.id.0).collect()
    };
    assert_eq!(page(None, 2).await, [3, 2]);
    assert_eq!(page(Some(JobId(2)), 9).await, [1]);
    assert_eq!(store.bases().await.unwrap(), ["main"]);
    assert_eq!(store.owner("b").await.unwrap(), Some(Claimed::JobActive(JobId(3))));
    assert_eq!(store.latest_entry("b").await.unwrap(), None);
}

async fn entries_are_found_by_age_state_and_branch(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a", "b"]).await;
    enqueue(store, "next", &["c"]).await;
    assert!(store.withdraw("a").await.unwrap());
    enqueue(store, "main", &["a"]).await;
    database.run("UPDATE entries SET queued_at = 5, changed_at = 5").unwrap();
    open(store, "next", 1).await;

    let numbers =
        |found: Vec<TimedEntry>| Vec::from_iter(found.iter().map(|timed| timed.entry.id.0));
    assert_eq!(numbers(store.newest_entries(None, 2).await.unwrap()), [4, 3]);
    assert_eq!(numbers(store.newest_entries(Some(EntryId(3)), 9).await.unwrap()), [2, 1]);
    assert_eq!(numbers(store.active_entries(9).unwrap()), [3, 2, 4]);
    assert_eq!(numbers(store.active_entries(2).unwrap()), [3, 2]);
    assert_eq!(store.latest_entry("a").await.unwrap().unwrap().entry, entry(store, 4).await);
    let counts = EntryCounts { queued: 2, testing: 1, removed: 1, ..EntryCounts::default() };
    assert_eq!(store.entry_counts().unwrap(), counts);
    let testing = store.latest_entry("c").await.unwrap().unwrap();
    assert!(testing.queued_at == 5 && testing.changed_at > 5);
}

async fn a_reason_with_a_nul_is_stored(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a"]).await;
    let result = ("a".to_owned(), EntryState::Ejected, "hook said \0".to_owned());
    store.settle(open(store, "main", 1).await, &[result]).await.unwrap();
    assert_eq!(entry(store, 1).await.reason.unwrap(), "hook said \u{FFFD}");
}

async fn an_entry_that_no_batch_could_take_is_refused(database: &Database) {
    let store = database.open();
    let error = try_enqueue(&store, "main", "main", commit(1)).await.unwrap_err();
    assert_eq!(error.to_string(), "`main` cannot be queued for `main`");
    assert_eq!(store.entry_counts().unwrap(), EntryCounts::default());
}

async fn a_damaged_row_is_an_error(database: &Database) {
    let store = &database.open();
    admit(store, &["main", "a"]).await;
    database.run("UPDATE jobs SET record = '{'").unwrap();
    let error = store.jobs(None, 1).await.unwrap_err();
    assert!(matches!(error.cause.downcast_ref(), Some(StoreError::Unreadable(_))));
    assert_eq!(admit(store, &["main", "b"]).await, JobId(2));
}

async fn the_current_entries_are_the_active_ones_and_the_newest(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["testing", "old", "queued", "new"]).await;
    open(store, "main", 1).await;
    for branch in ["old", "new"] {
        assert!(store.withdraw(branch).await.unwrap());
    }
    for (recent, expected) in [(0, &[1, 3][..]), (2, &[1, 3, 4]), (9, &[1, 2, 3, 4])] {
        let entries = store.current_entries(recent).await.unwrap();
        assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.id.0)), expected);
    }
}

async fn an_amendment_lasts_and_keeps_the_version(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a"]).await;
    let first = open(store, "main", 1).await;
    for amendment in [Amendment::Check(Checking::Waived), Amendment::Retries(3)] {
        store.amend(first, &amendment).await.unwrap();
    }
    let job = store.load(first).await.unwrap().unwrap();
    assert_eq!((job.spec.check, job.version), (Some(Checking::Waived), 0));
    end(store, first).await;
    let next = store.load(open(store, "main", 1).await).await.unwrap().unwrap();
    assert_eq!((next.spec.check, next.spec.retries), (None, 3));
}
