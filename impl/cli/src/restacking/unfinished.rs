//! Running a restack to its end, and saying what is known of one that could not get there.

use stackwright_core::restack::{Ending, Failure, Phase};
use stackwright_node::{Git, JobId, Refused, Side, StoredJob, branch_ref};
use stackwright_service::RealNode;

use super::{UNTOUCHED, document};
use crate::error::{Error, Exit, Result};
use crate::progress::show;

/// Gives the job once it has ended.
pub(crate) async fn finish(node: &RealNode, id: JobId) -> Result<StoredJob> {
    show("Moving the branches");
    // What a remote's trunk has purged shows only against its present tip, which a job that is
    // resumed with its pins in place would not read again. The job reports a remote that is down.
    if let Ok(job) = node.load(id).await
        && let (Some(remote), Some(Phase::Rewriting { .. })) =
            (&job.spec.remote, job.restack().map(|row| &row.phase))
    {
        let trunk = [branch_ref(job.spec.plan.base())];
        let _tip_or_down = node.ports.git.read(Side::Remote(remote), &trunk).await;
    }
    let cause = match node.finish(id).await {
        Ok(job) => return Ok(job),
        Err(cause) => cause,
    };
    let Ok(job) = node.load(id).await else { return Err(Error::from(cause).with_key("job", id.0)) };
    let error = match cause.cause.downcast_ref() {
        Some(Refused(why)) if job.is_following() => Error::new(
            Exit::Stopped,
            "work_tree",
            format!("the local branches cannot follow: {why}"),
        ),
        Some(_) | None => cause.into(),
    };
    Err(unfinished(error, &job))
}

/// Adds to an error what is known of the job that it interrupted.
fn unfinished(error: Error, job: &StoredJob) -> Error {
    let Some(row) = job.restack() else { return error };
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
        (_, None) if job.published().is_some() => "The branches have moved.".into(),
        (_, Some(remote)) if job.published().is_some() => {
            format!("The branches on {remote} have moved.")
        }
        (_, _) if job.has_diverged() => "Only some branches have moved.".into(),
        (_, _) => UNTOUCHED.to_owned(),
    };
    // A remote that does not answer may have acted, and may answer next time.
    let has_sent = row.rewrite().is_some();
    let is_unknown = job.spec.remote.is_some() && has_sent && error.code() == "git_failed";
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
    let or_cancel = match row.phase {
        _ if !has_sent => format!(", and `stackwright cancel {id}` gives it up"),
        Phase::Publishing(_) => {
            format!(", and `stackwright cancel {id}` gives it up if no branch has moved")
        }
        _ => String::new(),
    };
    error.untouched(known).within(document(job)).hint(format!(
        "job {id} has not ended: the same command or `stackwright resume` finishes it{or_cancel}"
    ))
}
