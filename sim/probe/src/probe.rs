//! Plans a probe's trials and shares them out among threads.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::keep::Keeper;
use crate::queue::{BASE, SETS, Set};
use crate::reference::{Reference, explained};
use crate::run::{Order, Switch};
use crate::sandbox::Template;
use crate::trial::Trial;
use crate::{Case, Error, Property, Report, tracer};

pub(crate) const MAX_LAYERS: usize = 100;
pub(crate) const MAX_STEPS: usize = 20_000;

/// The repository that a probe makes its copies from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A new one with `layer-1` to `layer-N`, on a `main` that has moved on and is checked out.
    Layers(usize),
    /// An existing one, which is never written.
    Repository(PathBuf),
    /// New ones, each with a set of changes for a merge queue. The command lands the branches in
    /// `$PROBE_BRANCHES` on `main`, and `$PROBE_CHECK [REV]` checks a commit.
    Changes,
}

/// A command to test, and how to test it.
#[derive(Clone, Debug)]
pub struct Probe {
    pub(crate) source: Source,
    pub(crate) command: Vec<OsString>,
    /// A shell command that prepares each copy. It is neither killed nor raced.
    pub setup: Option<OsString>,
    /// Gives the command a hostile `origin`, whose branches are judged instead of the local ones.
    pub remote: bool,
    /// A shell command that runs before each re-run. Its exit code does not matter.
    pub recover: Option<OsString>,
    /// Judges only these, if there are any.
    pub properties: Vec<Property>,
    /// Does not judge these.
    pub ignored: Vec<Property>,
    /// The folder in which to leave the first trial that violates each property.
    pub keep: Option<PathBuf>,
    /// How long one run of the command may take. A minute by default.
    pub timeout: Duration,
    /// How many copies are worked on at once. By default four for each core, up to 32, since a
    /// trial spends much of its time waiting.
    pub threads: NonZeroUsize,
    /// Tries this case alone.
    pub only: Option<Case>,
}

