//! A free run, as a run for the page.

use stackwright_model::Property;
use stackwright_sim::page::{Page, Run};
use stackwright_sim::{FreeReplay, FreeTrace, Replayed};

use super::comparison::{self, Flawed, kept_of};
use super::headline;
use super::safeguards::{Lack, label};
use crate::cli::output::{BadInput, Verdict};

/// A trace that has been replayed.
pub(in crate::cli) fn run(trace: &FreeTrace, replay: &FreeReplay, verdict: Verdict) -> Run {
    let (lacks, mut run) = (trace.lacks(), replay.run.clone());
    // A divergence is counted in port calls, and the story ends with it.
    let (replayed, last) = (&replay.replayed, run.steps.len());
    let replayed = match replayed {
        Replayed::Diverged { difference, .. } => {
            &Replayed::Diverged { step: last, difference: difference.clone() }
        }
        Replayed::Holds | Replayed::Violated(_) => replayed,
    };
    run.label = label(&lacks);
    run.verdict = headline(replayed, verdict, "The run came to rest.");
    run.open_at = (*replayed != Replayed::Holds).then_some(last);
    run.notes = lacks.iter().map(Lack::note).collect();
    run.notes.push("A free run of whole nodes on real repositories. Times are in seconds.".into());
    run.notes.extend(replay.unplaced.iter().map(|it| format!("The call of {it}, was never made.")));
    run
}

/// The hardened design's run, beside that of the given trace if that has flaws.
pub(in crate::cli) fn beside_its_flaws(hardened: Run, given: &FreeTrace) -> Result<Page, BadInput> {
    if given.lacks().is_empty() {
        return Ok(hardened.into());
    }
    let replay = given.replay(None)?;
    comparison::page(given, run(given, &replay, Verdict::from(&replay.replayed)), hardened)
}

fn with_only(trace: &FreeTrace, kept: &[usize]) -> FreeTrace {
    let mut fewer = trace.clone();
    fewer.flaws = kept_of(&trace.flaws, 0, kept);
    fewer.node_flaws = kept_of(&trace.node_flaws, trace.flaws.len(), kept);
    fewer
}

impl Flawed for FreeTrace {
    fn lacks(&self) -> Vec<Lack> {
        let of_the_node = self.node_flaws.iter().copied().map(Lack::from);
        self.flaws.iter().copied().map(Lack::from).chain(of_the_node).collect()
    }

    fn broken(&self) -> Option<Property> {
        self.violates
    }

    fn breaks_with(&self, kept: &[usize]) -> bool {
        let replayed = with_only(self, kept).replay(None).ok().map(|replay| replay.replayed);
        self.violates.is_some_and(|property| replayed == Some(Replayed::Violated(property)))
    }

    fn run_with(&self, kept: &[usize]) -> Result<Run, BadInput> {
        Ok(with_only(self, kept).replay(None)?.run)
    }
}
