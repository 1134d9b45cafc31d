//! Whether a base has undone work that it once had.

use std::rc::Rc;

use git2::Oid;

use super::commit::Commit;
use super::diff::{self, Paths};
use super::error::Result;
use super::likeness::{as_made_by, growth_of, has_change, same_change};
use super::line_counts::{checksum, includes};
use super::objects::Objects;
use super::{History, merge};
use crate::{CommitId, ToOid, commit_id};

/// How many of a fast-forwarded branch's last commits may have been reverted as one.
const LONGEST_RUN: usize = 50;

impl History {
    /// Whether `base` has none of the work that leads from `starts` to `head`.
    pub fn lacks(&self, base: CommitId, starts: &[CommitId], head: CommitId) -> Result<bool> {
        let objects = &mut Objects::new(self)?;
        // An entry of release 0.1.0 has no starts.
        let starts =
            Vec::from_iter(starts.iter().chain(starts.is_empty().then_some(&base)).map(ToOid::oid));
        let before = merge::base_tree(objects, &starts, head.oid())?;
        let (now, head) = (objects.commit(base.oid())?.tree, objects.commit(head.oid())?);
        let later = self.since(objects, &head, base)?;
        let net = diff::changes(objects, before, head.tree, None)?;
        // A base that was rewound has not renamed its files, though it may have others just like them.
        if later.is_empty() {
            let paths = Paths::new(net.keys().map(Vec::as_slice));
            if !net.is_empty() && diff::changes(objects, before, now, Some(&paths))?.is_empty() {
                return Ok(true);
            }
        }
        if is_undone(objects, now, (before, head.tree), &later)? {
            return Ok(true);
        }
        // A revert of its squash leaves that part of the work which the base had before.
        for (position, landing) in later.iter().enumerate().take(later.len().saturating_sub(1)) {
            let (made, from) =
                (diff::of_commit(objects, landing, None)?, landing.parent_tree(objects)?);
            if made.keys().all(|path| net.contains_key(path))
                && as_made_by(objects, landing, before, head.tree)? == Some(landing.tree)
            {
                // That is only the last of its commits, which have landed one by one.
                if same_change(objects, &head, landing)? {
                    break;
                }
                // To do it again must not also bring back what the base has changed otherwise.
                let again = merge::trees(objects, before, now, head.tree)?.outcome().unwrap_or(now);
                let brings = diff::changes(objects, now, again, None)?;
                return Ok(brings.keys().all(|path| made.contains_key(path))
                    && is_undone(objects, now, (from, landing.tree), &later[position + 1..])?);
            }
        }
        Ok(false)
    }

    /// Whether `head` has plainly undone some of a commit's change, which `base` has.
    pub(crate) fn takes_back(
        &self,
        head: CommitId,
        commit: CommitId,
        base: CommitId,
    ) -> Result<bool> {
        let objects = &mut Objects::new(self)?;
        let (ours, theirs) = (objects.commit(head.oid())?.tree, objects.commit(base.oid())?.tree);
        let commit = objects.commit(commit.oid())?;
        let before = commit.parent_tree(objects)?;
        let again = merge::trees(objects, before, ours, commit.tree)?.outcome();
        Ok(again.is_ok_and(|tree| tree != ours)
            && has_change(objects, theirs, before, commit.tree)?)
    }

    /// Whether a merge commit brought `commit` into `base`, and was undone afterwards.
    pub fn has_reverted_merge(&self, base: CommitId, commit: CommitId) -> Result<bool> {
        let line = self.lines(&[commit], &[base])?;
        // Those that have the commit are the newer ones. One that cannot be read counts as older.
        let later = line.partition_point(|&tip| matches!(self.contains(tip, commit), Ok(true)));
        let Some(arrival) = line[..later].last() else { return Ok(false) };
        let objects = &mut Objects::new(self)?;
        let arrival = objects.commit(arrival.oid())?;
        if arrival.parents.first() == Some(&commit.oid()) {
            return Ok(false);
        }
        let (before, now) = (arrival.parent_tree(objects)?, objects.commit(base.oid())?.tree);
        let later = self.since(objects, &arrival, base)?;
        is_undone(objects, now, (before, arrival.tree), &later)
    }

