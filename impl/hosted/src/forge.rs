//! The `Forge` port on a hosted repository.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stackwright_core::{Checks, PullState};
use stackwright_git::refs::Location;
use stackwright_node::{
    CommitId, Entry, Forge, JobSpec, Notice, PortError, Pull, Staging, Submission,
};

use crate::admission::{Admission, Demands, Moment};
use crate::api::Api;
use crate::api::rules::Obstacle;
use crate::credentials::Credentials;
use crate::http::lock;
use crate::refs::fork_number;
use crate::standing::{self, Watch};
use crate::transport::Network;
use crate::{
    ConfigError, Evidence, ForgeKind, HostedConfig, Secret, Transport, attempts, checks, lfs,
    mirror, notices,
};

const MAINTAIN_EVERY: Duration = Duration::from_secs(3600);

/// Of how many commits the last reading of the checks is remembered.
const READINGS_KEPT: usize = 1024;

/// A repository on Gitea or GitHub. A job's requester is a login there.
///
/// Clones share their connections, their token and what they know of the rate limit.
#[derive(Clone)]
pub struct HostedForge {
    pub(crate) api: Arc<Api>,
    pub(crate) watch: Arc<Watch>,
    mirror: Option<Location>,
    /// The uptime at which the mirror is next maintained.
    maintenance: Arc<Mutex<Duration>>,
    /// The latest comes first.
    readings: Arc<Mutex<VecDeque<(CommitId, Checks)>>>,
}

impl HostedForge {
    /// Checks the configuration and reads its credentials. Nothing is sent, so a service can start
    /// while its forge is down.
    pub fn connect(config: &HostedConfig) -> Result<Self, ConfigError> {
        let network = Box::new(Network::new(config.addresses()?.is_loopback));
        Api::new(config, Credentials::load(config)?, network).map(Self::on)
    }

    /// The same adapter on another transport, as in a simulation.
    pub fn over(
        config: &HostedConfig,
        token: Secret,
        transport: Box<dyn Transport>,
    ) -> Result<Self, ConfigError> {
        Api::new(config, Credentials::Given(token), transport).map(Self::on)
    }

    fn on(api: Api) -> Self {
        Self {
            api: Arc::new(api),
            watch: Arc::default(),
            mirror: None,
            maintenance: Arc::default(),
            readings: Arc::default(),
        }
    }

    /// Names the repository that commits are fetched into and built in.
    #[must_use]
    pub fn with_mirror(self, mirror: &Location) -> Self {
        Self { mirror: Some(mirror.clone()), ..self }
    }

    /// Makes every status link to this page, in each clone. Only the first call counts.
    pub fn link_to(&self, dashboard: String) {
        self.api.dashboard.get_or_init(|| dashboard);
    }

    /// For how long the forge's API has been asked, and has not answered. Nothing is sent.
    pub fn silence(&self) -> Duration {
        self.api.http.silence()
    }

    /// For how long the oldest unfinished call of git to the forge has run. Nothing is sent.
    pub fn git_wait(&self) -> Duration {
        let wait = |began| self.api.http.transport.uptime().saturating_sub(began);
        self.api.git_calls.oldest().map_or(Duration::ZERO, wait)
    }

    /// A commit's checks as this process last read them. Nothing is sent.
    pub fn last_reading(&self, commit: CommitId) -> Option<Checks> {
        lock(&self.readings).iter().find(|(it, _)| *it == commit).map(|(_, checks)| checks.clone())
    }

    /// Asks what the checks that a base requires have said of a commit.
    pub async fn evidence(&self, base: &str, commit: CommitId) -> Result<Vec<Evidence>, PortError> {
        checks::evidence_on(&self.api, base, commit).await
    }

