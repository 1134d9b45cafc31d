//! The store's share of a 50-layer restack, in a new SQLite file and in a used one, beside as many
//! plain synced writes.

#[path = "../tests/store/world.rs"]
mod world;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use stackwright_contract::store::sample::admit;
use stackwright_node::Progress;
use stackwright_store::SqlStore;

const RUNS: usize = 31;

/// The syncs that a first restack makes: three to create the file, the admission and six saves.
const SYNCS: usize = 10;

fn restack(path: &Path) {
    let names: Vec<_> = (0..=50).map(|number| format!("layer-{number}")).collect();
    let branches: Vec<_> = names.iter().map(String::as_str).collect();
    let store = SqlStore::sqlite(path).unwrap();
    let job = pollster::block_on(admit(&store, &branches));
    let progress = pollster::block_on(world::worker(&store, world::obliging).run(job));
    assert_eq!(progress.unwrap(), Progress::Idle);
}

fn only_sync(path: &Path) {
    let mut file = File::create(path).unwrap();
    for _ in 0..SYNCS {
        file.write_all(&[1; 4096]).unwrap();
        file.sync_all().unwrap();
    }
}

fn timed(work: fn(&Path), path: &Path) -> Duration {
    let start = Instant::now();
    work(path);
    start.elapsed()
}

fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let run = |run| {
        let path = |name| folder.path().join(format!("{name}-{run}"));
        let used = folder.path().join("used");
        [timed(restack, &path("new")), timed(restack, &used), timed(only_sync, &path("plain"))]
    };
    let runs: Vec<_> = (0..RUNS).map(run).collect();
    for (at, name) in ["new store", "used store", "plain syncs"].into_iter().enumerate() {
        let mut times: Vec<_> = runs.iter().map(|run| run[at]).collect();
        times.sort();
        println!("{name:12} fastest {:8.2?}  median {:8.2?}", times[0], times[RUNS / 2]);
    }
}