    /// Whether `base` has undone the last commits of `head`. Nothing says where those began.
    pub fn has_reverted_tip(&self, base: CommitId, head: CommitId) -> Result<bool> {
        let objects = &mut Objects::new(self)?;
        let (now, head) = (objects.commit(base.oid())?.tree, objects.commit(head.oid())?);
        let (later, mut first) = (self.since(objects, &head, base)?, head.clone());
        for _ in 0..LONGEST_RUN {
            let (&[parent], false) = (&first.parents[..], objects.is_shallow(first.id)) else {
                break;
            };
            first = objects.commit(parent)?;
            if is_undone(objects, now, (first.tree, head.tree), &later)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The commits of `base`'s own line that could revert work which ends at `last`, oldest first.
    fn since(
        &self,
        objects: &mut Objects<'_>,
        last: &Commit,
        base: CommitId,
    ) -> Result<Vec<Rc<Commit>>> {
        let files = diff::of_commit(objects, last, None)?;
        let (paths, mut later) = (Paths::new(files.keys().map(Vec::as_slice)), Vec::new());
        for id in self.lines(&[commit_id(last.id)], &[base])?.into_iter().rev() {
            let commit = objects.commit(id.oid())?;
            if files.is_empty() || !diff::of_commit(objects, &commit, Some(&paths))?.is_empty() {
                later.push(commit);
            }
        }
        Ok(later)
    }
}

/// Whether the tree `now` has undone the change between two `trees`. `later` are the commits that
/// led from that change to `now`, oldest first.
pub(super) fn is_undone(
    objects: &mut Objects<'_>,
    now: Oid,
    trees @ (before, after): (Oid, Oid),
    later: &[Rc<Commit>],
) -> Result<bool> {
    Ok(before != after
        && (has_change(objects, now, after, before)?
            || was_taken_back(objects, now, trees, later.iter().map(Rc::as_ref))?))
}

/// Whether one of the `later` commits reverts the change between two trees, and none makes it again.
/// The tree `now` cannot show that once the same lines, or those beside them, have changed again.
pub(super) fn was_taken_back<'a>(
    objects: &mut Objects<'_>,
    now: Oid,
    (before, after): (Oid, Oid),
    later: impl Iterator<Item = &'a Commit>,
) -> Result<bool> {
    let net = diff::changes(objects, before, after, None)?;
    let Some(growth) = growth_of(objects, net.values()) else { return Ok(false) };
    let paths = Paths::new(net.keys().map(Vec::as_slice));
    // The tree that the revert left, for as long as that stands.
    let mut reverted = None;
    for commit in later {
        let (sign, from, to) = reverted.map_or((-1, after, before), |_| (1, before, after));
        // Counting files, bytes and lines spares a merge with every commit.
        let theirs = diff::of_commit(objects, commit, Some(&paths))?;
        if theirs.len() == net.len()
            && growth_of(objects, theirs.values()) == Some(sign * growth)
            && checksum(objects, &theirs)? == checksum(objects, &net)?.wrapping_mul(sign)
            && as_made_by(objects, commit, from, to)?.is_some()
        {
            reverted = reverted.is_none().then_some(commit.tree);
        } else if let Some(tree) = reverted.filter(|_| !theirs.is_empty()) {
            // It may come back bit by bit, or among other edits.
            let since = diff::changes(objects, tree, commit.tree, Some(&paths))?;
            if growth_of(objects, since.values()).is_some() && includes(objects, &since, &net)? {
                reverted = None;
            }
        }
    }
    Ok(reverted.is_some() && !has_change(objects, now, before, after)?)
}
