//! What a campaign came to, as text and as JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;
use stackwright_sim::{Replayed, Runs, Simulation, Summary};

use super::{Args, seeds};
use crate::cli::design::judged;
use crate::cli::output::{BadInput, Output, Verdict, count, how_to_replay};

/// A campaign that has ended.
pub(super) struct Report<'a, S: Simulation> {
    pub(super) args: &'a Args,
    pub(super) runs: &'a Runs,
    pub(super) summary: Summary<S::Trace>,
    /// The file of each of the summary's failures.
    pub(super) files: Vec<PathBuf>,
    pub(super) seconds: f64,
    pub(super) interrupted: bool,
}

/// A heading, and under it what was counted and what never was.
fn section(heading: &str, counts: impl Iterator<Item = (String, u64)>) -> String {
    let (seen, never): (Vec<_>, Vec<_>) = counts.partition(|(_, times)| *times > 0);
    let cells: Vec<_> =
        seen.iter().map(|(name, times)| format!("{:>12} {name:28}", count(times))).collect();
    let rows: String =
        cells.chunks(2).map(|row| format!("{}\n", row.concat().trim_end())).collect();
    let never: Vec<_> = never.into_iter().map(|(name, _)| name).collect();
    format!(
        "\n{heading}\n{rows}{}",
        if never.is_empty() { String::new() } else { format!("  Never: {}\n", never.join(", ")) }
    )
}

fn named(counts: &BTreeMap<&'static str, u64>) -> impl Iterator<Item = (String, u64)> {
    counts.iter().map(|(name, times)| (name.to_string(), *times))
}

impl<S: Simulation> Report<'_, S> {
    fn phases(&self) -> impl Iterator<Item = (String, u64)> {
        let phases = self.summary.phases.iter();
        phases.map(|((kind, phase), &times)| (format!("{kind}/{phase}"), times))
    }

    /// What `--require-marks` asks for and no run reached.
    fn missing(&self) -> Vec<&'static str> {
        if self.args.require_marks { self.summary.never_reached() } else { Vec::new() }
    }

    fn verdict(&self) -> Verdict {
        let worst = self.summary.failures.iter().map(|failure| (&failure.replayed).into()).max();
        let complete = !self.interrupted && self.missing().is_empty();
        worst.unwrap_or(if complete { Verdict::Holds } else { Verdict::Inconclusive })
    }

    fn headline(&self) -> String {
        let summary = &self.summary;
        let selection = &self.runs.selection;
        let mut text = match (summary.failed(), &self.runs.watched().only[..]) {
            _ if summary.runs == 0 => "This shard has no seed, so nothing ran.".into(),
            (0, _) if !selection.is_all() => format!("{} held.", judged(selection)),
            (0, [property]) => {
                format!("No run broke {property}, the only property that counts with this flaw.")
            }
            (0, _) => "Every property held, and every run came to rest.".into(),
            (failed, _) => format!("{} of {} runs failed.", count(failed), count(summary.runs)),
        };
        if self.interrupted {
            text += " The campaign was interrupted.";
        }
        for failure in &summary.failures {
            let (times, kind, seed) = (count(failure.count), &failure.kind, failure.seed);
            text += &format!("\n{times:>12} {kind}, first at seed {seed}");
        }
        let missing = self.missing();
        if !missing.is_empty() {
            text += &format!("\nRequired, and never reached: {}", missing.join(", "));
        }
        format!("{}: {text}\n", self.verdict())
    }

    fn counts(&self) -> String {
        let summary = &self.summary;
        let mut text = section("Faults injected", named(&summary.faults))
            + &section("Phases written", self.phases());
        if !summary.recoveries.is_empty() {
            text += &section("Recovery paths taken", named(&summary.recoveries));
        }
        if !summary.marks.is_empty() {
            text += &section("Marked paths taken", named(&summary.marks));
        }
        text + &section("Runs that reached each `sometimes` property", named(&summary.sometimes))
    }

    pub(super) fn output(&self) -> Result<Output, BadInput> {
        let Self { args, summary, seconds, .. } = self;
        let digest = format!("{:016x}", summary.digest);
        let mut text = format!(
            "{}\nDesign {}, git in {}, seeds {}..{}: {} {} and {} steps in {seconds:.1} s, digest {digest}\n",
            self.headline(),
            args.design.name(),
            args.git,
            summary.first_seed,
            summary.next_seed,
            count(summary.runs),
            if summary.runs == 1 { "run" } else { "runs" },
            count(summary.steps),
        );
        let go_on = seeds::command_to_go_on(&self.runs.seeds, summary.next_seed);
        if let Some(command) = &go_on {
            text += &format!("To go on:\n  {command}\n");
        }
        text += &self.counts();

        let (mut violations, mut divergences) = (Vec::new(), Vec::new());
        for (failure, file) in summary.failures.iter().zip(&self.files) {
            let (story, replay) = (S::story(failure)?, how_to_replay(file));
            text += &format!("\nSeed {} fails:\n\n{story}\n{replay}", failure.seed);
            let mut entry = json!({
                "kind": failure.kind, "count": failure.count, "seed": failure.seed,
                "trace": file.to_string_lossy(),
            });
            match &failure.replayed {
                Replayed::Holds => unreachable!("it is a failure"),
                Replayed::Violated(property) => {
                    entry["property"] = json!(property);
                    violations.push(entry);
                }
                Replayed::Diverged { step, difference } => {
                    (entry["step"], entry["difference"]) = (json!(step), json!(difference));
                    divergences.push(entry);
                }
            }
        }
        let keys = json!({
            "first_seed": summary.first_seed, "next_seed": summary.next_seed, "go_on": go_on,
            "runs": summary.runs, "failed": summary.failed(), "steps": summary.steps,
            "seconds": seconds, "digest": digest, "interrupted": self.interrupted,
            "faults": summary.faults, "phases": self.phases().collect::<BTreeMap<_, _>>(),
            "recoveries": summary.recoveries, "sometimes": summary.sometimes, "marks": summary.marks,
            "never_reached": summary.never_reached(), "divergences": divergences,
        });
        Ok(Output::new(self.verdict(), violations, keys, text))
    }
}
