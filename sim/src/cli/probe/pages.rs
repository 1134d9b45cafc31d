//! A page for each finding.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use stackwright_probe::Finding;
use stackwright_probe::account::{self, Cause, Entry};
use stackwright_sim::page::{
    Check, Commit, File, Kind, Outcome, Page, Refs, Run, State, Step, Tone, Verdict,
};

use super::Args;
use crate::cli::html;
use crate::cli::output::{BadInput, DEFAULT_FOLDER};

/// Returns their paths. Each command has a folder of its own.
pub(super) fn write(args: &Args, findings: &[Finding]) -> Result<Vec<PathBuf>, BadInput> {
    if findings.is_empty() {
        return Ok(Vec::new());
    }
    let hash = data_encoding::HEXLOWER.encode(&Sha256::digest(args.command_line(None))[..4]);
    let folder = folder(args, &format!("probe-{hash}"))?;
    let mut paths = Vec::new();
    for finding in findings {
        let path = folder.join(format!("{}.html", finding.case.file_name()));
        html::write(&Page { runs: vec![run(args, finding)], parting: None }, &path)?;
        paths.push(path);
    }
    Ok(paths)
}

/// The repository that is probed is never written unasked, even if it is the current directory.
fn folder(args: &Args, name: &str) -> Result<PathBuf, BadInput> {
    let folder = args.out.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER)).join(name);
    if args.out.is_some() {
        fs::create_dir_all(&folder).map_err(BadInput::in_file(&folder))?;
        return Ok(folder);
    }
    if args.repo.is_none() && fs::create_dir_all(&folder).is_ok() {
        return Ok(folder);
    }
    Ok(tempfile::TempDir::with_prefix(format!("stackwright-{name}-"))?.keep())
}

fn run(args: &Args, Finding { case, story, account, .. }: &Finding) -> Run {
    let branches = |tips: &Vec<(String, String)>| {
        let repository = if args.remote { "origin" } else { "" }.to_owned();
        Refs { repository, tips: tips.clone(), ..Refs::default() }
    };
    let step = |(number, Entry { text, cause, tips }): (usize, &Entry)| {
        let (actor, kind) = match cause {
            Cause::Command if tips.is_some() => ("command", Kind::Decision),
            Cause::Command => ("command", Kind::Work),
            Cause::Someone => ("someone", Kind::Person),
            Cause::Fault(name) => ("probe", Kind::Fault((*name).to_owned())),
            Cause::Check(_, result) => ("check", Kind::Check(outcome(*result))),
        };
        let mut after = State { refs: tips.iter().map(branches).collect(), ..State::default() };
        if let Cause::Check(Some(commit), result) = cause {
            let name = format!("at {number}");
            after.checks.push(Check { commit: commit.clone(), name, outcome: outcome(*result) });
        }
        let breach = account.breach.iter().filter(|(at, _)| at + 1 == number);
        let remarks = breach.map(|(_, harm)| format!("This is wrong: {harm}.")).collect();
        Step {
            text: text.clone(),
            kind,
            actor: actor.to_owned(),
            remarks,
            after,
            ..Step::default()
        }
    };
    let commit = |commit: &account::Commit| {
        let file = |(path, is_there): &(String, bool)| File {
            path: path.clone(),
            holds: is_there.then(String::new),
        };
        let failure = Cause::Check(Some(commit.name.clone()), account::Outcome::Failed);
        Commit {
            id: commit.name.clone(),
            name: commit.name.clone(),
            parents: commit.parents.clone(),
            about: commit.about.clone(),
            files: commit.files.iter().map(file).collect(),
            is_red: account.entries.iter().any(|it| it.cause == failure),
        }
    };
    Run {
        label: case.to_string(),
        verdict: Verdict {
            tone: Tone::Violated,
            title: format!("Broken: {}", case.property()),
            wording: format!("The promise: {}", case.wording()),
        },
        notes: vec![
            format!("In short: {story}."),
            format!("To see it again: {}", args.command_line(Some(case))),
        ],
        actors: vec!["command".to_owned()],
        commits: account.commits.iter().map(commit).collect(),
        start: State { refs: vec![branches(&account.start)], ..State::default() },
        steps: (1..).zip(&account.entries).map(step).collect(),
        open_at: account.breach.as_ref().map(|(at, _)| at + 1),
        ..Run::default()
    }
}

fn outcome(outcome: account::Outcome) -> Outcome {
    match outcome {
        account::Outcome::Passed => Outcome::Passed,
        account::Outcome::Failed => Outcome::Failed,
        account::Outcome::Flaked => Outcome::Flaked,
        account::Outcome::Died => Outcome::Cancelled,
    }
}
