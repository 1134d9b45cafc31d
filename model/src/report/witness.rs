//! Shows the judge what a report's jobs did to their branches. A report says nothing of what is in a
//! commit, or of entries outside its batches, so the properties that need those are not judged.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use stackwright_core::batch::{self, Batch};
use stackwright_core::restack::Rewrite;
use stackwright_core::{
    Answer, EntryResult, Host, Job, Position, PullState, Request, Verdict, merge,
};

use super::commits::Commits;
use super::course::{Cause, Change, Course};
use super::format::{Id, What};
use super::journal::Journal;
use super::sightings::Ref;
use crate::content::Files;
use crate::judge::{Departure, EntryFacts, Evidence, History, Moved, Piece};
use crate::property::{Findings, Property};

/// These hold whatever becomes of the outcome ref.
const UNCONDITIONAL: [Property; 5] = {
    use Property::*;
    [LandsOnlyGreen, NoLostPush, LandsOnPinnedBase, EjectIsJustified, TerminalIsFinal]
};

/// These rest on nobody else touching it.
const FENCED: [Property; 15] = {
    use Property::*;
    [
        NoHalfPublish,
        RebaseOnce,
        PublishAtMostOnce,
        SuccessMeansPublished,
        FailureMeansUntouched,
        QuietAfterEnd,
        LandsCurrentHeads,
        LandsAtMostOnce,
        MergedIffLanded,
        MergesPlannedPrefix,
        CompletedMeansMerged,
        EntriesEndRightly,
        RecordsWhatMoved,
        LocalBranchesFollow,
        HeadsFollowLanding,
    ]
};

/// What is known of one job.
struct Notes<'a> {
    row: &'a Job<Id>,
    rewrite: Option<&'a Rewrite<Id>>,
    /// Whether its local branches need not follow: it was cancelled, or its ticket has gone.
    is_excused: bool,
    /// Whether something other than its workers has changed its outcome ref or its row.
    is_disturbed: bool,
    /// The commits that were green when a worker acted on their checks.
    passed: HashSet<Id>,
    /// How often each was anything else.
    failures: HashMap<Id, usize>,
    /// Every tip that its base has had.
    bases: BTreeSet<Id>,
    merged: BTreeSet<Position>,
    departures: BTreeMap<Position, Departure>,
    versions: BTreeSet<Position>,
}

struct Scene<'a> {
    journal: &'a Journal<'a>,
    commits: &'a Commits,
    tips: BTreeMap<Ref, Option<Id>>,
    jobs: BTreeMap<usize, Notes<'a>>,
}

struct Witness<'a> {
    scene: Scene<'a>,
    histories: BTreeMap<usize, History<Id>>,
    /// The checks that each pass has just read.
    read: HashMap<Option<u32>, (Id, Verdict)>,
    broken: BTreeMap<Property, usize>,
}

/// The first event by which each property is broken.
pub(super) fn broken(
    journal: &Journal<'_>,
    course: &Course,
    commits: &Commits,
) -> BTreeMap<Property, usize> {
    let scene = Scene { journal, commits, tips: course.start.clone(), jobs: BTreeMap::new() };
    let (histories, read, broken) = Default::default();
    let mut witness = Witness { scene, histories, read, broken };
    let mut changes = course.changes.iter().peekable();
    for (index, _) in journal.events() {
        while let Some(change) = changes.next_if(|change| change.event == index) {
            witness.change(change);
        }
        witness.event(index);
    }
    witness.broken
}

