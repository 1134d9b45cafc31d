//! Workers that race, each with a connection of its own.

use std::sync::Barrier;

use pollster::block_on;
use stackwright_contract::store::sample::{
    admit, commit, end, enqueue, load, new_batch, open, restack, spec, try_enqueue,
};
use stackwright_core::Record;
use stackwright_node::{Catalogue, Claimed, EntryId, JobId, Store};
use stackwright_store::SqlStore;

use crate::database::Database;

on_both_databases![
    workers_that_all_find_no_schema_all_open_the_store,
    one_racer_gets_a_branch,
    one_racer_opens_a_batch,
    one_racer_wins_each_swap,
    entries_become_visible_in_number_order,
];

const RACERS: usize = 4;

fn race<T: Send>(run: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, run) = (&Barrier::new(RACERS), &run);
    std::thread::scope(|scope| {
        let spawn = |racer| {
            scope.spawn(move || {
                start.wait();
                run(racer)
            })
        };
        let racers: Vec<_> = (0..RACERS).map(spawn).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}

fn connections(database: &Database) -> [SqlStore; RACERS] {
    std::array::from_fn(|_| database.open())
}

async fn workers_that_all_find_no_schema_all_open_the_store(database: &Database) {
    let mut jobs = race(|racer| block_on(admit(&database.open(), &["main", &format!("b{racer}")])));
    jobs.sort();
    assert_eq!(jobs, [1, 2, 3, 4].map(JobId));
    assert_eq!(database.column("SELECT CAST(version AS TEXT) FROM schema_version"), ["6"]);
}

async fn one_racer_gets_a_branch(database: &Database) {
    let stores = connections(database);
    for round in 0..10 {
        let (a, b) = (format!("a{round}"), format!("b{round}"));
        let refusals = race(|racer| {
            let store = &stores[racer];
            match racer {
                0 => block_on(store.admit(&spec(&["main", &a, &b]), restack())).unwrap().err(),
                1 => block_on(store.admit(&spec(&["main", &b, &a]), restack())).unwrap().err(),
                _ => block_on(try_enqueue(store, "main", &b, commit(1))).unwrap().err(),
            }
        });
        let refusals: Vec<Claimed> = refusals.into_iter().flatten().collect();
        assert_eq!(refusals, vec![stores[0].owner(&b).await.unwrap().unwrap(); RACERS - 1]);
    }
}

async fn one_racer_opens_a_batch(database: &Database) {
    let stores = connections(database);
    enqueue(&stores[0], "main", &["a", "b", "c", "d"]).await;
    for round in 1..=10 {
        let opened =
            race(|racer| block_on(stores[racer].open_batch(new_batch("main", 1))).unwrap());
        assert_eq!(opened.into_iter().flatten().collect::<Vec<_>>(), [JobId(round)]);
        end(&stores[0], JobId(round)).await;
    }
}

async fn one_racer_wins_each_swap(database: &Database) {
    let stores = connections(database);
    let job = admit(&stores[0], &["main", "a"]).await;
    for version in 0..10 {
        let record = |racer| Record::new(restack(), racer as u64);
        let won = race(|racer| block_on(stores[racer].save(job, version, &record(racer))).unwrap());
        let winners: Vec<_> = (0..RACERS).filter(|&racer| won[racer]).map(record).collect();
        assert_eq!(winners, [load(&stores[0], job).await.record]);
    }
}

/// A number that became visible late would be missed by a reader who pages, and by a blocked batch.
async fn entries_become_visible_in_number_order(database: &Database) {
    let stores = connections(database);
    enqueue(&stores[0], "main", &["first"]).await;
    let batch = open(&stores[0], "main", 1).await;
    race(|racer| {
        let store = &stores[racer];
        for number in 0..15 {
            let queued =
                block_on(try_enqueue(store, "main", &format!("{racer}-{number}"), commit(1)));
            let newest = block_on(store.membership(batch)).unwrap().newest_entry;
            assert!(newest >= queued.unwrap().unwrap().0);
            let entries = block_on(store.entries(EntryId(0), newest as usize)).unwrap();
            assert!(entries.iter().map(|entry| entry.id.0).eq(1..=newest));
        }
    });
    assert_eq!(stores[0].membership(batch).await.unwrap().newest_entry, 61);
}
