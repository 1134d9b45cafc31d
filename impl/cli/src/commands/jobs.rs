//! `stackwright jobs`: lists the jobs and their states.

use clap::Args;
use serde_json::{Value, json};
use stackwright_node::{Catalogue, StoredJob, Verb};

use crate::arguments::Globals;
use crate::error::Result;
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{document, failure};
use crate::style::{BAD, GOOD, WARNING, inline, paint};

#[derive(Args)]
pub(crate) struct Jobs {
    /// List at most this many, newest first
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

impl Jobs {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let (mut text, mut documents) = (String::new(), Vec::new());
        let node = Repository::open(globals)?.restacking_node()?;
        for job in node.ports.store.jobs(None, self.limit as usize).await? {
            let undone = job.spec.undoes;
            let what = match (undone, job.spec.reshaped.as_ref().map(|it| it.verb)) {
                (Some(undone), _) => format!("undo {undone}"),
                (None, Some(Verb::Sync)) => "sync".to_owned(),
                (None, Some(Verb::Move)) => "move".to_owned(),
                (None, Some(Verb::Restack) | None) => job.record.row.kind().to_owned(),
            };
            let mut document =
                failure(&job).map_or_else(|| document(&job), |error| error.to_json());
            text += &line(&job, &what, &document["failure"]["code"]);
            document["undoes"] = json!(undone);
            document["admitted"] = json!(job.spec.admitted);
            documents.push(document);
        }
        if documents.is_empty() {
            text += "There are no jobs.\n";
        }
        Ok(Output { text, json: documents.into() })
    }
}

fn line(job: &StoredJob, what: &str, code: &Value) -> String {
    let state = job.record.row.state();
    let style = match state {
        _ if !job.record.row.has_ended() => WARNING,
        _ if state.is_success() => GOOD,
        _ => BAD,
    };
    let mut details = match job.spec.plan.branches() {
        [trunk, bottom, _, _, _, .., top] => format!("{trunk} {bottom} ... {top}"),
        few => few.join(" "),
    };
    details.extend(job.spec.remote.iter().map(|remote| format!(" on {remote}")));
    details.extend(
        code.as_str().filter(|&code| code != state.name()).map(|code| format!(" ({code})")),
    );
    details.extend(job.is_unchecked().then_some(" (unchecked)"));
    let state = paint(style, format!("{state:10}"));
    format!("{:>4}  {what:9}  {state}  {}\n", job.id, inline(details))
}
