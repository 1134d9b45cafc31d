//! Wording what came of a restack.

mod conflict;
mod dropped;
mod outcome;
mod report;
mod unfinished;

pub(crate) use conflict::{Advice, named, problem};
pub(crate) use dropped::{name_dropped, name_dropped_by};
pub(crate) use outcome::{Outcome, conclude, describe, heading, run};
pub(crate) use report::{
    UNTOUCHED, branches, conflict, document, failure, job_table, jobless, local_effects,
    moves_table, report, with_files, without_job,
};
pub(crate) use unfinished::finish;
