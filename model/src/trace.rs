//! The trace format: a scenario, a design's flaws, and named steps, as JSON with a step on each line.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_path_to_error::Segment;

use crate::Branch;
use crate::action::Action;
use crate::bounds::Bounds;
use crate::expectation::Expectation;
use crate::flaws::Flaw;
use crate::own::UnknownBranch;
use crate::property::Property;
use crate::report::Report;
use crate::scenario::Scenario;
use crate::world::Setting;

/// A run of a design, step by step.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Trace {
    #[serde(rename = "stackwright-trace")]
    pub(crate) version: u32,
    /// What it shows, for people.
    #[serde(default)]
    pub about: Option<String>,
    /// The flaws in the design. With none, it is the hardened one.
    #[serde(default)]
    pub flaws: Vec<Flaw>,
    /// The bounds of the search that found it, if one did.
    #[serde(default)]
    pub bounds: Option<Bounds>,
    /// The property that its last step breaks.
    #[serde(default)]
    pub violates: Option<Property>,
    /// For a run that never comes to rest: how many steps come before those that repeat.
    #[serde(default, rename = "loop-after")]
    pub loop_from: Option<usize>,
    /// What must be true at its end.
    #[serde(default)]
    pub expect: Option<Expectation>,
    /// What it starts with.
    pub scenario: Scenario,
    /// The steps.
    pub steps: Vec<Action>,
    /// The history of real jobs, which takes the place of a scenario and steps.
    #[serde(skip)]
    pub(crate) report: Option<Arc<Report>>,
}

/// Why a trace cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The file cannot be read, or is not text.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    /// The file is over [`Trace::MAX_BYTES`].
    #[error("it is larger than the limit of {} MiB", Trace::MAX_BYTES >> 20)]
    TooLarge,
    /// The file ends in the middle of the trace.
    #[error("it is cut off at line {0}")]
    Truncated(usize),
    /// The file is not JSON, or not a trace.
    #[error(transparent)]
    Malformed(serde_json::Error),
    /// A step is not one that the format has.
    #[error("in step {number}: {cause}")]
    UnknownStep {
        /// Counted from 1.
        number: usize,
        /// What is wrong with it.
        cause: serde_json::Error,
    },
    /// The file was written by a later release.
    #[error("it is in format version {0}, and this release reads version {v}", v = Trace::VERSION)]
    Version(u32),
    /// The scenario makes no sense.
    #[error("in its scenario: {0}")]
    Scenario(String),
    /// Its `expect` names something that does not exist.
    #[error("in its `expect`: {0}")]
    Expectation(String),
    /// A property that was added to the design has a name that it cannot have.
    #[error("{0}")]
    PropertyName(String),
    /// Such a property names a branch that the scenario lacks.
    #[error(transparent)]
    UnknownBranch(#[from] UnknownBranch),
    /// A step cannot be taken.
    #[error("step {number}, {step}, cannot be taken: {reason}")]
    Step {
        /// Counted from 1.
        number: usize,
        /// The step, as JSON.
        step: String,
        /// Why not.
        reason: String,
    },
    /// The steps do not show what the trace says that they do.
    #[error("{0}")]
    Untrue(String),
    /// The file is a report that breaks no property, and that the shipped code could not have made.
    #[error("the shipped code does not explain event {event}: {difference}")]
    Misfit {
        /// The first event that does not fit, counted from 1.
        event: usize,
        /// What the report has there, and what the code does instead.
        difference: String,
    },
}

impl From<serde_json::Error> for TraceError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::Truncated(error.line()) } else { Self::Malformed(error) }
    }
}

impl Trace {
    /// The format version that this release writes.
    pub const VERSION: u32 = 1;
    /// The largest file that is read.
    pub const MAX_BYTES: u64 = 16 << 20;
    /// The most steps in a trace.
    pub const MAX_STEPS: usize = 100_000;

    /// A trace of the hardened design that claims no violation.
    pub fn new(scenario: Scenario, steps: Vec<Action>) -> Self {
        Self {
            version: Self::VERSION,
            about: None,
            flaws: Vec::new(),
            bounds: None,
            violates: None,
            loop_from: None,
            expect: None,
            scenario,
            steps,
            report: None,
        }
    }

