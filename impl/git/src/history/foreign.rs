//! Weighs the evidence on which of a layer's commits are not its own pending work.

use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::chronology::Identity;
use super::error::Result;
use super::footprints::Footprints;
use super::objects::Objects;
use super::restack::Stack;
use super::{Cause, Trunk};
use super::{landed, superseded, trunks};
use crate::{CommitId, commit_id};

/// A commit that a layer holds, and that is not its own pending work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreign {
    /// The layer's position among the layers.
    pub index: usize,
    /// The commit.
    pub commit: CommitId,
    /// The first line of its message. Bytes that are not UTF-8 are replaced.
    pub subject: String,
    /// Why it is not the layer's.
    pub cause: Cause,
    /// Whether it is there only because the trunk's other copy has more.
    pub is_on_other_copy: bool,
}

pub(super) type Causes = HashMap<Oid, Cause>;

/// A stack's foreign commits.
pub(super) struct Findings {
    pub(super) causes: Causes,
    /// Those that are there only because the trunk's other copy has more. A layer that needs no
    /// move may go on holding them.
    pub(super) harmless: HashSet<Oid>,
}

/// `footprints` only save time, from the second call on.
pub(super) fn find(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    stack: &Stack<'_>,
    footprints: Option<&Footprints>,
) -> Result<Findings> {
    let claims = trunks::find(objects, trunk, stack)?;
    let superseded = superseded::find(objects, stack, &trunk.reflog.head)?;
    let certain = claims.iter().filter(|(_, claim)| claim.is_certain).map(|(&id, _)| id);
    let others: HashSet<Oid> = certain.chain(superseded.iter().copied()).collect();
    let mut landed = landed::find(objects, stack, &others, footprints)?;
    if !others.is_empty() {
        // An old version that has landed brings nothing back. A squash also shows no trace of a purged
        // commit that the layer took out itself, so it matches only the sum of both.
        let counts = |id: &Oid| {
            superseded.contains(id)
                || superseded.is_empty() && !others.contains(id) && !landed.contains_key(id)
        };
        let mut all = landed::find(objects, stack, &HashSet::new(), footprints)?;
        all.retain(|id, _| counts(id));
        landed.extend(all);
    }

    let (mut causes, mut harmless, mut kept) = (HashMap::new(), HashSet::new(), HashSet::new());
    for commits in &stack.commits {
        for id in commits.iter().map(|commit| commit.id) {
            let cause = if let Some(&reverted) = landed.get(&id) {
                Cause::Landed { reverted }
            } else if superseded.contains(&id) {
                let has_new_version = kept.contains(&Identity::of(objects, id)?.author);
                Cause::Replaced { has_new_version }
            } else if let Some(claim) = claims.get(&id) {
                harmless.extend((!claim.is_removed).then_some(id));
                if claim.is_certain { Cause::Trunks } else { Cause::Unclear }
            } else {
                if !superseded.is_empty() {
                    kept.insert(Identity::of(objects, id)?.author);
                }
                continue;
            };
            causes.insert(id, cause);
        }
        // A branch with nothing but the trunk's commits may have been made to save them.
        if commits.iter().all(|commit| causes.get(&commit.id) == Some(&Cause::Trunks)) {
            causes.extend(commits.iter().map(|commit| (commit.id, Cause::Unclear)));
        }
    }
    Ok(Findings { causes, harmless })
}

pub(super) fn list(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    stack: &Stack<'_>,
    footprints: &Footprints,
) -> Result<Vec<Foreign>> {
    let (Findings { causes, harmless }, mut foreign) =
        (find(objects, trunk, stack, Some(footprints))?, Vec::new());
    for (index, commits) in stack.commits.iter().enumerate() {
        for id in commits.iter().map(|commit| commit.id) {
            if let Some(&cause) = causes.get(&id) {
                let subject = subject(objects, id)?;
                foreign.push(Foreign {
                    index,
                    commit: commit_id(id),
                    subject,
                    cause,
                    is_on_other_copy: harmless.contains(&id),
                });
            }
        }
    }
    Ok(foreign)
}

pub(super) fn subject(objects: &mut Objects<'_>, id: Oid) -> Result<String> {
    Ok(String::from_utf8_lossy(&Identity::of(objects, id)?.subject).into_owned())
}
