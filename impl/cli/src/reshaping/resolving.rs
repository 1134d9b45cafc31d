//! A request that has stopped at a conflict, and the resolutions that a person has made for it.
//!
//! No job exists until the last conflict is resolved. Each `--continue` records one resolution and
//! then works the whole request out again, so it takes in whatever has moved in the meantime.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use stackwright_git::refs::{Location, RefError};
use stackwright_node::{Catalogue, Clash, CommitId, ConflictKind, Git, Reshape, Resolution};

use stackwright_service::RealNode;

use super::work_tree::{self, Progress, WorkTree};
use super::{Attempt, Options};
use crate::arguments::Globals;
use crate::autostash::with_autostash;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{Outcome, UNTOUCHED, conclude, finish};
use crate::stack::Forest;

/// How far back the job of an interrupted `--continue` is looked for.
const RECENT_JOBS: usize = 100;

#[derive(Serialize, Deserialize)]
struct State {
    ask: Reshape,
    options: Options,
    /// The work tree in which the request was made.
    home: PathBuf,
    /// The one in which conflicts are resolved.
    folder: PathBuf,
    /// The stacks that held its layers when it was made.
    stacks: BTreeSet<Vec<String>>,
    resolutions: Vec<Resolution>,
    /// The commit that is in conflict there, and what it is applied to.
    stopped: Option<(CommitId, CommitId)>,
    /// The nonce of the job that was about to be admitted.
    job: Option<u64>,
}

/// The state's file, which one command has at a time.
struct Saved {
    path: PathBuf,
    _lock: File,
}

fn failed(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| RefError::Io { path: path.to_owned(), cause }.into()
}

impl Saved {
    fn open(location: &Location) -> Result<Self> {
        let folder = location.common_dir().join("stackwright");
        location.sharing()?.create_dir_all(&folder).map_err(failed(&folder))?;
        let path = folder.join("resolving.owner");
        let lock =
            File::create(&path).and_then(|it| it.lock().map(|()| it)).map_err(failed(&path))?;
        location.sharing()?.apply(&path).map_err(failed(&path))?;
        Ok(Self { path: folder.join("resolving.json"), _lock: lock })
    }

    fn read(&self) -> Result<Option<State>> {
        let text = match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.map_err(failed(&self.path))?,
        };
        let damaged = |cause: serde_json::Error| {
            failed(&self.path)(cause.into()).hint("`stackwright restack --abort` deletes it")
        };
        serde_json::from_slice(&text).map(Some).map_err(damaged)
    }

    fn write(&self, state: &State) -> Result<()> {
        let staged = self.path.with_extension("new");
        let write = || {
            let mut file = File::create(&staged)?;
            file.write_all(&serde_json::to_vec(state)?)?;
            file.sync_all()?;
            fs::rename(&staged, &self.path)?;
            File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()
        };
        write().map_err(failed(&self.path))
    }

    fn end(&self, location: &Location, folder: &Path) -> Result<()> {
        work_tree::remove(location, folder)?;
        fs::remove_file(&self.path).map_err(failed(&self.path))
    }
}

fn nothing_stopped() -> Error {
    Error::new(Exit::BadInput, "nothing_to_resolve", "no restack has stopped at a conflict")
        .hint("`stackwright restack --resolve` starts one that does")
}

/// The stacks that hold a request's layers. Listed ones may have no trunk to be found on.
fn stacks_of(node: &RealNode, ask: &Reshape) -> BTreeSet<Vec<String>> {
    let Ok(forest) = Forest::survey(node.ports.git.local(), None, None) else {
        return BTreeSet::new();
    };
    ask.layers.iter().flat_map(|it| forest.holding(&it.branch)).flat_map(|it| it.stacks).collect()
}

pub(super) async fn start(attempt: Attempt<'_>) -> Result<Outcome> {
    let (location, ask, options) =
        (attempt.repository.location(), attempt.ask.clone(), attempt.options);
    let (saved, stacks) = (Saved::open(location)?, stacks_of(attempt.node, &ask));
    let state = match saved.read()? {
        // It was killed, or the stack has changed. A resolution holds for any request.
        Some(state)
            if state
                .ask
                .layers
                .iter()
                .any(|it| ask.layers.iter().any(|own| own.branch == it.branch)) =>
        {
            State { ask, options, stacks, job: None, ..state }
        }
        Some(State { folder, .. }) => {
            return Err(Error::new(
                Exit::Stopped,
                "resolving",
                "another restack has stopped at a conflict",
            )
            .detail("work_tree", folder.to_string_lossy())
            .hint(
                "finish it with `stackwright restack --continue`, or give it up with `--abort`",
            ));
        }
        None => {
            let home = location.work_tree().unwrap_or(location.git_dir()).to_owned();
            let folder = work_tree::folder(location)?;
            State {
                ask,
                options,
                home,
                folder,
                stacks,
                resolutions: Vec::new(),
                stopped: None,
                job: None,
            }
        }
    };
    step(attempt, &saved, state).await
}

