//! Counts a command's steps as they come, lets a fault strike one, and keeps the history.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, MutexGuard};

use crate::case::Fault;
use crate::history::{Event, History, Mover, Outcome};
use crate::probe::MAX_STEPS;
use crate::queue::HEADS;
use crate::readers::Readers;
use crate::run::{Order, Switch, lock};
use crate::sandbox::Sandbox;
use crate::step::Change;
use crate::{Error, push};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// To a local ref.
    Change,
    /// Or any other reading of the remote.
    Fetch,
    Push,
    Check,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) kind: Kind,
    pub(crate) words: String,
    /// What a push asks to update.
    pub(crate) refs: Vec<String>,
}

/// What becomes of a connection or a check.
pub(crate) enum Admission {
    /// It goes ahead, with this number.
    Step(usize),
    Refused,
    /// The command is dead.
    Dropped,
}

/// What one run did, and what was done to it.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) steps: Vec<Step>,
    /// How often each watched branch was read.
    pub(crate) reads: BTreeMap<String, usize>,
    /// The fault in words, once it has struck.
    pub(crate) strike: Option<String>,
    pub(crate) refused_pushes: usize,
    /// Of two races, only the first has been run.
    pub(crate) owes_a_race: bool,
    /// The remote applied only part of a push.
    pub(crate) host_tore: bool,
    /// The command pushed to a remote that is not judged.
    pub(crate) pushed_elsewhere: bool,
}

pub(crate) struct Director<'a> {
    sandbox: &'a Sandbox<'a>,
    pub(crate) switch: Switch,
    /// The branches whose reads are counted.
    pub(crate) watched: Vec<String>,
    state: Mutex<State>,
    failure: Mutex<Option<Error>>,
}

struct State {
    fault: Fault,
    tally: Tally,
    history: History,
    readers: Readers,
    is_dead: bool,
    has_flaked: bool,
}

impl<'a> Director<'a> {
    /// The fault strikes the first run only.
    pub(crate) fn new(
        sandbox: &'a Sandbox,
        fault: Fault,
        watched: Vec<String>,
    ) -> Result<Self, Error> {
        let (tally, history) = (Tally::default(), sandbox.history()?);
        let readers = Readers::default();
        let state =
            Mutex::new(State { fault, tally, history, readers, is_dead: false, has_flaked: false });
        Ok(Self { sandbox, switch: Switch::default(), watched, state, failure: Mutex::default() })
    }

    /// Takes in what a run has left, and gets ready for another.
    pub(crate) fn finish(&self) -> Result<Tally, Error> {
        lock(&self.failure).take().map_or(Ok(()), Err)?;
        let mut state = self.state();
        self.look(&mut state, Mover::Command)?;
        let fault = std::mem::replace(&mut state.fault, Fault::Alone);
        if let Some(branch) =
            fault.raced().filter(|_| fault.is_kill() && state.tally.strike.is_some())
        {
            self.race(&mut state, branch, "while it was down")?;
        }
        state.is_dead = false;
        Ok(std::mem::take(&mut state.tally))
    }

    pub(crate) fn history(&self) -> History {
        self.state().history.clone()
    }

    pub(crate) fn tell(&self, text: String) {
        self.state().history.events.push(Event::Told(text));
    }

