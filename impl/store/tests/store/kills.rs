//! Processes that share a store and are killed at any point.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pollster::block_on;
use stackwright_contract::store::sample::{load, restack, spec};
use stackwright_node::{Catalogue, Claimed, JobId, Store};
use stackwright_store::{Happening, SqlStore};

use crate::database::Database;
use crate::world::{obliging, worker};

on_both_databases![killed_workers_leave_rows_and_journals_that_agree];

const VICTIM: &str = "STACKWRIGHT_TEST_VICTIM";

/// Runs restacks of one stack for ever, and prints the job of each request that it sends.
fn work_until_killed(url: &str) -> ! {
    println!("\nopening");
    let store = SqlStore::open(url).unwrap();
    let worker = worker(&store, |job, request| {
        println!("sent {}", job.id);
        obliging(job, request)
    });
    loop {
        match block_on(store.admit(&spec(&["main", "a", "b"]), restack())).unwrap() {
            Ok(job) | Err(Claimed::JobActive(job)) => block_on(worker.run(job)).unwrap(),
            Err(Claimed::Queued(entry)) => panic!("nothing was queued: {entry:?}"),
        };
    }
}

fn spawn(database: &Database) -> Child {
    let test = "kills::killed_workers_leave_rows_and_journals_that_agree::sqlite";
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim.args(["--exact", "--nocapture", test]).env(VICTIM, &database.url);
    victim.stdout(Stdio::piped()).spawn().unwrap()
}

/// Kills a worker some time after it prints a word, and returns the job of each request it sent.
fn kill_after(mut victim: Child, word: &str, delay: Duration) -> Vec<JobId> {
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.find(|line| line.starts_with(word)).unwrap();
    std::thread::sleep(delay);
    victim.kill().unwrap();
    assert_eq!(victim.wait().unwrap().code(), None, "it stopped by itself");
    let job = |line: String| Some(JobId(line.strip_prefix("sent ")?.parse().ok()?));
    [first].into_iter().chain(lines).filter_map(job).collect()
}

async fn killed_workers_leave_rows_and_journals_that_agree(database: &Database) {
    if let Ok(url) = std::env::var(VICTIM) {
        work_until_killed(&url);
    }
    let mut sent = Vec::new();
    for round in 0..24 {
        // The first rounds aim at the creation of the database.
        let (word, micros) = if round < 12 { ("opening", 300) } else { ("sent", 1_700) };
        for victim in [spawn(database), spawn(database)] {
            sent.extend(kill_after(victim, word, Duration::from_micros(round % 12 * micros)));
        }
    }

    let store = &database.open();
    for job in store.jobs(None, usize::MAX).await.unwrap() {
        let (mut records, mut journalled) = (Vec::new(), 0);
        for event in store.journal(job.id).unwrap() {
            match event.what {
                Happening::Admitted(record) => records.push(record),
                Happening::Wrote { version, record, won: true } => {
                    assert_eq!(version + 1, records.len() as u64);
                    records.push(record);
                }
                Happening::Sent(_) => journalled += 1,
                _ => {}
            }
        }
        assert_eq!((records.len() as u64, records.last()), (job.version + 1, Some(&job.record)));
        assert!(journalled >= sent.iter().filter(|&&id| id == job.id).count());
        let owns = |layer| {
            pollster::block_on(store.owner(layer)).unwrap() == Some(Claimed::JobActive(job.id))
        };
        assert_eq!(["a", "b"].map(owns), [!job.record.row.has_ended(); 2]);
    }
    for job in store.active_jobs().await.unwrap() {
        worker(store, obliging).run(job).await.unwrap();
        assert_eq!(load(store, job).await.record.row.state().name(), "completed");
    }
    if !database.is_postgres() {
        assert_eq!(database.column("PRAGMA integrity_check"), ["ok"]);
    }
}
