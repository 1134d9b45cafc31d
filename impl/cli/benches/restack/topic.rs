//! Generates the everyday case: a topic of a few commits, checked out, on a trunk that has moved.

use std::io::{self, Write};
use std::path::Path;

use crate::{git, succeed};

pub(crate) const FILES: usize = 300;
const LINES_PER_FILE: usize = 200;
const FILES_PER_FOLDER: usize = 15;
const OWN_COMMITS: usize = 3;
const NEW_ON_TRUNK: usize = 10;

/// Makes `main`, and `start` at the topic's old tip.
pub(crate) fn generate(path: &Path) -> io::Result<()> {
    crate::init(path, &[])?;
    // Housekeeping would be charged to whichever command set it off.
    succeed(git(path).args(["config", "maintenance.auto", "false"]))?;
    crate::import(path, write_history)
}

/// Checks out `topic` at its old tip, with no reflog from an earlier round.
pub(crate) fn check_out(path: &Path) -> io::Result<()> {
    succeed(git(path).args(["checkout", "--quiet", "--force", "--detach", "start"]))?;
    succeed(git(path).args(["update-ref", "-d", "refs/heads/topic"]))?;
    succeed(git(path).args(["checkout", "--quiet", "-b", "topic"])).map(drop)
}

/// Each commit edits two files. The first of either branch shares one, which needs a merge.
fn write_history(mut input: impl Write) -> io::Result<()> {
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
    for nth in 0..OWN_COMMITS {
        let from = if nth == 0 { "from refs/heads/main\n" } else { "" };
        commit("start", from, &[nth * 20, nth * 20 + 1], Some(10))?;
    }
    for nth in 0..NEW_ON_TRUNK {
        commit("main", "", &[nth * 22, nth * 22 + 5], Some(100))?;
    }
    input.flush()
}
