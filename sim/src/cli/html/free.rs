//! A free run, as a run for the page.

use stackwright_sim::page::{Page, Run};
use stackwright_sim::{FreeReplay, FreeTrace, Replayed};

use super::safeguards::{Lack, causes, label};
use super::{headline, parting};
use crate::cli::output::{BadInput, Verdict};

/// A trace that has been replayed.
pub(in crate::cli) fn run(trace: &FreeTrace, replay: &FreeReplay, verdict: Verdict) -> Run {
    let (lacks, mut run) = (lacks(trace), replay.run.clone());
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
    let lacks = lacks(given);
    if lacks.is_empty() {
        return Ok(hardened.into());
    }
    let replay = given.replay(None)?;
    let still_breaks = |place: usize| {
        let mut mended = given.clone();
        match place.checked_sub(given.flaws.len()) {
            None => _ = mended.flaws.remove(place),
            Some(place) => _ = mended.node_flaws.remove(place),
        }
        mended.replay(None).ok().is_none_or(|it| it.replayed == replay.replayed)
    };
    let flawed = run(given, &replay, Verdict::from(&replay.replayed));
    Ok(parting::compared(flawed, hardened, causes(&lacks, still_breaks)))
}

fn lacks(trace: &FreeTrace) -> Vec<Lack> {
    let of_the_node = trace.node_flaws.iter().copied().map(Lack::from);
    trace.flaws.iter().copied().map(Lack::from).chain(of_the_node).collect()
}
