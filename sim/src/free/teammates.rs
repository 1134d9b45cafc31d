//! What teammates and their forge do to a stack on the remote. It takes none of the shipped code.

use stackwright_core::Method;
use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, Lease, PortError, RefUpdate, Target};

use super::repository::{COMMIT, REBASE, Repository, Tree};
use super::reshaping::upstream;
use super::script::{Place, TRUNK};
use super::world::World;

/// `ours` with the changes from `base` to `theirs`, which win, and whether any was contested.
fn merged(base: &Tree, mut ours: Tree, theirs: &Tree) -> (Tree, bool) {
    let mut conflicts = false;
    let added = theirs.keys().filter(|file| !base.contains_key(*file));
    for file in base.keys().chain(added).filter(|&it| base.get(it) != theirs.get(it)) {
        conflicts |= ![base.get(file), theirs.get(file)].contains(&ours.get(file));
        match theirs.get(file) {
            Some(&blob) => ours.insert(file.clone(), blob),
            None => ours.remove(file),
        };
    }
    (ours, conflicts)
}

/// The files of a merge, in which a later tip wins any conflict.
pub(super) fn merge_of(commits: &Repository, tips: &[CommitId]) -> Result<Tree, PortError> {
    let mut tree = commits.tree(tips[0]);
    for (count, &next) in tips.iter().enumerate().skip(1) {
        // As in git, several merge bases are merged into one.
        let base = merge_of(commits, &commits.merge_bases(next, &tips[..count])?)?;
        tree = merged(&base, tree, &commits.tree(next)).0;
    }
    Ok(tree)
}

impl World {
    /// A commit's copy on another, and whether the two conflict. An empty one is left out.
    pub(super) fn copy(
        &self,
        commit: CommitId,
        on: CommitId,
    ) -> Result<(CommitId, bool), PortError> {
        let commits = self.commits();
        let (_, date, parents) = commits.describe(commit);
        let (tree, conflicts) =
            merged(&commits.tree_before(commit), commits.tree(on), &commits.tree(commit));
        let copy = match tree == commits.tree(on) {
            true => on,
            false if parents == [on] => commit,
            false => commits.write(&[on], &tree, &commits.message(commit), date)?,
        };
        Ok((copy, conflicts))
    }

    /// `None` if one conflicts.
    fn copies(&self, range: &[CommitId], mut on: CommitId) -> Result<Option<CommitId>, PortError> {
        for &commit in range.iter().filter(|&&it| self.commits().describe(it).2.len() == 1) {
            let (copy, false) = self.copy(commit, on)? else { return Ok(None) };
            on = copy;
        }
        Ok(Some(on))
    }

    /// The forge lands a branch as it is on the remote, unless it conflicts or adds nothing.
    pub(super) fn land(
        &self,
        branch: &str,
        method: Method,
        deletes: bool,
    ) -> Result<(), PortError> {
        let (remote, commits) = (self.repository(Place::Remote), self.commits());
        let Some((tip, trunk)) = remote.tip(branch).zip(remote.tip(TRUNK)) else { return Ok(()) };
        let fork = merge_of(commits, &commits.merge_bases(tip, &[trunk])?)?;
        let range = commits.range(tip, &[trunk]);
        let (tree, conflicts) = merged(&fork, commits.tree(trunk), &commits.tree(tip));
        if conflicts || tree == commits.tree(trunk) {
            return Ok(());
        }
        let landed = match method {
            Method::Rebase => self.copies(&range, trunk)?,
            Method::Merge => Some(commits.write(
                &[trunk, tip],
                &tree,
                &format!("Merge {branch}"),
                self.date(),
            )?),
            Method::Squash => {
                let names = range.iter().flat_map(|&commit| commits.names(commit));
                let list = String::from_iter(names.map(|name| format!("\n* {name}\n")));
                let message = format!("All of {branch}\n{list}");
                Some(commits.write(&[trunk], &tree, &message, self.date())?)
            }
        };
        if landed.is_some() {
            self.force(Place::Remote, TRUNK, landed, COMMIT)?;
            if deletes {
                self.force(Place::Remote, branch, None, COMMIT)?;
            }
        }
        Ok(())
    }

    /// A teammate rebases each layer's own commits on the remote, as far as the first conflict.
    pub(super) fn rebase_remote(&self) -> Result<(), PortError> {
        let (remote, mut tips) = (self.repository(Place::Remote), Vec::new());
        let Some(trunk) = remote.tip(TRUNK) else { return Ok(()) };
        for (branch, parent) in self.forest(Place::Remote) {
            let old = remote.tip(&branch).expect("it is in the forest");
            let mut own = self.commits().range(old, &[trunk]);
            own.retain(|&commit| self.parent_if_own(commit, &branch).is_some());
            let Some(new) = self.copies(&own, parent.map_or(trunk, |at| tips[at]))? else { break };
            tips.push(new);
            self.rewrite(Place::Remote, &branch, REBASE, |_| Ok(Some(new)))?;
        }
        Ok(())
    }

    /// A teammate takes one commit of a lower layer out of a branch on the remote, and out of no other.
    pub(super) fn leave_out(&self, branch: &str, nth: u8) -> Result<(), PortError> {
        let (remote, commits) = (self.repository(Place::Remote), self.commits());
        let Some((tip, trunk)) = remote.tip(branch).zip(remote.tip(TRUNK)) else { return Ok(()) };
        let range = commits.range(tip, &[trunk]);
        let Some([commit, rest @ ..]) = range.get(nth.into()..) else { return Ok(()) };
        let mut others = self.trace.setting.layers.iter().filter(|it| it.name != branch);
        let Some(parent) = others.find_map(|it| self.parent_if_own(*commit, &it.name)) else {
            return Ok(());
        };
        if rest.iter().any(|&it| self.parent_if_own(it, branch).is_some())
            && let Some(new) = self.copies(rest, parent)?
        {
            self.rewrite(Place::Remote, branch, REBASE, |_| Ok(Some(new)))?;
            self.judge.borrow_mut().left_out(self, branch, *commit, new);
        }
        Ok(())
    }

    /// Notes where a branch is on the remote, as git does after a fetch or a push.
    pub(super) fn track(&self, branch: &str, reason: &str) -> Result<(), PortError> {
        if !self.trace.setting.tracks {
            return Ok(());
        }
        let target = self.repository(Place::Remote).tip(branch).map_or(Target::Delete, Target::Set);
        let update = RefUpdate { name: upstream(branch).tracking_ref(), lease: Lease::Any, target };
        Ok(self.commits().git.refs.transact(&[update], reason).map(drop)?)
    }

    /// A plain `git fetch`, which prunes nothing.
    pub(super) fn fetch(&self) -> Result<(), PortError> {
        let branches = self.trace.setting.branches().map(|it| it.name.as_str()).chain([TRUNK]);
        let mut there = branches.filter(|it| self.repository(Place::Remote).tip(it).is_some());
        there.try_for_each(|branch| self.track(branch, "fetch: fast-forward"))
    }
}
