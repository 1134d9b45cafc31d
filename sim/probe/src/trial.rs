//! Runs the command with one fault, and judges the result against the reference run.

use std::time::{Duration, SystemTime};

use crate::branches::{Shape, Tips};
use crate::probe::MAX_STEPS;
use crate::sandbox::{Ending, Order, Run, Sandbox, Template, Turn};
use crate::{Case, Error, Finding, Moment, Report, push};

/// One fault. A kill answers two cases.
pub(crate) enum Trial<'a> {
    Kill(Moment),
    Push { step: usize, layer: &'a str },
}

/// What the command does when it is left alone.
pub(crate) struct Reference<'a> {
    template: &'a Template<'a>,
    start: Tips,
    result: Shape,
    /// The command dates its commits by the clock, whatever `GIT_COMMITTER_DATE` says.
    reads_the_clock: bool,
    pub(crate) layers: Vec<String>,
    pub(crate) steps: Vec<String>,
}

impl<'a> Reference<'a> {
    pub(crate) fn record(template: &'a Template<'a>) -> Result<Self, Error> {
        let sandbox = template.sandbox()?;
        let start = Tips::read(sandbox.git())?;
        let mut steps = Vec::new();
        let run = sandbox.run(Turn::First, |number, step| {
            steps.push(step);
            if number > MAX_STEPS { Err(Error::TooManySteps) } else { Ok(Order::Proceed) }
        })?;
        let output = run.quoted_output();
        if !run.succeeded() {
            return Err(Error::ReferenceFailed { ending: run.ending.to_string(), output });
        }
        let end = Tips::read(sandbox.git())?;
        let layers = end.moved_since(&start);
        if layers.is_empty() {
            return Err(Error::NothingMoved { output });
        }
        if steps.is_empty() {
            return Err(Error::NoSteps);
        }
        let ending = "left a history that git cannot read".to_owned();
        let result = end.shape_since(&start, sandbox.git())?;
        let result = result.ok_or(Error::ReferenceFailed { ending, output })?;
        let dates = ["for-each-ref", "--format=%(committerdate:unix)", "refs/heads"];
        let given_date = template.date(Turn::First).to_string();
        let reads_the_clock = !sandbox.git().text(&dates)?.lines().any(|date| date == given_date);
        Ok(Self { template, start, result, reads_the_clock, layers, steps })
    }

    pub(crate) fn try_out(&self, trial: &Trial) -> Result<Report, Error> {
        let sandbox = self.template.sandbox()?;
        if self.template.has_setup()
            && !Tips::read(sandbox.git())?.moved_since(&self.start).is_empty()
        {
            return Err(Error::SetupVaries);
        }
        match *trial {
            Trial::Kill(moment) => self.kill(&sandbox, moment),
            Trial::Push { step, layer } => self.race(&sandbox, step, layer),
        }
    }

    fn kill(&self, sandbox: &Sandbox, moment: Moment) -> Result<Report, Error> {
        let mut fault = String::new();
        let run = sandbox.run(Turn::First, |number, step| {
            if number != moment.step() {
                return Ok(Order::Proceed);
            }
            fault = format!("killed {} step {number} ({step})", moment.side());
            Ok(match moment {
                Moment::Before(_) => Order::KillBefore,
                Moment::After(_) => Order::KillAfter,
            })
        })?;
        if !matches!(run.ending, Ending::Killed) {
            return Ok(unreached([Case::Torn(moment), Case::Unrecovered(moment)], &run));
        }
        let mut report = Report { kill_points: 1, ..Report::default() };
        if let Stack::Torn(state) = self.stack(sandbox)? {
            let story = format!("{fault}: {state}");
            report.findings.push(Finding { case: Case::Torn(moment), story });
        }

        if self.reads_the_clock {
            wait_for_the_next_second();
        }
        let rerun = sandbox.run(Turn::Rerun, |_, _| Ok(Order::Proceed))?;
        let state = match (self.stack(sandbox)?, rerun.ending) {
            (Stack::Restacked, Ending::Exited(_)) => return Ok(report),
            (Stack::Restacked, Ending::Killed | Ending::TimedOut(_)) => "all moved".to_owned(),
            (Stack::Untouched, _) => "no branch moved".to_owned(),
            (Stack::Torn(state), _) => state,
        };
        let complaint = rerun.complaint().filter(|_| !rerun.succeeded());
        let complaint = complaint.map(|line| format!(" ({line})")).unwrap_or_default();
        let story = format!("{fault}, then the re-run {}{complaint}: {state}", rerun.ending);
        report.findings.push(Finding { case: Case::Unrecovered(moment), story });
        Ok(report)
    }

