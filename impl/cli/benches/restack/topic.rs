//! Generates the everyday case: a topic of a few commits, checked out, on a trunk that has moved.

use std::io::{self, Write};
use std::path::Path;

use crate::{git, succeed};

pub(crate) const FILES: usize = 300;
const LINES_PER_FILE: usize = 200;
const FILES_PER_FOLDER: usize = 15;
const OWN_COMMITS: usize = 3;
const NEW_ON_TRUNK: usize = 10;

/// Makes `main`, and a topic for each round. git would not write an object that an earlier round left.
pub(crate) fn generate(path: &Path, rounds: usize) -> io::Result<()> {
    crate::init(path, &[])?;
    // Housekeeping would be charged to whichever command set it off.
    succeed(git(path).args(["config", "maintenance.auto", "false"]))?;
    crate::import(path, |input| write_history(input, rounds))
}

fn start(round: usize) -> String {
    format!("start-{round}")
}

/// Checks out `topic` at its old tip, with no reflog from an earlier round.
pub(crate) fn check_out(path: &Path, round: usize) -> io::Result<()> {
    succeed(git(path).args(["checkout", "--quiet", "--force", "--detach", &start(round)]))?;
    succeed(git(path).args(["update-ref", "-d", "refs/heads/topic"]))?;
    succeed(git(path).args(["checkout", "--quiet", "-b", "topic"])).map(drop)
}

/// Each commit edits two files. The first of either branch shares one, which needs a merge.
fn write_history(mut input: impl Write, rounds: usize) -> io::Result<()> {
    let mut time = 1_700_000_000;
    let mut commit = |branch: &str, from: &str, files: &[usize], edited: Option<usize>| {
        time += 1;
        writeln!(input, "commit refs/heads/{branch}")?;
        writeln!(input, "committer Benchmark <benchmark@example.com> {time} +0000")?;
        write!(input, "data <<END\nCommit {time}\nEND\n{from}")?;
        files.iter().try_for_each(|file| {
            let line = |number| match edited == Some(number) {
                true => format!("edited on {branch}\n"),
                false => format!("line {number} of file {file}\n"),
            };
            let text: String = (0..LINES_PER_FILE).map(line).collect();
            let path = format!("src/d{:02}/f{file:03}.txt", file / FILES_PER_FOLDER);
            writeln!(input, "M 644 inline {path}\ndata {}\n{text}", text.len())
        })
    };
    commit("main", "", &Vec::from_iter(0..FILES), None)?;
    for round in 0..rounds {
        for nth in 0..OWN_COMMITS {
            let from = if nth == 0 { "from refs/heads/main\n" } else { "" };
            commit(&start(round), from, &[nth * 20, nth * 20 + 1], Some(10))?;
        }
    }
    for nth in 0..NEW_ON_TRUNK {
        commit("main", "", &[nth * 22, nth * 22 + 5], Some(100))?;
    }
    input.flush()
}
