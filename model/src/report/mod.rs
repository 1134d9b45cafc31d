//! The report of a real job: its story, its verdict, and what a repository must do to replay it.
//!
//! Nothing is searched for. The shipped core makes each recorded pass again (`passes`), the answers
//! say how the refs moved (`refs`, `course`), and the judge is shown both (`witness`).

mod commits;
mod course;
mod format;
mod journal;
mod passes;
mod reasons;
mod refs;
mod sightings;
mod telling;
mod witness;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use stackwright_core::{Host, Job, Method, Millis, Verdict};

pub use commits::StandIn;
pub use course::{Deed, Update};
pub use format::Id;
pub use sightings::Ref;

use crate::design::Design;
use crate::guide::Adapted;
use crate::property::Property;
use crate::scenario::Scenario;
use crate::story::{Lane, Line, Story};
use crate::trace::{Trace, TraceError};
use commits::Commits;
use course::Course;
use format::{File, Plan};
use journal::Journal;
use passes::Passes;

/// One thing that happened.
#[derive(Clone, Debug)]
pub struct Step {
    /// The event that shows it, counted from 1.
    pub event: usize,
    /// That event's time.
    pub at: Millis,
    /// The job that it belongs to, in a report of several.
    pub job: Option<u64>,
    /// The worker that took it or sent its request.
    pub worker: Option<u32>,
    /// Where it took effect.
    pub lane: Lane,
    /// What happened.
    pub text: String,
    /// The kind of fault, if it is one.
    pub fault: Option<&'static str>,
    /// Whether it is only the likeliest way to account for what is on record.
    pub is_guess: bool,
    /// Whether it is neither a decision nor a fault, or repeats one.
    pub is_routine: bool,
    /// The place in [`Report::plans`] of the job in whose journal the event is.
    pub plan: usize,
    /// That job's row, if this step changes it or cancels the job, and whether it is cancelled.
    pub row: Option<(Job<Id>, bool)>,
    /// The attempt at a commit's checks that it starts or concludes, and their verdict.
    pub checks: Option<(Id, u32, Verdict)>,
    /// What the repository does and then shows, each with the event that says so.
    pub deeds: Vec<(usize, Deed)>,
}

/// An event that the shipped code could not have journalled.
#[derive(Clone, Debug)]
pub struct Divergence {
    /// Counted from 1.
    pub event: usize,
    /// What the report has there, and what the code does instead.
    pub difference: String,
}

/// A report that has been read, told and judged.
#[derive(Clone, Debug)]
pub struct Report {
    file: File,
    /// What it is a report of, such as `a restack`.
    pub subject: String,
    /// What holds the branches of its first job.
    pub host: Host,
    /// Its branches' names.
    pub branches: Vec<String>,
    /// Each job's number, and the names of its branches.
    pub plans: Vec<(u64, Vec<String>)>,
    /// A stand-in for each commit.
    pub commits: BTreeMap<Id, StandIn>,
    /// The branches before the first step.
    pub start: BTreeMap<Ref, Option<Id>>,
    /// What happened.
    pub steps: Vec<Step>,
    /// The properties that it breaks, each with the event by which it does. Harm comes before
    /// the decisions that led to it.
    pub violations: Vec<(Property, usize)>,
    /// Where it first departs from the shipped code.
    pub divergence: Option<Divergence>,
    tips: Vec<(String, String)>,
}

impl PartialEq for Report {
    fn eq(&self, other: &Self) -> bool {
        self.file == other.file
    }
}

impl Report {
    /// `None` if the text does not say that it is a report.
    pub fn parse(text: &str) -> Result<Option<Self>, TraceError> {
        File::parse(text)?.map(Self::of).transpose()
    }

    fn of(file: File) -> Result<Self, TraceError> {
        let journal = Journal::of(&file)?;
        let (passes, course, branches) =
            (Passes::of(&journal), Course::of(&journal), names(&journal));
        let commits = Commits::of(&journal, &course, &branches);
        let sources = telling::Sources {
            journal: &journal,
            passes: &passes,
            course: &course,
            commits: &commits,
            branches: &branches,
        };
        let (steps, tips) = (telling::steps(sources), telling::tips(sources));

        let mut violations = Vec::new();
        for broken in [witness::broken(&journal, &course, &commits), passes.broken] {
            let known = violations.len();
            for (property, index) in broken {
                if violations.iter().all(|&(it, _)| it != property) {
                    violations.push((property, index + 1));
                }
            }
            violations[known..].sort_by_key(|&(_, event)| event);
        }
        let subject = match journal.admitted[..] {
            [Job::Merge(_)] => "a stack merge".into(),
            [only] => format!("a {}", only.kind()),
            ref all => format!("{} jobs", all.len()),
        };
        let divergence =
            passes.divergence.into_iter().chain(course.divergence).min_by_key(|it| it.event);
        let named = |plan: &Plan| plan.branches.iter().map(|&it| branches[it].clone()).collect();
        let plans = file.jobs.iter().map(|plan| (plan.job, named(plan))).collect();
        let (host, commits, start) = (journal.host(0), commits.all, course.start);
        Ok(Self {
            file,
            subject,
            host,
            branches,
            plans,
            commits,
            start,
            steps,
            violations,
            divergence,
            tips,
        })
    }

