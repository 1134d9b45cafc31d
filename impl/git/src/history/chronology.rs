//! What the reflogs say about where and when a layer's commits were made.

use std::collections::HashSet;

use git2::Oid;

use super::Layer;
use super::commit::Description;
use super::error::Result;
use super::objects::Objects;
use crate::{Action, Move, ToOid, commit_id};

/// What amending and rebasing leave alone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    /// Name, address and date.
    pub(super) author: Vec<u8>,
    pub(super) subject: Vec<u8>,
}

impl Identity {
    pub(super) fn of(objects: &mut Objects<'_>, id: Oid) -> Result<Self> {
        let description = Description::read(objects, id)?;
        Ok(Self { subject: description.subject().to_vec(), author: description.author })
    }

    /// When it was written.
    pub(super) fn seconds(&self) -> Option<i64> {
        str::from_utf8(self.author.rsplit(|&byte| byte == b' ').nth(1)?).ok()?.parse().ok()
    }

    /// The author's name and address, without the date.
    pub(super) fn person(&self) -> &[u8] {
        self.author.split(|&byte| byte == b'>').next().unwrap_or_default()
    }
}

/// The stored commits that were made while the layer's branch was checked out.
pub(super) fn made_on(objects: &Objects<'_>, layer: &Layer) -> Vec<Oid> {
    let made = layer.reflog.moves.iter().filter(|step| step.action == Action::Commit);
    made.map(|step| step.to.oid()).filter(|&id| objects.exists(id)).collect()
}

/// Whether all of `commits` are known to have been made after `step`. `head` has `HEAD`'s moves.
pub(super) fn all_made_after(
    objects: &mut Objects<'_>,
    commits: &HashSet<Oid>,
    step: &Move,
    head: &[Move],
) -> Result<bool> {
    // `HEAD` goes through a rebase in steps of its own, and the last of them ends at the new tip.
    let is_step = |other: &Move| match step.action {
        Action::Rebase => other.to == step.to && other.seconds <= step.seconds,
        _ => other == step,
    };
    let position = head.iter().position(is_step);
    for &id in commits {
        let first_visit = head.iter().rposition(|visit| visit.to == commit_id(id));
        let is_after = match (first_visit, position, step.seconds) {
            (Some(visit), Some(position), _) => visit < position,
            (_, _, Some(seconds)) => objects.commit(id)?.seconds > seconds,
            (_, _, None) => false,
        };
        if !is_after {
            return Ok(false);
        }
    }
    Ok(true)
}
