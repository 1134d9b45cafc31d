//! The stores, tested on real databases.

use pollster::block_on;
use stackwright_engine::{EntryId, Store};
use stackwright_store::SqlStore;

#[test]
fn an_entry_outlives_its_connection() {
    let folder = tempfile::tempdir().unwrap();
    let open = || SqlStore::sqlite(folder.path().join("new/store.db")).unwrap();
    let head = "1".repeat(40).parse().unwrap();
    assert_eq!(block_on(open().enqueue("main", "a", head)).unwrap(), Ok(EntryId(1)));
    assert_eq!(open().active_entry("a").unwrap().unwrap().head, head);
}

#[test]
fn sqlite_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    let mut names = (0..).map(|number| folder.path().join(format!("{number}.db")));
    block_on(stackwright_contract::store::check(|| {
        SqlStore::sqlite(names.next().unwrap()).unwrap()
    }));
}