    /// As much of it as the shipped code would do again: all that comes before its divergence.
    pub fn until_divergence(&self) -> Result<Self, TraceError> {
        let mut file = self.file.clone();
        self.divergence.iter().for_each(|it| file.truncate(it.event - 1));
        Self::of(file)
    }

    /// The time from which its steps' times count, if it has real times.
    pub fn start_time(&self) -> Option<Millis> {
        self.file.real.as_ref().map(|real| real.start)
    }

    /// A step's time of day in UTC, if the report has real times.
    pub fn time(&self, step: &Step) -> Option<String> {
        let time = self.start_time()?.saturating_add(step.at);
        let [hour, minute, second] = [time / 3_600_000 % 24, time / 60_000 % 60, time / 1000 % 60];
        Some(format!("{hour:02}:{minute:02}:{second:02}.{:03}", time % 1000))
    }

    fn line(&self, step: &Step) -> String {
        let time = self.time(step).map(|time| time + "  ");
        let job = step.job.map(|job| format!("job {job}: "));
        let guess = if step.is_guess { "(guess) " } else { "" };
        format!("{}{}{guess}{}", time.unwrap_or_default(), job.unwrap_or_default(), step.text)
    }

    /// Its steps, numbered by their events.
    pub fn story(&self) -> Story {
        let blamed =
            self.violations.iter().map(|it| it.1).chain(self.divergence.iter().map(|it| it.event));
        let blamed = Vec::from_iter(blamed);
        let line = |step: &Step| Line {
            number: step.event,
            text: self.line(step),
            is_routine: step.is_routine && !blamed.contains(&step.event),
        };
        let violates = self.violations.first().map(|&(property, _)| property);
        Story::recorded(self.steps.iter().map(line).collect(), self.tips.clone(), violates)
    }

    /// Refuses any design but the shipped one. A report has no answers to another's requests, and
    /// too little for an added property to look at.
    pub fn admit(design: &Design) -> Result<(), TraceError> {
        let problem = "a report replays only under the shipped design and the built-in properties";
        match design.is_shipped && !design.has_own_properties() {
            true => Ok(()),
            false => Err(TraceError::Untrue(problem.into())),
        }
    }

    pub(crate) fn adapted_to(&self, design: &Design) -> Result<Adapted, TraceError> {
        Self::admit(design)?;
        let (unplaced, obstacles, faults, placed) = Default::default();
        Ok(Adapted {
            trace: self.until_divergence()?.into_trace()?,
            unplaced,
            obstacles,
            faults,
            placed,
        })
    }

    /// The report as a trace. One that departs from the shipped code, and breaks nothing, is none.
    pub(crate) fn into_trace(self) -> Result<Trace, TraceError> {
        if let (Some(Divergence { event, difference }), []) =
            (self.divergence.clone(), &self.violations[..])
        {
            return Err(TraceError::Misfit { event, difference });
        }
        let scenario = Scenario {
            host: self.host,
            workers: 1,
            method: Method::Rebase,
            batch: 1,
            slots: 0,
            branches: Vec::new(),
        };
        let mut trace = Trace::new(scenario, Vec::new());
        trace.about = Some(format!("The report of {}.", self.subject));
        trace.violates = self.violations.first().map(|&(property, _)| property);
        trace.report = Some(Arc::new(self));
        Ok(trace)
    }
}

impl Trace {
    #[doc(hidden)]
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }

    pub(crate) fn refuse_report(&self) -> Result<(), TraceError> {
        let problem = "it is a report, which has no steps of the model: use `replay`";
        self.report().map_or(Ok(()), |_| Err(TraceError::Untrue(problem.into())))
    }
}

/// The file's text.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", serde_json::to_string(&self.file).map_err(|_| fmt::Error)?)
    }
}

/// The real names, or else ones that say what part each branch plays in its first job.
fn names(journal: &Journal<'_>) -> Vec<String> {
    let name = |branch: usize| {
        let mut jobs = journal.file.jobs.iter().zip(&journal.admitted);
        match jobs.find(|(plan, _)| plan.branches.contains(&branch)) {
            _ if branch == 0 => "main".into(),
            Some((plan, _)) if plan.branches[0] == branch => format!("base-{branch}"),
            Some((_, Job::Batch(_))) => format!("pr-{branch}"),
            _ => format!("layer-{branch}"),
        }
    };
    let real = journal.file.real.as_ref().map(|real| real.branches.clone());
    real.unwrap_or_else(|| (0..journal.file.branches).map(name).collect())
}
