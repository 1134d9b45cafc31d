//! The schema: its versions, and what it enforces without the store's help.

use std::collections::BTreeSet;

use serde_json::{Value, to_value};
use stackwright_contract::store::sample::{admit, commit, end, enqueue, entry, open, try_enqueue};
use stackwright_node::{Catalogue, EntryId, JobId, Store};
use stackwright_store::{SqlStore, StoreError};

use crate::database::Database;

on_both_databases![
    the_database_refuses_a_second_owner_of_a_branch,
    a_newer_schema_is_refused_and_left_alone,
    a_version_1_database_opens_whole,
    a_new_store_has_the_schema_of_a_migrated_one,
];

fn assert_duplicate(result: Result<(), String>) {
    let error = result.unwrap_err();
    assert!(error.to_lowercase().contains("unique constraint"), "{error}");
}

async fn the_database_refuses_a_second_owner_of_a_branch(database: &Database) {
    let store = &database.open();
    let first = admit(store, &["main", "layer"]).await;
    admit(store, &["main", "other"]).await;
    enqueue(store, "main", &["queued"]).await;
    let claim = |values| database.run(&format!("INSERT INTO claims VALUES ({values})"));
    for values in ["'layer', 2, NULL", "'layer', NULL, 1", "'queued', 2, NULL"] {
        assert_duplicate(claim(values));
    }
    assert!(claim("'free', 2, 1").unwrap_err().to_lowercase().contains("check constraint"));
    end(store, first).await;
    claim("'layer', 2, NULL").unwrap();
}

async fn a_newer_schema_is_refused_and_left_alone(database: &Database) {
    database.open();
    database.run("UPDATE schema_version SET version = 99").unwrap();
    let error = SqlStore::open(&database.url).unwrap_err();
    assert!(matches!(error, StoreError::NewerSchema { found: 99, .. }), "{error}");
    assert_eq!(database.column("SELECT CAST(version AS TEXT) FROM schema_version"), ["99"]);
}

/// The fixtures are dumps of what version 1 wrote. They are never made again.
fn restore_version_1(database: &Database) {
    let dump = if database.is_postgres() {
        include_str!("../fixtures/version-1.postgres.sql")
    } else {
        include_str!("../fixtures/version-1.sqlite.sql")
    };
    database.run(dump).unwrap();
}

/// Every table, column, constraint and index, whatever its spacing.
fn schema(database: &Database) -> BTreeSet<String> {
    let on_postgres = "
        SELECT concat_ws(' ', table_name, column_name, data_type, collation_name, is_nullable, column_default)
        FROM information_schema.columns WHERE table_schema = 'stackwright'
        UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'stackwright'
        UNION SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE connamespace = 'stackwright'::regnamespace";
    let on_sqlite = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL";
    let mut items = database.column(if database.is_postgres() { on_postgres } else { on_sqlite });
    items.extend(database.column("SELECT CAST(version AS TEXT) FROM schema_version"));
    items.iter().map(|item| item.split_whitespace().collect()).collect()
}

async fn a_new_store_has_the_schema_of_a_migrated_one(new: &Database) {
    let migrated = &if new.is_postgres() { Database::postgres() } else { Database::sqlite() };
    restore_version_1(migrated);
    let (_, _) = (new.open(), migrated.open());
    assert!(schema(new).len() > 20);
    assert_eq!(schema(new), schema(migrated));
}

async fn a_version_1_database_opens_whole(database: &Database) {
    restore_version_1(database);
    let dumped = |query| -> Value {
        let column = database.column(query);
        column.iter().map(|json| serde_json::from_str::<Value>(json).unwrap()).collect()
    };
    let specs = dumped("SELECT spec FROM jobs ORDER BY id");
    let records = dumped("SELECT record FROM jobs ORDER BY id");
    let events = dumped("SELECT event FROM journal ORDER BY job, id");

    let store = &database.open();
    let mut jobs = store.jobs(None, 99).await.unwrap();
    jobs.reverse();
    assert_eq!(jobs.iter().map(|job| to_value(&job.spec).unwrap()).collect::<Value>(), specs);
    assert_eq!(jobs.iter().map(|job| to_value(&job.record).unwrap()).collect::<Value>(), records);
    let journals = jobs.iter().flat_map(|job| store.journal(job.id).unwrap());
    assert_eq!(journals.map(|event| to_value(event).unwrap()).collect::<Value>(), events);
    let phases = |kind| {
        let rows = jobs.iter().map(|job| &job.record.row).filter(|row| row.kind() == kind);
        rows.map(|row| row.phase()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        ["restack", "merge", "batch"].map(phases),
        [
            "validating rewriting publishing reconciling waiting_for_checks cleaning_up ended",
            "preparing checking checking landing recording cleaning_up ended",
            "staging testing testing landing settling cleaning_up ended",
        ]
    );
    assert_eq!(store.entries(EntryId(0), 99).await.unwrap().len(), 7);
    assert_eq!(store.versions("restack-6").await.unwrap()[0].new, commit(100));
    assert_eq!(store.unimported().unwrap(), jobs);

    let counts = store.entry_counts().unwrap();
    assert_eq!(counts.queued + counts.testing + counts.merged + counts.ejected + counts.removed, 7);
    assert_eq!(
        store.finished_entries(None, 99).unwrap().len() as u64,
        7 - counts.queued - counts.testing
    );
    assert_eq!(store.batches_of(&entry(store, 7).await, 9).unwrap(), jobs[20..]);
    assert_eq!(store.ended_jobs("merge", 9).unwrap(), jobs[13..14]);

    // The claims and the counters carry on from where they were.
    assert!(try_enqueue(store, "main", "restack-0", commit(1)).await.unwrap().is_err());
    end(store, JobId(1)).await;
    assert_eq!(try_enqueue(store, "main", "restack-0", commit(1)).await.unwrap(), Ok(EntryId(8)));
    assert_eq!(open(store, "main", 1).await, JobId(22));
}
