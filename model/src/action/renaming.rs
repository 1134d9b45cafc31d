//! Gives a step's branches other names, as between a trace and the model.

use super::{Action, InjectedFault};

impl<B> InjectedFault<B> {
    fn rename<T, E>(&self, name: &impl Fn(&B) -> Result<T, E>) -> Result<InjectedFault<T>, E> {
        Ok(match *self {
            Self::Lenient => InjectedFault::Lenient,
            Self::Tear { ref moved, outcome } => InjectedFault::Tear {
                moved: moved.iter().map(name).collect::<Result<_, _>>()?,
                outcome,
            },
            Self::Killed { committed, point } => InjectedFault::Killed { committed, point },
            Self::Locked => InjectedFault::Locked,
            Self::StoreDown => InjectedFault::StoreDown,
            Self::RateLimit => InjectedFault::RateLimit,
            Self::Refused => InjectedFault::Refused,
        })
    }
}

impl<B> Action<B> {
    pub(crate) fn rename<T, E>(&self, name: impl Fn(&B) -> Result<T, E>) -> Result<Action<T>, E> {
        let all = |branches: &[B]| branches.iter().map(&name).collect::<Result<Vec<_>, _>>();
        let hitched = |hitch: &Option<InjectedFault<B>>| {
            hitch.as_ref().map(|hitch| hitch.rename(&name)).transpose()
        };
        Ok(match *self {
            Self::Restack { ref branches } => Action::Restack { branches: all(branches)? },
            Self::Merge { ref branches, ref through } => {
                Action::Merge { branches: all(branches)?, through: name(through)? }
            }
            Self::Enqueue { ref branch } => Action::Enqueue { branch: name(branch)? },
            Self::Withdraw { ref branch } => Action::Withdraw { branch: name(branch)? },
            Self::Cancel { job, ref of } => Action::Cancel { job, of: name(of)? },
            Self::Push { ref branch, edit } => Action::Push { branch: name(branch)?, edit },
            Self::Amend { ref branch } => Action::Amend { branch: name(branch)? },
            Self::Squash { ref branch } => Action::Squash { branch: name(branch)? },
            Self::Split { ref branch } => Action::Split { branch: name(branch)? },
            Self::MergeTrunk { ref branch } => Action::MergeTrunk { branch: name(branch)? },
            Self::Purge { ref branch } => Action::Purge { branch: name(branch)? },
            Self::Reset { ref branch, tip } => Action::Reset { branch: name(branch)?, tip },
            Self::Undo { ref branches } => Action::Undo { branches: all(branches)? },
            Self::CheckOut { ref branch, tip } => Action::CheckOut { branch: name(branch)?, tip },
            Self::CommitLocally { ref branch } => Action::CommitLocally { branch: name(branch)? },
            Self::DeleteLocal { ref branch } => Action::DeleteLocal { branch: name(branch)? },
            Self::Retarget { ref branch, ref onto } => {
                Action::Retarget { branch: name(branch)?, onto: name(onto)? }
            }
            Self::MarkMerged { ref branch } => Action::MarkMerged { branch: name(branch)? },
            Self::Close { ref branch } => Action::Close { branch: name(branch)? },
            Self::Reorder { ref branch } => Action::Reorder { branch: name(branch)? },
            Self::Protect { ref branch } => Action::Protect { branch: name(branch)? },
            Self::Revoke {} => Action::Revoke {},
            Self::RequireCheck {} => Action::RequireCheck {},
            Self::PauseQueues { paused } => Action::PauseQueues { paused },
            Self::OpenBatch { ref base } => Action::OpenBatch { base: name(base)? },
            Self::Read { worker, job, ref of } => Action::Read { worker, job, of: name(of)? },
            Self::Serve { worker, request, reply, ref hitch } => {
                Action::Serve { worker, request, reply, hitch: hitched(hitch)? }
            }
            Self::Deliver { worker } => Action::Deliver { worker },
            Self::LoseRequest { worker, request, partition } => {
                Action::LoseRequest { worker, request, partition }
            }
            Self::TimeOut { worker, request } => Action::TimeOut { worker, request },
            Self::Crash { worker, request } => Action::Crash { worker, request },
            Self::ServeLate { worker, request, nth, ref hitch } => {
                Action::ServeLate { worker, request, nth, hitch: hitched(hitch)? }
            }
            Self::Pause { worker } => Action::Pause { worker },
            Self::Resume { worker } => Action::Resume { worker },
            Self::Skew { worker, seconds } => Action::Skew { worker, seconds },
            Self::Tidy {} => Action::Tidy {},
            Self::Report { ref branch, attempt, nth, result } => {
                Action::Report { branch: name(branch)?, attempt, nth, result }
            }
            Self::Repeat { ref branch, attempt } => {
                Action::Repeat { branch: name(branch)?, attempt }
            }
            Self::Wait { seconds } => Action::Wait { seconds },
            Self::Collect {} => Action::Collect {},
        })
    }
}
