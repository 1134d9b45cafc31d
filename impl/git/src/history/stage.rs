//! Builds a batch's staging commits, each on the one before.

use std::collections::HashSet;
use std::rc::Rc;

use git2::Oid;

use super::commit::Commit;
use super::error::{Limit, Result};
use super::graph::{Graph, Marks};
use super::likeness::has_change;
use super::objects::Objects;
use super::replay::{Stop, replay};
use super::{Conflict, ConflictKind, Member, Method, merge, messages};
use crate::{CommitId, ToOid, commit_id};

const ONTO: Marks = 1;
const START: Marks = 2;
const HEAD: Marks = 4;

pub(super) fn stage(
    objects: &mut Objects<'_>,
    base: Oid,
    members: &[Member<'_>],
    method: Method,
    seconds: i64,
) -> Result<Result<Vec<Option<CommitId>>, Conflict>> {
    let mut stager = Stager { objects, method, seconds, rewritten: 0 };
    let (mut prefixes, mut onto) = (Vec::new(), base);
    for (index, member) in members.iter().enumerate() {
        if member.needs.iter().any(|&earlier| prefixes.get(earlier) == Some(&None)) {
            prefixes.push(None);
            continue;
        }
        let stop = match stager.put(onto, member)? {
            Ok(tip) => {
                onto = tip;
                prefixes.push(Some(commit_id(tip)));
                continue;
            }
            Err(stop) if onto == base => Some(stop),
            // It cannot be tried without those that it needs.
            Err(_) if !member.needs.is_empty() => None,
            Err(_) => stager.conflict(base, member)?,
        };
        match stop {
            Some(stop) => return Ok(Err(stop.into_conflict(index, base, &[]))),
            None => prefixes.push(None),
        }
    }
    Ok(Ok(prefixes))
}

struct Stager<'a, 'b> {
    objects: &'a mut Objects<'b>,
    method: Method,
    seconds: i64,
    /// How many commits have been replayed.
    rewritten: usize,
}

impl Stager<'_, '_> {
    /// Why a member does not apply, found without asking anyone to sign.
    fn conflict(&mut self, onto: Oid, member: &Member<'_>) -> Result<Option<Stop>> {
        let (signer, rewritten) = (self.objects.signer.take(), self.rewritten);
        let outcome = self.put(onto, member);
        (self.objects.signer, self.rewritten) = (signer, rewritten);
        Ok(outcome?.err())
    }

    /// Adds a member's own work to `onto`. Where that merges cleanly, every method gives its tree.
    fn put(&mut self, onto: Oid, member: &Member<'_>) -> Result<Result<Oid, Stop>> {
        let (objects, seconds, head) = (&mut *self.objects, self.seconds, member.head.oid());
        let starts = member.starts.iter().map(|start| start.oid());
        let tips = starts.clone().map(|start| (start, START)).chain([(onto, ONTO), (head, HEAD)]);
        let graph = Graph::walk(objects, &Vec::from_iter(tips))?;
        if !graph.related(objects, HEAD, ONTO | START)? {
            return Ok(Err(Stop::unrelated(head)));
        }
        let own = graph.range(head, ONTO | START);
        if own.is_empty() {
            return Ok(Ok(onto));
        }
        // A second parent would put all of its history on the base, whoever has dropped it since.
        let holds_more = graph.range(head, ONTO).len() > own.len();
        let mut replayed = None;
        if self.method == Method::Rebase || self.method == Method::Merge && holds_more {
            self.rewritten += own.len();
            Limit::Commits.check(self.rewritten)?;
            replayed = Some(replay(objects, onto, &own, seconds)?);
        }
        let before = objects.commit(onto)?.tree;
        let merged = match (&replayed, &own[..]) {
            // Replaying a lone commit was that very merge.
            (&Some(Ok(tip)), [only]) if !only.is_merge() => Ok(objects.commit(tip)?.tree),
            _ => {
                let base = match holds_more.then(|| without(objects, &own)).transpose()?.flatten() {
                    Some(base) => base,
                    None => merge::base_tree(objects, &Vec::from_iter(starts.chain([onto])), head)?,
                };
                let after = objects.commit(head)?.tree;
                merge::trees(objects, base, before, after)?.outcome()
            }
        };
        let tip = match (replayed, merged) {
            (Some(Ok(tip)), Err(_)) => tip,
            (Some(Ok(tip)), Ok(tree)) if objects.commit(tip)?.tree == tree => tip,
            (Some(Err(stop)), Err(_)) => return Ok(Err(stop)),
            (None, Err(files)) => {
                return Ok(Err(Stop { commit: head, files, kind: ConflictKind::Content }));
            }
            (_, Ok(tree)) if tree == before => onto,
            (None, Ok(tree)) if self.method == Method::Merge => {
                let merge = messages::merge(objects, member.name, seconds)?;
                return merge.write(objects, tree, &[onto, head], seconds).map(Ok);
            }
            // Also where its commits do not replay one by one, as after a conflict with the base
            // that a merge resolved.
            (_, Ok(tree)) => {
                messages::squash(objects, member, &own)?.write(objects, tree, &[onto], seconds)?
            }
        };
        if self.method != Method::Merge || tip == onto {
            return Ok(Ok(tip));
        }
        let (merge, tree) =
            (messages::merge(objects, member.name, seconds)?, objects.commit(tip)?.tree);
        merge.write(objects, tree, &[onto, tip], seconds).map(Ok)
    }
}

/// The files that a line with merges would have without its `own` work. One merge may have taken out
/// what an earlier one made common, which no merge base shows. `None` if it is no such line, or conflicts.
fn without(objects: &mut Objects<'_>, own: &[Rc<Commit>]) -> Result<Option<Oid>> {
    let ids = HashSet::<_>::from_iter(own.iter().map(|it| it.id));
    let joins_own = |it: &Rc<Commit>| it.parents.iter().skip(1).any(|parent| ids.contains(parent));
    if !own.iter().any(|it| it.is_merge()) || own.iter().any(joins_own) {
        return Ok(None);
    }
    let (mut files, mut merged_in) = (own[0].parent_tree(objects)?, None);
    for commit in own {
        // To make a change that a merge should have brought is no work either.
        if let Some(tree) = merged_in.filter(|_| !commit.is_merge()) {
            let before = commit.parent_tree(objects)?;
            if has_change(objects, tree, before, commit.tree)? {
                files =
                    merge::trees(objects, before, files, commit.tree)?.outcome().unwrap_or(files);
            }
        }
        for (count, &parent) in commit.parents.iter().enumerate().skip(1) {
            let base = merge::base_tree(objects, &commit.parents[..count], parent)?;
            let theirs = objects.commit(parent)?.tree;
            let Ok(merged) = merge::trees(objects, base, files, theirs)?.outcome() else {
                return Ok(None);
            };
            (files, merged_in) = (merged, Some(theirs));
        }
    }
    Ok(Some(files))
}