pub(super) async fn go_on(globals: &Globals, is_retargeted: bool) -> Result<Output> {
    let here = Repository::open(globals)?;
    let saved = Saved::open(here.location())?;
    let home = saved.read()?.ok_or_else(nothing_stopped)?.home;
    // It may be run in the resolving work tree, which is about to go.
    let repository = match home.exists() {
        true => Repository::open(&Globals { directory: Some(home), ..globals.clone() })?,
        false => here,
    };
    with_autostash(&repository, async || {
        let (mut node, state) =
            (repository.restacking_node()?, saved.read()?.ok_or_else(nothing_stopped)?);
        let recent = node.ports.store.jobs(None, RECENT_JOBS).await?;
        if let Some(job) = recent.iter().find(|job| Some(job.spec.nonce) == state.job) {
            let job = finish(&node, job.id).await?;
            if job.published().is_some() {
                saved.end(repository.location(), &state.folder)?;
                return conclude(
                    &repository,
                    &node,
                    Ok(Outcome::Ended(job.into(), String::new())),
                    None,
                );
            }
        }
        node.ports.git.recover().await?;
        if stacks_of(&node, &state.ask) != state.stacks {
            return Err(Error::new(
                Exit::Stopped,
                "stale_refs",
                "the stack has gained, lost or moved a layer since it stopped",
            )
            .detail(
                "branches",
                Vec::from_iter(state.ask.layers.iter().map(|it| it.branch.as_str())),
            )
            .untouched(UNTOUCHED)
            .hint("run the command again with `--resolve`, which keeps what you have resolved"));
        }
        let is_retargeted = is_retargeted || state.options.is_retargeted;
        let (ask, options) = (state.ask.clone(), Options { is_retargeted, ..state.options });
        let outcome = step(
            Attempt { repository: &repository, node: &mut node, ask: &ask, options },
            &saved,
            state,
        )
        .await;
        conclude(&repository, &node, outcome, None)
    })
    .await
}

pub(super) fn abort(globals: &Globals) -> Result<Output> {
    let repository = Repository::open(globals)?;
    let (location, saved) = (repository.location().main()?, Saved::open(repository.location())?);
    let folder = match saved.read() {
        Ok(state) => state.ok_or_else(nothing_stopped)?.folder,
        Err(_) => work_tree::folder(&location)?,
    };
    saved.end(&location, &folder)?;
    let json = json!({ "job": null, "state": "cancelled", "branches": [], "failure": null });
    Ok(Output { text: format!("Gave up resolving. {UNTOUCHED}\n"), json })
}

/// Records the resolution that is waiting, and goes on to the next conflict or to the job.
async fn step(mut attempt: Attempt<'_>, saved: &Saved, mut state: State) -> Result<Outcome> {
    let (location, mut tree, mut unresolved) = (attempt.repository.location(), None, None);
    if let (Some((commit, on)), Some(found)) = (state.stopped, WorkTree::find(&state.folder)) {
        match found.progress(commit, on)? {
            Progress::Resolved(result) => {
                attempt.node.ports.git.keep(&[result, on], "stackwright: resolve").await?;
                state.resolutions.push(Resolution { commit, on, result });
                state.stopped = None;
                saved.write(&state)?;
            }
            Progress::Unresolved(why, files) => unresolved = Some((why, files)),
            Progress::Abandoned => {}
        }
        tree = Some(found);
    }
    if let Some((why, files)) = unresolved {
        let error = Error::new(
            Exit::Stopped,
            "conflict",
            crate::restacking::with_files(why.to_owned(), &files),
        );
        let commit = state.stopped.map(|(commit, _)| commit.to_string());
        return Err(go_there(
            attempt.stopped(error.detail("commit", commit).detail("files", files)),
            &state.folder,
        ));
    }
    let clash = match attempt.prepare(&state.resolutions).await? {
        Err(clash) => clash,
        Ok(reshaping) if state.resolutions.is_empty() && !saved.path.exists() => {
            return attempt.carry_out(reshaping).await;
        }
        Ok(reshaping) => {
            state.job = reshaping.job.as_ref().map(|it| it.spec.nonce);
            saved.write(&state)?;
            let kept = |error: Error| {
                error.hint("the resolutions are kept for `stackwright restack --continue`")
            };
            let outcome = attempt.carry_out(reshaping).await.map_err(kept)?;
            if !matches!(&outcome, Outcome::Ended(job, _) if job.published().is_none()) {
                saved.end(location, &state.folder)?;
            }
            return Ok(outcome);
        }
    };
    let (error, Clash { commit, on, kind, .. }) = (attempt.conflict(&clash)?, clash);
    if !matches!(kind, ConflictKind::Content | ConflictKind::MergeCommit) {
        return Err(error.hint("no edit can resolve that: `stackwright restack` says what to do"));
    }
    // Until the conflict is laid out whole, nothing in the work tree counts.
    state.stopped = None;
    saved.write(&state)?;
    let tree = tree.map_or_else(|| WorkTree::create(location, &state.folder), Ok)?;
    let has_remembered = tree.lay_out(commit, on)?;
    state.stopped = Some((commit, on));
    saved.write(&state)?;
    let error =
        if has_remembered { error.hint("rerere has applied an earlier resolution") } else { error };
    Err(go_there(error, &state.folder))
}

fn go_there(error: Error, folder: &Path) -> Error {
    let folder = folder.to_string_lossy();
    error
        .hint(format!("edit the files in this work tree, and `git add` them:\n  {folder}"))
        .hint("then run `stackwright restack --continue`, or give up with `--abort`")
        .detail("work_tree", folder)
}
