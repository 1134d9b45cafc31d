//! Makes the work trees that have a changing branch checked out part of its transaction.

use std::path::Path;

use super::checkout::{self, Checkout};
use super::head::Head;
use super::intent::{Change, Follower, Intent, Successor};
use super::objects::Objects;
use super::owner::Owner;
use super::settings::Settings;
use super::staging::Staging;
use super::{Location, RefError, loose, name, program, reftable};
use crate::CommitId;

/// Why one of `branches` cannot move, as far as that shows without locks or their new values.
pub(super) fn check(location: &Location, branches: &[&str]) -> Result<Option<String>, RefError> {
    for head in Head::all(location)? {
        let mut refusal = head.claim_on(branches)?;
        if let Some(branch) = head.branch()?.filter(|b| branches.contains(&b.as_str())) {
            refusal = refusal.or(head.objection(&branch)?);
            if let (None, Some(work_tree)) = (&refusal, head.work_tree()?) {
                refusal = checkout::uncommitted(&work_tree, &branch)?;
            }
        }
        if refusal.is_some() {
            return Ok(refusal);
        }
    }
    Ok(None)
}

/// The `HEAD`s that follow a transaction, locked, and their checkouts.
#[derive(Default)]
pub(super) struct Enlisted<'a> {
    pub(super) followers: Vec<Follower>,
    pub(super) checkouts: Vec<Checkout<'a>>,
}

/// Why one of these work trees cannot follow. With no objection, each is ready to.
pub(super) fn objection(
    checkouts: &mut [Checkout],
    objects: &Objects,
) -> Result<Option<String>, RefError> {
    checkouts.iter_mut().find_map(|it| it.objection(objects).transpose()).transpose()
}

#[derive(Clone, Copy)]
pub(super) struct WorkTrees<'a> {
    pub(super) location: &'a Location,
    pub(super) settings: &'a Settings,
    pub(super) staging: &'a Staging,
}

