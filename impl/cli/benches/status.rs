//! Times the whole of `stackwright status` on the trunk of a repository with many old branches,
//! beside `git for-each-ref --format='%(ahead-behind:main)'`.
//!
//! `cargo bench -p stackwright --bench status [-- ROUNDS]` needs git 2.41 or later.

mod tools;

use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tools::{Cost, Tool, git, import, init, isolated, measure, median, print_rows, succeed};

const COMMITS: usize = 20_000;
const BRANCHES: usize = 500;
const FILES: usize = 2_000;
const ROUNDS: usize = 11;

const TOOLS: [(&str, Tool); 2] = [("stackwright status", status), ("git for-each-ref", compare)];

fn stackwright(repository: &Path) -> Command {
    isolated(env!("CARGO_BIN_EXE_stackwright"), repository)
}

fn status(repository: &Path) -> io::Result<Vec<Child>> {
    Ok(vec![stackwright(repository).arg("status").stdout(Stdio::null()).spawn()?])
}

fn compare(repository: &Path) -> io::Result<Vec<Child>> {
    let arguments = ["for-each-ref", "--format=%(ahead-behind:main)"];
    Ok(vec![git(repository).args(arguments).stdout(Stdio::null()).spawn()?])
}

/// The trunk gains a commit an hour. Branches of two commits leave it at even gaps up to its tip,
/// and each edits a file that the trunk edits too. All are pushed.
fn write_history(mut input: impl Write) -> io::Result<()> {
    for number in 1..=COMMITS {
        let time = 1_600_000_000 + number * 3600;
        let mut commit = |branch: &str, header: &str, file: usize| {
            let (subject, file) = (format!("Commit {number} of {branch}\n"), file % FILES);
            writeln!(input, "commit refs/heads/{branch}")?;
            write!(input, "{}", if branch == "main" { "mark :1\n" } else { "" })?;
            writeln!(input, "committer Benchmark <benchmark@example.com> {time} +0000")?;
            write!(input, "data {}\n{subject}{header}", subject.len())?;
            writeln!(input, "M 644 inline src/d{:02}/f{file:04}.txt", file % 50)?;
            writeln!(input, "data {}\n{subject}", subject.len())
        };
        commit("main", "", number)?;
        if number.is_multiple_of(COMMITS / BRANCHES) {
            let branch = format!("topic-{number:05}");
            commit(&branch, "from :1\n", number + 700)?;
            commit(&branch, "", number + 1400)?;
            writeln!(input, "reset refs/remotes/origin/{branch}\nfrom refs/heads/{branch}")?;
        }
    }
    writeln!(input, "reset refs/remotes/origin/main\nfrom :1")?;
    input.flush()
}

/// Fails unless each branch is either drawn or folded away, and there are some of both.
fn check(repository: &Path) -> io::Result<()> {
    let printed = succeed(stackwright(repository).args(["status", "--json"]))?;
    let document: Value = serde_json::from_slice(&printed)?;
    let [drawn, stale] =
        ["branches", "stale"].map(|key| document[key].as_array().map_or(0, Vec::len));
    println!("{drawn} branches are drawn, and {stale} are stale.");
    let is_whole = drawn > 0 && stale > 0 && drawn + stale == BRANCHES;
    is_whole.then_some(()).ok_or_else(|| io::Error::other("status did not find every branch"))
}

fn main() -> io::Result<()> {
    let rounds = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(ROUNDS).max(1);
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let repository = &scratch.path().join("repository");
    init(repository, &[])?;
    succeed(git(repository).args(["remote", "add", "origin", "../origin.git"]))?;
    import(repository, write_history)?;
    check(repository)?;

    println!("Medians of {rounds} runs; the peak is the highest.");
    // `git gc` writes a commit graph, from which git answers much sooner.
    for (when, preparation) in [("As imported", None), ("After git gc", Some(["gc", "--quiet"]))] {
        preparation.map(|words| succeed(git(repository).args(words))).transpose()?;
        let mut costs: [Vec<Cost>; 2] = Default::default();
        for round in 0..rounds {
            // The tools take turns to go first.
            for which in [round % 2, 1 - round % 2] {
                costs[which].push(measure(TOOLS[which].1, repository)?);
            }
        }
        println!("{:>7}  {:20} {:>8} {:>8} {:>8}", "commits", "", "wall ms", "CPU ms", "peak MB");
        print_rows(COMMITS, TOOLS, &costs);
        let [ours, theirs] = costs.map(|runs| median(&runs, |cost| cost.wall));
        println!("{when}: {:.1} times as long (target: under 10)", ours / theirs);
    }
    Ok(())
}
