//! A repository, a forge and a clock that have only what a queue of independent changes needs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::task::Poll;

use fastrand::Rng;
use foldhash::HashMap;
use stackwright_core::{
    Checks, EntryResult, Member, Method, Millis, Plan, Position, PullState, Report, Status,
};
use stackwright_node::{
    Arranged, Arrangement, Built, Clock, CommitId, Forge, Git, JobSpec, Known, LongLived, Marker,
    Notice, Obstacle, Placement, PortError, Prefixes, Pull, RefUpdate, Side, Theirs, Timer,
    Transacted, branch_ref,
};

use super::{Forecast, Tally};

pub(super) const BASE: &str = "main";

type Answered<T> = Result<T, PortError>;

struct Commit {
    parent: usize,
    is_bad: bool,
    /// What a marker says.
    text: String,
    /// When each attempt at its check ends, and how.
    runs: BTreeMap<u32, (Millis, Status)>,
}

pub(super) struct World {
    pub(super) now: Cell<Millis>,
    wakeups: Cell<u64>,
    check_time: Millis,
    flaky: f64,
    dice: RefCell<Rng>,
    /// A commit's id is its index.
    commits: RefCell<Vec<Commit>>,
    /// The commit that each head became on each parent, at each time.
    staged: RefCell<HashMap<(CommitId, CommitId, Millis), CommitId>>,
    refs: RefCell<BTreeMap<String, CommitId>>,
    /// When checks are going to end.
    results: RefCell<BTreeSet<Millis>>,
    /// When each branch that is in the queue joined it, and whether it is bad.
    waiting: RefCell<HashMap<String, (Millis, bool)>>,
    tally: RefCell<Tally>,
}

fn id(index: usize) -> CommitId {
    let mut bytes = [0; 20];
    bytes[..8].copy_from_slice(&(index as u64).to_le_bytes());
    CommitId::from_bytes(bytes)
}

fn index(commit: CommitId) -> usize {
    commit.as_bytes().first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes) as usize)
}

fn unneeded<T>() -> Answered<T> {
    Err(PortError::new("a forecast runs only the queue"))
}

impl World {
    pub(super) fn new(forecast: &Forecast, dice: Rng) -> Self {
        let (now, wakeups, commits, staged, refs, results, waiting, tally) = Default::default();
        let (check_time, flaky) = (forecast.check_time.as_millis() as Millis, forecast.flaky);
        let dice = RefCell::new(dice);
        let world = Self {
            now,
            wakeups,
            check_time,
            flaky,
            dice,
            commits,
            staged,
            refs,
            results,
            waiting,
            tally,
        };
        world.refs.borrow_mut().insert(branch_ref(BASE), world.commit(0, false, ""));
        world
    }

    fn commit(&self, parent: usize, is_bad: bool, text: &str) -> CommitId {
        let mut commits = self.commits.borrow_mut();
        commits.push(Commit { parent, is_bad, text: text.into(), runs: BTreeMap::new() });
        id(commits.len() - 1)
    }

    /// Makes a branch that is about to be queued.
    pub(super) fn propose(&self, branch: &str, is_bad: bool) -> CommitId {
        let head = self.commit(0, is_bad, "");
        self.refs.borrow_mut().insert(branch_ref(branch), head);
        self.waiting.borrow_mut().insert(branch.to_owned(), (self.now.get(), is_bad));
        head
    }

    /// When the next check ends.
    pub(super) fn next_result(&self) -> Option<Millis> {
        self.results.borrow().range(self.now.get() + 1..).next().copied()
    }

    pub(super) fn add_to(&self, total: &mut Tally) -> Answered<()> {
        let Tally { waits, checks, good_ejected } = self.tally.take();
        waits.into_iter().for_each(|(wait, count)| *total.waits.entry(wait).or_default() += count);
        (total.checks, total.good_ejected) =
            (total.checks + checks, total.good_ejected + good_ejected);
        match self.waiting.borrow().len() {
            0 => Ok(()),
            left => Err(PortError::new(format!("{left} changes never left the queue"))),
        }
    }
}

impl Clock for World {
    fn now(&self) -> Millis {
        self.now.get()
    }

    fn nonce(&self) -> u64 {
        self.commits.borrow().len() as u64
    }
}

impl Timer for &World {
    fn uptime(&self) -> Millis {
        self.now.get()
    }

    fn wakeups(&self) -> u64 {
        self.wakeups.get()
    }

    fn wake(&self) {
        self.wakeups.set(self.wakeups.get() + 1);
    }

    fn is_stopped(&self) -> bool {
        false
    }

