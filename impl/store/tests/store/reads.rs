//! What the command line and the dashboard read, and text that a database could mangle.

use stackwright_contract::store::sample::{admit, commit, end, enqueue, entry, merge, open, spec};
use stackwright_node::{Claimed, EntryId, EntryState, JobId, Store};
use stackwright_store::{EntryCounts, StoreError, TimedEntry};

use crate::database::Database;

on_both_databases![
    jobs_are_found_by_age_kind_and_branch,
    entries_are_found_by_age_state_and_branch,
    a_reason_with_a_nul_is_stored,
    an_entry_that_no_batch_could_take_is_refused,
    a_damaged_row_is_an_error,
];

async fn jobs_are_found_by_age_kind_and_branch(database: &Database) {
    let store = &database.open();
    end(store, admit(store, &["main", "a", "b"]).await).await;
    admit(store, &["main", "a"]).await;
    store.admit(&spec(&["main", "b"]), merge()).await.unwrap().unwrap();

    let page = |before, limit| -> Vec<_> {
        store.jobs(before, limit).unwrap().iter().map(|job| job.id.0).collect()
    };
    assert_eq!(page(None, 2), [3, 2]);
    assert_eq!(page(Some(JobId(2)), 9), [1]);
    let latest = |kind, branch| store.latest_job(kind, branch).unwrap().map(|job| job.id.0);
    assert_eq!([None, Some("a"), Some("b")].map(|it| latest("restack", it)), [2, 2, 1].map(Some));
    assert_eq!(latest("merge", Some("b")), Some(3));
    assert_eq!([latest("batch", None), latest("restack", Some("main"))], [None, None]);
    assert_eq!(store.owner("b").unwrap(), Some(Claimed::JobActive(JobId(3))));
    assert_eq!(store.active_entry("b").unwrap(), None);
}

async fn entries_are_found_by_age_state_and_branch(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a", "b"]).await;
    enqueue(store, "next", &["c"]).await;
    assert!(store.withdraw("a").await.unwrap());
    enqueue(store, "main", &["a"]).await;
    database.run("UPDATE entries SET queued_at = 5, changed_at = 5").unwrap();
    open(store, "next", 1).await;

    let numbers = |found: Result<Vec<TimedEntry>, _>| -> Vec<_> {
        found.unwrap().iter().map(|timed| timed.entry.id.0).collect()
    };
    assert_eq!(numbers(store.newest_entries(None, 2)), [4, 3]);
    assert_eq!(numbers(store.newest_entries(Some(EntryId(3)), 9)), [2, 1]);
    assert_eq!(numbers(store.branch_entries("a", 9)), [4, 1]);
    assert_eq!(numbers(store.active_entries(9)), [3, 2, 4]);
    assert_eq!(numbers(store.active_entries(2)), [3, 2]);
    assert_eq!(store.active_entry("a").unwrap(), Some(entry(store, 4).await));
    let counts = EntryCounts { queued: 2, testing: 1, removed: 1, ..EntryCounts::default() };
    assert_eq!(store.entry_counts().unwrap(), counts);
    let testing = store.branch_entries("c", 1).unwrap().remove(0);
    assert!(testing.queued_at == 5 && testing.changed_at > 5);
}

async fn a_reason_with_a_nul_is_stored(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a"]).await;
    let fate = ("a".to_owned(), EntryState::Ejected, "hook said \0".to_owned());
    store.settle(open(store, "main", 1).await, &[fate]).await.unwrap();
    assert_eq!(entry(store, 1).await.reason.unwrap(), "hook said \u{FFFD}");
}

async fn an_entry_that_no_batch_could_take_is_refused(database: &Database) {
    let store = database.open();
    let error = store.enqueue("main", "main", commit(1)).await.unwrap_err();
    assert_eq!(error.to_string(), "`main` cannot be queued for `main`");
    assert_eq!(store.entry_counts().unwrap(), EntryCounts::default());
}

async fn a_damaged_row_is_an_error(database: &Database) {
    let store = &database.open();
    admit(store, &["main", "a"]).await;
    database.run("UPDATE jobs SET record = '{'").unwrap();
    assert!(matches!(store.jobs(None, 1), Err(StoreError::Unreadable(_))));
    assert_eq!(admit(store, &["main", "b"]).await, JobId(2));
}
