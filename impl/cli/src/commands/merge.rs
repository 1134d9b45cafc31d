//! `merge`: lands a prefix of a stack, one layer at a time.

use clap::Args;
use serde_json::json;
use stackwright_core::Job;
use stackwright_core::merge::{Ending, Stop};
use stackwright_node::StoredJob;
use stackwright_service::{RealNode, explain};

use super::landing::{Landing, with_log};
use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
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
        let branches: Vec<_> = std::iter::once(self.trunk).chain(self.layers).collect();
        let repository = Repository::open(globals)?;
        let check = self.landing.checking(&repository)?;
        let node = repository.setup(check.clone()).node(repository.store()?)?;
        let given = check.as_ref().filter(|_| self.landing.is_given());
        let job = node.merge(&branches, &self.through, self.landing.method(), given, "").await?;
        let unfinished = |error| Error::from(error).within(json!({ "job": job }));
        report(&node, &node.finish(job).await.map_err(unfinished)?)
    }
}

/// What a stack merge that has ended came to.
pub(crate) fn report(node: &RealNode, job: &StoredJob) -> Result<Output> {
    let (plan, state) = (&job.spec.plan, job.record.row.state());
    let Job::Merge(row) = &job.record.row else {
        return Err(Error::new(Exit::BadInput, "usage", format!("job {} is no merge", job.id)));
    };
    let count = row.landed.map_or(0, |layer| layer.position.index());
    let (merged, left) = plan.heads().split_at(count.min(plan.heads().len()));
    let tip = row.landed.map(|layer| layer.commit);
    let json = json!({
        "job": job.id, "state": state, "merged": merged, "left": left, "tip": tip,
        "unchecked": job.is_unchecked(), "failure": null,
    });
    let trunk = plan.base();

    let stop = match row.ending() {
        Some(Ending::Stopped(stop)) => stop,
        Some(Ending::Completed) | None => {
            let line = |layer| {
                let (verb, layer) = (paint(GOOD, "merged"), paint(NAME, layer));
                let unchecked = if job.is_unchecked() { ", unchecked" } else { "" };
                format!("{verb} {layer} into {}{unchecked}\n", paint(NAME, trunk))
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
    let why = explain(node, job);
    let next = left.first().map_or(trunk, String::as_str);
    let message =
        format!("cannot land `{next}`: {}", why.reason.as_deref().unwrap_or(state.name()));
    let untouched = match merged {
        [] => "No branch was moved.".into(),
        merged => format!("Landed before it: {}. No other layer was moved.", merged.join(", ")),
    };
    let error = Error::new(Exit::Stopped, code, message).untouched(untouched).within(json);
    Err(with_log(error, &why).hint(hint))
}