    /// Every arrival and every result is a wake-up, so there is nothing to poll for.
    async fn wait(&self, heard: u64, _limit: Millis) {
        poll_fn(|_| if self.wakeups.get() > heard { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Only a failure is followed by a sleep, and that ends the forecast.
    async fn sleep(&self, _limit: Millis) {}
}

impl Forge for &World {
    async fn may_rewrite(&self, _: &JobSpec) -> Answered<bool> {
        unneeded()
    }

    async fn may_merge(&self, _: &JobSpec) -> Answered<bool> {
        unneeded()
    }

    async fn rules(&self, _: &JobSpec) -> Answered<u64> {
        Ok(1)
    }

    async fn pulls(&self, branches: &[String]) -> Answered<Vec<Pull>> {
        let (state, writable, leads) = (PullState::Open, false, false);
        let pull =
            |_| Pull { state, target: None, writable, leads, is_asking: true, queueable: true };
        Ok(branches.iter().map(pull).collect())
    }

    async fn start_checks(
        &self,
        _: &JobSpec,
        _: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Answered<()> {
        let Commit { is_bad, runs, .. } = &mut self.commits.borrow_mut()[index(commit)];
        // As on a real forge, a job that asks about a commit does not get an earlier job's result.
        if attempt == 1 {
            runs.clear();
        }
        runs.entry(attempt).or_insert_with(|| {
            let (ends, fails) =
                (self.now.get() + self.check_time, self.dice.borrow_mut().f64() < self.flaky);
            self.results.borrow_mut().insert(ends);
            self.tally.borrow_mut().checks += 1;
            (ends, if *is_bad || fails { Status::Failed } else { Status::Passed })
        });
        Ok(())
    }

    async fn checks(&self, _: &JobSpec, commit: CommitId) -> Answered<Checks> {
        let report = |(&attempt, &(ends, result))| {
            let status = if ends <= self.now.get() { result } else { Status::Running };
            Report { check: 0, attempt, status }
        };
        Ok(Checks {
            required: 1,
            reports: self.commits.borrow()[index(commit)].runs.iter().map(report).collect(),
        })
    }

    async fn notify(&self, Notice { branch, result, .. }: Notice<'_>) -> Answered<()> {
        let (mut tally, mut waiting) = (self.tally.borrow_mut(), self.waiting.borrow_mut());
        match (result, waiting.get(branch)) {
            (EntryResult::Blocked(_), _) => return Ok(()),
            (EntryResult::Merged(_), Some((since, false))) => {
                *tally.waits.entry(self.now.get() - since).or_default() += 1
            }
            (EntryResult::Ejected(_), Some((_, is_bad))) => {
                tally.good_ejected += usize::from(!is_bad)
            }
            _ => return Err(PortError::new(format!("{branch} has wrongly ended as {result:?}"))),
        }
        waiting.remove(branch);
        Ok(())
    }
}

impl Git for &World {
    async fn read(&self, _: Side<'_>, names: &[String]) -> Answered<Vec<Option<CommitId>>> {
        Ok(names.iter().map(|name| self.refs.borrow().get(name).copied()).collect())
    }

    async fn list(&self, _: Side<'_>, prefix: &str) -> Answered<Vec<(String, CommitId)>> {
        let refs = self.refs.borrow();
        let under =
            refs.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
        Ok(under.map(|(name, &tip)| (name.clone(), tip)).collect())
    }

    async fn transact(&self, _: Side<'_>, updates: &[RefUpdate], _: &str) -> Answered<Transacted> {
        let mut refs = self.refs.borrow_mut();
        let actual = Vec::from_iter(updates.iter().map(|it| refs.get(&it.name).copied()));
        if let Some(stale) = Transacted::if_stale(updates, &actual) {
            return Ok(stale);
        }
        for RefUpdate { name, target, .. } in updates {
            let new = target.applied_to(refs.remove(name));
            refs.extend(new.map(|new| (name.clone(), new)));
        }
        Ok(Transacted::Applied)
    }

    async fn recover(&self) -> Answered<()> {
        Ok(())
    }

    async fn stage(
        &self,
        _: &Plan,
        mut tip: CommitId,
        members: &[Member<CommitId>],
        _: Method,
        when: Millis,
    ) -> Answered<Prefixes> {
        let stage = |Member { head, .. }: &Member<_>| {
            let is_bad = [tip, *head].iter().any(|&it| self.commits.borrow()[index(it)].is_bad);
            let mut staged = self.staged.borrow_mut();
            tip = *staged
                .entry((*head, tip, when))
                .or_insert_with(|| self.commit(index(tip), is_bad, ""));
            Some(tip)
        };
        Ok(Ok(members.iter().map(stage).collect()))
    }

    async fn contains(&self, tip: CommitId, commit: CommitId) -> Answered<bool> {
        let mut at = index(tip);
        while at > index(commit) {
            at = self.commits.borrow()[at].parent;
        }
        Ok(at == index(commit))
    }

    async fn write_marker(
        &self,
        marker: &Marker,
        _: Option<CommitId>,
        _: Millis,
    ) -> Answered<CommitId> {
        Ok(self.commit(0, false, &marker.text()))
    }

    async fn read_marker(&self, marker: CommitId) -> Answered<String> {
        Ok(self.commits.borrow()[index(marker)].text.clone())
    }

    async fn own_names(&self, names: &[String]) -> Answered<Vec<String>> {
        Ok(names.to_vec())
    }

    async fn objection(&self, _: &[RefUpdate]) -> Answered<Option<String>> {
        Ok(None)
    }

    async fn restack(&self, _: &Plan, _: &[CommitId], _: Millis) -> Answered<Built> {
        unneeded()
    }

    async fn arrange(
        &self,
        _: &Arrangement,
        _: Millis,
        _: bool,
    ) -> Answered<Result<Arranged, Obstacle>> {
        unneeded()
    }

    async fn rehearse(&self, _: &Plan, _: &[CommitId], _: &[Marker], _: Millis) -> Answered<Built> {
        unneeded()
    }

    async fn place(
        &self,
        _: (&str, CommitId),
        _: &[Known],
        _: &LongLived,
    ) -> Answered<Vec<Option<Placement>>> {
        unneeded()
    }

    async fn keep(&self, _: &[CommitId], _: &str) -> Answered<()> {
        unneeded()
    }

    async fn outdated(&self, _: &Plan, _: &[CommitId]) -> Answered<Option<(Position, CommitId)>> {
        unneeded()
    }

    async fn reverses(
        &self,
        _: (&str, CommitId),
        _: (&str, CommitId),
        _: &Theirs,
    ) -> Answered<bool> {
        unneeded()
    }

    async fn has_held(&self, _: &str, _: CommitId) -> Answered<bool> {
        unneeded()
    }
}
