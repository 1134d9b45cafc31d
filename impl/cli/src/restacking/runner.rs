//! Admits a restack job, and works on it until it ends or cannot go on.

use stackwright_core::restack::{Ending, Failure, Phase, Restack, Rewrite};
use stackwright_core::{Hardened, Host, Job, Plan};
use stackwright_git::refs::LocalRefs;
use stackwright_node::{
    Claimed, Clock, CommitId, JobId, JobSpec, Progress, Store, StoredJob, Worker,
};
use stackwright_service::SystemClock;
use stackwright_store::{Journalled, SqlStore};

use super::{RestackGit, UNTOUCHED, document, local_branches, published, restack_of, undone_by};
use crate::error::{Error, Exit, Result};
use crate::repository::{JobBackend, Repository};
use crate::stack::refs_of;

/// How many passes may get no answer. A lost reply needs one more pass, and a torn push two.
const MAX_SILENCES: usize = 3;

/// Room for every phase, each silence, and another worker's writes.
const MAX_PASSES: usize = 64;

/// What a new job is to do.
pub(crate) enum Admission<'a> {
    /// Rebase whatever it pins.
    Rebase,
    /// Publish this rewrite.
    Publish(Rewrite<CommitId>),
    /// Publish on a remote a rewrite of these local tips.
    PublishLocal(Rewrite<CommitId>, &'a [CommitId]),
}

pub(crate) struct Runner {
    worker: Worker<Hardened, Journalled<JobBackend<RestackGit>>, SystemClock>,
    store: SqlStore,
    refs: LocalRefs,
}

impl Runner {
    pub(crate) fn new(repository: &Repository, store: &SqlStore, git: RestackGit) -> Result<Self> {
        let backend = Journalled::new(repository.unchecked_backend(store, git), store.clone());
        let worker = Worker::new(Hardened, backend, SystemClock).hurried();
        Ok(Self { worker, store: store.clone(), refs: repository.refs()? })
    }

    /// Carries on with a job that was admitted earlier.
    pub(crate) async fn resume(
        repository: &Repository,
        store: &SqlStore,
        job: &StoredJob,
    ) -> Result<StoredJob> {
        let git =
            repository.git(job.spec.remote.as_deref()).map_err(|error| unfinished(error, job))?;
        Self::new(repository, store, RestackGit::new(git, job.spec.plan.base()))?
            .finish(job.id)
            .await
    }

    /// Admits a job and runs it to its end.
    pub(crate) async fn start(
        &self,
        plan: &Plan,
        remote: Option<&str>,
        admission: Admission<'_>,
    ) -> Result<StoredJob> {
        let host = if remote.is_some() { Host::Unfenced } else { Host::Atomic };
        let mut row = Restack::new(host, 0);
        row.given = match &admission {
            Admission::Rebase => None,
            Admission::Publish(rewrite) | Admission::PublishLocal(rewrite, _) => {
                Some(rewrite.clone())
            }
        };
        let spec = JobSpec {
            plan: plan.clone(),
            requester: String::new(),
            remote: remote.map(str::to_owned),
            nonce: SystemClock.nonce(),
            admitted: SystemClock.now(),
            check: None,
        };
        let id = self.store.admit(&spec, Job::Restack(row)).await?.map_err(claimed)?;
        if let Admission::PublishLocal(rewrite, starts) = admission {
            let job = self.load(id).await?;
            local_branches::record_starts(&self.refs, &job, &rewrite, starts)
                .map_err(|error| unfinished(error, &job))?;
        }
        self.finish(id).await
    }

    async fn load(&self, id: JobId) -> Result<StoredJob> {
        self.store.load(id).await?.ok_or_else(|| Error::unknown_job(id))
    }

    /// Gives the job once it has ended.
    async fn finish(&self, id: JobId) -> Result<StoredJob> {
        let mut silences = 0;
        let mut job = self.load(id).await?;
        for _ in 0..MAX_PASSES {
            if job.record.row.has_ended() {
                return Ok(job);
            }
            let passed = self.pass(&job).await;
            job = self.load(id).await?;
            match passed {
                Ok(Progress::Advanced | Progress::Outrun | Progress::Deferred(_)) => {}
                Ok(Progress::Idle) if job.record.row.has_ended() => {}
                Ok(Progress::Idle) => break,
                Err(error) if is_worth_retrying(&error) && silences < MAX_SILENCES => silences += 1,
                Err(error) => return Err(unfinished(error, &job)),
            }
        }
        Err(unfinished(
            Error::new(Exit::Unknown, "no_answer", "the job is making no progress"),
            &job,
        ))
    }

