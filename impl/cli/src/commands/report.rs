//! `stackwright report`: the history of some jobs, for `stackwright-sim` to replay.

use std::ops::RangeInclusive;

use clap::Args;
use stackwright_node::JobId;
use stackwright_service::printable_json;
use stackwright_store::Disclosure;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;

const MAX_JOBS: usize = stackwright_store::Report::MAX_JOBS;

#[derive(Args)]
pub(crate) struct Report {
    /// The jobs' numbers, as `stackwright jobs` shows them, or ranges such as 4-9
    #[arg(required = true, value_name = "JOB", value_parser = range)]
    jobs: Vec<RangeInclusive<u64>>,
    /// Keep branches' names, commit ids, times and refusals. Such a report is not for the public
    #[arg(long)]
    real_names: bool,
}

fn range(text: &str) -> std::result::Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().and_then(|first| Ok(first..=last.parse()?));
    range.ok().filter(|it| !it.is_empty()).ok_or("expected a job's number, or a range such as 4-9")
}

impl Report {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let jobs = self.jobs.into_iter().flat_map(|range| range.take(MAX_JOBS + 1));
        let jobs = Vec::from_iter(std::collections::BTreeSet::from_iter(jobs.map(JobId)));
        if jobs.len() > MAX_JOBS {
            return Err(Error::new(
                Exit::BadInput,
                "usage",
                format!("a report covers at most {MAX_JOBS} jobs"),
            ));
        }
        let store = Repository::open(globals)?.existing_store()?;
        let store = store.ok_or_else(|| Error::unknown_job(jobs[0]))?;
        let disclosure = if self.real_names { Disclosure::Real } else { Disclosure::Anonymous };
        let report = store.report(&jobs, disclosure)?.map_err(Error::unknown_job)?;
        Ok(Output { text: printable_json(&report.to_string()), json: report.into_json() })
    }
}
