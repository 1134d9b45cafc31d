//! Both databases keep the port's promises.

use pollster::block_on;

use crate::database::{Database, steady_server};

fn check(make: fn() -> Database) {
    let mut current = None;
    block_on(stackwright_contract::store::check(|| current.insert(make()).open()));
}

#[test]
fn sqlite_keeps_the_contract() {
    check(Database::sqlite);
}

#[test]
#[ignore = "needs STACKWRIGHT_TEST_POSTGRES"]
fn postgres_keeps_the_contract() {
    let _steady = steady_server();
    check(Database::postgres);
}
