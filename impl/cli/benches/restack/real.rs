//! The everyday case on a repository's own history: each merged topic onto the trunk that it met.

use std::fs;
use std::io;
use std::path::Path;
use std::process::{Child, Stdio};

use crate::tools::{Cost, Tool, git, init, isolated, measure, succeed};

const CASES: usize = 150;
const MOST_COMMITS: usize = 50;

/// Many topics conflict, which is not worth printing.
const TOOLS: [Tool; 2] = [restack, rebase];

fn restack(repository: &Path) -> io::Result<Vec<Child>> {
    let mut command = isolated(env!("CARGO_BIN_EXE_stackwright"), repository);
    Ok(vec![
        command
            .args(["restack", "main", "topic"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?,
    ])
}

fn rebase(repository: &Path) -> io::Result<Vec<Child>> {
    Ok(vec![
        git(repository)
            .args(["rebase", "--quiet", "main"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?,
    ])
}

fn ask(repository: &Path, arguments: &[&str]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&succeed(git(repository).args(arguments))?).trim().to_owned())
}

/// Makes both branches anew, so that no reflog links one case to another.
fn check_out(repository: &Path, trunk: &str, topic: &str) -> io::Result<()> {
    git(repository).args(["rebase", "--abort"]).output()?;
    ask(repository, &["checkout", "--quiet", "--force", "--detach", topic])?;
    ask(repository, &["clean", "-qfdx"])?;
    for (branch, tip) in [("main", trunk), ("topic", topic)] {
        ask(repository, &["update-ref", "-d", &format!("refs/heads/{branch}")])?;
        ask(repository, &["branch", branch, tip])?;
    }
    ask(repository, &["checkout", "--quiet", "topic"]).map(drop)
}

/// The costs of the newest topics that git rebases without a conflict. `source` is only read.
pub(crate) fn compare(source: &Path, scratch: &Path) -> io::Result<[Vec<Cost>; 2]> {
    let objects = ask(source, &["rev-parse", "--path-format=absolute", "--git-path", "objects"])?;
    let repositories = ["ours", "git"].map(|name| scratch.join(name));
    for path in &repositories {
        init(path, &[])?;
        ask(path, &["config", "maintenance.auto", "false"])?;
        fs::write(path.join(".git/objects/info/alternates"), &objects)?;
    }
    let mut costs: [Vec<Cost>; 2] = Default::default();
    for merge in ask(source, &["log", "--merges", "--first-parent", "--format=%P"])?.lines() {
        let [trunk, topic] = Vec::from_iter(merge.split(' '))[..] else { continue };
        let count = |range: String| ask(source, &["rev-list", &range]).map(|it| it.lines().count());
        if count(format!("{topic}..{trunk}"))? == 0
            || count(format!("{trunk}..{topic}"))? > MOST_COMMITS
        {
            continue;
        }
        let (mut results, turn) = ([None, None], costs[0].len() % 2);
        for which in [turn, 1 - turn] {
            let repository = &repositories[which];
            check_out(repository, trunk, topic)?;
            if let Ok(cost) = measure(TOOLS[which], repository) {
                results[which] = Some((cost, ask(repository, &["rev-parse", "topic^{tree}"])?));
            }
        }
        match results {
            [Some(ours), Some(theirs)] if ours.1 == theirs.1 => {
                costs[0].push(ours.0);
                costs[1].push(theirs.0);
            }
            [_, None] => {}
            [None, Some(_)] => println!("Only git rebases {topic} onto {trunk}."),
            [Some(_), Some(_)] => {
                return Err(io::Error::other(format!("{topic} gets another tree on {trunk}")));
            }
        }
        if costs[0].len() == CASES {
            break;
        }
    }
    if costs[0].is_empty() {
        Err(io::Error::other("it has no merged topic to rebase"))
    } else {
        Ok(costs)
    }
}
