//! `shrink`: a minimal trace for the same violation.

use std::path::PathBuf;

use serde_json::json;
use stackwright_model::Trace;

use super::output::{BadInput, Output, Traces, Verdict};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The trace file, which is left as it is
    trace: PathBuf,
}

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    if let Some(trace) = super::free::read(&args.trace)? {
        return super::free::shrink(&trace, &args.trace, traces);
    }
    let trace = Trace::read(&args.trace).map_err(BadInput::in_file(&args.trace))?;
    let trace = match trace.is_short() {
        true => trace.filled().map_err(BadInput::in_file(&args.trace))?.trace,
        false => trace,
    };
    let shrunk = trace.shrunk().map_err(BadInput::in_file(&args.trace))?;
    let saved = traces.save(
        &format!("{}-shrunk", args.trace.file_stem().unwrap_or_default().to_string_lossy()),
        &shrunk,
    )?;
    let size = |trace: &Trace| {
        format!(
            "steps {}, branches {}, workers {}",
            trace.steps.len(),
            trace.scenario.branches.len(),
            trace.scenario.workers
        )
    };
    let text = format!("Before: {}\nAfter:  {}\n\n{}", size(&trace), size(&shrunk), saved.text);
    let keys = json!({ "steps": shrunk.steps.len(), "trace": saved.path.to_string_lossy() });
    Ok(Output::new(Verdict::Violated, vec![saved.violation], keys, text))
}
