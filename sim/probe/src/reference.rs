//! What the command does when it is left alone.

use std::collections::BTreeMap;

use crate::Error;
use crate::branches::{Shape, Tips};
use crate::case::Fault;
use crate::director::{Director, Step};
use crate::queue::Set;
use crate::run::{Ending, Run};
use crate::sandbox::{Template, Turn};

pub(crate) struct Reference<'a> {
    pub(crate) template: &'a Template<'a>,
    pub(crate) run: Run,
    pub(crate) start: Tips,
    pub(crate) result: Shape,
    /// The command dates its commits by the clock, whatever `GIT_COMMITTER_DATE` says.
    pub(crate) reads_the_clock: bool,
    /// The branches that it moved or deleted.
    pub(crate) layers: Vec<String>,
    pub(crate) steps: Vec<Step>,
    /// How often it read each local branch.
    pub(crate) reads: BTreeMap<String, usize>,
    pub(crate) pushed_elsewhere: bool,
}

impl<'a> Reference<'a> {
    pub(crate) fn record(template: &'a Template<'a>) -> Result<Self, Error> {
        let sandbox = template.sandbox()?;
        let (git, is_queue) = (sandbox.judged(), template.set.is_some());
        let start = Tips::read(git)?;
        let watched = start.iter().map(|(name, _)| name.to_owned());
        let races_reads = !sandbox.is_remote() && template.set.is_none_or(Set::has_raced_reads);
        let watched = watched.filter(|_| races_reads).collect();
        let director = Director::new(&sandbox, Fault::Alone, watched)?;
        let (run, tally) = sandbox.run(Turn::First, &director)?;
        let (end, output) = (director.history().tips, run.quoted_output());
        let layers = end.moved_since(&start);
        let wants_a_remote =
            tally.pushed_elsewhere || !sandbox.is_remote() && output.contains("origin");
        let refuse = |error| Err(explained(error, wants_a_remote));

        // A queue may well fail when it cannot land a change.
        if !(run.succeeded() || is_queue && matches!(run.ending, Ending::Exited(_))) {
            return refuse(Error::ReferenceFailed { ending: run.ending.to_string(), output });
        }
        if layers.is_empty() && !is_queue {
            return refuse(Error::NothingMoved { place: template.probe.place(), output });
        }
        if tally.steps.is_empty() && !is_queue {
            return refuse(Error::NoSteps);
        }
        let Some(result) = end.shape_since(&start, git)? else {
            let ending = "left a history that git cannot read".to_owned();
            return refuse(Error::ReferenceFailed { ending, output });
        };
        let dates = ["for-each-ref", "--format=%(committerdate:unix)", "refs/heads"];
        let given_date = template.date(Turn::First).to_string();
        let reads_the_clock =
            !is_queue && !git.text(&dates)?.lines().any(|date| date == given_date);
        let (steps, reads, pushed_elsewhere) = (tally.steps, tally.reads, tally.pushed_elsewhere);
        Ok(Self {
            template,
            run,
            start,
            result,
            reads_the_clock,
            layers,
            steps,
            reads,
            pushed_elsewhere,
        })
    }

    pub(crate) fn set_name(&self) -> Option<&'static str> {
        self.template.set.map(|set| set.name)
    }
}

/// Adds a hint for a command that may have failed only for want of a remote.
pub(crate) fn explained(error: Error, wants_a_remote: bool) -> Error {
    if wants_a_remote { Error::NeedsRemote(error.into()) } else { error }
}
