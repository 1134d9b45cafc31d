//! Builds a batch's staging commits, each on the one before.

use std::rc::Rc;

use git2::Oid;

use super::commit::{Commit, Description, dated};
use super::error::{HistoryError, Limit, Result};
use super::graph::{Graph, Marks};
use super::objects::Objects;
use super::replay::{Stop, replay};
use super::{Conflict, ConflictKind, Member, Method, merge};
use crate::{CommitId, ToOid, commit_id};

const STAGED: Marks = 1;
const HEAD: Marks = 2;

pub(super) fn stage(
    objects: &mut Objects<'_>,
    base: Oid,
    members: &[Member<'_>],
    method: Method,
    seconds: i64,
) -> Result<Result<Vec<CommitId>, Conflict>> {
    let mut prefixes = Vec::new();
    let (mut onto, mut rewritten) = (base, 0);
    for (index, member) in members.iter().enumerate() {
        let head = member.head.oid();
        let staged: Vec<Oid> =
            [onto].into_iter().chain(member.below.map(|below| below.oid())).collect();
        let tips: Vec<_> = staged.iter().map(|&id| (id, STAGED)).chain([(head, HEAD)]).collect();
        let graph = Graph::walk(objects, &tips)?;
        let own = graph.range(head, STAGED);
        let outcome = if !graph.related(objects, HEAD, STAGED)? {
            Err(Stop::unrelated(head))
        } else {
            match method {
                Method::Rebase => {
                    rewritten += own.len();
                    Limit::Commits.check(rewritten)?;
                    replay(objects, onto, &own, seconds)?
                }
                Method::Merge => join(objects, &staged, &[onto, head], head, seconds, |objects| {
                    describe_merge(objects, member.name, seconds)
                })?,
                Method::Squash => join(objects, &staged, &[onto], head, seconds, |objects| {
                    describe_squash(objects, member, &own)
                })?,
            }
        };
        match outcome {
            Ok(tip) => onto = tip,
            Err(stop) => return Ok(Err(stop.into_conflict(index, onto, &own))),
        }
        prefixes.push(commit_id(onto));
    }
    Ok(Ok(prefixes))
}

/// Merges `head` into the first of `parents` as one commit, unless that changes nothing.
fn join(
    objects: &mut Objects<'_>,
    staged: &[Oid],
    parents: &[Oid],
    head: Oid,
    seconds: i64,
    describe: impl FnOnce(&mut Objects<'_>) -> Result<Description>,
) -> Result<Result<Oid, Stop>> {
    let base = merge::base_tree(objects, staged, head)?;
    let (ours, theirs) = (objects.commit(parents[0])?, objects.commit(head)?);
    Ok(match merge::trees(objects, base, ours.tree, theirs.tree)?.outcome() {
        Ok(tree) if tree == ours.tree => Ok(ours.id),
        Ok(tree) => Ok(describe(objects)?.write(objects, tree, parents, seconds)?),
        Err(files) => Err(Stop { commit: head, files, kind: ConflictKind::Content }),
    })
}

fn describe_merge(objects: &Objects<'_>, name: &str, seconds: i64) -> Result<Description> {
    let author = dated(objects.settings().committer()?, seconds)?;
    Ok(Description { author, headers: Vec::new(), message: subject_line("Merge", name)? })
}

/// A lone commit keeps its description. Several are listed under the branch's name, in the first
/// one's authorship and encoding.
fn describe_squash(
    objects: &mut Objects<'_>,
    member: &Member<'_>,
    own: &[Rc<Commit>],
) -> Result<Description> {
    let mut parts = own.iter().filter(|commit| !commit.is_merge()).peekable();
    let mut squash =
        Description::read(objects, parts.peek().map_or(member.head.oid(), |first| first.id))?;
    if own.len() > 1 {
        squash.message = subject_line("Squash", member.name)?;
        for part in parts {
            let message = Description::read(objects, part.id)?.message;
            squash.message.extend([b"\n* ", message.trim_ascii(), b"\n"].concat());
        }
    }
    Ok(squash)
}

fn subject_line(verb: &str, branch: &str) -> Result<Vec<u8>> {
    if branch.contains(['\0', '\n']) {
        return Err(HistoryError::Unwritable("a branch name with a NUL byte or a line break"));
    }
    Ok(format!("{verb} branch '{branch}'\n").into_bytes())
}
