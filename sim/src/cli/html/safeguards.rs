//! What the hardened design does in each flaw's place.

use stackwright_model::{Flaw, Property};
use stackwright_sim::NodeFlaw;

/// A flaw of either kind, in words.
pub(super) struct Lack {
    pub(super) name: String,
    /// The one that it is known to break.
    pub(super) property: Property,
    summary: &'static str,
    safeguard: Option<&'static str>,
}

impl Lack {
    /// What the flaw does.
    pub(super) fn note(&self) -> String {
        format!("{}: {}", self.name, self.summary)
    }

    /// What its safeguard does, and what happens without.
    pub(super) fn cause(&self) -> String {
        let Self { name, summary, safeguard, .. } = self;
        let (first, rest) = summary.split_at(summary.len().min(1));
        let without = format!("With {name}, the design {}{rest}", first.to_lowercase());
        match safeguard {
            Some(safeguard) => format!("The safeguard: {safeguard}. {without}"),
            None => without,
        }
    }
}

/// What tells a design from the other on its page.
pub(super) fn label(lacks: &[Lack]) -> String {
    match lacks {
        [] => "The hardened design".into(),
        [_, _, _, _, ..] => format!("With {} flaws", lacks.len()),
        _ => format!("With {}", Vec::from_iter(lacks.iter().map(|it| &*it.name)).join(", ")),
    }
}

impl From<Flaw> for Lack {
    fn from(flaw: Flaw) -> Self {
        Self {
            name: flaw.to_string(),
            property: flaw.property(),
            summary: flaw.summary(),
            safeguard: safeguard(flaw),
        }
    }
}

impl From<NodeFlaw> for Lack {
    fn from(flaw: NodeFlaw) -> Self {
        Self {
            name: flaw.to_string(),
            property: flaw.property(),
            summary: flaw.summary(),
            safeguard: node_safeguard(flaw),
        }
    }
}

fn node_safeguard(flaw: NodeFlaw) -> Option<&'static str> {
    use NodeFlaw::*;
    Some(match flaw {
        SealBecomesDelete => "a job whose seal is refused waits, and seals again",
        LocalTipsLate => "the local tips are in the row that is admitted",
        FollowOneByOne => "the local branches follow in one transaction",
        InferredUndo => "a row names the job that it undoes",
        KeepsNothing => "the commits that an undo needs are kept from garbage collection",
        NoReflogCheck => "a local branch replaces only commits that its reflog shows it has held",
        RewritesLongLived => "a long-lived branch stays where it is when its commits land",
        CheckOfTheProcess => "a job's check is stored with it at admission",
        StaleIntake => "a head is read again before it is queued",
        BlindRequeue => "an entry is replaced only if it is the one that was seen",
        StatusUncorrected => "intake corrects the statuses of entries that have just finished",
        StagingUnswept => "a sweep deletes a staging branch whose slot has no batch",
        PinsUnswept => "a sweep deletes the private refs of jobs that have ended",
        OutcomeUnlisted => "a sweep also looks for outcome refs among the branches",
        NoRetry => "a refused landing is tried again, with backoff",
        CancelUnread => "a job is read together with its cancellation",
        CopiesKept => "later polls delete a comment's copy",
        WaitUnshown => "intake gives each labelled pull request a status",
        GoneMeansLanded => "a sync deletes a layer only if the trunk has all of its work",
        NothingTakenIn => "a sync joins a layer with its copy, from where the two last agreed",
        TrunkUnnoted => {
            "the trunk's remote-tracking branch moves to the commit that a stack is put on"
        }
        UndoUnmarked => "an undo is marked in the reflog, and what it took back counts as unseen",
        ParentComesAlong => "a layer's own commits are found in the stack that it was built in",
        _ => return None,
    })
}

