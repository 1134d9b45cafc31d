//! Whose a store is, and what a connection makes of a store that changes under it.

use std::fs;

use stackwright_contract::store::sample::{admit, enqueue};
use stackwright_node::Store;
use stackwright_store::{Loss, Repository, SqlStore, StoreError};
use tempfile::{TempDir, tempdir};

use crate::database::Database;

on_both_databases![
    a_version_1_store_binds_to_the_first_repository,
    mirrors_of_one_repository_share_a_store,
    repositories_that_race_for_a_new_store_have_one_winner,
    an_open_store_notices_what_is_done_to_it,
];

fn open(
    folder: &TempDir,
    forge: Option<&str>,
    database: &Database,
) -> Result<SqlStore, StoreError> {
    let repository = Repository {
        common_dir: &folder.path().canonicalize().unwrap(),
        forge,
        create_dir_all: &|folder| fs::create_dir_all(folder),
        share: &|_| Ok(()),
    };
    SqlStore::open_for(&repository, Some(&database.url), true).map(Option::unwrap)
}

fn is_anothers(opened: &Result<SqlStore, StoreError>) -> bool {
    matches!(opened, Err(StoreError::OtherRepository { .. }))
}

async fn a_version_1_store_binds_to_the_first_repository(database: &Database) {
    let dump = if database.is_postgres() {
        include_str!("../fixtures/version-1.postgres.sql")
    } else {
        include_str!("../fixtures/version-1.sqlite.sql")
    };
    database.run(dump).unwrap();
    let [first, second] = [(); 2].map(|()| tempdir().unwrap());
    assert!(!open(&first, None, database).unwrap().active_jobs().await.unwrap().is_empty());
    assert!(is_anothers(&open(&second, None, database)));
    open(&first, None, database).unwrap();
}

async fn mirrors_of_one_repository_share_a_store(database: &Database) {
    let [first, fresh, stranger] = [(); 3].map(|()| tempdir().unwrap());
    let (ours, theirs) = (Some("https://forge.invalid/o/r"), Some("https://forge.invalid/o/other"));
    let running = open(&first, ours, database).unwrap();
    let job = admit(&open(&fresh, ours, database).unwrap(), &["main", "a"]).await;
    assert_eq!(running.active_jobs().await.unwrap(), [job]);
    open(&fresh, None, database).unwrap();
    for (folder, forge) in [(&stranger, None), (&stranger, theirs), (&first, theirs)] {
        assert!(is_anothers(&open(folder, forge, database)), "{forge:?}");
    }
}

async fn repositories_that_race_for_a_new_store_have_one_winner(database: &Database) {
    let folders = [(); 2].map(|()| tempdir().unwrap());
    let opened = std::thread::scope(|scope| {
        let racer = |at: usize| {
            let folder = &folders[at];
            scope.spawn(move || open(folder, None, database))
        };
        [0, 1, 0, 1, 0, 1].map(racer).map(|racer| racer.join().unwrap())
    });
    let winner = usize::from(opened[1].is_ok());
    for (at, one) in opened.iter().enumerate() {
        assert!(if at % 2 == winner { one.is_ok() } else { is_anothers(one) }, "{opened:?}");
    }
}

async fn an_open_store_notices_what_is_done_to_it(database: &Database) {
    let folder = tempdir().unwrap();
    let store = open(&folder, None, database).unwrap();
    enqueue(&store, "main", &["a"]).await;
    let after = |sql| {
        database.run(sql).unwrap();
        let errors = [store.entry_counts().map(drop), open(&folder, None, database).map(drop)];
        let [running, starting] = errors.map(Result::unwrap_err);
        assert_eq!(running.to_string(), starting.to_string());
        assert!(!running.is_transient());
        running
    };
    assert!(store.withdraw("a").await.unwrap());
    let restored = after("UPDATE identity SET withdrawals = 0");
    assert!(restored.to_string().contains("lacks a withdrawal"), "{restored}");
    let older = after("DELETE FROM claims; DELETE FROM entries");
    assert!(matches!(older, StoreError::Lost { loss: Loss::Older(_), .. }), "{older}");
    let replaced = after("UPDATE identity SET store = 'another'");
    assert!(matches!(replaced, StoreError::Lost { loss: Loss::Replaced, .. }), "{replaced}");
    let newer = after("UPDATE schema_version SET version = 99");
    assert!(matches!(newer, StoreError::NewerSchema { found: 99, .. }), "{newer}");
    if database.is_postgres() {
        let dropped = after("DROP SCHEMA stackwright CASCADE");
        assert!(matches!(dropped, StoreError::Lost { loss: Loss::Empty, .. }), "{dropped}");
    }
}
