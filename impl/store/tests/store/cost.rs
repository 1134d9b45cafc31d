//! A store does not get slower as it fills up.

// SQLite's reads are counted by the kernel.
#![cfg(target_os = "linux")]

use stackwright_contract::store::sample::{admit, end, enqueue, load, open};
use stackwright_node::{Catalogue, EntryId, EntryState, NewEntries, NewEntry, Store};
use stackwright_store::{Search, SqlStore};

use crate::database::Database;

on_both_databases![
    hot_calls_read_about_as_much_at_100_000_rows_as_at_100,
    the_dashboard_reads_about_as_much_at_100_000_finished_entries_as_at_100,
];

/// Adds so many ended jobs and merged entries, and behind them at most as many queued entries.
fn fill(database: &Database, count: u64, most_queued: u64) {
    let numbers = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
    );
    let entries = |state| {
        format!(
            "{numbers} INSERT INTO entries
             SELECT (SELECT MAX(id) FROM entries) + n, 'main', '{state}-{count}-' || n, '{:040}',
                 '{state}', NULL, NULL, 0, 0, 0, '{{\"starts\":[]}}', 0, 0 FROM numbers",
            1
        )
    };
    let (merged, queued) =
        (entries("merged"), entries("queued") + &format!(" WHERE n <= {most_queued}"));
    let fill = format!(
        "{numbers} INSERT INTO jobs
         SELECT (SELECT MAX(id) FROM jobs) + n, 'batch', 'main', 0, 0, 0, '', '', 0 FROM numbers;
         INSERT INTO job_heads SELECT 'head-{count}-' || id, kind, id FROM jobs WHERE record = '';
         UPDATE entries SET state = 'merged'; DELETE FROM claims; {merged}; {queued};
         INSERT INTO claims SELECT branch, NULL, id FROM entries WHERE state = 'queued'"
    );
    database.run(&fill).unwrap();
    let tidy =
        if database.is_postgres() { "VACUUM ANALYZE" } else { "PRAGMA wal_checkpoint(TRUNCATE)" };
    database.run(tidy).unwrap();
}

/// Postgres's rows read, or SQLite's bytes read, so far.
fn reads(database: &Database) -> u64 {
    if !database.is_postgres() {
        let io = std::fs::read_to_string("/proc/thread-self/io").unwrap();
        return io.split_whitespace().nth(1).unwrap().parse().unwrap();
    }
    // A session reports its counts by the time it is gone.
    let others = "SELECT pid FROM pg_stat_activity
                  WHERE datname = current_database() AND pid <> pg_backend_pid()";
    while !database.column(others).is_empty() {}
    let rows = "SELECT (SELECT SUM(seq_tup_read) FROM pg_stat_user_tables)
                     + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes)";
    database.column(rows)[0].parse().unwrap()
}

async fn hot_calls(store: &SqlStore) {
    // Postgres changes to a generic plan at a statement's sixth run.
    for _ in 0..8 {
        assert_eq!(store.waiting_bases().await.unwrap(), ["main"]);
        let batch = open(store, "main", 8).await;
        assert_eq!(store.active_jobs().await.unwrap(), [batch]);
        assert!(store.save(batch, 0, &load(store, batch).await.record).await.unwrap());
        let mut members = store.membership(batch).await.unwrap().wanted;
        let result = (members.remove(0), EntryState::Merged, "landed".to_owned());
        store.settle(batch, std::slice::from_ref(&result)).await.unwrap();
        end(store, batch).await;
        end(store, admit(store, &["main", &result.0]).await).await;
        let last = store.latest_entry(&result.0).await.unwrap().unwrap().entry;
        let after = store.newest_entries(None, 1).await.unwrap()[0].entry.id;
        let (branch, head, range) = (result.0, last.head, Default::default());
        let entries = vec![NewEntry { branch, head, range, priority: 0, seen: Some(last) }];
        let new = NewEntries { base: "main".into(), after, entries, revised: Vec::new() };
        store.enqueue(&new).await.unwrap().unwrap().unwrap();
    }
}

fn dashboard_reads(store: &SqlStore) {
    for _ in 0..8 {
        assert_eq!(store.entry_counts_by_base().unwrap()["main"].queued, 50);
        for base in [None, Some("main"), Some("other")] {
            store.finished_entries(base, 50).unwrap();
            store.finishes(base, 0, 50).unwrap();
        }
        assert_eq!(store.ended_jobs("batch", 1).unwrap().len(), 1);
        assert_eq!(store.ended_jobs("merge", 20).unwrap(), []);
        let last = store.waiting("main", 40, 10).unwrap().pop().unwrap().entry;
        assert_eq!(store.waiting_ahead("main", 0, last.id).unwrap(), 49);
        let first = store.entry(EntryId(1)).unwrap().unwrap().entry;
        let batch = store.batches_of(&first, 100).unwrap()[0].id;
        assert_eq!(store.member(batch, "first").unwrap(), Some(first));
        store.members(batch).unwrap();
        store.entries_of("first", 20).unwrap();
        store.titles(&[last.id]).unwrap();
        store.untitled(1).unwrap();
        let page = Search { before: Some(last.id.0 / 2), limit: 20, ..Search::default() };
        assert_eq!(store.find_entries(&page, None).unwrap().len(), 20);
    }
}

async fn assert_flat(database: &Database, most_queued: u64, calls: impl AsyncFn(&SqlStore)) {
    let store = database.open();
    enqueue(&store, "main", &["first"]).await;
    end(&store, open(&store, "main", 1).await).await;
    drop(store);
    let mut costs = Vec::new();
    for count in [100, 100_000] {
        fill(database, count, most_queued);
        let before = reads(database);
        calls(&database.open()).await;
        costs.push(reads(database) - before);
    }
    // SQLite's trees are two levels deeper. One scan of the smallest index would be far more.
    assert!(costs[0] > 0 && costs[1] <= 4 * costs[0], "{costs:?}");
}

async fn hot_calls_read_about_as_much_at_100_000_rows_as_at_100(database: &Database) {
    assert_flat(database, 100_000, hot_calls).await;
}

async fn the_dashboard_reads_about_as_much_at_100_000_finished_entries_as_at_100(
    database: &Database,
) {
    assert_flat(database, 50, async |store| dashboard_reads(store)).await;
}
