//! Makes the work trees that have a changing branch checked out part of its transaction.

use std::path::Path;

use super::checkout::{self, Checkout};
use super::head::Head;
use super::intent::{Change, Follower, Intent};
use super::objects::{Database, Objects};
use super::owner::Owner;
use super::settings::Settings;
use super::staging::Staging;
use super::{Location, RefError, name};

/// Why one of `branches` cannot move, as far as that shows without locks or their new values.
pub(super) fn check(
    location: &Location,
    database: &Database,
    branches: &[&str],
) -> Result<Option<String>, RefError> {
    for head in Head::all(location)? {
        let mut refusal = head.claim_on(branches)?;
        if let Some(branch) = head.branch()?.filter(|b| branches.contains(&b.as_str())) {
            refusal = refusal.or(head.objection(&branch)?);
            if let (None, Some(work_tree)) = (&refusal, head.work_tree()?) {
                refusal = checkout::uncommitted(&work_tree, database, &branch)?;
            }
        }
        if refusal.is_some() {
            return Ok(refusal);
        }
    }
    Ok(None)
}

/// The `HEAD`s that follow a transaction, locked, and the checkouts that are ready to run.
#[derive(Default)]
pub(super) struct Enlisted<'a> {
    pub(super) followers: Vec<Follower>,
    pub(super) checkouts: Vec<Checkout<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct WorkTrees<'a> {
    pub(super) location: &'a Location,
    pub(super) settings: &'a Settings,
    pub(super) staging: &'a Staging,
}

impl<'a> WorkTrees<'a> {
    /// Locks and checks every `HEAD` that is on a changing branch. The inner error is a refusal.
    pub(super) fn enlist(
        self,
        owner: &mut Owner,
        objects: &Objects,
        changes: &[Change],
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
            if !self.lock(owner, head, change, work_tree.is_some())? {
                continue;
            }
            if let Some(refusal) = head.objection(&branch)? {
                return Ok(Err(refusal));
            }
            if let Some(work_tree) = work_tree {
                let mut checkout = Checkout::start(work_tree, change, self.staging, slot)?;
                if let Some(refusal) = checkout.objection(objects, change)? {
                    return Ok(Err(refusal));
                }
                enlisted.checkouts.push(checkout);
            }
            let git_dir = head.git_dir.strip_prefix(self.location.common_dir());
            let git_dir = git_dir.unwrap_or(&head.git_dir).into();
            enlisted.followers.push(Follower { git_dir, change: index });
        }
        Ok(Ok(enlisted))
    }

    /// Says whether `head` is still on the changing branch, now that it cannot leave.
    fn lock(
        self,
        owner: &mut Owner,
        head: &Head,
        change: &Change,
        has_files: bool,
    ) -> Result<bool, RefError> {
        if has_files {
            if self.settings.simulated {
                return Err(RefError::Unsupported("a simulation cannot update a work tree".into()));
            }
            owner.lock(&head.git_dir.join("index"))?;
        }
        if !self.location.is_reftable() {
            owner.lock(&head.git_dir.join("HEAD"))?;
        }
        Ok(head.branch()?.as_ref() == Some(&change.name))
    }

    pub(super) fn head(self, follower: &Follower) -> Head<'a> {
        let git_dir = self.location.common_dir().join(&follower.git_dir);
        Head::of(self.location, git_dir.components().collect())
    }

    /// Locks a recorded follower again. Says whether it is still on its branch.
    pub(super) fn relock(
        self,
        owner: &mut Owner,
        intent: &Intent,
        follower: &Follower,
    ) -> Result<bool, RefError> {
        let (head, change) = (self.head(follower), &intent.changes[follower.change]);
        Ok(head.branch()?.as_ref() == Some(&change.name)
            && self.lock(owner, &head, change, head.work_tree()?.is_some())?)
    }

    /// Finishes the checkout of a follower that is locked, and whose branch has moved.
    pub(super) fn resume(self, intent: &Intent, follower: &Follower) -> Result<(), RefError> {
        let Some(work_tree) = self.head(follower).work_tree()? else { return Ok(()) };
        let path = work_tree.work_tree().map(Path::to_owned).unwrap_or_default();
        self.staging.clear(self.settings)?;
        Checkout::start(work_tree, &intent.changes[follower.change], self.staging, 0)
            .and_then(|checkout| checkout.resume())
            .map_err(|cause| RefError::WorkTreeBehind { path, cause: Box::new(cause) })
    }
}
