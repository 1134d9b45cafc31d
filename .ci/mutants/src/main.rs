//! Mutation testing of the core and the node, with the harness alone as the test.

mod conditions;
mod harness;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use harness::{Baseline, Notice};
use workspace::Mutant;

/// The percentage of mutants that the harness must notice.
const REQUIRED: usize = 85;

/// Forces each condition in impl/core and impl/node true and then false, and sees whether
/// stackwright-sim notices.
#[derive(Parser)]
#[command(after_help = "Exit codes: 0 it notices 85% or more, 1 it notices less, 2 no score.")]
struct Args {
    /// Only the files whose path contains one of these
    paths: Vec<String>,
    /// Only the Ith of N equal shares of the mutants, where I counts from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
    /// Only these mutants. Their score is not held to 85%
    #[arg(long, value_enum)]
    only: Option<Only>,
    /// How many mutants run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The list of commands [default: .ci/mutants/commands.txt]
    #[arg(long, value_name = "FILE")]
    commands: Option<PathBuf>,
    /// The cargo profile to build the simulator with
    #[arg(long, default_value = "release")]
    profile: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Only {
    /// Those that survived when they were last run
    SurvivorsOfLastRun,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    text.split_once('/')
        .and_then(|(index, total)| index.parse().ok().zip(total.parse().ok()))
        .filter(|&(index, total)| (1..=total).contains(&index))
        .ok_or("expected I/N with I from 1 to N, such as 1/4")
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Its condition has never had the other value.
    Unreached,
    Unnoticed,
    Noticed(Notice),
}

impl State {
    fn survives(self) -> bool {
        matches!(self, Self::Unreached | Self::Unnoticed)
    }
}

/// Runs the command on each surviving mutant that it reaches.
fn try_survivors(baseline: &Baseline<'_>, all: &mut [(Mutant, State)], jobs: usize) -> Result<()> {
    let due = all.iter_mut().filter(|(it, state)| state.survives() && baseline.reaches(&it.switch));
    let due: Vec<_> = due.collect();
    eprintln!("  It takes {:.1?}, and reaches {} of them.", baseline.took, due.len());
    let due = Mutex::new(due.into_iter());
    let work = || {
        while let Some((mutant, state)) = due.lock().ok().and_then(|mut due| due.next()) {
            let notice = baseline.notices(&mutant.switch)?;
            *state = notice.map_or(State::Unnoticed, State::Noticed);
            notice.inspect(|notice| eprintln!("  {notice:?}: {}", mutant.title));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
    })
}

/// Prints the survivors and the score, and says whether that is high enough.
fn report(all: &[(Mutant, State)]) -> bool {
    let mut notices = BTreeMap::<_, usize>::new();
    for (mutant, state) in all {
        match state {
            State::Unreached => println!("{} (never seen otherwise)", mutant.title),
            State::Unnoticed => println!("{}", mutant.title),
            State::Noticed(notice) => *notices.entry(notice).or_default() += 1,
        }
    }
    let (noticed, total) = (notices.values().sum::<usize>(), all.len());
    let permille = 1000 * noticed / total;
    println!("\nNoticed {noticed} of {total}, {}.{}%: {notices:?}", permille / 10, permille % 10);
    permille >= 10 * REQUIRED
}

fn run(args: &Args) -> Result<bool> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = here.join("../..").canonicalize()?;
    let scratch = root.join("target/mutants");
    let list = args.commands.clone().unwrap_or(here.join("commands.txt"));
    let commands = fs::read_to_string(&list).with_context(|| list.display().to_string())?;
    let jobs = args.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get();

    let record = scratch.join("survivors");
    let survivors = fs::read_to_string(&record).unwrap_or_default();
    let mut survivors: BTreeSet<_> = survivors.lines().map(String::from).collect();
    let is_wanted = |mutant: &Mutant| {
        let file = mutant.file.to_string_lossy();
        args.paths.is_empty() || args.paths.iter().any(|path| file.contains(path))
    };
    // Shards are cut before `--only` is, so that one shard's results do not move another's mutants.
    let wanted = workspace::copy(&root, &scratch)?.into_iter().filter(is_wanted);
    let mut all: Vec<_> = wanted
        .skip(args.shard.0 - 1)
        .step_by(args.shard.1)
        .filter(|mutant| args.only.is_none() || survivors.contains(&mutant.key))
        .map(|mutant| (mutant, State::Unreached))
        .collect();
    ensure!(!all.is_empty(), "no mutant fits these arguments");

    let (simulator, folder) = (workspace::build(&scratch, &args.profile)?, scratch.join("runs"));
    for command in commands.lines().filter(|it| !it.trim().is_empty() && !it.starts_with('#')) {
        let left = all.iter().filter(|(_, state)| state.survives()).count();
        if left == 0 {
            break;
        }
        eprintln!("{left} of {} mutants are left for `{command}`.", all.len());
        try_survivors(&Baseline::measure(&simulator, command, &folder)?, &mut all, jobs)?;
        // After each command, so that a run that is cut short can go on with `--only`.
        for (mutant, state) in &all {
            survivors.remove(&mutant.key);
            survivors.extend(state.survives().then(|| mutant.key.clone()));
        }
        fs::write(&record, Vec::from_iter(survivors.iter().map(String::as_str)).join("\n"))?;
    }
    Ok(report(&all) || args.only.is_some())
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
