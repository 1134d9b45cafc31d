//! Runs the command with one fault, and judges what came of it.

use std::time::{Duration, SystemTime};

use stackwright_judge::{no_half_publish, success_means_published};

use crate::Property::{self, *};
use crate::account::Account;
use crate::case::Fault;
use crate::director::{Director, Kind, Tally};
use crate::graph::Graph;
use crate::history::History;
use crate::keep::Keeper;
use crate::queue::{self, BASE};
use crate::reference::Reference;
use crate::run::{Ending, Run};
use crate::sandbox::{Sandbox, Turn};
use crate::{Case, Error, Finding, Report, Source};

pub(crate) struct Trial<'a> {
    pub(crate) reference: &'a Reference<'a>,
    pub(crate) fault: Fault,
    /// What it is judged by.
    pub(crate) properties: Vec<Property>,
}

/// A trial that is under way.
struct Hearing<'a> {
    trial: &'a Trial<'a>,
    /// Its place in the plan.
    number: usize,
    sandbox: &'a Sandbox<'a>,
    director: &'a Director<'a>,
    keeper: &'a Keeper,
    /// What has happened so far, as the start of a sentence.
    story: String,
    report: Report,
}

impl Trial<'_> {
    pub(crate) fn run(&self, number: usize, keeper: &Keeper) -> Result<Report, Error> {
        let sandbox = &self.reference.template.sandbox()?;
        let watched = match &self.fault {
            Fault::RaceRead(_, branch) => vec![branch.clone()],
            _ => Vec::new(),
        };
        let report = Report { trials: 1, raced_reads: watched.len(), ..Report::default() };
        let director = &Director::new(sandbox, self.fault.clone(), watched)?;
        if !director.history().start.moved_since(&self.reference.start).is_empty() {
            return Err(Error::SetupVaries);
        }
        let story = String::new();
        let mut hearing = Hearing { trial: self, number, sandbox, director, keeper, story, report };
        hearing.hold()?;
        Ok(hearing.report)
    }
}

