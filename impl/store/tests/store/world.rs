//! A backend with real rows, whose git and forge are a function from requests to answers.

use std::cell::Cell;

use stackwright_contract::store::sample::commit;
use stackwright_core::{
    Answer, BranchFacts, Checks, Facts, Hardened, Job, Millis, Pins, PullState, PullTarget, Record,
    Request,
};
use stackwright_node::{Backend, Clock, CommitId, JobId, PortError, Store, StoredJob, Worker};
use stackwright_store::SqlStore;

pub(crate) type Reply = Result<Answer<CommitId>, PortError>;

pub(crate) struct World<F> {
    pub(crate) store: SqlStore,
    pub(crate) reply: F,
}

impl<F: Fn(&StoredJob, &Request<CommitId>) -> Reply> Backend<Job<CommitId>> for World<F> {
    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        self.store.begin_pass(job).await
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.store.save_in_pass(job, version, record).await
    }

    async fn perform(&self, job: &StoredJob, request: &Request<CommitId>) -> Reply {
        let reply =
            self.store.sending(job.id, request).await.and_then(|()| (self.reply)(job, request));
        self.store.heard(reply.as_ref().unwrap_or(&Answer::NoReply)).await;
        reply
    }
}

/// Moves on by a millisecond each time it is read.
pub(crate) struct Ticking(pub(crate) Cell<Millis>);

impl Clock for Ticking {
    fn now(&self) -> Millis {
        self.0.replace(self.0.get() + 1)
    }

    fn nonce(&self) -> u64 {
        self.now()
    }
}

pub(crate) fn worker<F: Fn(&StoredJob, &Request<CommitId>) -> Reply>(
    store: &SqlStore,
    reply: F,
) -> Worker<Hardened, World<F>, Ticking> {
    let backend = World { store: store.for_another_worker(), reply };
    Worker::new(Hardened, backend, Ticking(Cell::new(5_000))).hurried()
}

/// The answers of a world where nothing goes wrong. Every head is at `commit(1)`.
pub(crate) fn obliging(job: &StoredJob, request: &Request<CommitId>) -> Reply {
    let layers = job.spec.plan.heads().len();
    let built = |base, count| [base].into_iter().chain((100..).map(commit).take(count)).collect();
    let head = BranchFacts {
        tip: Some(commit(1)),
        state: PullState::Open,
        target: PullTarget::Untracked,
        writable: true,
        withdrawn: false,
        orphaned: false,
        leads: false,
    };
    Ok(match request {
        Request::Authorize => Answer::Authorized(true),
        Request::Inspect => Answer::Facts(Facts {
            link: stackwright_core::batch::Link::First,
            paused: false,
            authorized: true,
            rules: 0,
            base: Some(commit(2)),
            heads: vec![head; layers],
            staging: Some(commit(99 + layers as u64)),
            newest_entry: 0,
        }),
        Request::Pin => {
            Answer::Pinned(Pins { ticket: commit(3), tips: vec![commit(1); layers + 1] })
        }
        Request::Arm { .. } => Answer::Armed(commit(4)),
        Request::Rewrite { tips, .. } => Answer::Built(built(tips[0], layers)),
        Request::Stage { base, members, .. } => Answer::Built(built(*base, members.len())),
        Request::ReadChecks(commits) => {
            Answer::Checks(vec![Checks { required: 0, reports: Vec::new() }; commits.len()])
        }
        Request::Transact(_)
        | Request::Follow { .. }
        | Request::PinDiffs(_)
        | Request::Reconcile(_)
        | Request::StartChecks { .. }
        | Request::Settle(_)
        | Request::CleanUp { .. } => Answer::Done,
        Request::ReadPins | Request::ReadRefs { .. } => panic!("nothing went wrong: {request:?}"),
    })
}