    #[doc(hidden)]
    pub(crate) fn from_steps(setting: &Setting, steps: &[Action<Branch>]) -> Self {
        let steps = steps.iter().map(|step| setting.scenario.spell(step)).collect();
        Self {
            flaws: setting.design.flaws().to_vec(),
            ..Self::new(setting.scenario.clone(), steps)
        }
    }

    /// The text of a file that is within the size limit.
    pub fn read_text(path: &Path) -> Result<String, TraceError> {
        let mut bytes = Vec::new();
        File::open(path)?.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(TraceError::TooLarge);
        }
        Ok(io::read_to_string(&bytes[..])?)
    }

    /// Reads a file that holds a trace, or a report from `stackwright report`. The trace of a
    /// report has no scenario or steps of the model: it is told and replayed as it was recorded.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        let text = Self::read_text(path)?;
        if text.trim().is_empty() {
            return Err(TraceError::Untrue("it is empty".into()));
        }
        Report::parse(&text)?.map_or_else(|| text.parse(), Report::into_trace)
    }
}

impl std::str::FromStr for Trace {
    type Err = TraceError;

    fn from_str(text: &str) -> Result<Self, TraceError> {
        #[derive(Deserialize)]
        #[serde(expecting = "a trace")]
        struct Header {
            #[serde(rename = "stackwright-trace")]
            version: u32,
        }

        // RFC 8259 lets a reader skip the byte order mark that some editors add.
        let text = text.trim_start_matches('\u{feff}');
        // The version comes first: a later format's fields would only give a confusing error.
        let Header { version } = serde_json::from_str(text)?;
        if version != Self::VERSION {
            return Err(TraceError::Version(version));
        }
        let trace: Self =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
                .map_err(|error| match error.path().iter().collect::<Vec<_>>()[..] {
                    [Segment::Map { .. }, &Segment::Seq { index }]
                        if error.path().to_string().starts_with("steps") =>
                    {
                        TraceError::UnknownStep { number: index + 1, cause: error.into_inner() }
                    }
                    _ => error.into_inner().into(),
                })?;
        if trace.steps.len() > Self::MAX_STEPS {
            return Err(TraceError::Untrue(format!(
                "it has {} steps, and the limit is {}",
                trace.steps.len(),
                Self::MAX_STEPS
            )));
        }
        Ok(trace)
    }
}

fn json(value: &impl Serialize) -> Result<String, fmt::Error> {
    serde_json::to_string(value).map_err(|_| fmt::Error)
}

fn lines<T: Serialize>(items: &[T], indent: &str) -> Result<String, fmt::Error> {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        write!(text, "{}\n{indent}  {}", if index == 0 { "" } else { "," }, json(item)?)?;
    }
    Ok(format!("[{text}\n{indent}]"))
}

/// The file's text. It is laid out by hand so that each branch and each step has one line.
impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(report) = &self.report {
            return report.fmt(f);
        }
        writeln!(f, "{{\n  \"stackwright-trace\": {},", self.version)?;
        let header = [
            ("about", json(&self.about)?),
            ("flaws", json(&self.flaws)?),
            ("bounds", json(&self.bounds)?),
            ("violates", json(&self.violates)?),
            ("loop-after", json(&self.loop_from)?),
            ("expect", json(&self.expect)?),
        ];
        for (key, value) in header.iter().filter(|(_, value)| value != "null") {
            writeln!(f, "  \"{key}\": {value},")?;
        }
        let Scenario { host, workers, method, batch, slots, branches } = &self.scenario;
        let slots = if *slots == 0 { String::new() } else { format!(" \"slots\": {slots},") };
        writeln!(f, "  \"scenario\": {{")?;
        writeln!(
            f,
            "    \"host\": {}, \"workers\": {workers}, \"method\": {}, \"batch\": {batch},{slots}",
            json(host)?,
            json(method)?
        )?;
        writeln!(f, "    \"branches\": {}\n  }},", lines(branches, "    ")?)?;
        writeln!(f, "  \"steps\": {}\n}}", lines(&self.steps, "  ")?)
    }
}
