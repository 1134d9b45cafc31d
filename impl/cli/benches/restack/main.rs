//! Times the whole of `stackwright restack` beside git: `git rebase` for a topic that is checked
//! out, and `git replay | git update-ref --stdin` for a tall stack in a bare repository.
//!
//! `cargo bench -p stackwright --bench restack [-- ROUNDS]` needs git 2.44 or later. It works under
//! the target folder, because a temporary one may be in memory, where syncing is free.

mod stack;
mod topic;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const SIZES: [usize; 2] = [20_000, 200_000];
const ROUNDS: usize = 21;

/// What one run cost, with every process that it started.
#[derive(Clone, Copy, Default)]
struct Cost {
    wall: Duration,
    cpu: Duration,
    peak_bytes: u64,
}

type Tool = fn(&Path) -> io::Result<Vec<Child>>;

const TOOLS: [(&str, Tool); 2] = [("stackwright restack", restack), ("git replay", replay)];

const TOPIC_TOOLS: [(&str, Tool); 2] =
    [("stackwright restack", restack_topic), ("git rebase", rebase)];

fn isolated(program: impl AsRef<OsStr>, repository: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(repository).env_clear().envs(std::env::var_os("PATH").map(|p| ("PATH", p)));
    command.env("HOME", repository).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn git(repository: &Path) -> Command {
    isolated("git", repository)
}

fn succeed(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    let failed = || io::Error::other(format!("{command:?} failed"));
    output.status.success().then_some(output.stdout).ok_or_else(failed)
}

fn init(path: &Path, flags: &[&str]) -> io::Result<()> {
    fs::create_dir(path)?;
    succeed(git(path).args(["init", "--quiet", "--initial-branch=main"]).args(flags))?;
    succeed(git(path).args(["config", "user.name", "Benchmark"]))?;
    succeed(git(path).args(["config", "user.email", "benchmark@example.com"])).map(drop)
}

fn restack_topic(repository: &Path) -> io::Result<Vec<Child>> {
    let mut command = isolated(env!("CARGO_BIN_EXE_stackwright"), repository);
    Ok(vec![command.args(["restack", "main", "topic"]).stdout(Stdio::null()).spawn()?])
}

fn rebase(repository: &Path) -> io::Result<Vec<Child>> {
    Ok(vec![git(repository).args(["rebase", "--quiet", "main"]).spawn()?])
}

fn restack(repository: &Path) -> io::Result<Vec<Child>> {
    let mut command = isolated(env!("CARGO_BIN_EXE_stackwright"), repository);
    Ok(vec![command.args(["restack", "main"]).args(stack::layers()).stdout(Stdio::null()).spawn()?])
}

fn replay(repository: &Path) -> io::Result<Vec<Child>> {
    let (reader, writer) = io::pipe()?;
    let arguments = ["replay", "--onto", "main", "--contained", "main..layer-50"];
    let replay = git(repository).args(arguments).stdout(writer).spawn()?;
    Ok(vec![replay, git(repository).args(["update-ref", "--stdin"]).stdin(reader).spawn()?])
}

fn measure(tool: Tool, repository: &Path) -> io::Result<Cost> {
    let (start, mut cost) = (Instant::now(), Cost::default());
    for child in tool(repository)? {
        let mut status = 0;
        // SAFETY: `rusage` is plain integers, and both pointers are to live values.
        let (waited, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage), usage)
        };
        if waited < 0 || status != 0 {
            return Err(io::Error::other("a measured command failed"));
        }
        for time in [usage.ru_utime, usage.ru_stime] {
            cost.cpu += Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        }
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        cost.peak_bytes += usage.ru_maxrss as u64 * unit;
    }
    Ok(Cost { wall: start.elapsed(), ..cost })
}

/// The copy is synced, so that no tool pays for writing it out.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    } else {
        fs::copy(from, to)?;
    }
    File::open(to)?.sync_all()
}

