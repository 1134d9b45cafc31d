//! The shipped worker and journal meet what neither the model nor a free run has, and whatever that
//! is, the job's report holds.

use std::cell::{Cell, RefCell};

use futures_util::FutureExt;
use stackwright_contract::store::sample::spec;
use stackwright_core::batch::Batch;
use stackwright_core::merge::Merge;
use stackwright_core::restack::{LocalTip, Restack, Rewrite};
use stackwright_core::{
    self as core, Answer, Defect, Hardened, Job, Method, Millis, Position, PullState, PullTarget,
    Range, Record, Request, Settings,
};
use stackwright_model::internals::Report;
use stackwright_node::{Backend, Clock, CommitId, JobId, PortError, Store, StoredJob, Worker};
use stackwright_sim::{Replay, Replayed, Tier};
use stackwright_store::{Disclosure, SqlStore};

use crate::host::Host;

const DEADLINE: Millis = 10;

struct Chaos {
    store: SqlStore,
    host: RefCell<Host>,
    is_unfenced: bool,
    /// How many more moves of the local branches are refused, before one takes effect unheard.
    outage: Cell<Option<u32>>,
    now: Cell<Millis>,
}

impl Chaos {
    fn answer(&self, request: &Request<CommitId>) -> Answer<CommitId> {
        let host = &mut *self.host.borrow_mut();
        if let (Some(left), Request::Follow { .. }) = (self.outage.get(), request) {
            self.outage.set(left.checked_sub(1));
            if left > 0 {
                return Answer::Refused("a work tree has changes".into());
            }
            host.serve(request, false);
            return Answer::NoReply;
        }
        if self.outage.get().is_some() {
            return host.serve(request, false);
        }
        if host.dice.u8(..8) == 0 {
            host.meddle();
        }
        let can_be_refused = matches!(
            request,
            Request::Pin
                | Request::Arm { .. }
                | Request::Rewrite { .. }
                | Request::Stage { .. }
                | Request::Transact(_)
                | Request::Follow { .. }
                | Request::StartChecks { .. }
        );
        match host.dice.u8(..40) {
            0 if can_be_refused => Answer::Refused("no".into()),
            1 | 2 => Answer::NoReply,
            fault @ 3..9 => {
                host.serve(request, self.is_unfenced && fault > 4);
                Answer::NoReply
            }
            _ => host.serve(request, false),
        }
    }
}

impl Backend<Job<CommitId>> for Chaos {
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

    async fn perform(
        &self,
        job: &StoredJob,
        request: &Request<CommitId>,
    ) -> Result<Answer<CommitId>, PortError> {
        self.store.sending(job.id, request).await?;
        let answer = self.answer(request);
        self.store.heard(&answer).await;
        Ok(answer)
    }
}

impl Clock for &Chaos {
    fn now(&self) -> Millis {
        self.now.replace(self.now.get() + 1)
    }

    fn nonce(&self) -> u64 {
        0
    }
}

fn row(kind: u64, host: &mut Host, on: core::Host) -> Job<CommitId> {
    let tips = Vec::from_iter(host.tips().into_iter().flatten());
    let settings = Settings { host: on, method: Method::Rebase, check_deadline: DEADLINE };
    let mut heads = Vec::from_iter(tips[1..].iter().map(|&head| (head, Range::default())));
    match kind {
        0 => {
            let defects = [Defect::Reverted, Defect::Outdated(tips[1]), Defect::Overtaken];
            heads[1].1.defect = defects.get(host.dice.usize(..30)).copied();
            Job::Batch(Batch::new(settings, heads, 0))
        }
        1 => {
            if let ([bottom, middle, top], 0) = (&mut host.facts.heads[..], host.dice.u8(..3)) {
                (bottom.state, top.state) = (PullState::Merged, PullState::Closed);
                middle.target = PullTarget::Planned(Position::BASE);
            }
            Job::Merge(Merge::new(settings, Position(host.dice.u8(1..=3)), heads))
        }
        _ => {
            let mut row = Restack::new(on, DEADLINE);
            let local =
                Position::number(tips.clone()).skip(1).filter(|_| on == core::Host::Unfenced);
            row.local =
                local.map(|(position, from)| LocalTip { position, from, to: None }).collect();
            if host.dice.u8(..3) == 0 {
                let new = [tips[0], tips[1], host.commit(Some(tips[1])), host.commit(None)].into();
                row.given = Some(Rewrite { old: tips, new });
            }
            Job::Restack(row)
        }
    }
}

fn report(seed: u64, store: &SqlStore) -> String {
    let (kind, is_unfenced) = (seed % 3, seed % 5 < 3);
    let mut host = Host::new(seed, 3, kind > 0);
    let row =
        row(kind, &mut host, if is_unfenced { core::Host::Unfenced } else { core::Host::Atomic });
    let spec = spec(&["main", "a", "b", "c"]);
    let job = store.admit(&spec, row).now_or_never().unwrap().unwrap().unwrap();
    let (outage, now) = ((seed % 150 == 2).then_some(400).into(), spec.admitted.into());
    let chaos = Chaos { store: store.clone(), host: host.into(), is_unfenced, outage, now };
    let worker = Worker::new(Hardened, &chaos, &chaos).hurried();
    for _ in 0..chaos.outage.get().unwrap_or(0) + 60 {
        let _no_reply_is_usual = worker.pass(job).now_or_never().unwrap();
    }
    store.report(&[job], Disclosure::Anonymous).unwrap().unwrap().to_string()
}

#[test]
fn whatever_others_do_the_report_holds_and_says_so() {
    let (mut store, mut told) = (SqlStore::in_memory().unwrap(), String::new());
    for seed in 0..600 {
        let report = Report::parse(&report(seed, &store)).unwrap().unwrap();
        let (replayed, story) =
            (Replay::report(&report, Tier::Memory, None).unwrap(), report.story());
        assert_eq!(replayed, Replayed::Holds, "seed {seed}:\n{story:#}");
        told += &story.to_string();
        store = store.emptied().unwrap();
    }
    for phrase in [
        "someone deletes main",
        "someone deletes local layer-",
        ", the tip of pr-",
        "someone resets layer-",
        "has nothing of its own left",
        "another program has changed its private refs",
        "another program deletes the outcome ref",
        "pins the branches: refused",
        "arms the outcome ref: refused",
        "pull request is reopened",
        "pull request is retargeted",
        "pull request shows as merged",
        "the same attempt had another result",
        " time out",
        "was reverted",
        "is outdated: it holds",
        "has been rewound since",
        "itself is red",
        "a retry that the journal leaves out",
    ] {
        assert!(told.contains(phrase), "no story has {phrase:?}");
    }
}
