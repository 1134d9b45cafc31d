//! The stores, tested on real databases.

/// Makes two tests of each function that takes a [`database::Database`].
macro_rules! on_both_databases {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use crate::database::Database;

            #[test]
            fn sqlite() {
                pollster::block_on(super::$case(&Database::sqlite()));
            }

            #[test]
            #[ignore = "needs STACKWRIGHT_TEST_POSTGRES"]
            fn postgres() {
                let _steady = crate::database::steady_server();
                pollster::block_on(super::$case(&Database::postgres()));
            }
        }
    )*};
}

mod closing;
mod contract;
mod cost;
mod database;
mod history;
mod identity;
mod journal;
mod kills;
mod opening;
mod races;
mod reads;
mod schema;
mod world;
