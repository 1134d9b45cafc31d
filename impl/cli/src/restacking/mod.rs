//! Wording what came of a restack.

mod conflict;
mod report;
mod unfinished;

pub(crate) use conflict::Resolution;
pub(crate) use report::{
    UNTOUCHED, document, failure, left_out, local_effects, moves_table, report, without_job,
};
pub(crate) use unfinished::finish;