fn trees(repository: &Path) -> io::Result<Vec<u8>> {
    succeed(git(repository).args(["for-each-ref", "--format=%(refname) %(tree)", "refs/heads"]))
}

fn median(costs: &[Cost], part: fn(&Cost) -> Duration) -> f64 {
    let mut times: Vec<_> = costs.iter().map(part).collect();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// Each tool keeps one repository for all rounds, as a person does.
fn everyday(scratch: &Path, rounds: usize) -> io::Result<[Vec<Cost>; 2]> {
    let repositories = ["ours", "git"].map(|name| scratch.join(name));
    repositories.iter().try_for_each(|path| topic::generate(path))?;
    let mut costs: [Vec<Cost>; 2] = Default::default();
    for round in 0..rounds {
        let mut results = Vec::new();
        for which in [round % 2, 1 - round % 2] {
            let repository = &repositories[which];
            topic::check_out(repository)?;
            let before = trees(repository)?;
            costs[which].push(measure(TOPIC_TOOLS[which].1, repository)?);
            let changes = succeed(git(repository).args(["status", "--porcelain"]))?;
            results.push(Some(trees(repository)?).filter(|it| *it != before && changes.is_empty()));
        }
        if results[0].is_none() || results[0] != results[1] {
            return Err(io::Error::other("the tools did not both rebase to the same work tree"));
        }
    }
    Ok(costs)
}

fn print_rows(files: usize, tools: [(&str, Tool); 2], costs: &[Vec<Cost>; 2]) {
    for ((name, _), costs) in tools.iter().zip(costs) {
        let (wall, cpu) = (median(costs, |cost| cost.wall), median(costs, |cost| cost.cpu));
        let peak = costs.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0) as f64 / 1e6;
        println!("{files:>7}  {name:20} {wall:>8.1} {cpu:>8.1} {peak:>8.1}");
    }
}

fn main() -> io::Result<()> {
    let rounds = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(ROUNDS).max(1);
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let topic = everyday(scratch.path(), rounds)?;
    let original = |files: usize| scratch.path().join(format!("{files}.git"));
    SIZES.into_iter().try_for_each(|files| stack::generate(&original(files), files))?;

    let mut costs: [[Vec<Cost>; 2]; 2] = Default::default();
    for round in 0..rounds {
        for (files, costs) in SIZES.into_iter().zip(&mut costs) {
            let mut results = Vec::new();
            // The tools take turns to go first.
            for which in [round % 2, 1 - round % 2] {
                // Deleting a copy at once would slow the next one's file creation, on ext4.
                let fresh = scratch.path().join(format!("{files}-{round}-{which}.git"));
                copy(&original(files), &fresh)?;
                costs[which].push(measure(TOOLS[which].1, &fresh)?);
                results.push(trees(&fresh)?);
            }
            if results[0] != results[1] || results[0] == trees(&original(files))? {
                return Err(io::Error::other("the tools did not both restack to the same trees"));
            }
        }
    }

    println!("Medians of {rounds} runs; the peak is the highest.");
    println!("{:>7}  {:20} {:>8} {:>8} {:>8}", "files", "", "wall ms", "CPU ms", "peak MB");
    print_rows(topic::FILES, TOPIC_TOOLS, &topic);
    SIZES.into_iter().zip(&costs).for_each(|(files, costs)| print_rows(files, TOOLS, costs));
    let [ours, theirs] = topic.map(|runs| median(&runs, |cost| cost.wall));
    println!("Against git rebase:       {:.2} times as long (target: at most 1)", ours / theirs);
    let [[ours, theirs], [large, _]] =
        costs.map(|row| row.map(|runs| median(&runs, |cost| cost.wall)));
    println!("Against git replay:       {:.2} times as long (target: at most 0.7)", ours / theirs);
    println!("With ten times the files: {:.2} times as long (target: at most 2)", large / ours);
    Ok(())
}
