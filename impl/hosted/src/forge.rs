//! The `Forge` port on a hosted repository.

use std::fmt;
use std::sync::Arc;

use stackwright_core::{Checks, PullState};
use stackwright_node::{CommitId, Entry, Forge, JobSpec, Notice, PortError, Pull, Submission};

use crate::api::Api;
use crate::intake::Admission;
use crate::refs::fork_number;
use crate::{ConfigError, HostedConfig, attempts, checks, notices};

/// A repository on Gitea or GitHub. A job's requester is a login there.
///
/// Clones share their connections, their token and what they know of the rate limit.
#[derive(Clone)]
pub struct HostedForge {
    pub(crate) api: Arc<Api>,
}

impl HostedForge {
    /// Checks the configuration and reads its credentials. Nothing is sent, so a service can start
    /// while its forge is down.
    pub fn connect(config: &HostedConfig) -> Result<Self, ConfigError> {
        Ok(Self { api: Arc::new(Api::new(config)?) })
    }
}

impl fmt::Debug for HostedForge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostedForge").field(&self.api.addresses.web).finish()
    }
}

impl Forge for HostedForge {
    async fn may_rewrite(&self, job: &JobSpec) -> Result<bool, PortError> {
        for layer in job.plan.heads() {
            if fork_number(layer).is_some() || self.api.is_lasting(layer)? {
                return Ok(false);
            }
        }
        self.api.can_write(&job.requester)
    }

    /// Our pushes bypass the base's protection, so the layer that lands next must have the
    /// approval that the queue would ask of it.
    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError> {
        if !self.api.can_write(&job.requester)? {
            return Ok(false);
        }
        let pulls = self.api.pulls_of(job.plan.heads())?;
        let Some(next) = pulls.iter().flatten().find(|pull| pull.state == PullState::Open) else {
            return Ok(true);
        };
        // What lands is the branch's tip, which the pull request's head follows after a moment.
        let is_current =
            next.is_fork || self.api.branch(&next.branch)?.map(|branch| branch.tip) == next.head;
        Ok(is_current && Admission::new(&self.api).may_land(next)?)
    }

    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError> {
        checks::fingerprint(&self.api, job.plan.base())
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
        let (mut admission, mut pulls) = (Admission::new(&self.api), Vec::new());
        for pull in self.api.pulls_of(branches)? {
            pulls.push(match pull {
                Some(pull) => Pull {
                    state: pull.state,
                    writable: !pull.is_fork && !self.api.is_lasting(&pull.branch)?,
                    queueable: admission.is_queueable(&pull)?,
                    target: Some(pull.base),
                },
                None => {
                    // Lost access to the repository must not pass for a closed pull request.
                    self.api.default_branch()?;
                    Pull {
                        state: PullState::Closed,
                        target: None,
                        writable: false,
                        queueable: false,
                    }
                }
            });
        }
        Ok(pulls)
    }

    async fn start_checks(
        &self,
        job: &JobSpec,
        branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        attempts::start(&self.api, job.plan.base(), branch, commit, attempt)
    }

    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Result<Checks, PortError> {
        checks::read(&self.api, job.plan.base(), commit)
    }

    async fn submissions(&self) -> Result<Vec<Submission>, PortError> {
        self.intake()
    }

    async fn show_queued(&self, head: CommitId) -> Result<(), PortError> {
        notices::show_queued(&self.api, head)
    }

    async fn show_finished(&self, entry: &Entry) -> Result<(), PortError> {
        notices::show_finished(&self.api, entry)
    }

    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError> {
        notices::deliver(&self.api, notice)
    }
}
