//! `verify`: the main job.

use std::time::Instant;

use serde_json::json;
use stackwright_model::{Adapted, Bounds, Design, Flaw, Model, Search};
use stackwright_sim::prove;
use strum::IntoEnumIterator;

use super::check::search;
use super::design::Threads;
use super::output::{BadInput, Output, Traces, Verdict, count};
use super::placement;
use super::progress::Progress;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    threads: Threads,
}

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    let start = Instant::now();
    let (mut verdict, mut violations, mut models, mut flaws) =
        (Verdict::Holds, Vec::new(), Vec::new(), Vec::new());
    let mut text = String::from("The hardened design, in every interleaving:\n\n");
    for bounds in Model::iter().map(Bounds::of) {
        let outcome =
            search(Search::new(bounds, Design::hardened()).threads(args.threads.count()), &bounds)?;
        let (own, detail) = match outcome.verdict {
            stackwright_model::Verdict::Holds => (Verdict::Holds, String::new()),
            stackwright_model::Verdict::Inconclusive(why) => {
                (Verdict::Inconclusive, format!("    {why}\n"))
            }
            stackwright_model::Verdict::Violated(trace) => {
                let saved = traces.save(&format!("hardened-{}", bounds.model), &trace)?;
                violations.push(saved.violation);
                (Verdict::Violated, format!("\n{}\n", saved.text))
            }
        };
        verdict = verdict.max(own);
        text += &format!("  {own:8} {:>10} states  {bounds}\n{detail}", count(outcome.states));
        models.push(
            json!({ "model": bounds.model, "verdict": own.to_string(), "states": outcome.states }),
        );
    }

    let row = |[flaw, breaks, found, reproduced, placed, fixed]: [&str; 6]| {
        format!("  {flaw:22} {breaks:22} {found:9} {reproduced:11} {placed:14} {fixed}\n")
    };
    text += "\nEach flaw: found in the model, reproduced on a real repository, and survived by the hardened design:\n\n";
    text += &row(["FLAW", "BREAKS", "FOUND", "REPRODUCED", "FAULTS PLACED", "FIXED"]);
    let progress = Progress::new();
    for flaw in Flaw::all() {
        progress.show(format_args!("{flaw}"));
        let proof = prove(flaw)?;
        let saved = proof
            .trace
            .as_ref()
            .filter(|_| traces.is_wanted())
            .map(|trace| traces.save(&flaw.to_string(), trace))
            .transpose()?;
        let found = proof
            .trace
            .as_ref()
            .map_or("NO".into(), |trace| format!("{} steps", trace.steps.len()));
        let adapted = proof.adapted.as_ref();
        let word = |worked| if worked { "yes" } else { "NO" };
        text += &row([
            &flaw.to_string(),
            flaw.property().into(),
            &found,
            word(proof.reproduced),
            &adapted.map_or(String::new(), placement::tally),
            word(proof.fixed),
        ]);
        text.extend(
            adapted.into_iter().flat_map(placement::left_out).map(|line| format!("    {line}")),
        );
        verdict = verdict.max(match (&proof.trace, proof.reproduced && proof.fixed) {
            (None, _) => Verdict::Inconclusive,
            (Some(_), false)
                if proof.reproduced && adapted.is_some_and(Adapted::lost_every_fault) =>
            {
                Verdict::Inconclusive
            }
            (Some(_), false) => Verdict::Diverged,
            (Some(_), true) => Verdict::Holds,
        });
        let mut entry = json!({
            "name": flaw, "property": flaw.property(), "found": proof.trace.is_some(), "reproduced": proof.reproduced, "fixed": proof.fixed,
            "trace": saved.map(|saved| saved.path.to_string_lossy().into_owned()),
        });
        placement::add_keys(&mut entry, adapted);
        flaws.push(entry);
    }
    let total = |key: &str| flaws.iter().filter_map(|flaw| flaw[key].as_u64()).sum::<u64>();
    text += &match verdict {
        Verdict::Holds => format!(
            "\nAll {} flaws are real, and the hardened design holds. It was put through {} of their {} faults and pushes.\n\
             To see one: stackwright-sim check --flaw push-loop\n",
            flaws.len(),
            total("placed"),
            total("faults")
        ),
        _ => format!("\nVerification failed: {verdict}.\n"),
    };
    Ok(Output::new(
        verdict,
        violations,
        json!({ "models": models, "flaws": flaws, "seconds": start.elapsed().as_secs_f64() }),
        text,
    ))
}