impl Probe {
    /// `command` is a program and its arguments. It runs at the top of each copy.
    pub fn new(source: Source, command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            source,
            command: command.into_iter().map(Into::into).collect(),
            setup: None,
            remote: false,
            recover: None,
            properties: Vec::new(),
            ignored: Vec::new(),
            keep: None,
            timeout: Duration::from_secs(60),
            threads: default_threads(),
            only: None,
        }
    }

    /// Runs the probe. `progress` is told how many trials are done, and of how many, and answers
    /// whether to go on.
    ///
    /// # Errors
    ///
    /// A command that fails, hangs or moves no branch when left alone is an error, not a pass.
    pub fn run(&self, progress: impl FnMut(usize, usize) -> bool) -> Result<Report, Error> {
        self.validate()?;
        let (traced, keeper) = (self.is_traced()?, Keeper::new(self.keep.as_deref())?);
        let is_wanted = |set: &&Set| self.only.as_ref().is_none_or(|it| it.set == Some(set.name));
        let sets = match self.source {
            Source::Changes => SETS.iter().filter(is_wanted).map(Some).collect(),
            Source::Layers(_) | Source::Repository(_) => vec![None],
        };
        let templates = sets.into_iter().map(|set| Template::new(self, set, traced));
        let templates = templates.collect::<Result<Vec<_>, _>>()?;
        let references = templates.iter().map(Reference::record).collect::<Result<Vec<_>, _>>()?;
        let pushed_elsewhere = references.iter().any(|it| it.pushed_elsewhere);
        let has_landed = references.iter().any(|it| it.layers.iter().any(|layer| layer == BASE));
        if matches!(self.source, Source::Changes) && self.only.is_none() && !has_landed {
            let (place, output) = (self.place(), references[0].run.quoted_output());
            return Err(explained(Error::NothingLanded { place, output }, pushed_elsewhere));
        }

        let mut report = self.try_all(&self.plan(&references)?, &keeper, progress)?;
        keeper.finish(&mut report.findings)?;
        let layers = BTreeSet::from_iter(references.iter().flat_map(|it| it.layers.clone()));
        let steps = references.iter().flat_map(|reference| {
            (1..).zip(&reference.steps).map(|(number, step)| match reference.set_name() {
                Some(set) => format!("{set}:{number}: {}", step.words),
                None => step.words.clone(),
            })
        });
        Ok(Report {
            layers: layers.into_iter().collect(),
            steps: steps.collect(),
            properties: self.judged(),
            pushed_elsewhere: pushed_elsewhere || report.pushed_elsewhere,
            traced,
            ..report
        })
    }

    /// The properties that are judged.
    pub(crate) fn judged(&self) -> Vec<Property> {
        let is_wanted = |it: &Property| self.properties.is_empty() || self.properties.contains(it);
        let all = self.mode_properties().iter().copied();
        all.filter(|it| is_wanted(it) && !self.ignored.contains(it)).collect()
    }

    /// Where the judged branches are, to follow their names.
    pub(crate) fn place(&self) -> &'static str {
        if self.remote { " of origin" } else { "" }
    }

    fn mode_properties(&self) -> &'static [Property] {
        use Property::*;
        match self.source {
            Source::Changes => &[LandsOnlyGreen, LandsWhatWasQueued, NoLostPush],
            _ if self.remote => &[NoHalfPublish, NoLostPush, SuccessMeansPublished, RerunRecovers],
            _ => &[NoHalfPublish, NoLostPush, RerunRecovers],
        }
    }

    fn validate(&self) -> Result<(), Error> {
        let all = self.mode_properties();
        match (&self.source, self.properties.iter().find(|it| !all.contains(it))) {
            (&Source::Layers(layers), _) if !(1..=MAX_LAYERS).contains(&layers) => {
                Err(Error::Layers(layers))
            }
            (_, Some(&property)) => Err(Error::NotJudged { property, judged: Property::list(all) }),
            _ if self.judged().is_empty() => Err(Error::NothingJudged),
            _ => Ok(()),
        }
    }

    /// Only a local restack cannot do without the tracer. It also finds a local queue's changes to
    /// refs, and guards someone's own repository.
    fn is_traced(&self) -> Result<bool, Error> {
        let is_possible = || {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", ":"]);
            let (switch, limit) = (Switch::default(), Duration::from_secs(60));
            let run = tracer::trace(command, limit, false, &switch, &mut |_| Ok(Order::Proceed));
            run.is_ok_and(|run| run.succeeded())
        };
        match (&self.source, self.remote) {
            (Source::Layers(_) | Source::Changes, true) => Ok(false),
            (Source::Changes, false) | (Source::Repository(_), true) => Ok(is_possible()),
            (_, false) if tracer::IS_SUPPORTED => Ok(true),
            (_, false) => Err(Error::Unsupported),
        }
    }

    fn plan<'a>(&self, references: &'a [Reference]) -> Result<Vec<Trial<'a>>, Error> {
        let trials = references.iter().flat_map(|reference| {
            reference.faults().into_iter().map(move |fault| Trial {
                reference,
                properties: reference.properties(&fault),
                fault,
            })
        });
        let mut trials = trials.filter(|trial| !trial.properties.is_empty());
        let Some(case) = &self.only else { return Ok(trials.collect()) };
        let is_it = |trial: &Trial| {
            (trial.reference.set_name(), &trial.fault) == (case.set, &case.fault)
                && trial.properties.contains(&case.property)
        };
        if let Some(trial) = trials.find(is_it) {
            return Ok(vec![Trial { properties: vec![case.property], ..trial }]);
        }
        Err(match (references.first(), case.fault.step(), case.fault.raced()) {
            (Some(it), Some(step), _) if !(1..=it.steps.len()).contains(&step) => {
                Error::NoSuchStep { step, steps: it.steps.len() }
            }
            (Some(it), _, Some(branch)) if !it.raced().iter().any(|it| it == branch) => {
                Error::NoSuchLayer(branch.to_owned())
            }
            _ => Error::NoSuchCase(case.to_string()),
        })
    }

    fn try_all(
        &self,
        trials: &[Trial],
        keeper: &Keeper,
        mut progress: impl FnMut(usize, usize) -> bool,
    ) -> Result<Report, Error> {
        let next = &AtomicUsize::new(0);
        let mut done = Vec::new();
        thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            for sender in vec![sender; self.threads.get().min(trials.len())] {
                scope.spawn(move || {
                    loop {
                        let index = next.fetch_add(1, Ordering::Relaxed);
                        let Some(trial) = trials.get(index) else { break };
                        // Stopping early drops the receiver, which ends every thread.
                        if sender.send((index, trial.run(index, keeper))).is_err() {
                            break;
                        }
                    }
                });
            }
            for (index, result) in results {
                done.push((index, result?));
                if !progress(done.len(), trials.len()) {
                    break;
                }
            }
            Ok::<_, Error>(())
        })?;
        done.sort_by_key(|(index, _)| *index);
        let mut report = Report { untried: trials.len() - done.len(), ..Report::default() };
        done.into_iter().for_each(|(_, trial)| report.add(trial));
        Ok(report)
    }
}

fn default_threads() -> NonZeroUsize {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    NonZeroUsize::new(4 * cores.min(8)).unwrap_or(NonZeroUsize::MIN)
}
