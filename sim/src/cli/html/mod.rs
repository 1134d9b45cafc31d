//! `replay --html`: a trace as one page that needs nothing else.

mod frames;
mod row;
mod timeline;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use stackwright_model::Trace;
use stackwright_sim::Replayed;

use super::output::{BadInput, Verdict};
use frames::Frames;

/// The page of a trace that has been replayed. `setting` says what ran, and where.
pub(super) fn page(
    trace: &Trace,
    setting: &str,
    replayed: &Replayed,
    verdict: Verdict,
) -> Result<String, BadInput> {
    let rehearsal = trace.rehearse(&trace.design())?;
    // A rehearsal goes round a loop twice, and a reader needs it once.
    let steps = rehearsal.steps.len().min(trace.steps.len());
    let flaws = trace.flaws.iter().map(|flaw| json!([flaw, flaw.summary()]));
    let data = json!({
        "setting": setting,
        "about": trace.about,
        "flaws": flaws.collect::<Vec<_>>(),
        "verdict": headline(verdict, replayed, steps),
        "loopAfter": rehearsal.looped.as_ref().map(|round| round.start),
        "frames": Frames::of(&rehearsal, steps)?,
    });
    let (style, style_hash) = inline(include_str!("page.css"));
    let (script, script_hash) = inline(include_str!("page.js"));
    Ok(format!(
        include_str!("page.html"),
        style = style,
        style_hash = style_hash,
        script = script,
        script_hash = script_hash,
        // Only `<` can end a script element or change how it is parsed. JSON has it only in strings.
        data = data.to_string().replace('<', "\\u003c"),
    ))
}

fn headline(verdict: Verdict, replayed: &Replayed, steps: usize) -> Value {
    let (title, wording, step) = match replayed {
        Replayed::Holds if verdict == Verdict::Inconclusive => (
            "Inconclusive".into(),
            "No property broke, but none of the trace's faults happened.".into(),
            None,
        ),
        Replayed::Holds => (
            "Every property holds".into(),
            "The real repository matched the model after every step.".into(),
            None,
        ),
        Replayed::Violated(property) => (
            format!("Broken: {property}"),
            format!("The promise: {}", property.wording()),
            Some(steps),
        ),
        Replayed::Diverged { step, difference } => (
            format!("The worker diverged from the model at step {step}"),
            format!("This page shows the model's side. The difference: {difference}"),
            Some(steps.min(*step)),
        ),
    };
    json!({ "kind": verdict.to_string(), "title": title, "wording": wording, "step": step })
}

/// A script or a style sheet, with the hash by which the page's policy allows it.
fn inline(source: &str) -> (String, String) {
    // A browser hashes the text after it has turned CRLF, which a checkout may have, into LF.
    let source = source.replace("\r\n", "\n");
    let hash = data_encoding::BASE64.encode(&Sha256::digest(&source));
    (source, hash)
}
