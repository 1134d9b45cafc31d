//! Plans a probe's trials and shares them out among threads.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::sandbox::Template;
use crate::trial::{Reference, Trial};
use crate::{Case, Error, Moment, Report, tracer};

pub(crate) const MAX_LAYERS: usize = 100;
pub(crate) const MAX_STEPS: usize = 20_000;

/// The repository that a probe makes its copies from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A new one with `layer-1` to `layer-N`, on a `main` that has moved on and is checked out.
    Layers(usize),
    /// An existing one, which is never written.
    Repository(PathBuf),
}

/// A command to test, and how to test it.
#[derive(Clone, Debug)]
pub struct Probe {
    pub(crate) source: Source,
    pub(crate) command: Vec<OsString>,
    /// A shell command that prepares each copy. It is neither killed nor raced.
    pub setup: Option<OsString>,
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
        if !tracer::IS_SUPPORTED {
            return Err(Error::Unsupported);
        }
        if let Source::Layers(layers) = self.source
            && !(1..=MAX_LAYERS).contains(&layers)
        {
            return Err(Error::Layers(layers));
        }
        let template = Template::new(self)?;
        let reference = Reference::record(&template)?;
        let mut report = self.try_all(&reference, &self.plan(&reference)?, progress)?;
        if let Some(case) = &self.only {
            report.findings.retain(|finding| finding.case == *case);
            report.undecided.retain(|finding| finding.case == *case);
        }
        Ok(Report { layers: reference.layers, steps: reference.steps, ..report })
    }

    fn plan<'a>(&'a self, reference: &'a Reference) -> Result<Vec<Trial<'a>>, Error> {
        let steps = reference.steps.len();
        let at_step = |step| {
            let pushes = reference.layers.iter().map(move |layer| Trial::Push { step, layer });
            [Moment::Before(step), Moment::After(step)].map(Trial::Kill).into_iter().chain(pushes)
        };
        match &self.only {
            None => Ok((1..=steps).flat_map(at_step).collect()),
            Some(case) if !(1..=steps).contains(&case.step()) => {
                Err(Error::NoSuchStep { step: case.step(), steps })
            }
            Some(Case::Torn(moment) | Case::Unrecovered(moment)) => Ok(vec![Trial::Kill(*moment)]),
            Some(Case::Lost { layer, .. }) if !reference.layers.contains(layer) => {
                Err(Error::NoSuchLayer(layer.clone()))
            }
            Some(Case::Lost { step, layer }) => Ok(vec![Trial::Push { step: *step, layer }]),
        }
    }

    fn try_all(
        &self,
        reference: &Reference,
        trials: &[Trial],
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
                        if sender.send((index, reference.try_out(trial))).is_err() {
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
