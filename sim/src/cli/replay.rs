//! `replay`: one trace, on a real repository.

use std::path::{Path, PathBuf};

use serde_json::json;
use stackwright_core::Host;
use stackwright_model::{Adapted, Story, Trace};
use stackwright_node::inline;
use stackwright_sim::{Replay, ReplayError, Replayed};

use super::design::DesignArgs;
use super::output::{
    BadInput, Output, Traces, Verdict, design_with, how_to_look, how_to_see_it_fixed, told,
};
use super::{free, html, placement, report};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A trace, or a report from `stackwright report`
    pub(super) trace: PathBuf,
    /// Run the hardened design through the same faults and pushes, until it is at rest
    #[arg(long, conflicts_with_all = ["design", "flaws"])]
    pub(super) fixed: bool,
    #[command(flatten)]
    design: DesignArgs,
    /// Leave the repository at DIR/repo.git, as of the violation or else the end
    #[arg(long, value_name = "DIR")]
    pub(super) keep: Option<PathBuf>,
    /// Write a page that steps through the replay
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
    /// Also tell the routine steps, such as row reads
    #[arg(long, short)]
    pub(super) verbose: bool,
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    let unusable = BadInput::in_file(&args.trace);
    if args.html.as_ref().is_some_and(|page| is_same_file(page, &args.trace)) {
        return Err(BadInput("--html names the trace itself, so nothing was written".into()));
    }
    if let Some(trace) = free::read(&args.trace)? {
        if args.design.is_given() {
            return Err(BadInput("a free run replays in its own design, or with --fixed".into()));
        }
        let (keep, page) = (args.keep.as_deref(), args.html.as_deref());
        return free::replay(trace, &args.trace, args.fixed, keep, page, traces);
    }
    if let Some(report) = report::read(&args.trace).map_err(&unusable)? {
        if args.design.is_given() {
            let why = "a report has answers only to the requests that were made";
            return Err(BadInput(format!("--design and --flaw need a trace of the model: {why}")));
        }
        return report::replay(&report, args, traces);
    }
    let given = Trace::read(&args.trace).map_err(&unusable)?;
    args.design.require_a_model()?;
    let adapted = placement::fit(&given, args.fixed, &args.design).map_err(&unusable)?;
    let trace = adapted.as_ref().map_or(&given, |adapted| &adapted.trace).clone();
    let story = Story::new(&trace, &trace.design()).map_err(&unusable)?;
    let story = told(&story, args.verbose);
    let replay = Replay::new(&trace);
    let replayed = match &args.keep {
        Some(folder) => replay.keep(folder),
        None => replay,
    };
    let replayed = replayed.run().map_err(|error| match error {
        ReplayError::Trace(error) => unusable(error),
        other => other.into(),
    })?;

    let flaws: Vec<_> = trace.flaws.iter().map(ToString::to_string).collect();
    let design = design_with(&flaws);
    let host = if trace.scenario.host == Host::Atomic { "atomic" } else { "unfenced" };
    let setting = format!("Replaying {design} on a real repository, as an {host} host.");
    let placed = adapted.as_ref().map_or(String::new(), |adapted| {
        let left_out: String = placement::left_out(adapted).collect();
        format!("Faults and pushes placed: {}.\n{left_out}", placement::tally(adapted))
    });
    // The file may be a stranger's, and must not be able to drive the terminal.
    let about =
        trace.about.iter().filter(|_| trace.flaws == given.flaws).map(|about| inline(about) + "\n");
    let about: String = about.collect();
    let mut text = format!("{about}{setting}\n\n{story}\n{placed}");
    let (mut violations, mut divergence) = (Vec::new(), json!(null));
    let mut verdict = Verdict::from(&replayed);
    match &replayed {
        Replayed::Holds if adapted.as_ref().is_some_and(Adapted::lost_every_fault) => {
            verdict = Verdict::Inconclusive;
            text += "Inconclusive: no property broke, but none of the trace's faults happened.\n"
        }
        Replayed::Holds => {
            text += "The repository matched the model after every step, and every property holds.\n"
        }
        Replayed::Violated(property) => {
            text += "The repository matched the model after every step, and shows the same violation.\n";
            let path = match args.fixed || args.design.is_given() {
                true => traces.save(&args.design.name(), &trace)?.path,
                false => args.trace.clone(),
            };
            violations.push(json!({ "property": property, "trace": path.to_string_lossy() }));
            if !flaws.is_empty() {
                text += &format!("\n{}", how_to_see_it_fixed(&args.trace));
            }
        }
        Replayed::Diverged { step, difference } => {
            text += &format!("The worker diverged from the model at step {step}: {difference}\n");
            divergence = json!({ "step": step, "difference": difference });
        }
    }
    text.extend(args.keep.as_deref().map(how_to_look));
    if let Some(path) = &args.html {
        let mut run = html::model::run(&trace, &replayed, verdict)?;
        run.notes.extend([&*setting].into_iter().chain(placed.lines()).map(String::from));
        let page =
            if args.fixed { html::model::beside_its_flaws(run, &given)? } else { run.into() };
        text += &html::write(&page, path)?;
    }
    let name = if args.fixed { "fixed" } else { "replayed" };
    let saved = traces.is_wanted().then(|| traces.save(name, &trace)).transpose()?;
    let mut keys = json!({
        "trace": saved.map(|saved| saved.path.to_string_lossy().into_owned()),
        "steps": trace.steps.len(), "divergence": divergence,
    });
    placement::add_keys(&mut keys, adapted.as_ref());
    Ok(Output::new(verdict, violations, keys, text))
}
