//! `merge`: lands a prefix of a stack, one layer at a time.

use clap::Args;
use serde_json::json;
use stackwright_core::merge::{Ending, Stop};
use stackwright_core::{Job, Plan};
use stackwright_node::StoredJob;
use stackwright_service::Workshop;

use super::landing::{Landing, with_log, workshop};
use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::style::{GOOD, NAME, paint};

#[derive(Args)]
pub(crate) struct Merge {
    /// The branch to land on
    trunk: String,
    /// The stack, bottom first
    #[arg(required = true, value_name = "LAYER")]
    layers: Vec<String>,
    /// The last layer to land
    #[arg(long, value_name = "LAYER")]
    through: String,
    #[command(flatten)]
    landing: Landing,
}

impl Merge {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let plan = Plan::stack(std::iter::once(self.trunk).chain(self.layers).collect())?;
        let workshop = workshop(globals, self.landing.check())?;
        let job = workshop.admit_merge(plan, &self.through, self.landing.method(), "").await?;
        let unfinished = |error| Error::from(error).within(json!({ "job": job }));
        let ended = workshop.finish(job).await.map_err(unfinished)?;
        report(&workshop, &ended)
    }
}

/// What a stack merge that has ended came to.
pub(crate) fn report(workshop: &Workshop, job: &StoredJob) -> Result<Output> {
    let (plan, state) = (&job.spec.plan, job.record.row.state());
    let Job::Merge(row) = &job.record.row else {
        return Err(Error::new(Exit::BadInput, "usage", format!("job {} is no merge", job.id)));
    };
    let count = row.landed.map_or(0, |layer| layer.position.index());
    let (merged, left) = plan.heads().split_at(count.min(plan.heads().len()));
    let tip = row.landed.map(|layer| layer.commit);
    let json = json!({
        "job": job.id, "state": state, "merged": merged, "left": left, "tip": tip, "failure": null,
    });
    let trunk = plan.base();

    let stop = match row.ending() {
        Some(Ending::Stopped(stop)) => stop,
        Some(Ending::Completed) | None => {
            let line = |layer| {
                let (verb, layer) = (paint(GOOD, "merged"), paint(NAME, layer));
                format!("{verb} {layer} into {}\n", paint(NAME, trunk))
            };
            return Ok(Output { text: merged.iter().map(line).collect(), json });
        }
    };
    let restack = "restack the layers that are left, then merge again";
    let again = "merge again when that is put right";
    let (code, hint) = match stop {
        Stop::Cancelled => ("cancelled", "merge again to land the rest"),
        Stop::AuthorizationChanged => ("authorization_changed", again),
        Stop::MissingBranch(_) => ("unknown_branch", again),
        Stop::Unhealthy(..) => ("unhealthy", restack),
        Stop::Changed(..) => ("stale_refs", "merge again to land it as it is now"),
        Stop::TrunkRewound => ("trunk_rewound", again),
        Stop::Conflict(_) => ("conflict", restack),
        Stop::Red { .. } => ("checks_failed", again),
        Stop::Refused(_) => ("refused", again),
    };
    let why = workshop.explain(job);
    let next = left.first().map_or(trunk, String::as_str);
    let message = format!("cannot land `{next}`: {}", why.reason.as_deref().unwrap_or(state));
    let untouched = match merged {
        [] => "No branch was moved.".into(),
        merged => format!("Landed before it: {}. No other layer was moved.", merged.join(", ")),
    };
    let error = Error::new(Exit::Stopped, code, message).untouched(untouched).within(json);
    Err(with_log(error, &why).hint(hint))
}
