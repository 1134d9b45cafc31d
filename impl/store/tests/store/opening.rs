//! URLs, and servers that are down, silent or untrusted.

use std::net::TcpListener;

use pollster::block_on;
use stackwright_contract::store::sample::{admit, load};
use stackwright_node::{JobId, Store};
use stackwright_store::{SqlStore, StoreError};

use crate::database::{Database, steady_server, with_restarts};

fn refusal(url: &str) -> StoreError {
    let error = SqlStore::open(url).unwrap_err();
    assert!(!format!("{error} {error:?}").contains("s3cret"), "{error:?}");
    error
}

#[test]
fn a_path_and_its_urls_open_one_file_in_a_new_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new folder/é?.db").display().to_string();
    for (number, scheme) in (1..).zip(["", "sqlite:", "sqlite://"]) {
        let store = SqlStore::open(&format!("{scheme}{path}")).unwrap();
        assert_eq!(block_on(admit(&store, &["main", &format!("b{number}")])), JobId(number));
    }
}

#[test]
fn a_file_that_is_no_database_is_named_and_left_alone() {
    let database = Database::sqlite();
    let notes = "notes\n".repeat(200);
    std::fs::write(&database.url, &notes).unwrap();
    let error = refusal(&database.url).to_string();
    assert!(error.contains(&database.url) && error.contains("not a database"), "{error}");
    assert_eq!(std::fs::read_to_string(&database.url).unwrap(), notes);
}

#[test]
fn a_bad_url_is_refused_without_its_password() {
    for url in [
        "postgress://me:s3cret@db.invalid/queue",
        "postgres:/me:s3cret@db.invalid/queue",
        "host=db.invalid password=s3cret",
        "postgres://me:s3cret@db.invalid:port/queue",
        "postgres://me:s3cret@db.invalid/queue?colour=red",
        "postgres://me:x@y?s3cret=z@db.invalid/queue",
        "postgres://db.invalid/queue?password=x@y?s3cret=z",
    ] {
        assert!(matches!(refusal(url), StoreError::BadUrl(_)), "{url}");
    }
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://me:s3cret@{}/q?connect_timeout=1", silent.local_addr().unwrap());
    assert_eq!(refusal(&url).to_string(), "the Postgres store failed: no answer within 1 s");
}

#[test]
#[ignore = "needs STACKWRIGHT_TEST_POSTGRES"]
fn a_wrong_password_is_reported_and_not_quoted() {
    let _steady = steady_server();
    let error = refusal(&format!("{}&password=s3cret", Database::postgres().url)).to_string();
    assert!(error.contains("password authentication failed"), "{error}");
}

#[test]
#[ignore = "needs STACKWRIGHT_TEST_POSTGRES"]
fn after_a_restart_one_call_fails_and_the_next_finds_every_row() {
    with_restarts(|restart| {
        let database = Database::postgres();
        let store = database.open();
        let job = block_on(admit(&store, &["main", "a"]));
        let before = block_on(load(&store, job));
        restart();
        assert!(block_on(store.save(job, 0, &before.record)).is_err());
        assert_eq!(block_on(load(&store, job)), before);
        assert!(block_on(store.save(job, 0, &before.record)).unwrap());
    });
}

#[test]
#[ignore = "needs STACKWRIGHT_TEST_POSTGRES"]
fn a_statement_that_hangs_times_out_and_a_later_one_works() {
    let _steady = steady_server();
    let database = Database::postgres();
    let job = block_on(admit(&database.open(), &["main", "a"]));
    let hang = "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
                CREATE TRIGGER hang AFTER UPDATE ON jobs EXECUTE FUNCTION hang()";
    database.run(hang).unwrap();
    let url = format!("{}&options=-c%20statement_timeout%3D2s", database.url);
    let store = SqlStore::open(&url).unwrap();
    let error = block_on(store.cancel(job)).unwrap_err().to_string();
    assert!(error.contains("statement timeout"), "{error}");
    assert!(!block_on(load(&store, job)).cancelled);
}