impl Witness<'_> {
    fn judge(
        &mut self,
        job: usize,
        event: usize,
        show: impl FnOnce(&mut History<Id>, &InJob<'_>, &mut Findings),
    ) {
        let mut findings = Findings::default();
        let Some(history) = self.histories.get_mut(&job) else { return };
        show(history, &InJob { scene: &self.scene, job }, &mut findings);
        let is_fenced = !self.scene.jobs[&job].is_disturbed;
        for property in findings.broken() {
            if UNCONDITIONAL.contains(&property) || is_fenced && FENCED.contains(&property) {
                self.broken.entry(property).or_insert(event);
            }
        }
    }

    fn change(&mut self, change: &Change) {
        let journal = self.scene.journal;
        self.scene.tips.extend(change.updates.iter().map(|update| (update.name, update.to)));
        for job in Vec::from_iter(self.histories.keys().copied()) {
            let (mut public, mut local) = (Vec::new(), Vec::new());
            for (name, from, to) in change.moves() {
                let mut plan = Position::number(&journal.file.jobs[job].branches);
                let Some((position, _)) = plan.find(|&(_, &it)| Some(it) == name.branch()) else {
                    continue;
                };
                let moved = Moved {
                    position,
                    from: from.unwrap_or(Id::ABSENT),
                    to: to.unwrap_or(Id::ABSENT),
                };
                if matches!(name, Ref::Local(_)) { &mut local } else { &mut public }.push(moved);
            }
            let notes = self.scene.jobs.get_mut(&job).expect("it has a history");
            notes
                .bases
                .extend(public.iter().filter(|it| it.position == Position::BASE).map(|it| it.to));
            notes.is_disturbed |= change.cause == Cause::Meddler(job);
            let (row, own) =
                (notes.row, change.cause.request().filter(|it| journal.exchanges[it.0].job == job));
            self.judge(job, change.event, |history, seen, findings| match own {
                Some(_) if !local.is_empty() => history.followed(row, &local, seen, findings),
                Some((_, is_torn)) => history.moved(row, &public, is_torn, seen, findings),
                None => {
                    public.iter().for_each(|one| history.pushed(one.position, seen));
                    if !local.is_empty() {
                        history.moved_locally(seen);
                    }
                }
            });
        }
    }

    fn event(&mut self, index: usize) {
        let journal = self.scene.journal;
        let event = &journal.file.events[index];
        let job = event.of;
        if let What::Admitted(record) = &event.what {
            let base = InJob { scene: &self.scene, job }.tip(Position::BASE);
            self.scene.jobs.insert(job, Notes::new(&record.row, base));
            self.histories.insert(job, History::new(&record.row));
            return self.judge(job, index, |history, seen, _| history.admitted(seen));
        }
        let notes = self.scene.jobs.get_mut(&job).expect("its admission comes first");
        let read = self.read.remove(&event.pass);
        match (&event.what, journal.exchange(index).map(|it| it.request)) {
            (What::Cancelled | What::Answered(Answer::ReadBack { pins: None, .. }), _)
            | (What::Answered(Answer::PinsMoved), Some(Request::Follow { .. })) => {
                notes.is_excused = true
            }
            (What::Upgraded(record), _) => (notes.row, notes.is_disturbed) = (&record.row, true),
            (What::Sent(request), _) => notes.sent(request),
            (What::Answered(Answer::Checks(checks)), Some(Request::ReadChecks(commits))) => {
                let verdict =
                    commits.first().zip(checks.first()).map(|(&id, it)| (id, it.verdict(1)));
                self.read.extend(verdict.map(|verdict| (event.pass, verdict)));
            }
            (What::Answered(Answer::Facts(facts)), _) => {
                let heads = (1..).map(Position).zip(&facts.heads);
                notes
                    .merged
                    .extend(heads.filter(|(_, it)| it.state == PullState::Merged).map(|it| it.0));
            }
            (What::Wrote { record, won: true, .. }, _) => {
                match read {
                    Some((commit, Verdict::Green)) => drop(notes.passed.insert(commit)),
                    Some((commit, Verdict::Red | Verdict::Pending)) => {
                        *notes.failures.entry(commit).or_default() += 1
                    }
                    None => {}
                }
                let (before, after) = (std::mem::replace(&mut notes.row, &record.row), &record.row);
                let rewrite = match after {
                    Job::Restack(row) if row.given.is_none() => row.rewrite(),
                    _ => None,
                };
                let fresh = rewrite.filter(|&it| notes.rewrite.replace(it) != Some(it));
                self.judge(job, index, |history, seen, findings| {
                    if let Some(Rewrite { old, new }) = fresh {
                        history.pins_changed(&Request::Pin, old, findings);
                        history.pins_changed(
                            &Request::Rewrite { tips: Vec::new(), lease: None },
                            new,
                            findings,
                        );
                    }
                    history.written(before, after, seen, findings);
                    findings.require(Property::MergedIffLanded, seen.has_landed_if_recorded(after));
                });
            }
            _ => {}
        }
    }
}

impl<'a> Notes<'a> {
    fn new(row: &'a Job<Id>, base: Id) -> Self {
        let mut passed = HashSet::default();
        if let Job::Batch(Batch { slot, tested, .. }) = row {
            passed.extend(slot.and_then(|slot| slot.passed).map(|inputs| inputs.base));
            passed.extend(
                tested
                    .iter()
                    .filter(|it| it.verdict == Verdict::Green)
                    .map(|it| it.candidate.commit()),
            );
        }
        let (failures, merged, departures, versions) = Default::default();
        let (is_excused, is_disturbed, bases) = (false, false, [base].into());
        Self {
            row,
            rewrite: None,
            is_excused,
            is_disturbed,
            passed,
            failures,
            bases,
            merged,
            departures,
            versions,
        }
    }

