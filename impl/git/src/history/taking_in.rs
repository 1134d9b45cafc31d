//! Joins a layer's commits with those of its copy on a remote, from where the two last agreed.

use std::collections::HashSet;
use std::rc::Rc;

use super::chronology::Identity;
use super::commit::Commit;
use super::error::Result;
use super::graph::reaches;
use super::likeness::{has_change, same_change, share_a_file};
use super::objects::Objects;
use super::restack::Examined;
use super::{Cause, History, Layer, Trunk};
use crate::{CommitId, Reflog, ToOid};

type Commits = Vec<Rc<Commit>>;

/// The commits that the layer at `height` is to have, parents first: all those of a side that has
/// edited the agreed ones, and then what the other side has added. There are none if both have
/// edited them, or if the remote has lost one, which may or may not have been meant.
pub(super) fn join(
    objects: &mut Objects<'_>,
    [ours, theirs, agreed]: [&Examined<'_>; 3],
    height: usize,
) -> Result<Option<Commits>> {
    let [our_tip, their_tip, agreed_tip] = [ours, theirs, agreed].map(|it| it.tip(height).oid());
    let (mine, mut others) = (ours.own(height), theirs.own(height));
    // A remote's layer can hold what is known here to be a lower layer's, or nobody's.
    // An old version that only a higher layer still holds may be one that this layer has replaced.
    let held =
        HashSet::<_>::from_iter((0..=height).flat_map(|it| ours.foreign(it)).map(|it| it.id));
    let is_own = |it: &Rc<Commit>| match ours.causes().get(&it.id) {
        Some(Cause::Replaced { .. }) => !held.contains(&it.id),
        Some(_) | None => !ours.disowns(height, it.id),
    };
    let mut base = agreed.own(height);
    others.retain(is_own);
    base.retain(is_own);

    let they_edited =
        !reaches(objects, their_tip, agreed_tip)? && !starts_with(objects, &others, &base)?;
    let we_grew = reaches(objects, our_tip, agreed_tip)?;
    if they_edited {
        let we_edited = !we_grew && !lacking(objects, &mine, &base)?.is_empty();
        let has_same_files = objects.commit(their_tip)?.tree == objects.commit(agreed_tip)?.tree;
        // What they have amended may have landed since.
        let has_landed = |it: &Rc<Commit>| {
            theirs.causes().get(&it.id) == Some(&Cause::Landed { reverted: false })
        };
        let landed = theirs.foreign(height).into_iter().filter(has_landed);
        let versions = Vec::from_iter(landed.chain(others.iter().cloned()));
        if we_edited || !has_same_files && has_lost(objects, &versions, &base)? {
            return Ok(None);
        }
    }
    // They have merged newer commits of a layer that this one has since been moved off.
    if !they_edited && !we_grew {
        let agreed_line = [agreed.foreign(height), agreed.own(height)].concat();
        let given_up = lacking(objects, &mine, &agreed_line)?;
        for commit in lacking(objects, &agreed_line, &others)? {
            if given_up.iter().any(|it| it.id != agreed_tip && commit.parents.contains(&it.id))
                && !commit.is_merge()
            {
                return Ok(None);
            }
        }
    }
    // Published commits keep their ids where they can.
    let (first, second) = if they_edited || we_grew { (others, mine) } else { (mine, others) };
    let added = lacking(objects, &[&base[..], &first].concat(), &second)?;
    // Neither of two versions of one commit goes on top of the other.
    let rivals = lacking(objects, &[&base[..], &second].concat(), &first)?;
    let named = identities(objects, &rivals)?;
    for commit in &added {
        // Once a part of it has landed, two versions may have no file in common.
        if named.contains(&Identity::of(objects, commit.id)?)
            || has_version(objects, &rivals, commit)?
        {
            return Ok(None);
        }
    }
    // What a lower layer has handed up stays at the bottom.
    let lower = identities(objects, &Vec::from_iter((0..height).flat_map(|it| agreed.own(it))))?;
    let handed = identities(objects, &added)?.iter().take_while(|it| lower.contains(it)).count();
    Ok(Some([&added[..handed], &first, &added[handed..]].concat()))
}

impl History {
    /// Whether a copy has been edited since it was at the agreed tip, and the branch has not made
    /// the same edit. The tips are the branch's, the copy's and the agreed one.
    pub(crate) fn lacks_an_edit(&self, trunk: &Trunk, tips: [CommitId; 3]) -> Result<bool> {
        let objects = &mut Objects::new(self)?;
        let [mine, others, base] = tips.map(|tip| -> Result<Commits> {
            Ok(Examined::read(objects, trunk, &[Layer { tip, reflog: Reflog::default() }])?.own(0))
        });
        let (mine, others, base) = (mine?, others?, base?);
        let gone = lacking(objects, &others, &base)?;
        if gone.is_empty() && lacking(objects, &base, &others)?.is_empty() {
            return Ok(false);
        }
        let only_here = lacking(objects, &others, &mine)?;
        let (here, there) =
            (objects.commit(tips[0].oid())?.tree, objects.commit(tips[1].oid())?.tree);
        for commit in &gone {
            let before = commit.parent_tree(objects)?;
            if has_version(objects, &only_here, commit)?
                || has_change(objects, here, before, commit.tree)?
                    && !has_change(objects, there, before, commit.tree)?
            {
                return Ok(true);
            }
        }
        // What is gone there may also have been squashed into another commit here, and edited.
        Ok(!lacking(objects, &mine, &others)?.is_empty())
    }
}

/// Whether `commits` have a copy of each of `base`, and nothing new beneath one. What is new down
/// there has come with another layer, which this one may since have been moved off.
fn starts_with(
    objects: &mut Objects<'_>,
    commits: &[Rc<Commit>],
    base: &[Rc<Commit>],
) -> Result<bool> {
    let new = lacking(objects, base, commits)?;
    let old = &commits[..commits.len() - new.len()];
    Ok(new.first().is_none_or(|new| old.iter().all(|it| it.id != new.id))
        && lacking(objects, commits, base)?.is_empty())
}

/// Those of `wanted` that `commits` have no copy of.
pub(super) fn lacking(
    objects: &mut Objects<'_>,
    commits: &[Rc<Commit>],
    wanted: &[Rc<Commit>],
) -> Result<Commits> {
    let (identities, mut lacking) = (identities(objects, commits)?, Vec::new());
    for commit in wanted.iter().filter(|it| commits.iter().all(|other| other.id != it.id)) {
        let (identity, mut has_copy) = (Identity::of(objects, commit.id)?, false);
        for (other, _) in commits.iter().zip(&identities).filter(|(_, it)| **it == identity) {
            has_copy = has_copy || same_change(objects, commit, other)?;
        }
        lacking.extend((!has_copy).then(|| commit.clone()));
    }
    Ok(lacking)
}

/// Whether some commit of `base` has no version in `commits`, not even an amended one.
fn has_lost(
    objects: &mut Objects<'_>,
    commits: &[Rc<Commit>],
    base: &[Rc<Commit>],
) -> Result<bool> {
    let mut lost = lacking(objects, commits, base)?;
    lost.retain(|it| !it.is_merge());
    let new = lacking(objects, base, commits)?;
    for old in lost {
        if !has_version(objects, &new, &old)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether one of `commits` is `commit`, as it was or as someone has amended it.
pub(super) fn has_version(
    objects: &mut Objects<'_>,
    commits: &[Rc<Commit>],
    commit: &Commit,
) -> Result<bool> {
    let author = Identity::of(objects, commit.id)?.author;
    for other in commits {
        // A script gives different commits one author and second.
        if Identity::of(objects, other.id)?.author == author
            && share_a_file(objects, other, commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn identities(objects: &mut Objects<'_>, commits: &[Rc<Commit>]) -> Result<Vec<Identity>> {
    commits.iter().map(|it| Identity::of(objects, it.id)).collect()
}
