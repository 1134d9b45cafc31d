//! Finds a layer's squashes by merging, where no run of its commits can be matched path by path: the
//! layer holds merges, or the trunk has renamed its files.

use std::collections::HashSet;
use std::rc::Rc;

use git2::Oid;

use super::commit::Commit;
use super::diff::{self, Changes, Paths};
use super::error::Result;
use super::landed::is_coincidence;
use super::likeness::{as_made_by, growth_of, has_change};
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use super::{merge, reverts};
use crate::ToOid;

/// How many of a layer's last commits may have been made since its squash.
const MAX_SINCE: usize = 20;

/// The first commits of layer `index`, as far as they have landed in a squash or, under other names,
/// in several commits. `news` are the trunk's commits since the stack began, oldest first. `renamed`
/// is whether they may have renamed its files.
pub(super) fn find(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    index: usize,
    news: &[Rc<Commit>],
    renamed: bool,
) -> Result<Vec<Oid>> {
    let news = news.iter().filter(|it| stack.graph.marks(it.id) & layer_mark(index) == 0);
    let news = Vec::from_iter(news.cloned());
    let held: HashSet<Oid> = stack.commits[index].iter().map(|commit| commit.id).collect();
    let lower = Vec::from_iter(stack.layers[..index].iter().map(|it| it.tip.oid()));
    let mut wholes = Vec::new();
    for commit in news.iter().filter(|_| renamed) {
        wholes.push(diff::of_commit(objects, commit, None)?);
    }
    let (mut end, mut since) = (stack.commits[index].last().cloned(), Vec::<Rc<Commit>>::new());
    for _ in 0..=MAX_SINCE {
        let Some(last) = end.filter(|last| held.contains(&last.id) && !news.is_empty()) else {
            break;
        };
        // The squash is of this layer alone, or of the whole stack up to here.
        for beneath in [&lower[..], &[]].into_iter().take(1 + usize::from(index > 0)) {
            let base = merge::base_tree(objects, &[beneath, &[stack.trunk]].concat(), last.id)?;
            if let Some(mut at) = squash_of(objects, stack.trunk, &news, &wholes, base, &last)? {
                // Its later commits may have landed too, each after those before it.
                let mut last = &last;
                for next in since.iter().rev().take_while(|it| renamed && !it.is_merge()) {
                    let (news, wholes) = (&news[at + 1..], &wholes[at + 1..]);
                    if let Some(later) =
                        squash_of(objects, stack.trunk, news, wholes, last.tree, next)?
                    {
                        (at, last) = (at + 1 + later, next);
                    }
                }
                let reached = stack.graph.range(last.id, TRUNK).into_iter().map(|it| it.id);
                return Ok(reached.filter(|id| beneath.is_empty() || held.contains(id)).collect());
            }
        }
        end = last.parents.first().map(|&parent| objects.commit(parent)).transpose()?;
        since.push(last);
    }
    Ok(Vec::new())
}

/// Which of `news` makes the change from `base` to `last`, if `trunk` has not reverted it.
/// `wholes` has each one's changes if they may be under other names, and is empty otherwise.
fn squash_of(
    objects: &mut Objects<'_>,
    trunk: Oid,
    news: &[Rc<Commit>],
    wholes: &[Changes],
    base: Oid,
    last: &Commit,
) -> Result<Option<usize>> {
    let after = last.tree;
    let net = diff::changes(objects, base, after, None)?;
    let Some(growth) = growth_of(objects, net.values()).filter(|_| !net.is_empty()) else {
        return Ok(None);
    };
    let paths = Paths::new(net.keys().map(Vec::as_slice));
    for (position, commit) in news.iter().enumerate() {
        // Counting files and bytes spares a merge with every commit.
        let mut fits = |changes: &Changes| {
            changes.len() == net.len() && growth_of(objects, changes.values()) == Some(growth)
        };
        let is_likely = wholes.get(position).is_some_and(&mut fits)
            || covers(objects, commit, base, &net, &paths)?;
        if is_likely && let Some(made) = as_made_by(objects, commit, base, after)? {
            let (before, now) = (commit.parent_tree(objects)?, objects.commit(trunk)?.tree);
            if !reverts::is_undone(objects, now, (before, made), &news[position + 1..])?
                && (has_change(objects, now, before, made)?
                    || !lacks_the_rest(objects, commit, (base, now), &net)?)
                && !is_coincidence(objects, now, (last, commit), (base, after))?
            {
                return Ok(Some(position));
            }
        }
    }
    Ok(None)
}

/// Whether `net` has files that `commit` leaves alone, and all are back `now` as they were in `base`.
fn lacks_the_rest(
    objects: &mut Objects<'_>,
    commit: &Commit,
    (base, now): (Oid, Oid),
    net: &Changes,
) -> Result<bool> {
    let touched = diff::of_commit(objects, commit, None)?;
    let rest =
        Vec::from_iter(net.keys().filter(|path| !touched.contains_key(*path)).map(Vec::as_slice));
    let paths = Paths::new(rest.iter().copied());
    Ok(!rest.is_empty() && diff::changes(objects, base, now, Some(&paths))?.is_empty())
}

/// Whether `commit` touches at least half the files of `net`, and the trunk had changed the rest
/// since `base`, perhaps in the same way.
fn covers(
    objects: &mut Objects<'_>,
    commit: &Commit,
    base: Oid,
    net: &Changes,
    paths: &Paths<'_>,
) -> Result<bool> {
    let touched = diff::of_commit(objects, commit, Some(paths))?.len();
    Ok(touched * 2 >= net.len()
        && diff::changes(objects, base, commit.tree, Some(paths))?.len() >= net.len())
}
