//! Bare repositories that stand in for remotes, and `origin`, which the probe serves itself.

mod server;
mod wire;

use std::path::Path;

pub(crate) use server::Server;

use crate::Error;
use crate::branches::Tips;
use crate::files::{self, Treatment};
use crate::git::Git;

/// Where the served repository is, beside the copy.
pub(crate) const ORIGIN: &str = "origin.git";

/// The folder in it whose hooks refuse. Only a push that is to be refused runs them.
const REFUSALS: &str = "refusals";

/// Holds the ref that the hooks refuse, or nothing for all.
const REFUSED: &str = "PROBE_REFUSED_REF";

/// Makes a bare repository at `path`, relative to the copy, with the copy's objects and these branches.
pub(crate) fn create(copy: &Path, git_dir: &Path, path: &str, tips: &Tips) -> Result<(), Error> {
    let git = Git::in_copy(copy);
    let format = format!("--object-format={}", git.text(&["rev-parse", "--show-object-format"])?);
    let head = format!("--initial-branch={}", tips.trunk().unwrap_or("main"));
    git.text(&["init", "--quiet", "--bare", "--template=", &format, &head, path])?;
    let directory = copy.join(path);
    files::copy(&git_dir.join("objects"), &directory.join("objects"), &|_| Treatment::Share)?;
    files::copy(&git_dir.join("shallow"), &directory.join("shallow"), &|_| Treatment::Copy)?;
    let bare = Git::in_copy(&directory);
    set_refs(bare, "refs/heads", tips)?;
    bare.text(&["pack-refs", "--all"]).map(drop)
}

/// Makes the copy a clone of a new `origin`. That has the copy's branches, but where the copy has
/// fetched one from an `origin` before, it has what was fetched.
pub(crate) fn create_origin(copy: &Path, git_dir: &Path) -> Result<(), Error> {
    let git = Git::in_copy(copy);
    let (local, fetched) = (Tips::read(git)?, Tips::last_fetched(git, "origin")?);
    let tips = Tips::from_iter(local.iter().chain(fetched.iter()));
    let path = format!("../{ORIGIN}");
    create(copy, git_dir, &path, &tips)?;
    set_refs(git, "refs/remotes/origin", &tips)?;
    if let Some(trunk) = tips.trunk() {
        let trunk = format!("refs/remotes/origin/{trunk}");
        git.text(&["symbolic-ref", "refs/remotes/origin/HEAD", &trunk])?;
    }

    git.feed(&["config", "--remove-section", "remote.origin"], "")?;
    git.feed(&["config", "--unset-all", "core.gitProxy"], "")?;
    git.text(&["config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"])?;
    let tracking = git.feed(&["config", "--get-regexp", r"^branch\..*\.remote$"], "")?.text();
    for (branch, _) in local.iter() {
        let key = format!("branch.{branch}.remote");
        if !tracking.iter().flat_map(|it| it.lines()).any(|it| it.starts_with(&key)) {
            git.text(&["config", &key, "origin"])?;
            let (key, merge) = (format!("branch.{branch}.merge"), format!("refs/heads/{branch}"));
            git.text(&["config", "--replace-all", &key, &merge])?;
        }
    }

    let hooks = copy.join(path).join(REFUSALS);
    files::make_directory(&hooks)?;
    for (hook, test) in [("pre-receive", "-n"), ("update", "\"$1\" !=")] {
        let script = format!("test {test} \"${REFUSED}\" && exit\necho 'Not now.' >&2\nexit 1\n");
        files::write_program(&hooks.join(hook), &format!("#!/bin/sh\n{script}"))?;
    }
    Ok(())
}

fn set_refs(git: Git, prefix: &str, tips: &Tips) -> Result<(), Error> {
    let updates = tips.iter().map(|(name, id)| format!("update {prefix}/{name} {id}\n"));
    git.text_from(&["update-ref", "--stdin"], &String::from_iter(updates)).map(drop)
}
