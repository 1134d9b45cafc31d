//! From the report of a real job to a trace that explains it.

mod ahead;
mod format;
mod journal;
mod likeness;
mod misfit;
#[cfg(test)]
mod round_trip;
mod search;
mod shape;
mod unseen;

use crate::design::Design;
use crate::trace::{Trace, TraceError};
use crate::world::Setting;
use format::Report;
use journal::Journal;
use shape::Shape;

/// The trace that explains a report. `None` if the text does not say that it is one.
pub(crate) fn explain(text: &str) -> Result<Option<Trace>, TraceError> {
    let Some(report) = Report::parse(text)? else { return Ok(None) };
    let journal = Journal::of(&report)?;
    let shape = Shape::of(&journal);
    let setting = Setting::new(shape.scenario.clone(), Design::hardened());
    let steps = search::steps(&setting, &journal, &shape)?;
    let mut about = format!(
        "Inferred from the report of a {}. The workers' steps are on record. Faults, other \
         people's steps and the commits' contents are one way to account for them.",
        journal.admitted.kind()
    );
    if journal.given().is_some() {
        about += " The job was given its new tips, and here it gets them by rebasing.";
    }
    Ok(Some(Trace { about: Some(about), ..Trace::from_steps(&setting, &steps) }))
}