    fn sent(&mut self, request: &Request<Id>) {
        match request {
            Request::Reconcile(versions) => {
                self.versions.extend(versions.iter().map(|it| it.position))
            }
            Request::Settle(results) => {
                for (position, result) in results {
                    let departure = match result {
                        EntryResult::Merged(_) => Departure::Merged,
                        EntryResult::Ejected(_) => Departure::Ejected,
                        EntryResult::Removed(_) => Departure::Removed,
                        EntryResult::Blocked(_) => continue,
                    };
                    self.merged.extend((departure == Departure::Merged).then_some(position));
                    self.departures.entry(*position).or_insert(departure);
                }
            }
            _ => {}
        }
    }
}

/// The scene, as one job sees it.
struct InJob<'a> {
    scene: &'a Scene<'a>,
    job: usize,
}

impl InJob<'_> {
    fn notes(&self) -> &Notes<'_> {
        &self.scene.jobs[&self.job]
    }

    fn value(&self, name: fn(usize) -> Ref, position: Position) -> Option<Id> {
        *self.scene.tips.get(&name(self.scene.journal.branch(self.job, position)))?
    }

    /// The judge would look for a merged change in the base's files, and here there are none.
    fn has_landed_if_recorded(&self, row: &Job<Id>) -> bool {
        use batch::Ending::Merged;
        use batch::Phase::{CleaningUp, Ended, Settling};
        let candidate = match row {
            Job::Merge(merge::Merge { phase: merge::Phase::Recording(candidate), .. }) => candidate,
            Job::Batch(Batch {
                phase: Settling(Merged(it)) | CleaningUp(Merged(it)) | Ended(Merged(it)),
                ..
            }) => it,
            _ => return true,
        };
        self.notes().bases.iter().any(|&base| self.contains(base, candidate.commit()))
    }
}

impl Evidence<Id> for InJob<'_> {
    fn host(&self) -> Host {
        self.scene.journal.host(self.job)
    }

    fn tip(&self, position: Position) -> Id {
        self.value(Ref::Branch, position).unwrap_or(Id::ABSENT)
    }

    fn branches(&self) -> usize {
        self.scene.journal.file.jobs[self.job].branches.len()
    }

    fn local_tip(&self, position: Position) -> Option<Id> {
        self.value(Ref::Local, position)
    }

    fn is_cancelled(&self) -> bool {
        self.notes().is_excused
    }

    fn entry(&self, position: Position) -> Option<EntryFacts<Id>> {
        let Job::Batch(row) = self.notes().row else { return None };
        let (head, departure) = (
            *row.heads.get(position.index() - 1)?,
            self.notes().departures.get(&position).copied(),
        );
        Some(EntryFacts { head, departure, withdrawn: false, landed: false })
    }

    fn versions(&self) -> usize {
        self.notes().versions.len()
    }

    fn is_merged(&self, position: Position) -> bool {
        self.notes().merged.contains(&position)
    }

    fn contains(&self, tip: Id, commit: Id) -> bool {
        self.scene.commits.contains(tip, commit)
    }

    fn parents(&self, commit: Id) -> Vec<Id> {
        self.scene.commits.all.get(&commit).map(|it| it.parents.clone()).unwrap_or_default()
    }

    fn files(&self, _: Id) -> Files {
        Files::default()
    }

    fn landing_work(&self, _: Position, _: Id, _: Id) -> Vec<Piece<Id>> {
        Vec::new()
    }

    fn layer_work(&self, _: &[Id], _: Position) -> Vec<Piece<Id>> {
        Vec::new()
    }

    fn has_parents(&self, _: Position, _: &[Position]) -> bool {
        true
    }

    fn are_in_turn(&self, _: &[Position]) -> bool {
        true
    }

    /// One failure may be a flake, and so proves nothing.
    fn is_green(&self, commit: Id) -> bool {
        self.notes().passed.contains(&commit) || self.flakes(commit) == 1
    }

    fn has_passed(&self, commit: Id, _: u64) -> bool {
        self.notes().passed.contains(&commit)
    }

    fn flakes(&self, commit: Id) -> usize {
        self.notes().failures.get(&commit).copied().unwrap_or(0)
    }
}
