//! What must be true of the queue's entries.

use stackwright_core::{Ejection, Job, PullState, batch};
use stackwright_model::Property::*;
use stackwright_node::{Entry, EntryId, EntryState, JobId, Store};

use super::Judge;
use crate::free::story::Cue;
use crate::free::world::{World, at_once};

impl Judge {
    /// The entries that a batch was the last to take.
    pub(super) fn members(&self, batch: JobId) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(entry, _)| entry).filter(move |entry| entry.batch == Some(batch))
    }

    /// Reads the entries again, after a write that may have changed them.
    pub(in crate::free) fn read_entries(&mut self, world: &World) {
        let entries =
            at_once(world.store.entries(EntryId(0), usize::MAX)).expect("the store answers");
        let mut finished = Vec::new();
        for (index, entry) in entries.into_iter().enumerate() {
            if self.entries.get(index).is_some_and(|(known, _)| *known == entry) {
                continue;
            }
            (self.changes, self.writes) = (self.changes + 1, self.writes + 1);
            self.gives_reason(world, &entry);
            let Some((known, _)) = self.entries.get_mut(index) else {
                self.queued(world, entry);
                continue;
            };
            let was = std::mem::replace(known, entry.clone()).state;
            if was != entry.state {
                world.hash((entry.id, entry.state));
                self.require(
                    world,
                    TerminalIsFinal,
                    was.is_active(),
                    format_args!("entry {} had finished", entry.id.0),
                );
                self.changed_state(world, &entry);
                finished.extend((!entry.state.is_active()).then_some(entry.branch));
            }
        }
        // Only now, since one write replaces an entry on the strength of a label read before it.
        for branch in finished.iter().filter(|it| !world.forge.borrow().pulls[*it].labelled) {
            self.asking.remove(branch);
        }

        let stacks =
            self.jobs.values().map(|it| &it.job).filter(|job| {
                !job.record.row.has_ended() && !matches!(job.record.row, Job::Batch(_))
            });
        let queued = self
            .entries
            .iter()
            .filter(|(entry, _)| entry.state.is_active())
            .map(|(entry, _)| &entry.branch);
        let mut owned: Vec<_> =
            stacks.flat_map(|job| job.spec.plan.heads()).chain(queued).collect();
        owned.sort();
        let is_exclusive = owned.windows(2).all(|pair| pair[0] != pair[1]);
        self.require(world, OneOwnerPerPr, is_exclusive, format_args!("a branch has two owners"));
    }

    fn queued(&mut self, world: &World, entry: Entry) {
        let Entry { branch, head, .. } = &entry;
        world.tell_as(Cue::Store, format_args!("{branch} is queued at {}", world.name(*head)));
        let since = self
            .entries
            .iter()
            .rfind(|(other, _)| other.branch == *branch)
            .map_or(0, |&(_, since)| since);
        let is_current = self.tips_since(world.trace.setting.host(), branch, since).contains(head);
        self.require(
            world,
            EntriesAreCurrent,
            is_current,
            format_args!("that head is older than the entry before"),
        );
        let is_asking = !world.trace.setting.hosted || self.asking.contains(branch);
        self.require(
            world,
            EntriesAreCurrent,
            is_asking,
            format_args!("nobody has asked for that again"),
        );
        self.accepted(branch, *head);
        self.entries.push((entry, self.moves.len()));
    }

    /// A reason quotes a refusal as text, and names the files in a conflict.
    fn gives_reason(&mut self, world: &World, entry: &Entry) {
        let Some(reason) = &entry.reason else { return };
        let ending = entry.batch.and_then(|batch| match &self.jobs.get(&batch)?.job.record.row {
            Job::Batch(row) => row.ending(),
            Job::Restack(_) | Job::Merge(_) => None,
        });
        let holds = match (ending, entry.state) {
            (
                Some(batch::Ending::Ejected(_, Ejection::Conflict(conflict))),
                EntryState::Ejected,
            ) => conflict.files.iter().all(|file| reason.contains(file)),
            _ => !reason.contains("forbids") || reason.ends_with(r"señor\u{1b}\u{202e}"),
        };
        self.require(
            world,
            EntriesEndRightly,
            holds,
            format_args!("an entry's reason is {reason:?}"),
        );
    }

    pub(in crate::free) fn shown_as_finished(&mut self, world: &World, entry: &Entry) {
        let (holds, branch) = (!entry.state.is_active(), &entry.branch);
        self.require(world, StatusIsTrue, holds, format_args!("{branch} is still in the queue"));
    }

    fn changed_state(&mut self, world: &World, entry: &Entry) {
        let Entry { branch, head, state, .. } = entry;
        let ending = entry.batch.and_then(|batch| match &self.job(batch).record.row {
            Job::Batch(row) => row.ending(),
            Job::Restack(_) | Job::Merge(_) => None,
        });
        let (property, has_cause) = match state {
            EntryState::Queued | EntryState::Testing => return,
            EntryState::Merged => (
                MergedIffLanded,
                entry.batch.is_some_and(|batch| self.is_on_base(world, batch, branch, &[*head])),
            ),
            EntryState::Ejected => {
                let blamed = |at: &stackwright_core::Position| {
                    entry.batch.and_then(|batch| self.job(batch).spec.plan.branch(*at))
                };
                (
                    EntriesEndRightly,
                    matches!(ending, Some(batch::Ending::Ejected(at, _)) if blamed(at) == Some(branch)),
                )
            }
            EntryState::Removed => {
                let has_moved = self
                    .moves_of(world.trace.setting.host(), branch, 0)
                    .any(|it| it.from == Some(*head));
                (
                    EntriesEndRightly,
                    has_moved
                        || self.may_lack(world, branch)
                        || self.is_orphan(world, branch)
                        || world.forge.borrow().pulls[branch].state != PullState::Open,
                )
            }
        };
        let word = format!("{state:?}").to_lowercase();
        world.tell_as(Cue::Store, format_args!("the entry of {branch} is finished: {word}"));

        self.require(
            world,
            property,
            has_cause,
            format_args!("nothing happened that would finish it so"),
        );
    }

    pub(super) fn batch_ended(&mut self, world: &World, id: JobId) {
        let history = &self.jobs[&id];
        let Job::Batch(row) = &history.job.record.row else { return };
        let has_landed = |entry: &Entry| {
            history.landings.iter().any(|(_, members)| members.contains(&entry.branch))
        };
        let is_recorded =
            self.members(id).all(|entry| !has_landed(entry) || entry.state == EntryState::Merged);
        let is_ejected = |entry: &Entry| entry.state == EntryState::Ejected;
        let is_told = matches!(row.ending(), Some(batch::Ending::Ejected(..)))
            == self.members(id).any(is_ejected);
        let is_let_go = self
            .members(id)
            .all(|it| it.state != EntryState::Testing && !(it.withdrawn && it.state.is_active()));
        let has_merged = matches!(row.ending(), Some(batch::Ending::Merged(_)));
        let is_marked = history.job.is_unchecked() == (has_merged && world.trace.setting.unchecked);
        let is_ahead = |(branch, &head): (&String, &_)| {
            let last = self.moves_of(world.trace.setting.host(), branch, 0).next_back();
            last.is_some_and(|it| it.by == Some(id) && it.to != Some(head))
        };
        let is_stranded = world.trace.setting.github
            && !has_merged
            && history.job.spec.plan.heads().iter().zip(&row.heads).any(is_ahead);
        self.require(
            world,
            HeadsFollowLanding,
            !is_stranded,
            format_args!("job {id} has not put a head back"),
        );
        self.require(
            world,
            LandsOnlyGreen,
            is_marked,
            format_args!("job {id} is wrongly marked as checked or not"),
        );
        self.require(
            world,
            MergedIffLanded,
            is_recorded,
            format_args!("job {id} has landed an entry that is not merged"),
        );
        self.require(
            world,
            EntriesEndRightly,
            is_told && is_let_go,
            format_args!("an entry does not end as job {id} says"),
        );
    }
}