    /// Ends the run, because the probe itself cannot go on.
    pub(crate) fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.switch.pull();
    }

    /// The tracer has stopped a process. `step` is the change in words, if it is a step.
    pub(crate) fn change(&self, change: &Change, step: Option<String>) -> Result<Order, Error> {
        let read = self.watched.iter().filter(|it| change.reads(it, self.sandbox.git_dir()));
        for branch in read {
            let mut state = self.state();
            if self.sandbox.template.set.is_some() && !state.readers.is_at_rest(change, branch) {
                continue;
            }
            let count = state.tally.reads.entry(branch.clone()).or_default();
            *count += 1;
            let count = *count;
            if state.fault == Fault::RaceRead(count, branch.clone()) {
                self.race(&mut state, branch, &format!("before read {count} of it"))?;
            }
        }
        let Some(words) = step else { return Ok(Order::Proceed) };
        let mut state = self.state();
        Ok(match self.begin(&mut state, Kind::Change, words)? {
            Admission::Step(number) if self.strikes_after(&mut state, number) => Order::KillAfter,
            Admission::Step(_) | Admission::Refused => Order::Proceed,
            Admission::Dropped => Order::KillBefore,
        })
    }

    /// The command has connected to the remote.
    pub(crate) fn admit(&self, kind: Kind) -> Admission {
        let mut state = self.state();
        let words = if kind == Kind::Push { "push" } else { "fetch" };
        let admission = self.begin(&mut state, kind, words.to_owned());
        if let Ok(Admission::Step(number)) = admission {
            let verb = if kind == Kind::Push { "starts a push to" } else { "reads" };
            let text = format!("the command {verb} origin (step {number})");
            state.history.events.push(Event::Told(text));
        }
        self.or_fail(admission).unwrap_or(Admission::Dropped)
    }

    /// A push has said which refs it updates. `apply` is given how many of them to pass on, and a
    /// ref to refuse, or an empty name for all. Returns as much of its reply as the command gets.
    pub(crate) fn receive(
        &self,
        number: usize,
        refs: Vec<String>,
        apply: impl FnOnce(usize, Option<&str>) -> io::Result<Vec<u8>>,
    ) -> io::Result<Vec<u8>> {
        let mut state = self.state();
        if state.is_dead {
            return Ok(Vec::new());
        }
        let total = refs.len();
        state.tally.steps[number - 1] = Step { kind: Kind::Push, words: push_words(&refs), refs };
        let (fault, step) = (state.fault.clone(), state.name(number));
        let (mut count, mut refused) = (total, None);
        match &fault {
            Fault::RaceDuring(at, branch) if *at == number => {
                let raced = self.race(&mut state, branch, &format!("during {step}"));
                self.or_fail(raced);
            }
            Fault::Refuse(at, None) if *at == number => {
                state.strike("refusal", format!("the remote refused {step}"));
                refused = Some(String::new());
            }
            Fault::Refuse(at, Some(branch)) if *at <= number => {
                if *at == number {
                    state.strike("refusal", format!("the remote refused {branch} from {step} on"));
                }
                refused = Some(format!("refs/heads/{branch}"));
            }
            Fault::Cut(at, applied, _) if *at == number => count = total.min(*applied),
            _ => {}
        }

        let reply = if count == 0 { Ok(Vec::new()) } else { apply(count, refused.as_deref()) };
        let looked = self.look(&mut state, Mover::Command);
        self.or_fail(looked);
        match &fault {
            Fault::Cut(at, _, raced) if *at == number => {
                state.tally.host_tore = (1..total).contains(&count);
                if count == total {
                    state.strike("lost reply", format!("the reply to {step} was lost"));
                } else {
                    let words =
                        format!("the remote died in {step} after {count} of {total} updates");
                    state.strike("remote's crash", words);
                }
                if let Some(branch) = raced {
                    let raced = self.race(&mut state, branch, "just then");
                    self.or_fail(raced);
                }
                Ok(Vec::new())
            }
            _ if self.strikes_after(&mut state, number) => {
                self.kill(&mut state);
                Ok(Vec::new())
            }
            _ => reply,
        }
    }

    /// The check program has been given a commit.
    pub(crate) fn check(&self, commit: &str, tree: &str, is_red: bool, is_flaky: bool) -> Outcome {
        let mut state = self.state();
        if state.is_dead {
            return Outcome::Died;
        }
        // Only the server moves a remote's branches, and it looks after each push.
        let looked = match self.sandbox.is_remote() {
            true => Ok(()),
            false => self.look(&mut state, Mover::Command),
        };
        let admission = looked.and_then(|()| self.begin(&mut state, Kind::Check, "check".into()));
        let outcome = match self.or_fail(admission) {
            Some(Admission::Step(_)) if is_red => Outcome::Failed,
            Some(Admission::Step(_)) if is_flaky && !state.has_flaked => Outcome::Flaked,
            Some(Admission::Step(_)) => Outcome::Passed,
            Some(Admission::Refused | Admission::Dropped) | None => Outcome::Died,
        };
        state.has_flaked |= outcome == Outcome::Flaked;
        let (step, commit, tree) = (state.tally.steps.len(), commit.into(), tree.into());
        state.history.events.push(Event::Checked { step, commit, tree, outcome });
        outcome
    }

    /// Counts a step, and applies a fault that comes before it.
    fn begin(&self, state: &mut State, kind: Kind, words: String) -> Result<Admission, Error> {
        if state.is_dead {
            return Ok(Admission::Dropped);
        }
        state.tally.steps.push(Step { kind, words, refs: Vec::new() });
        let number = state.tally.steps.len();
        if number > MAX_STEPS {
            return Err(Error::TooManySteps);
        }
        let is_like_it = |at: usize| state.tally.steps[at - 1].kind == kind;
        let is_owed = state.tally.owes_a_race && state.fault.step().is_some_and(is_like_it);
        if state.fault.step() != Some(number) && !is_owed {
            return Ok(Admission::Step(number));
        }
        // A check takes time, so what comes before its result comes during it.
        let step = state.name(number);
        let when =
            if kind == Kind::Check { format!("during {step}") } else { format!("before {step}") };
        match (state.fault.clone(), kind) {
            (Fault::KillBefore(..), _) => {
                self.look(state, Mover::Command)?;
                state.strike("kill", format!("killed {when}"));
                self.kill(state);
            }
            (Fault::Race(_, branch), _) => self.race(state, &branch, &when)?,
            (Fault::RaceTwice(_, branch), _) => {
                state.tally.owes_a_race = !is_owed;
                self.race(state, &branch, &when)?;
            }
            (Fault::Refuse(_, None), Kind::Fetch) => {
                state.strike("refusal", format!("the remote refused {step}"));
                return Ok(Admission::Refused);
            }
            (Fault::Refuse(_, None), Kind::Check) => {
                state.strike("check's crash", format!("the check of step {number} was killed"));
                return Ok(Admission::Refused);
            }
            _ => {}
        }
        Ok(if state.is_dead { Admission::Dropped } else { Admission::Step(number) })
    }

    fn strikes_after(&self, state: &mut State, number: usize) -> bool {
        let strikes = matches!(state.fault, Fault::KillAfter(at, _) if at == number);
        if strikes {
            state.strike("kill", format!("killed after {}", state.name(number)));
        }
        strikes
    }

    fn kill(&self, state: &mut State) {
        state.is_dead = true;
        self.switch.pull();
    }

    /// If locks keep every push out and nothing else has struck, there is nothing to learn from the rest of the run.
    fn race(&self, state: &mut State, target: &str, when: &str) -> Result<(), Error> {
        let set = self.sandbox.template.set;
        let (branches, whom) = match set {
            Some(set) if target == HEADS => (set.branches(), "each head"),
            _ => (vec![target], target),
        };
        self.look(state, Mover::Command)?;
        let updates_files = set.is_some() && !self.sandbox.is_remote();
        let mut is_accepted = false;
        for branch in branches {
            let first_tip = state.history.start.get(branch);
            let first_tip = first_tip.ok_or_else(|| Error::NoSuchLayer(branch.into()))?;
            let is_second = state.history.pushes().any(|(earlier, _)| earlier == branch);
            let again = if is_second { "-again" } else { "" };
            let file = match set {
                Some(_) => format!("pushed-to-{branch}{again}"),
                None => format!("stackwright-probe-push{again}.txt"),
            };
            match push::push(self.sandbox.judged(), branch, first_tip, &file, updates_files)? {
                true => is_accepted = true,
                false => state.tally.refused_pushes += 1,
            }
        }
        if !is_accepted {
            if state.tally.strike.is_none() {
                self.kill(state);
            }
            return Ok(());
        }
        state.strike("race", format!("a commit was pushed to {whom} {when}"));
        self.look(state, Mover::Someone)
    }

    fn look(&self, state: &mut State, by: Mover) -> Result<(), Error> {
        state.history.look(self.sandbox.judged(), by)
    }

    fn or_fail<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.fail(error)).ok()
    }

    pub(crate) fn note_a_push_elsewhere(&self) {
        self.state().tally.pushed_elsewhere = true;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn name(&self, number: usize) -> String {
        format!("step {number} ({})", self.tally.steps[number - 1].words)
    }

    fn strike(&mut self, kind: &'static str, words: String) {
        self.tally.strike = Some(match self.tally.strike.take() {
            Some(first) => format!("{first}, and {words}"),
            None => words.clone(),
        });
        self.history.events.push(Event::Fault(kind, words));
    }
}

/// Other refs are only counted, since a tool's own may have a random name.
fn push_words(refs: &[String]) -> String {
    let mut names = Vec::from_iter(refs.iter().filter_map(|it| it.strip_prefix("refs/heads/")));
    let others = match refs.len() - names.len() {
        0 => None,
        1 => Some("1 ref that is no branch".to_owned()),
        count => Some(format!("{count} refs that are no branches")),
    };
    names.extend(others.as_deref());
    format!("push {}", names.join(", "))
}
