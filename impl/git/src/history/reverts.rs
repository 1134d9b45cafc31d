//! Whether a base has undone work that it once had.

use git2::Oid;

use super::error::Result;
use super::likeness::has_change;
use super::objects::Objects;
use super::{History, merge};
use crate::{CommitId, ToOid};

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
        is_undone(objects, base.oid(), before, head.oid())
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
        let before = arrival.parent_tree(objects)?;
        is_undone(objects, base.oid(), before, arrival.id)
    }

    /// Whether `base` has undone the last commits of `head`. Nothing says where those began.
    pub fn has_reverted_tip(&self, base: CommitId, head: CommitId) -> Result<bool> {
        let objects = &mut Objects::new(self)?;
        let mut first = objects.commit(head.oid())?;
        for _ in 0..LONGEST_RUN {
            let (&[parent], false) = (&first.parents[..], objects.is_shallow(first.id)) else {
                break;
            };
            first = objects.commit(parent)?;
            if is_undone(objects, base.oid(), first.tree, head.oid())? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether taking back the change from the tree `before` to the commit `after` leaves `base` as it is.
fn is_undone(objects: &mut Objects<'_>, base: Oid, before: Oid, after: Oid) -> Result<bool> {
    let (now, after) = (objects.commit(base)?.tree, objects.commit(after)?.tree);
    Ok(before != after && has_change(objects, now, after, before)?)
}
