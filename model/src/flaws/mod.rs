//! Flaws: designs that lack one safeguard, to show that the safeguard is needed and that the checks
//! can fail.

mod catalogue;
mod chain;
mod landing;
mod oversights;
mod ranges;
mod restack;

pub use catalogue::Flaw;
use stackwright_core::{
    Answer, Circumstances, Commit, Hardened, Job, Mark, Protocol, PullTarget, Purpose, Request,
    Step, Transaction,
};

type Next<C> = Step<Job<C>, C>;

/// The moment at which a switch may override the protocol.
pub(crate) struct Decision<'a, C> {
    pub(crate) row: &'a Job<C>,
    /// `None` at the start of a pass.
    pub(crate) heard: Option<(&'a Request<C>, &'a Answer<C>)>,
    pub(crate) now: Circumstances,
}

impl<C: Commit> Decision<'_, C> {
    /// What the hardened design would do if `request` got `answer`.
    fn pretend(&self, row: &Job<C>, request: &Request<C>, answer: Answer<C>) -> Next<C> {
        Hardened.resume(row, request, answer, self.now)
    }
}

/// One change to the protocol. They apply in this order, since some act on others' results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Switch {
    AuthorizeOnce,
    RebaseOnRetry,
    UnguardedRewrite,
    ReusablePins,
    PushLoop,
    SubsetReceipt,
    AnyStaleReceipt,
    BareReceipt,
    NoLease,
    UnarmedOutcome,
    TrustOutcomeRef,
    NoRollForward,
    NoClose,
    PublishWithoutOutcome,
    RestackWithoutSeal,
    FailOnTimeout,
    LivePlan,
    FastForwardOnly,
    UnverifiedHeads,
    HeadsWithBase,
    NoRestore,
    LandWithoutOutcome,
    BatchWithoutSeal,
    ChecksByBranch,
    ChecksIgnoreAttempt,
    BisectHalves,
    NoBaseTest,
    NoConfirm,
    EarlyCompletion,
    NoSettle,
    EjectTheFirst,
    RemoveAll,
    AlwaysDiverge,
    IgnoreCancel,
    IgnoreRetarget,
    IgnoreMergeOrder,
    NoWait,
    NoReconcile,
    NoBackoff,
    ForcedFollow,
    FollowTheRest,
    StrandedHeads,
    EmptyPublish,
    WholeBranches,
    SquashOnOldBase,
    OrphansLand,
    RevertedIsMerged,
    EjectOnClash,
    LandsOnFailedParent,
    EarlyVerdict,
    ConflictOnSpeculation,
    GreenReused,
    OvertakesSuspect,
    NoRescue,
    IgnorePause,
}

pub(crate) fn switches(flaws: &[Flaw]) -> Vec<Switch> {
    let mut switches: Vec<_> = flaws.iter().flat_map(|flaw| flaw.switches()).copied().collect();
    switches.sort_unstable();
    switches.dedup();
    switches
}

impl Switch {
    /// Changes what the protocol is told. The judge still sees the true answer.
    pub(crate) fn distort<C: Commit>(
        self,
        row: &Job<C>,
        request: &Request<C>,
        mut answer: Answer<C>,
    ) -> Answer<C> {
        match (self, row, request, &mut answer) {
            (
                Self::SubsetReceipt | Self::AnyStaleReceipt,
                Job::Restack(_),
                Request::Transact(publish),
                Answer::Stale(stale),
            ) if restack::passes_for_receipt(self, publish, stale) => return Answer::Done,
            (Self::BareReceipt, Job::Restack(_), _, Answer::Stale(stale))
            | (Self::LandWithoutOutcome, Job::Batch(_), _, Answer::Stale(stale)) => {
                stale.outcome = Some(Mark::Published)
            }
            // With no outcome ref to ask, the protocol falls back on the base's history.
            (Self::BatchWithoutSeal, Job::Batch(_), _, Answer::Refs(refs)) => refs.outcome = None,
            (Self::ChecksIgnoreAttempt, Job::Batch(batch), _, Answer::Checks(checks)) => {
                landing::pass_off_as_fresh(batch, checks)
            }
            (Self::IgnoreRetarget, _, _, Answer::Facts(facts)) => {
                facts.heads.iter_mut().for_each(|head| head.target = PullTarget::Untracked)
            }
            (Self::OrphansLand, _, _, Answer::Facts(facts)) => {
                facts.heads.iter_mut().for_each(|head| head.orphaned = false)
            }
            (Self::IgnoreMergeOrder, Job::Merge(_), _, Answer::Facts(facts)) => {
                oversights::hide_merges_out_of_order(facts)
            }
            (_, Job::Batch(row), _, Answer::Facts(facts)) => chain::distort(self, row, facts),
            _ => {}
        }
        answer
    }

    /// Changes what the protocol does.
    pub(crate) fn alter<C: Commit>(self, decision: &Decision<'_, C>, step: Next<C>) -> Next<C> {
        let step = ranges::alter(self, decision, oversights::alter(self, decision, step));
        match decision.row {
            Job::Restack(row) => restack::alter(self, decision, row, step),
            Job::Merge(row) => landing::alter_merge(self, decision, row, step),
            Job::Batch(row) => {
                landing::alter_batch(self, decision, row, chain::alter(self, decision, row, step))
            }
        }
    }
}

/// The step with its transaction edited, if it sends one for this purpose.
fn edit_transaction<C>(
    mut step: Next<C>,
    purpose: Purpose,
    edit: impl FnOnce(&mut Transaction<C>),
) -> Next<C> {
    if let Step::Send(Request::Transact(transaction)) = &mut step
        && transaction.purpose == purpose
    {
        edit(transaction);
    }
    step
}
