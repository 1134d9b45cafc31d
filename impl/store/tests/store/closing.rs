//! At rest a SQLite store is one file.

use std::fs;
use std::sync::Barrier;

use pollster::block_on;
use stackwright_contract::store::sample::enqueue;

use crate::database::Database;

fn queued_in_a_copy_of_the_file(database: &Database) -> u64 {
    let copy = Database::sqlite();
    fs::copy(&database.url, &copy.url).unwrap();
    copy.open().entry_counts().unwrap().queued
}

#[test]
fn the_last_connection_leaves_no_log() {
    let database = Database::sqlite();
    block_on(enqueue(&database.open(), "main", &["a"]));
    assert!(!fs::exists(format!("{}-wal", database.url)).unwrap());
    assert_eq!(queued_in_a_copy_of_the_file(&database), 1);
}

#[test]
fn connections_that_close_at_once_leave_the_file_whole() {
    let (database, together) = (Database::sqlite(), Barrier::new(4));
    for round in 1..=10 {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (store, together) = (database.open(), &together);
                scope.spawn(move || {
                    block_on(enqueue(&store, "main", &[&format!("pr-{round}-{thread}")]));
                    together.wait();
                });
            }
        });
        assert_eq!(queued_in_a_copy_of_the_file(&database), round * 4);
    }
}

/// As when the connection that stays is then killed.
#[test]
fn a_writer_that_is_not_the_last_to_close_leaves_the_file_whole() {
    let database = Database::sqlite();
    let _stays = database.open();
    block_on(enqueue(&database.open(), "main", &["a"]));
    assert_eq!(queued_in_a_copy_of_the_file(&database), 1);
}
