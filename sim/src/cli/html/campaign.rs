//! `run --html`: a campaign's failures, or else its only run.

use std::path::{Path, PathBuf};

use stackwright_model::Trace;
use stackwright_sim::page::{Page, Run};
use stackwright_sim::{FreeTrace, Replay, Runs, Summary, seeded_trace};

use super::{free, model};
use crate::cli::output::{BadInput, Verdict, quoted};

/// `files` has the trace of each of the summary's failures.
pub(in crate::cli) fn write<T>(
    runs: &Runs,
    is_free: bool,
    summary: &Summary<T>,
    files: &[PathBuf],
    path: &Path,
) -> Result<String, BadInput> {
    let mut page = Page::default();
    for (failure, file) in summary.failures.iter().zip(files) {
        let mut run = match crate::cli::free::read(file)? {
            Some(trace) => of_free(&trace)?,
            None => of_model(&Trace::read(file).map_err(BadInput::in_file(file))?)?,
        };
        run.label = format!("Seed {}, {}", failure.seed, failure.kind);
        run.notes.push(format!("Seed {}: stackwright-sim replay {}", failure.seed, quoted(file)));
        page.runs.push(run);
    }
    if page.runs.is_empty() {
        if summary.runs != 1 || runs.seeds.end - runs.seeds.start != 1 {
            return Ok(
                "\nNo run failed, so no page was written. Any one `--seed` has a page.\n".into()
            );
        }
        let seed = runs.seeds.start;
        let mut run = if is_free {
            of_free(&FreeTrace::of_seed(seed, runs))?
        } else {
            of_model(&seeded_trace(seed, &runs.flaws)?)?
        };
        run.notes.push(format!("Seed {seed}."));
        page.runs.push(run);
    }
    super::write(&page, path)
}

fn of_free(trace: &FreeTrace) -> Result<Run, BadInput> {
    let replay = trace.replay(None)?;
    Ok(free::run(trace, &replay, Verdict::from(&replay.replayed)))
}

fn of_model(trace: &Trace) -> Result<Run, BadInput> {
    let replayed = Replay::new(trace).run()?;
    model::run(trace, &replayed, Verdict::from(&replayed))
}
