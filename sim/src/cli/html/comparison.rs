//! `--fixed`: a flawed design's run beside the hardened one's, with the safeguards that part them.

use stackwright_model::Property;
use stackwright_sim::page::{Page, Parting, Run};

use super::parting::first_difference;
use super::safeguards::Lack;
use crate::cli::output::BadInput;

/// A trace with flaws, whose faults can be run again with only some of them. Those are given by
/// their places among its lacks.
pub(super) trait Flawed {
    fn lacks(&self) -> Vec<Lack>;

    /// The property that it says it breaks.
    fn broken(&self) -> Option<Property>;

    /// Whether the same property still breaks.
    fn breaks_with(&self, kept: &[usize]) -> bool;

    /// What happens. Its verdict does not matter.
    fn run_with(&self, kept: &[usize]) -> Result<Run, BadInput>;
}

/// The items at these places, where the first item has the place `first`.
pub(super) fn kept_of<T: Copy>(items: &[T], first: usize, kept: &[usize]) -> Vec<T> {
    (first..).zip(items).filter(|(place, _)| kept.contains(place)).map(|(_, &item)| item).collect()
}

/// Two runs on one page, side by side unless nothing tells them apart.
pub(super) fn page(trace: &impl Flawed, flawed: Run, hardened: Run) -> Result<Page, BadInput> {
    let Some((step, sides)) = first_difference([&flawed, &hardened]) else {
        return Ok(Page { runs: vec![hardened, flawed], parting: None });
    };
    let lacks = trace.lacks();
    let culprits = culprits(trace, &lacks);
    let mut causes: Vec<_> = culprits.iter().map(|&place| lacks[place].cause()).collect();
    if culprits.len() < lacks.len() {
        let mut rest = "The promise breaks without the design's other flaws too.".to_owned();
        let own = first_difference([&trace.run_with(&culprits)?, &hardened]).map(|(own, _)| own);
        if let Some(own) = own.filter(|&own| step < own && own <= hardened.steps.len()) {
            rest += &format!(
                " One of those parts the runs early. The safeguard acts at step {own} of the \
                 hardened run."
            );
        }
        causes.push(rest);
    }
    Ok(Page { runs: vec![flawed, hardened], parting: Some(Parting { step, sides, causes }) })
}

/// Flaws that are enough to break the property, and of which none can be spared.
fn culprits(trace: &impl Flawed, lacks: &[Lack]) -> Vec<usize> {
    let mut culprits = Vec::from_iter(0..lacks.len());
    // Several flaws may each be enough. The one that is known for this property is spared last.
    let mut order = culprits.clone();
    order.sort_by_key(|&place| Some(lacks[place].property) == trace.broken());
    for place in order {
        let fewer: Vec<_> = culprits.iter().copied().filter(|&other| other != place).collect();
        if !fewer.is_empty() && trace.breaks_with(&fewer) {
            culprits = fewer;
        }
    }
    culprits
}
