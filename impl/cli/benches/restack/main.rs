//! Times the whole of `stackwright restack` beside git: `git rebase` for a topic that is checked
//! out, and `git replay | git update-ref --stdin` for a tall stack in a bare repository.
//!
//! `cargo bench -p stackwright --bench restack [-- ROUNDS]` needs git 2.44 or later. It works under
//! the target folder, because a temporary one may be in memory, where syncing is free. With
//! `-- REPOSITORY...`, as absolute paths, it rebases the topics that those have merged instead.

mod real;
mod stack;
#[path = "../tools/mod.rs"]
mod tools;
mod topic;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Child, Stdio};

use tools::{Cost, Tool, git, import, init, isolated, measure, median, print_rows, succeed};

const SIZES: [usize; 2] = [20_000, 200_000];
const ROUNDS: usize = 21;

const TOOLS: [(&str, Tool); 2] = [("stackwright restack", restack), ("git replay", replay)];

const TOPIC_TOOLS: [(&str, Tool); 2] =
    [("stackwright restack", restack_topic), ("git rebase", rebase)];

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

/// The repositories last for all rounds, as a person's does. The tools take turns in each, because
/// where one lies on the disk bears on how fast files are created in it.
fn everyday(scratch: &Path, rounds: usize) -> io::Result<[Vec<Cost>; 2]> {
    let repositories = ["one", "other"].map(|name| scratch.join(name));
    repositories.iter().try_for_each(|path| topic::generate(path, rounds))?;
    let mut costs: [Vec<Cost>; 2] = Default::default();
    for round in 0..rounds {
        let mut results = Vec::new();
        for which in [round % 2, 1 - round % 2] {
            let repository = &repositories[(which + round / 2) % 2];
            topic::check_out(repository, round)?;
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

fn real_topics(sources: &[String]) -> io::Result<()> {
    println!("Medians; the peak is the highest.");
    println!("{:>7}  {:20} {:>8} {:>8} {:>8}", "topics", "", "wall ms", "CPU ms", "peak MB");
    for source in sources {
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let costs = real::compare(Path::new(source), scratch.path())?;
        print_rows(costs[0].len(), TOPIC_TOOLS, &costs);
        let [ours, theirs] = costs.map(|runs| median(&runs, |cost| cost.wall));
        println!("{source}: {:.2} times as long (target: at most 1)", ours / theirs);
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let sources = Vec::from_iter(std::env::args().skip(1).filter(|word| word.starts_with('/')));
    if !sources.is_empty() {
        return real_topics(&sources);
    }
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
