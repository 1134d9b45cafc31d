//! `replay` and `shrink`, for the trace of a free run.

use std::path::Path;

use serde_json::json;
use stackwright_model::Trace;
use stackwright_sim::{FreeTrace, Replayed};

use super::html;
use super::output::{
    BadInput, Output, Traces, Verdict, design_with, how_to_replay, how_to_see_it_fixed, quoted,
};

/// `None` if the file holds something else.
pub(super) fn read(path: &Path) -> Result<Option<FreeTrace>, BadInput> {
    let text = Trace::read_text(path).map_err(BadInput::in_file(path))?;
    FreeTrace::parse(&text).map_err(BadInput::in_file(path))
}

/// Refuses a trace that does not do, in its own design, what it says.
fn require_true(trace: &FreeTrace, path: &Path) -> Result<(), BadInput> {
    let replay = trace.replay(None)?;
    let why = match (&replay.replayed, trace.violates, replay.unplaced.first()) {
        (Replayed::Holds, _, Some(fault)) => format!("{fault}, is in a call that is never made"),
        (Replayed::Holds, Some(claimed), None) => format!("it does not break {claimed}"),
        (Replayed::Violated(broken), Some(claimed), _) if *broken != claimed => {
            format!("it breaks {broken}, and not {claimed}")
        }
        _ => return Ok(()),
    };
    Err(BadInput(format!("cannot use {}: {why}", path.display())))
}

pub(super) fn replay(
    mut trace: FreeTrace,
    path: &Path,
    fixed: bool,
    keep: Option<&Path>,
    page: Option<&Path>,
    traces: &Traces,
) -> Result<Output, BadInput> {
    let has_flaws = !(trace.flaws.is_empty() && trace.node_flaws.is_empty());
    // With no flaw, `--fixed` asks whether this build has mended the one that wrote the trace.
    if has_flaws || !fixed {
        require_true(&trace, path)?;
    }
    let given = trace.clone();
    if fixed {
        (trace.flaws, trace.node_flaws, trace.violates, trace.judged) = Default::default();
    }
    let replay = trace.replay(keep)?;
    let flaws = trace.flaws.iter().map(ToString::to_string);
    let flaws: Vec<_> = flaws.chain(trace.node_flaws.iter().map(ToString::to_string)).collect();
    let design = design_with(&flaws);
    let mut text =
        format!("Replaying a free run of {design} on real repositories.\n\n{}\n", replay.story);

    let (faults, name) = (trace.size().1, if fixed { "fixed" } else { "replayed" });
    let (mut verdict, mut violations, mut divergence) =
        (Verdict::from(&replay.replayed), Vec::new(), json!(null));
    if !replay.unplaced.is_empty() {
        text += &format!(
            "Faults placed: {} of {faults}. The calls of these were never made: {}.\n",
            replay.faults,
            replay.unplaced.join("; ")
        );
    }
    let is_untested =
        if has_flaws { faults > 0 && replay.faults == 0 } else { replay.faults < faults };
    match &replay.replayed {
        Replayed::Holds if is_untested => {
            verdict = Verdict::Inconclusive;
            text += "Inconclusive: no property broke, but the trace's faults did not happen as written.\n";
        }
        Replayed::Holds => text += "Every property holds, and the run came to rest.\n",
        Replayed::Violated(property) => {
            trace.violates = Some(*property);
            let file =
                if fixed { traces.write("hardened", &trace.to_string())? } else { path.into() };
            violations.push(json!({ "property": property, "trace": file.to_string_lossy() }));
            if !flaws.is_empty() {
                text += &how_to_see_it_fixed(path);
            }
        }
        Replayed::Diverged { step, difference } => {
            divergence = json!({ "step": step, "difference": difference })
        }
    }
    if let Some(folder) = keep {
        let [local, remote] = ["repo.git", "remote.git"].map(|name| quoted(&folder.join(name)));
        text += &format!(
            "\nLook at the repositories:\n  git -C {local} log --graph --oneline --branches\n  \
             git -C {remote} log --graph --oneline --branches\n"
        );
    }
    if let Some(file) = page {
        let run = html::free::run(&trace, &replay, verdict);
        let page = if fixed { html::free::beside_its_flaws(run, &given)? } else { run.into() };
        text += &html::write(&page, file)?;
    }
    let saved = traces.is_wanted().then(|| traces.write(name, &trace.to_string())).transpose()?;
    let keys = json!({
        "trace": saved.map(|saved| saved.to_string_lossy().into_owned()), "steps": replay.steps,
        "divergence": divergence, "faults": faults, "placed": replay.faults,
        "unplaced": replay.unplaced,
    });
    Ok(Output::new(verdict, violations, keys, text))
}

pub(super) fn shrink(trace: &FreeTrace, path: &Path, traces: &Traces) -> Result<Output, BadInput> {
    let Replayed::Violated(property) = trace.replay(None)?.replayed else {
        return Err(BadInput(format!("cannot use {}: it breaks no property", path.display())));
    };
    let shrunk = trace.shrunk();
    let name = format!("{}-shrunk", path.file_stem().unwrap_or_default().to_string_lossy());
    let (file, replay) = (traces.write(&name, &shrunk.to_string())?, shrunk.replay(None)?);
    let [before, after] = [trace, &shrunk]
        .map(FreeTrace::size)
        .map(|(acts, faults)| format!("acts {acts}, faults {faults}"));
    let text =
        format!("Before: {before}\nAfter:  {after}\n\n{}\n{}", replay.story, how_to_replay(&file));
    let violation = json!({ "property": property, "trace": file.to_string_lossy() });
    let keys = json!({ "steps": replay.steps, "trace": file.to_string_lossy() });
    Ok(Output::new(Verdict::Violated, vec![violation], keys, text))
}
