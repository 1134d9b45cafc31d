//! Work that a teammate has taken out of a branch on the remote must not come back by itself.

use stackwright_node::{CommitId, Verb};

use super::duty::changes;
use super::reshape::{is_of, version};
use super::{Judge, Move};
use crate::free::authoring::SHARED;
use crate::free::script::{Place, ProcessId, TRUNK};
use crate::free::world::World;

impl Judge {
    /// A teammate has moved a branch's copy to `tip`, which lacks a lower layer's `commit`.
    pub(in crate::free) fn left_out(
        &mut self,
        world: &World,
        branch: &str,
        commit: CommitId,
        tip: CommitId,
    ) {
        for (file, ..) in changes(world, commit).into_iter().filter(|it| it.0 != SHARED) {
            self.wishes.left_out.push((file, branch.into(), tip));
        }
    }

    /// A file that a teammate took out of a branch's `copies`, and that a sync from `old` to `new` keeps,
    /// though `trunk` lacks it and nobody has asked for a move.
    pub(super) fn put_back(
        &self,
        world: &World,
        (branch, copies): (&str, &[CommitId]),
        [trunk, old, new]: [CommitId; 3],
    ) -> Option<String> {
        // What came and went before a sync took it in was never agreed on.
        let seen = self.tips_since(Place::Remote, branch, 0);
        let is_back = |(file, from, tip): &&(String, String, CommitId)| {
            let has = |tip| version(world, Some(tip), file).is_some();
            from == branch
                && !copies.is_empty()
                && copies.iter().all(|&copy| world.commits().contains(copy, *tip))
                && !world.commits().contains(trunk, *tip)
                && seen
                    .iter()
                    .any(|&it| has(it) && self.has_been(Place::Local, branch, 0, Some(it)))
                && has(old)
                && has(new)
                && !has(trunk)
        };
        let is_asked = self.wishes.asks.values().any(|it| it.0.verb == Verb::Move);
        self.wishes.left_out.iter().find(is_back).filter(|_| !is_asked).map(|it| it.0.clone())
    }

    /// A file that a teammate took out of a branch's copy before that landed and was deleted, and that the
    /// branch keeps at `new`.
    pub(super) fn outlives_its_copy(
        &self,
        world: &World,
        (process, branch): (ProcessId, &str),
        [trunk, old, new]: [CommitId; 3],
    ) -> Option<String> {
        let (seen, since) =
            (self.wishes.seen[&(process, branch.into())]?, self.wishes.asks[&process].1);
        let last =
            self.moves[..since].iter().rfind(|it| it.place == Place::Remote && it.branch == branch);
        let copy = last.filter(|it| it.to.is_none())?.from?;
        let has = |tip, file: &str| version(world, Some(tip), file).is_some();
        let own = |tip| world.commits().tree(tip).into_keys().filter(|file| is_of(file, branch));
        // What had landed before that tip was pushed says nothing of the deletion.
        let is_push =
            |it: &Move| it.place == Place::Remote && it.branch == branch && it.to == Some(seen);
        let then =
            self.tip_at(Place::Remote, TRUNK, self.moves.iter().position(is_push).unwrap_or(0));
        let is_known = |file: &String| {
            has(old, file) && has(copy, file) && version(world, then, file).is_none()
        };
        // Once the trunk holds a teammate's commit, nothing here shows that it was this branch's.
        let is_traceable = |file: &String| {
            let is_theirs = |it: &Move| {
                it.place == Place::Remote
                    && version(world, it.from, file).is_none()
                    && version(world, it.to, file).is_some()
            };
            !world.commits().contains(trunk, copy) || !self.edits_of(file).any(is_theirs)
        };
        let mut known = own(seen).filter(is_known).filter(is_traceable).peekable();
        let is_unchanged =
            |file: String| version(world, Some(seen), &file) == version(world, Some(trunk), &file);
        let has_landed = known.peek().is_some() && known.all(is_unchanged);
        own(seen).find(|file| has_landed && !has(copy, file) && !has(trunk, file) && has(new, file))
    }

    /// Whether a teammate has taken work of a `lower` layer out of a branch's copy.
    pub(super) fn was_left_out(&self, lower: &str, branch: &str) -> bool {
        self.wishes.left_out.iter().any(|(file, from, _)| from == branch && is_of(file, lower))
    }
}