fn safeguard(flaw: Flaw) -> Option<&'static str> {
    use Flaw::*;
    Some(match flaw {
        PushLoop => "all the branches move in one transaction",
        SubsetReceipt | AnyStaleReceipt => {
            "a publish counts as done only if every branch is exactly at its new tip"
        }
        NoLease => "a branch moves only under a lease on the tip that was pinned",
        RebaseOnRetry => "a retry reads the pins back, and keeps a rewrite that has happened",
        UnguardedRewrite => "a rewrite swaps the pins under a lease",
        ReusablePins => "the pins carry a fresh ticket, which the rewrite leases too",
        NoOutcomeRef => "a publish also moves the outcome ref under a lease, so it happens once",
        NoSeal => {
            "a job gives up only once it has sealed the outcome ref, which stops any later publish"
        }
        NoRollForward => "a torn publish is rolled forward",
        BlindRowWrite => "a row is written only over the version that was read",
        UnarmedOutcome => "the outcome ref is armed first, and a publish leases that very value",
        TrustOutcomeRef => "on a host that can tear, the branches are read as well",
        BareReceipt => "a receipt must cover the outcome ref too",
        NoClose => "a repair leases the outcome ref, which is closed before the job ends",
        AuthorizeOnce => "permission is checked again before branches move",
        FailOnTimeout => "no reply is no answer, so the job finds out whether it has landed",
        LivePlan => "the plan is frozen at admission",
        NoBatchOutcome => "a landing also moves the outcome ref under a lease, so it happens once",
        SupersedeUnsealed => "a batch seals the outcome ref before it makes way",
        FastForwardOnly => "a landing leases the exact base that was checked",
        UnverifiedHeads => "a landing leases every member's head",
        ChecksByBranch => "results are read for the very commit that is to land",
        ChecksIgnoreAttempt => "only a new attempt confirms a red result",
        NoConfirm => "a red result is confirmed with a new attempt before anyone is ejected",
        NoBaseTest => "the base is checked before its first member is blamed",
        BisectHalves => "bisection checks prefixes, so changes that fail only together are found",
        NoExclusion => "a pull request is held by one job or one queue entry at a time",
        EarlyCompletion => "a stack merge completes only when every planned layer has merged",
        NoSettle => "a batch tells the queue its results before it ends",
        EjectTheFirst => "a conflict is blamed on the entry that does not apply",
        RemoveAll => "only the members that changed are removed",
        AlwaysDiverge => "a repair ends as diverged only if someone's push is in its way",
        IgnoreCancel => "a job looks for its cancellation before it goes on",
        IgnoreRetarget => "a pull request lands only while it targets the planned branch",
        IgnoreMergeOrder => "a stack merge stops if its layers have merged out of order",
        NoWait => "a restack waits for the checks of its new tips",
        NoReconcile => "a restack records a version of each branch that moved",
        NoBackoff => "a stack merge reserves its backoff before it works",
        ForcedFollow => "a local branch moves only under a lease on its tip at admission",
        FollowTheRest => "the local branches move all together, or not at all",
        StrandedHeads => "a landing by rebase moves each head to its landed commit",
        EmptyPublish => "a stack that has not changed is not published",
        WholeBranches => "each change's range is stored at admission, and only that lands",
        SquashOnOldBase => "every prefix is built on the one before",
        OrphansLand => "a batch removes a member whose parent has left",
        RevertedIsMerged => "admission looks at the files, and not only at ancestry",
        EjectOnClash => "an entry that conflicts with an earlier one waits for the next batch",
        IgnoresRewrites | ResetIsRewrite => {
            "a restack drops a commit only if a lower layer's former tips show it to be rewritten"
        }
        CopiesPurged => "the trunk's former tips show which commits are not a layer's own",
        HeadsWithBase => "the heads move first, under the outcome ref's lease",
        NoRestore => "a head that went ahead of a landing that did not happen is put back",
        LandsOnFailedParent | OvertakesSuspect => {
            "a batch lands only once the one ahead has ended as expected"
        }
        EarlyVerdict | ConflictOnSpeculation => "a verdict waits for the batch's turn",
        GreenReused => "a green result counts only for the very commit that passed",
        NoRescue => "each entry is tried by itself as the fix for a red base",
        IgnorePause => "a batch waits while its queue is paused",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_flaw_has_a_safeguard() {
        let lacking: Vec<_> = Flaw::all().filter(|&flaw| safeguard(flaw).is_none()).collect();
        assert_eq!(lacking, []);
        let lacking = NodeFlaw::iter().filter(|&flaw| node_safeguard(flaw).is_none());
        assert_eq!(Vec::from_iter(lacking), []);
    }
}
