//! The commits that some tips have and a trunk lacks, with what tells their versions apart.

use std::collections::HashMap;

use super::commit::{Description, committer};
use super::error::Result;
use super::graph::{Graph, Marks};
use super::objects::Objects;
use crate::{CommitId, ToOid, commit_id};

/// A commit without its files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Its parents, the first first.
    pub parents: Vec<CommitId>,
    /// The author's name, address and date, which amending and rebasing leave alone.
    pub author: Vec<u8>,
    /// The committer, as `Name <address>`.
    pub committer: Vec<u8>,
    /// The first line of its message.
    pub subject: Vec<u8>,
    /// The committer time.
    pub seconds: i64,
}

pub(super) fn outline(
    objects: &mut Objects<'_>,
    hidden: &[CommitId],
    tips: &[CommitId],
) -> Result<HashMap<CommitId, Summary>> {
    const HIDDEN: Marks = 1;
    const SHOWN: Marks = 2;
    let hidden = hidden.iter().map(|tip| (tip.oid(), HIDDEN));
    let starts: Vec<_> = hidden.chain(tips.iter().map(|tip| (tip.oid(), SHOWN))).collect();
    let graph = Graph::walk(objects, &starts)?;
    let mut summaries = HashMap::new();
    for commit in graph.select(|marks| marks == SHOWN) {
        let description = Description::read(objects, commit.id)?;
        let summary = Summary {
            parents: commit.parents.iter().copied().map(commit_id).collect(),
            subject: description.subject().to_vec(),
            author: description.author,
            committer: committer(objects, commit.id)?,
            seconds: commit.seconds,
        };
        summaries.insert(commit_id(commit.id), summary);
    }
    Ok(summaries)
}
