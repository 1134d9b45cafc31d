//! `stackwright undo`: puts a restack's branches back, unless they have moved since.

use clap::Args;
use serde_json::json;
use stackwright_node::{JobId, Refusal, Undoing};

use crate::arguments::Globals;
use crate::autostash::with_autostash;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{UNTOUCHED, document, finish, report, without_job};

#[derive(Args)]
pub(crate) struct Undo {
    /// The restack to undo [default: the last one that moved a branch]
    job: Option<u64>,
}

impl Undo {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let repository = Repository::open(globals).map_err(without_job)?;
        with_autostash(&repository, async || self.undo(&repository).await)
            .await
            .map_err(without_job)
    }

    async fn undo(&self, repository: &Repository) -> Result<Output> {
        let node = repository.restacking_node()?;
        let Undoing { target, job } = node.undo(self.job.map(JobId)).await.map_err(refused)?;
        if let Some(job) = job {
            let did = format!("Undid job {}", target.id);
            return report(repository, &finish(&node, job).await?, &did);
        }
        let mut json = document(&target);
        json["job"] = json!(null);
        for branch in json["branches"].as_array_mut().into_iter().flatten() {
            branch["new"] = branch["old"].clone();
        }
        let text = format!("The branches of job {} are back where they were.\n", target.id);
        Ok(Output { text, json })
    }
}

fn refused(refusal: Refusal) -> Error {
    let was_deleted = matches!(refusal, Refusal::UnknownBranch { .. });
    let error = Error::from(refusal).or_untouched(UNTOUCHED);
    if !was_deleted {
        return error;
    }
    let hint = "create it again at its `new` tip, which `stackwright jobs --json` gives";
    error.with_exit(Exit::Stopped).hint(hint)
}
