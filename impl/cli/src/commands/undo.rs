//! `stackwright undo`: puts a restack's branches back, unless they have moved since.

use clap::Args;
use serde_json::json;
use stackwright_core::restack::Rewrite;
use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, JobId, Store, StoredJob};
use stackwright_store::SqlStore;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{
    Admission, RestackGit, Runner, UNTOUCHED, document, published, report, undone_by, without_job,
};

#[derive(Args)]
pub(crate) struct Undo {
    /// The restack to undo [default: the last one that moved a branch]
    job: Option<u64>,
}

impl Undo {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        self.undo(globals).await.map_err(without_job)
    }

    async fn undo(self, globals: &Globals) -> Result<Output> {
        let repository = Repository::open(globals)?;
        let nothing =
            || Error::new(Exit::BadInput, "nothing_to_undo", "there is no restack to undo");
        let store = repository.existing_store()?.ok_or_else(nothing)?;
        let target = match self.job.map(JobId) {
            Some(id) => store.load(id).await?.ok_or_else(|| Error::unknown_job(id))?,
            None => latest(&store).await?.ok_or_else(nothing)?,
        };
        let did = format!("Undid job {}", target.id);
        for id in store.active_jobs().await? {
            if let Some(job) = store.load(id).await?
                && undone_by(&store, &job).await? == Some(target.id)
            {
                return report(
                    &repository,
                    &Runner::resume(&repository, &store, &job).await?,
                    &did,
                );
            }
        }
        let undone = undo(&repository, &store, &target).await;
        match undone.map_err(|error| error.or_untouched(UNTOUCHED))? {
            Some(job) => report(&repository, &job, &did),
            None => {
                let mut json = document(&target);
                json["job"] = json!(null);
                for branch in json["branches"].as_array_mut().into_iter().flatten() {
                    branch["new"] = branch["old"].clone();
                }
                let text = format!("The branches of job {} are back where they were.\n", target.id);
                Ok(Output { text, json })
            }
        }
    }
}

fn moved(job: &StoredJob) -> Option<&Rewrite<CommitId>> {
    published(job).filter(|rewrite| rewrite.layers().any(|layer| layer.old != layer.new))
}

/// The last restack that moved a branch, or may have. An undo does not count, so that running
/// `undo` again never takes a second step.
async fn latest(store: &SqlStore) -> Result<Option<StoredJob>> {
    let mut before = None;
    loop {
        let page = store.jobs(before, 16)?;
        let Some(last) = page.last() else { return Ok(None) };
        before = Some(last.id);
        for job in page.into_iter().filter(|job| job.record.row.kind() == "restack") {
            let counts = moved(&job).is_some()
                || !job.record.row.has_ended()
                || job.record.row.state() == "diverged";
            if counts && undone_by(store, &job).await?.is_none() {
                return Ok(Some(job));
            }
        }
    }
}

/// Runs the job that undoes `target`. There is none if the branches are back already.
async fn undo(
    repository: &Repository,
    store: &SqlStore,
    target: &StoredJob,
) -> Result<Option<StoredJob>> {
    let (id, row) = (target.id, &target.record.row);
    if !row.has_ended() {
        return Err(Error::new(Exit::Stopped, "job_active", format!("job {id} has not ended"))
            .detail("job", id.0)
            .hint(format!(
                "give it up with `stackwright cancel {id}`, and undo it if that is too late"
            )));
    }
    let Some(rewrite) = moved(target).map(Rewrite::reversed) else {
        let message = format!(
            "only a restack that moved all its branches can be undone, and job {id} is a {} in state {}",
            row.kind(),
            row.state()
        );
        return Err(Error::new(Exit::BadInput, "nothing_to_undo", message));
    };
    let (plan, remote) = (&target.spec.plan, target.spec.remote.as_deref());
    let git = RestackGit::new(repository.git(remote)?, plan.base());
    let (_, refs) = git.local();
    refs.recover()?;
    let tips = git.tips(plan, remote).await.map_err(|error| match error.code() {
        "unknown_branch" => error
            .with_exit(Exit::Stopped)
            .hint("create it again at its `new` tip, which `stackwright jobs --json` gives"),
        _ => error,
    })?;
    let layers = || rewrite.layers().zip(&tips[1..]);
    if layers().all(|(layer, &tip)| layer.old == layer.new || tip == layer.new) {
        return Ok(None);
    }
    Runner::check_work_trees(refs, plan, &rewrite)?;
    let runner = Runner::new(repository, store, git)?;
    runner.start(plan, remote, Admission::Publish(rewrite)).await.map(Some)
}