    fn race(&self, sandbox: &Sandbox, step: usize, layer: &str) -> Result<Report, Error> {
        let first_tip = self.start.get(layer).ok_or_else(|| Error::NoSuchLayer(layer.into()))?;
        let mut fault = None;
        let run = sandbox.run(Turn::First, |number, words| {
            if number == step {
                if !push::push(sandbox.git(), layer, first_tip)? {
                    return Ok(Order::KillBefore);
                }
                fault =
                    Some(format!("a commit was pushed to {layer} before step {step} ({words})"));
            }
            Ok(Order::Proceed)
        })?;
        let case = Case::Lost { step, layer: layer.to_owned() };
        let fault = match (fault, run.ending) {
            (Some(fault), _) => format!("{fault}, then the command {}", run.ending),
            (None, Ending::Killed) => return Ok(Report { refused_pushes: 1, ..Report::default() }),
            (None, Ending::Exited(_) | Ending::TimedOut(_)) => return Ok(unreached([case], &run)),
        };
        let mut report = Report { pushes: 1, ..Report::default() };
        if !push::survives(sandbox.git(), layer, first_tip)? {
            let story = format!("{fault}: the branch has neither that commit nor a copy of it");
            report.findings.push(Finding { case, story });
        } else if matches!(run.ending, Ending::TimedOut(_)) {
            report.undecided.push(Finding { case, story: fault });
        }
        Ok(report)
    }

    fn stack(&self, sandbox: &Sandbox) -> Result<Stack, Error> {
        let tips = Tips::read(sandbox.git())?;
        let moved = tips.moved_since(&self.start);
        if moved.is_empty() {
            return Ok(Stack::Untouched);
        }
        let unmoved: Vec<_> =
            self.layers.iter().filter(|it| !moved.contains(it)).cloned().collect();
        if unmoved.is_empty()
            && tips.shape_since(&self.start, sandbox.git())?.as_ref() == Some(&self.result)
        {
            return Ok(Stack::Restacked);
        }
        let (moved, gone): (Vec<_>, _) = moved.into_iter().partition(|it| tips.get(it).is_some());
        let how = if unmoved.is_empty() && gone.is_empty() {
            "moved, but to other trees or ancestry than in the reference run"
        } else {
            "moved"
        };
        let groups = [(moved, how), (gone, "cannot be read"), (unmoved, "did not move")];
        let groups = groups.iter().filter(|(names, _)| !names.is_empty());
        let phrases: Vec<_> =
            groups.map(|(names, how)| format!("{} {how}", names.join(", "))).collect();
        Ok(Stack::Torn(phrases.join("; ")))
    }
}

enum Stack {
    Untouched,
    Restacked,
    /// Anything else, in words.
    Torn(String),
}

fn unreached(cases: impl IntoIterator<Item = Case>, run: &Run) -> Report {
    let finding = |case: Case| {
        let story = format!("this time the command {} before step {}", run.ending, case.step());
        Finding { case, story }
    };
    Report { undecided: cases.into_iter().map(finding).collect(), ..Report::default() }
}

fn wait_for_the_next_second() {
    // `time()` reads a coarse clock, which lags by up to one tick of the kernel.
    const TICK: Duration = Duration::from_millis(20);
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
    std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(elapsed.into()) + TICK);
}