    /// What a base demands, unless that is more than the queue can see to. `None` if it is gone.
    async fn demands(&self, base: &str) -> Result<Option<Demands>, PortError> {
        let demands = Demands::of(&self.api, base).await?;
        let obstacle = demands.as_ref().and_then(|it| it.obstacle(&self.api, base));
        obstacle.map_or(Ok(demands), |why| Err(PortError::new(why)))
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
            if fork_number(layer).is_some() || self.api.is_lasting(layer).await? {
                return Ok(false);
            }
        }
        self.api.can_write(&job.requester).await
    }

    async fn may_write(&self, job: &JobSpec) -> Result<bool, PortError> {
        self.api.can_write(&job.requester).await
    }

    /// The layer that lands next must meet the rules that the queue would hold it to.
    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError> {
        let api = &*self.api;
        if !self.may_write(job).await? {
            return Ok(false);
        }
        let pulls = api.pulls_of(job.plan.heads()).await?;
        let Some(next) = pulls.iter().flatten().find(|pull| pull.state == PullState::Open) else {
            return Ok(true);
        };
        // What lands is the branch's tip, which the pull request's head follows after a moment. The
        // protocol learns of a deleted branch from its ref.
        let is_current = next.is_fork
            || api.branch(&next.branch).await?.is_none_or(|it| Some(it.tip) == next.head);
        Ok(is_current && Admission::new(api, Moment::Landing).lack(next).await?.is_none())
    }

    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError> {
        // The protocol learns of a deleted base from its ref.
        Ok(self.demands(job.plan.base()).await?.map_or(0, |it| it.required.fingerprint()))
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
        let (api, mut pulls) = (&*self.api, Vec::new());
        let (found, mut admission) =
            (api.pulls_of(branches).await?, Admission::new(api, Moment::Landing));
        // Lost access to the repository must not pass for a closed pull request.
        let repository = api.repository().await?;
        // A head that stays where it is keeps its diff and its approvals, whatever becomes of the batch.
        let can_be_told =
            api.config.kind == ForgeKind::Gitea && repository.allow_manual_merge != Some(false);
        for pull in found {
            let Some(pull) = pull else {
                let state = PullState::Closed;
                pulls.push(Pull {
                    state,
                    target: None,
                    writable: false,
                    leads: false,
                    is_asking: false,
                    queueable: false,
                });
                continue;
            };
            let writable = !can_be_told && !pull.is_fork && !api.is_lasting(&pull.branch).await?;
            let is_offered = pull.label.is_some() && !pull.is_draft;
            let queueable = is_offered && admission.lack(&pull).await?.is_none();
            let is_asking = queueable || is_offered && api.reviews(&pull).await?.objector.is_none();
            pulls.push(Pull {
                state: pull.state,
                target: Some(pull.base),
                writable,
                leads: writable,
                is_asking,
                queueable,
            });
        }
        Ok(pulls)
    }

    async fn before_checks(&self, job: &JobSpec, staging: Staging<'_>) -> Result<(), PortError> {
        let (api, base) = (&*self.api, job.plan.base());
        let Some(Demands { required, rules, .. }) = self.demands(base).await? else {
            return Ok(());
        };
        if let Some(obstacle) = api.against(&rules, staging.method).await? {
            return Err(PortError::new(obstacle.explain(base)));
        }
        if let Some(mirror) = &self.mirror {
            lfs::bring(api, mirror, staging).await?;
        }
        attempts::set_aside(api, job, &required, staging).await
    }

    async fn staged(&self, job: &JobSpec, staging: Staging<'_>) -> Result<(), PortError> {
        let (api, base, commit) = (&*self.api, job.plan.base(), staging.commit);
        let Some(Demands { required, rules, tip }) = self.demands(base).await? else {
            return Ok(());
        };
        if rules.signatures && commit != staging.base && !api.is_verified(commit).await? {
            let why = "requires verified signatures, and the mirror does not make them".into();
            return Err(PortError::new(Obstacle { name: "signatures".into(), why }.explain(base)));
        }
        if let Some(mirror) = &self.mirror {
            lfs::report(api, mirror, staging).await?;
        }
        checks::name_awaited(api, &required, tip, staging).await
    }

    async fn await_heads(&self, heads: &[(String, CommitId)]) -> Result<(), PortError> {
        let (branches, commits): (Vec<_>, Vec<_>) = heads.iter().cloned().unzip();
        let look = async || {
            let mut shown = self.api.pulls_of(&branches).await?.into_iter().zip(&commits);
            let lags = shown.any(|(pull, &commit)| {
                pull.is_some_and(|it| it.state == PullState::Open && it.head != Some(commit))
            });
            Ok((!lags).then_some(()))
        };
        self.api.wait_for(look).await.map(drop)
    }

    async fn start_checks(
        &self,
        job: &JobSpec,
        branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        attempts::start(&self.api, job, branch, commit, attempt).await
    }

    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Result<Checks, PortError> {
        let checks = checks::read(&self.api, job.plan.base(), commit).await?;
        let mut readings = lock(&self.readings);
        readings.retain(|(it, _)| *it != commit);
        readings.push_front((commit, checks.clone()));
        readings.truncate(READINGS_KEPT);
        Ok(checks)
    }

    async fn submissions(&self) -> Result<Vec<Submission>, PortError> {
        self.labelled().await
    }

    async fn show_queued(&self, head: CommitId) -> Result<(), PortError> {
        standing::show_queued(&self.api, head).await
    }

    async fn show_testing(&self, head: CommitId) -> Result<(), PortError> {
        standing::show_testing(&self.api, head).await
    }

    async fn show_waiting(&self, submission: &Submission, why: &str) -> Result<(), PortError> {
        standing::show_waiting(&self.api, submission, why).await
    }

    async fn show_finished(&self, entry: &Entry) -> Result<(), PortError> {
        self.watch.show_finished(&self.api, entry).await
    }

    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError> {
        notices::deliver(&self.api, notice).await
    }

    async fn tidy(&self, _no_job_is_active: bool) -> Result<(), PortError> {
        let (now, mut due) = (self.api.http.transport.uptime(), lock(&self.maintenance));
        let Some(mirror) = self.mirror.as_ref().filter(|_| *due <= now) else { return Ok(()) };
        *due = now + MAINTAIN_EVERY;
        drop(due);
        mirror::maintain(&self.api, mirror)
    }
}
