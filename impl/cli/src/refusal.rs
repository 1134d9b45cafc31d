//! The node's refusals, each with what to do next.

use stackwright_node::{Refusal, branch_ref};

use crate::error::{Error, Exit};
use crate::restacking::UNTOUCHED;
use crate::shell::command_line;

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let [stopped, bad] =
            [Exit::Stopped, Exit::BadInput].map(|exit| Self::new(exit, refusal.code(), &refusal));
        let error = match refusal {
            Refusal::NoAnswer(error) => return error.into(),
            Refusal::UnknownJob(job) => return Self::unknown_job(job),
            Refusal::UnknownBranch { branch, remote: None } => bad.detail("branch", branch),
            Refusal::UnknownBranch { branch, remote: Some(_) } => {
                let hint =
                    "push it first if it is new, or list the layers without it if it has merged";
                bad.detail("branch", branch).hint(hint)
            }
            Refusal::OutOfOrder { lower, .. } => bad.detail("branch", lower),
            Refusal::CheckNeeded => bad
                .hint(
                    "set the repository's check with `git config stackwright.check CMD`, or give \
                     `--check CMD`",
                )
                .hint("to land without one, give `--no-check` to `queue run` or `merge`"),
            Refusal::JobActive { job, .. } => stopped.detail("job", job.0).hint(format!(
                "finish it with `stackwright resume`, or give it up with `stackwright cancel {job}`"
            )),
            Refusal::Unfinished(job) => stopped.detail("job", job.0).hint(format!(
                "give it up with `stackwright cancel {job}`, and undo it if that is too late"
            )),
            Refusal::Queued { branch, .. } => stopped
                .detail("branch", branch)
                .hint("wait for it to land, or take it out with `stackwright queue remove`"),
            Refusal::Outdated { .. } => {
                stopped.hint("`stackwright status` shows its stack; restack that, then try again")
            }
            Refusal::ParentLeft { branch, parent, together } => {
                let together = Vec::from_iter(together.iter().map(String::as_str));
                let add = command_line(&["stackwright", "queue", "add"], &together);
                stopped
                    .hint(format!("to land it too, run `{add}`"))
                    .hint("to take its work over instead, delete its branch")
                    .detail("branch", branch)
                    .detail("parent", parent)
            }
            Refusal::Reverted(branch) => stopped.detail("branch", branch),
            Refusal::Behind { remote, branches } => {
                let sync = command_line(&["stackwright", "sync", "--push", "--remote"], &[&remote]);
                let hint = format!("`{sync}` takes them in, and publishes the stack");
                let switch = command_line(&["git", "switch"], &[&branches[0]]);
                let pull = command_line(
                    &["git", "pull", "--rebase"],
                    &[&remote, &branch_ref(&branches[0])],
                );
                let by_hand =
                    format!("or take them in as with `{switch} && {pull}`, then restack again");
                stopped.hint(hint).hint(by_hand).detail("branches", branches)
            }
            Refusal::MovedSince(branches) => stopped.detail("branches", branches).hint(
                "an undo would leave those commits behind, so move them to another branch first",
            ),
            Refusal::MovedMeanwhile(branches) => {
                stopped.detail("branches", branches).hint("run it again")
            }
            Refusal::WorkTree(_) => {
                stopped.hint("commit, stash or finish that work, then run this again")
            }
            Refusal::Hook(_) => stopped.hint("`--no-verify` restacks without asking the hook"),
            Refusal::Paused => stopped.hint("`stackwright queue unpause` lets them go on"),
            Refusal::Diverged { branch, copy } => {
                let (ours, theirs) = (branch_ref(&branch), copy.tracking_ref());
                // A restack and a dry run leave the remote-tracking branch where it was.
                let fetch = command_line(&["git", "fetch"], &[&copy.remote]);
                let compare = command_line(&["git", "range-diff"], &[format!("{ours}...{theirs}")]);
                let take = command_line(&["git", "reset", "--keep"], &[&theirs]);
                let redo = "make again what you still want of your own, and sync";
                stopped
                    .detail("branches", vec![branch])
                    .hint(format!("`{fetch} && {compare}` shows how they differ"))
                    .hint(format!("then, on that branch, run `{take}`, {redo}"))
                    .hint(
                        "to drop or squash someone else's commit, use `git rebase -i`, not a reset",
                    )
                    .hint("if the two only share a name, rename yours")
            }
            Refusal::LandedInPart { branch, copy, trunk } => {
                let rebase =
                    command_line(&["git", "rebase", "-i", "--empty=drop"], &[&trunk, &branch]);
                let refspec = format!("{}:{}", branch_ref(&branch), branch_ref(&copy.branch));
                let push = command_line(&["git", "push"], &[&copy.remote, &refspec]);
                stopped
                    .detail("branches", vec![branch])
                    .hint("someone may have taken the rest out before it landed")
                    .hint(format!("to give the rest up, fetch, and drop it in `{rebase}`"))
                    .hint(format!("to keep it, publish the branch again with `{push}`"))
            }
            Refusal::Conflict(_) | Refusal::Clash(_) => stopped,
            Refusal::Plan(_)
            | Refusal::IsBase(_)
            | Refusal::Staging(_)
            | Refusal::NotALayer(_)
            | Refusal::NotQueued(_)
            | Refusal::NoRestack
            | Refusal::NotUndoable { .. }
            | Refusal::Expired(_) => bad,
        };
        error.untouched(UNTOUCHED)
    }
}
