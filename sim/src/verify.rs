//! The main loop for one flaw: find it, reproduce it for real, and see the hardened design survive it.

use stackwright_model::{Adapted, Design, Flaw, Search, Trace, Verdict};

use crate::{Replay, ReplayError, Replayed};

/// What is shown of one flaw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// The model's counterexample to the property that the flaw names, if it found one.
    pub trace: Option<Trace>,
    /// Whether that breaks the same property on a real repository.
    pub reproduced: bool,
    /// Whether the hardened design comes to rest, on a real repository and with every property
    /// intact, after the faults that were placed. If there were some and none was, this is false.
    pub fixed: bool,
    /// The counterexample fitted to the hardened design, which says which faults were placed.
    pub adapted: Option<Adapted>,
}

/// Finds a flaw in the model, then replays it with and without the flaw.
pub fn prove(flaw: Flaw) -> Result<Proof, ReplayError> {
    let mut trace = match Search::new(flaw.bounds(), Design::flawed([flaw]))
        .prefer(flaw.property())
        .run()
        .verdict
    {
        Verdict::Violated(trace) if trace.violates == Some(flaw.property()) => *trace,
        _ => return Ok(Proof { trace: None, reproduced: false, fixed: false, adapted: None }),
    };
    trace.about = Some(flaw.summary().into());
    let reproduced = Replay::new(&trace).run()? == Replayed::Violated(flaw.property());
    let adapted = trace.adapted_to(&Design::hardened())?;
    let fixed =
        !adapted.lost_every_fault() && Replay::new(&adapted.trace).run()? == Replayed::Holds;
    Ok(Proof { trace: Some(trace), reproduced, fixed, adapted: Some(adapted) })
}