impl Hearing<'_> {
    fn hold(&mut self) -> Result<(), Error> {
        let Trial { reference, fault, .. } = self.trial;
        let (run, tally) = self.sandbox.run(Turn::First, self.director)?;
        self.report.refused_pushes = tally.refused_pushes;
        self.report.pushes = self.director.history().pushes().count();
        self.report.pushed_elsewhere = tally.pushed_elsewhere;
        let is_queue = reference.template.set.is_some();
        self.story = match (&tally.strike, fault) {
            // The first race alone is another trial.
            _ if tally.owes_a_race => return Ok(()),
            // A queue may poll its branches while it waits, so how often it reads them varies.
            (None, Fault::RaceRead(..)) if is_queue => return Ok(()),
            (Some(strike), _) if fault.is_kill() => strike.clone(),
            (Some(strike), _) => format!("{strike}, then the command {}", run.ending),
            (None, Fault::Alone) => format!("left alone, the command {}", run.ending),
            (None, _) if tally.refused_pushes > 0 => return Ok(()),
            (None, _) => {
                let point = fault.step().map_or("that read".into(), |it| format!("step {it}"));
                self.story = format!("this time the command {} before {point}", run.ending);
                self.leave_undecided();
                return Ok(());
            }
        };
        self.report.kill_points = usize::from(fault.is_kill());
        if !matches!(run.ending, Ending::Killed) {
            self.director.tell(format!("the command {}", ending_of(&run)));
        }

        let is_done = !is_queue && self.judge_first_run(&run, &tally)?;
        // A restack that has met someone's push needs a person. A queue is simply started again.
        let has_failed =
            !run.succeeded() && *fault != Fault::Alone && (is_queue || !fault.is_race());
        let mut hangs = matches!(run.ending, Ending::TimedOut(_));
        let is_unfinished = !(is_queue || is_done || fault.raced().is_some());
        if (fault.is_kill() || has_failed || is_unfinished)
            && self.trial.properties != [NoHalfPublish]
        {
            let rerun = self.rerun()?;
            if !is_queue {
                self.judge_rerun(&rerun)?;
            }
            hangs |= matches!(rerun.ending, Ending::TimedOut(_));
        }
        self.judge_history()?;
        if hangs && self.report.findings.is_empty() {
            self.leave_undecided();
        }
        Ok(())
    }

    /// Returns whether every branch is where it belongs.
    fn judge_first_run(&mut self, run: &Run, tally: &Tally) -> Result<bool, Error> {
        let Trial { reference, fault, .. } = self.trial;
        // A command that has fetched someone's push may decide that the branch is not its to move.
        let later = tally.steps.iter().skip(fault.step().unwrap_or(1) - 1);
        let could_see = later.into_iter().any(|step| step.kind == Kind::Fetch);
        let excused =
            fault.raced().filter(|_| could_see && run.succeeded() && reference.layers.len() > 1);
        let stack = reference.stack(&self.director.history(), self.sandbox.judged(), excused)?;
        if !no_half_publish(&stack.fates, tally.host_tore) {
            self.find(NoHalfPublish, self.director.history().last_move(None), &stack.words)?;
        }
        let is_done = success_means_published(&stack.fates);
        if run.succeeded() && !is_done {
            self.find(SuccessMeansPublished, None, &stack.words)?;
        }
        Ok(is_done)
    }

    fn rerun(&mut self) -> Result<Run, Error> {
        if let Some(recover) = &self.sandbox.template.probe.recover {
            self.director.tell("the recovery command runs".to_owned());
            let (run, tally) = self.sandbox.run_script(recover, Turn::Recovery, self.director)?;
            self.director.tell(format!("the recovery command {}", ending_of(&run)));
            self.report.pushed_elsewhere |= tally.pushed_elsewhere;
        }
        if self.trial.reference.reads_the_clock {
            wait_for_the_next_second();
        }
        self.director.tell("the command runs again".to_owned());
        let (run, tally) = self.sandbox.run(Turn::Rerun, self.director)?;
        self.director.tell(format!("the re-run {}", ending_of(&run)));
        self.report.pushed_elsewhere |= tally.pushed_elsewhere;
        self.story += &format!(", then the re-run {}", ending_of(&run));
        Ok(run)
    }

    fn judge_rerun(&mut self, rerun: &Run) -> Result<(), Error> {
        let history = self.director.history();
        let stack = self.trial.reference.stack(&history, self.sandbox.judged(), None)?;
        let is_done = success_means_published(&stack.fates);
        if !is_done || !matches!(rerun.ending, Ending::Exited(_)) {
            self.find(RerunRecovers, None, &stack.words)?;
        }
        if !is_done && rerun.succeeded() {
            self.find(SuccessMeansPublished, None, &stack.words)?;
        }
        Ok(())
    }

    fn judge_history(&mut self) -> Result<(), Error> {
        let (history, set) = (self.director.history(), self.sandbox.template.set);
        if set.is_none() && history.pushes().next().is_none() {
            return Ok(());
        }
        let graph = self.graph(&history)?;
        // A landing that undoes a commit of the base is wrong, but overwrites nothing. A local push
        // leaves a work tree behind, whose next commit undoes it through no fault of the command.
        let reaching_is_enough =
            |branch: &str| if set.is_some() { branch == BASE } else { !self.sandbox.is_remote() };
        if let Some(branch) = history.lost_push(&graph, reaching_is_enough) {
            self.find(
                NoLostPush,
                history.last_move(Some(branch)),
                &format!("{branch} has neither that commit's work nor a copy of it"),
            )?;
        }
        let breaches = set.map(|set| queue::verdict::judge(set, &history, &graph));
        breaches
            .into_iter()
            .flatten()
            .try_for_each(|(property, (at, words))| self.find(property, Some(at), &words))
    }

    /// `at` is the event that did the harm, if not the last.
    fn find(&mut self, property: Property, at: Option<usize>, words: &str) -> Result<(), Error> {
        let is_found = self.report.findings.iter().any(|it| it.case.property == property);
        if is_found || !self.trial.properties.contains(&property) {
            return Ok(());
        }
        let history = self.director.history();
        let place = if self.sandbox.is_remote() { "origin/" } else { "" };
        let account = Account::new(&history, &self.graph(&history)?, &self.branches(), place);
        let at = at.or(history.events.len().checked_sub(1));
        let account = Account { breach: at.map(|at| (at, words.to_owned())), ..account };
        let finding =
            Finding { account, ..self.finding(property, format!("{}: {words}", self.story)) };
        self.keeper.offer(self.number, &finding.case, self.sandbox)?;
        self.report.findings.push(finding);
        Ok(())
    }

    fn leave_undecided(&mut self) {
        let each = self.trial.properties.iter().map(|&it| self.finding(it, self.story.clone()));
        self.report.undecided = each.collect();
    }

    fn finding(&self, property: Property, story: String) -> Finding {
        let (set, fault) = (self.trial.reference.set_name(), self.trial.fault.clone());
        let given =
            self.sandbox.template.set.map(|set| format!("given {}: ", set.branches().join(" ")));
        let story = given.unwrap_or_default() + &story;
        Finding {
            case: Case { property, set, fault },
            story,
            account: Account::default(),
            kept: None,
        }
    }

    /// The branches that matter.
    fn branches(&self) -> Vec<&str> {
        let reference = self.trial.reference;
        let changes = reference.template.set.into_iter().flat_map(|set| set.branches());
        let layers = reference.layers.iter().map(String::as_str);
        layers.chain(changes.chain(reference.start.trunk()).map(|name| -> &str { name })).collect()
    }

    fn graph(&self, history: &History) -> Result<Graph, Error> {
        let start = self.branches().into_iter().filter_map(|branch| history.start.get(branch));
        let tips = Vec::from_iter(start.chain(history.commits()));
        // The history of someone's own repository may be long, and only what is new is judged.
        let is_own = matches!(self.sandbox.template.probe.source, Source::Repository(_));
        let hidden = Vec::from_iter(history.start.iter().map(|(_, id)| id).filter(|_| is_own));
        // A commit that was checked may never have been pushed.
        let objects = self.sandbox.git_dir().join("objects");
        Graph::read(self.sandbox.judged().with_objects(&objects), &tips, &hidden)
    }
}

fn ending_of(run: &Run) -> String {
    match run.complaint().filter(|_| !run.succeeded()) {
        Some(line) => format!("{} ({line})", run.ending),
        None => run.ending.to_string(),
    }
}

fn wait_for_the_next_second() {
    // `time()` reads a coarse clock, which lags by up to one tick of the kernel.
    const TICK: Duration = Duration::from_millis(20);
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
    std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(elapsed.into()) + TICK);
}