    async fn pass(&self, job: &StoredJob) -> Result<Progress> {
        // While the job has not ended, the next run would do this if this one were killed.
        if let Some(rewrite) = published(job).filter(|_| job.spec.remote.is_some()) {
            let undone = match undone_by(&self.store, job).await? {
                Some(undone) => Some(self.load(undone).await?),
                None => None,
            };
            let followed = local_branches::follow(&self.refs, job, rewrite, undone.as_ref());
            if !job.cancelled {
                followed?;
            }
        }
        Ok(self.worker.pass(job.id).await?)
    }

    /// Fails if a branch that is to move is checked out in a work tree that could not follow it.
    pub(crate) fn check_work_trees(
        refs: &LocalRefs,
        plan: &Plan,
        rewrite: &Rewrite<CommitId>,
    ) -> Result<()> {
        let layers = plan.heads().iter().zip(rewrite.layers());
        let moving =
            layers.filter(|(_, layer)| layer.old != layer.new).map(|(name, _)| name.clone());
        match refs.check_work_trees(&refs_of(&Vec::from_iter(moving)))? {
            None => Ok(()),
            Some(reason) => Err(Error::new(Exit::Stopped, "work_tree", reason)
                .hint("commit, stash or finish that work, then run this again")),
        }
    }
}

/// Waiting longer for a lock, a remote or a passphrase would only try the person's patience.
fn is_worth_retrying(error: &Error) -> bool {
    matches!(error.code(), "no_answer" | "git_failed" | "repository_error")
}

fn claimed(owner: Claimed) -> Error {
    match owner {
        Claimed::JobActive(job) => {
            let message = format!("job {job} holds one of these branches, and has not ended");
            Error::new(Exit::Stopped, "job_active", message).detail("job", job.0).hint(format!(
                "finish it with `stackwright resume`, or give it up with `stackwright cancel {job}`"
            ))
        }
        Claimed::Queued(entry) => {
            let message = format!("`{}` is in the merge queue of `{}`", entry.branch, entry.base);
            Error::new(Exit::Stopped, "queued", message)
                .detail("branch", entry.branch)
                .hint("wait for it to land, or take it out with `stackwright queue remove`")
        }
    }
}

/// Adds to an error what is known of the job that it interrupted.
fn unfinished(error: Error, job: &StoredJob) -> Error {
    let Some(row) = restack_of(job) else { return error };
    let known = match (&row.phase, &job.spec.remote) {
        (Phase::Validating | Phase::Arming(_) | Phase::Rewriting { .. }, _) => UNTOUCHED.into(),
        (Phase::Publishing(_) | Phase::Sealing(..), None) => {
            "The branches are all at their old tips, or all at their new ones.".into()
        }
        (Phase::Publishing(_) | Phase::Sealing(..), Some(remote)) => {
            format!("It is not known yet whether the branches on {remote} have moved.")
        }
        (Phase::Repairing(_) | Phase::Closing(_), _) => {
            "Some branches may not have moved yet.".into()
        }
        (_, None) if published(job).is_some() => "The branches have moved.".into(),
        (_, Some(remote)) if published(job).is_some() => {
            format!("The branches on {remote} have moved.")
        }
        (_, _) if row.end().is_some_and(|end| matches!(end.ending, Ending::Diverged(_))) => {
            "Only some branches have moved.".into()
        }
        (_, _) => UNTOUCHED.to_owned(),
    };
    // A remote that does not answer may have acted, and may answer next time.
    let is_unknown = job.spec.remote.is_some() && error.code() == "git_failed";
    let error = if is_unknown { error.with_exit(Exit::Unknown) } else { error };
    let error = match (&row.phase, &job.spec.remote) {
        (Phase::Sealing(_, Ending::Failed(Failure::Refused(_))), Some(remote)) => {
            error.hint(format!(
                "if {remote} goes on refusing, have the job's ref under `stackwright/v1/outcomes/` \
             deleted there, which stops any late push"
            ))
        }
        (_, Some(remote)) if error.code() == "unknown_remote" => error.hint(format!(
            "only that remote can tell how the job ended, so add it again: `git remote add {remote} URL`"
        )),
        _ => error,
    };
    let id = job.id;
    error.untouched(known).within(document(job)).hint(format!(
        "job {id} has not ended: the same command or `stackwright resume` finishes it, and \
         `stackwright cancel {id}` gives it up"
    ))
}
