//! Whether a reset has taken someone else's work off a layer.

use std::collections::HashSet;

use super::error::Result;
use super::likeness::has_change;
use super::objects::Objects;
use super::outline::outline;
use super::{History, Layer, Summary};
use crate::{Action, CommitId, ToOid};

impl History {
    /// Whether the person who works here wrote a commit.
    pub(crate) fn is_mine(&self, commit: &Summary) -> bool {
        self.committer().is_some_and(|me| commit.author.starts_with(me))
    }

    /// Where in a layer's reflog a reset last took off a commit of `had` that someone else wrote, if
    /// the layer still lacks its change. A rebase or an amendment that did so was meant.
    pub(crate) fn reset_past_another(
        &self,
        trunk: CommitId,
        layer: &Layer,
        had: CommitId,
    ) -> Result<Option<usize>> {
        if !layer.reflog.has(Action::Reset) {
            return Ok(None);
        }
        let objects = &mut Objects::new(self)?;
        let (kept, files) =
            (work(objects, trunk, layer.tip)?, objects.commit(layer.tip.oid())?.tree);
        let mut lacking = HashSet::new();
        for (id, summary) in outline(objects, &[trunk, layer.tip], &[had])? {
            let (commit, is_mine) = (objects.commit(id.oid())?, self.is_mine(&summary));
            let identity = (summary.author, summary.subject);
            if !(is_mine || commit.is_merge() || kept.contains(&identity)) {
                let before = commit.parent_tree(objects)?;
                lacking.extend(
                    (!has_change(objects, files, before, commit.tree)?).then_some(identity),
                );
            }
        }
        let moves = &layer.reflog.moves;
        for (place, step) in moves.iter().enumerate() {
            let from = step.from.filter(|it| !lacking.is_empty() && objects.exists(it.oid()));
            let Some(from) = from else { continue };
            let (held, count) = (work(objects, trunk, from)?, lacking.len());
            lacking.retain(|it| !held.contains(it));
            let mut tree = |id: CommitId| objects.commit(id.oid()).ok().map(|it| it.tree);
            // `git reset --soft` and a commit make a squash.
            let (old, mut later) = (tree(from), moves[..place].iter().map(|it| it.to));
            if lacking.len() < count
                && step.action == Action::Reset
                && later.all(|it| tree(it) != old)
            {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }
}

/// The author line and the subject of each commit that `tip` has and `trunk` lacks.
fn work(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    tip: CommitId,
) -> Result<HashSet<(Vec<u8>, Vec<u8>)>> {
    Ok(outline(objects, &[trunk], &[tip])?
        .into_values()
        .map(|it| (it.author, it.subject))
        .collect())
}
