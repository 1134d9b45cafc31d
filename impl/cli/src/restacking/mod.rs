//! Wording what came of a restack.

mod conflict;
mod dropped;
mod report;
mod unfinished;

pub(crate) use conflict::Resolution;
pub(crate) use dropped::{name_dropped, name_dropped_by};
pub(crate) use report::{
    UNTOUCHED, document, failure, local_effects, moves_table, report, without_job,
};
pub(crate) use unfinished::finish;