impl<'a> WorkTrees<'a> {
    /// Locks every `HEAD` that is on a changing branch. The inner error is a refusal.
    pub(super) fn enlist(
        self,
        owner: &mut Owner,
        changes: &[Change],
        mut successors: Vec<Successor>,
    ) -> Result<Result<Enlisted<'a>, String>, RefError> {
        let names = changes.iter().map(|change| change.name.as_str());
        let branches: Vec<_> = names.filter(|name| name::is_branch(name)).collect();
        let mut enlisted = Enlisted::default();
        let heads = if branches.is_empty() { Vec::new() } else { Head::all(self.location)? };
        for (slot, head) in heads.iter().enumerate() {
            if let Some(refusal) = head.claim_on(&branches)? {
                return Ok(Err(refusal));
            }
            let Some(branch) = head.branch()? else { continue };
            let mut indexed = changes.iter().enumerate();
            let Some((index, change)) = indexed.find(|(_, c)| c.name == branch) else { continue };
            let work_tree = head.work_tree()?;
            self.lock(owner, head, work_tree.is_some())?;
            // Only now can it no longer leave.
            if head.branch()?.as_ref() != Some(&branch) {
                continue;
            }
            if let Some(refusal) = head.objection(&branch)? {
                return Ok(Err(refusal));
            }
            let successor = match change.new.is_none() && work_tree.is_some() {
                true => take_free(&mut successors, &heads)?,
                false => None,
            };
            let git_dir = head.git_dir.strip_prefix(self.location.common_dir());
            let git_dir = git_dir.unwrap_or(&head.git_dir).into();
            let follower = Follower { git_dir, change: index, successor };
            if let Some(work_tree) = work_tree {
                let way = follower.way(changes);
                enlisted.checkouts.push(Checkout::start(work_tree, way, self.staging, slot)?);
            }
            enlisted.followers.push(follower);
        }
        Ok(Ok(enlisted))
    }

    fn lock(self, owner: &mut Owner, head: &Head, has_files: bool) -> Result<(), RefError> {
        if has_files {
            if self.settings.simulated {
                return Err(RefError::Unsupported("a simulation cannot update a work tree".into()));
            }
            owner.lock(&head.git_dir.join("index"))?;
        }
        if !self.location.is_reftable() {
            owner.lock(&head.git_dir.join("HEAD"))?;
        }
        Ok(())
    }

    pub(super) fn head(self, follower: &Follower) -> Head<'a> {
        let git_dir = self.location.common_dir().join(&follower.git_dir);
        Head::of(self.location, git_dir.components().collect())
    }

    /// Locks a recorded follower again. Says whether it is still on its branch, or on its successor.
    pub(super) fn relock(
        self,
        owner: &mut Owner,
        intent: &Intent,
        follower: &Follower,
    ) -> Result<bool, RefError> {
        let (head, change) = (self.head(follower), &intent.changes[follower.change]);
        let is_there = || {
            let branch = head.branch()?;
            let has_switched = match &follower.successor {
                Some(it) if branch.is_none() => head.detached_at()? == Some(it.tip),
                Some(it) => it.branch == branch,
                None => false,
            };
            Ok::<_, RefError>(has_switched || branch.as_ref() == Some(&change.name))
        };
        if is_there()? {
            self.lock(owner, &head, head.work_tree()?.is_some())?;
        }
        is_there()
    }

    /// Points a locked follower's `HEAD` at its successor, if it has one and is not there yet.
    pub(super) fn switch(self, intent: &Intent, follower: &Follower) -> Result<(), RefError> {
        let (head, change) = (self.head(follower), &intent.changes[follower.change]);
        let Some(mut successor) = follower.successor.clone() else { return Ok(()) };
        if head.branch()?.as_ref() != Some(&change.name) {
            return Ok(());
        }
        // Since a kill, someone may have moved it or checked it out.
        if let Some(branch) = &successor.branch
            && (self.tip(branch)? != Some(successor.tip)
                || is_used(branch, &Head::all(self.location)?)?)
        {
            successor.branch = None;
        }
        let Successor { branch, tip } = &successor;
        if self.location.is_reftable() {
            let (tip, reason) = (tip.to_string(), successor.reason(change));
            let mut command = self.location.of_git_dir(&head.git_dir).git(&match branch {
                Some(branch) => vec!["symbolic-ref", "-m", &reason, "HEAD", branch],
                None => vec!["update-ref", "--no-deref", "-m", &reason, "HEAD", &tip],
            });
            reftable::configure_writer(&mut command);
            let output = self.staging.run(&mut command, b"")?;
            return if output.status.success() {
                Ok(())
            } else {
                Err(program::failure(&command, &output))
            };
        }
        let text = branch.as_ref().map_or_else(|| format!("{tip}\n"), |it| format!("ref: {it}\n"));
        let (disk, staged) = (self.settings.disk, self.staging.path("HEAD"));
        disk.write_synced(&staged, text.as_bytes())?;
        disk.replace(&staged, &head.git_dir.join("HEAD"))?;
        disk.sync_folder(&head.git_dir)
    }

    fn tip(self, branch: &str) -> Result<Option<CommitId>, RefError> {
        let names = [branch.to_owned()];
        let mut tips = match self.location.is_reftable() {
            true => reftable::read(self.location, &names)?,
            false => loose::read(self.location.common_dir(), &names)?,
        };
        Ok(tips.pop().flatten())
    }

    /// Finishes the checkout of a follower that is locked, and whose branch has moved.
    pub(super) fn resume(self, intent: &Intent, follower: &Follower) -> Result<(), RefError> {
        let Some(work_tree) = self.head(follower).work_tree()? else { return Ok(()) };
        let path = work_tree.work_tree().map(Path::to_owned).unwrap_or_default();
        self.staging.clear(self.settings)?;
        self.switch(intent, follower)?;
        Checkout::start(work_tree, follower.way(&intent.changes), self.staging, 0)
            .and_then(|checkout| checkout.resume())
            .map_err(|cause| RefError::WorkTreeBehind { path, cause: Box::new(cause) })
    }
}

/// The first successor that no work tree uses. A detached `HEAD` is free for any number.
fn take_free(
    successors: &mut Vec<Successor>,
    heads: &[Head],
) -> Result<Option<Successor>, RefError> {
    while let Some(branch) = successors.first().and_then(|it| it.branch.clone()) {
        let successor = successors.remove(0);
        if !is_used(&branch, heads)? {
            return Ok(Some(successor));
        }
    }
    Ok(successors.first().cloned())
}

fn is_used(branch: &str, heads: &[Head]) -> Result<bool, RefError> {
    for head in heads {
        if head.branch()?.as_deref() == Some(branch) || head.claim_on(&[branch])?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
