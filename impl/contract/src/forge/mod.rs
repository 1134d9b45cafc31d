//! What the documentation of [`Forge`] promises.

mod checks;
mod pulls;

use stackwright_core::Status;
use stackwright_node::{CommitId, Forge, JobSpec};

use crate::store::sample;

/// The branch that a new puppet has. It requires one check.
pub const BASE: &str = "main";
/// The branch on which the suite has commits checked.
pub const STAGING: &str = "mq/staging/main";
/// Someone with write access, on a forge that has permissions.
pub const WRITER: &str = "writer";
/// Someone without.
pub const READER: &str = "reader";

/// What a forge has. The cases about anything else are left out.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// A base can require more than one check, and a check can be cancelled.
    pub several_checks: bool,
    /// Pull requests with states, targets and comments.
    pub pull_requests: bool,
    /// Labels and approvals, which decide whether a pull request is queueable.
    pub approvals: bool,
    /// It knows [`WRITER`] and [`READER`].
    pub permissions: bool,
}

/// What people do to a branch's pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act<'a> {
    /// Opens it, with no label or approval.
    Open {
        /// The branch it targets.
        target: &'a str,
    },
    /// Closes it.
    Close,
    /// Moves [`BASE`] forward to its head.
    Land,
    /// [`WRITER`] approves of its head. Needs [`Capabilities::approvals`].
    Approve,
    /// Adds the queue's label. Needs [`Capabilities::approvals`].
    Label,
}

/// The people and the CI around one forge. Each method returns once the forge can see its effect.
pub trait Puppet {
    /// The forge under test.
    type Forge: Forge;

    /// What it has.
    const CAPABILITIES: Capabilities;

    /// The forge as a process that has just started sees it.
    fn forge(&self) -> Self::Forge;

    /// A job that lands on [`BASE`], under the checks that it now requires.
    fn job(&self) -> JobSpec {
        sample::spec(&[BASE, "layer"])
    }

    /// Makes a new commit on top of the branch `onto`, and forces `branch` to it.
    fn push(&mut self, branch: &str, onto: &str) -> CommitId;

    /// Makes [`BASE`] require other checks than before: two if it can, or else one.
    fn change_required_checks(&mut self);

    /// Has CI report on the attempt that is running, with one status for each required check.
    fn report(&mut self, commit: CommitId, attempt: u32, statuses: &[Status]);

    /// How often CI has been started on a commit of [`STAGING`].
    fn runs(&mut self, commit: CommitId) -> usize;

    /// Lets a moment pass, in which a run may start or its result arrive.
    fn pause(&mut self) {}

    /// Needs [`Capabilities::pull_requests`].
    fn act(&mut self, branch: &str, act: Act<'_>) {
        panic!("this forge has no pull requests, so {branch} cannot be given {act:?}");
    }

    /// How many comments a branch's pull request has. Needs [`Capabilities::pull_requests`].
    fn comments(&mut self, branch: &str) -> usize {
        panic!("this forge has no pull requests, so {branch} has no comments");
    }
}

/// Runs every case that fits the forge, and panics at the first broken promise. The cases share the
/// puppet, because a real repository is slow to make, and each uses branches of its own.
pub async fn check<P: Puppet>(mut puppet: P) {
    let has = P::CAPABILITIES;
    macro_rules! run {
        ($($case:path $(: $needs:expr)?),* $(,)?) => {$(
            if true $(&& $needs)? {
                eprintln!("{}", stringify!($case));
                $case(&mut puppet).await;
            }
        )*};
    }
    run![
        checks::a_result_counts_only_for_its_own_commit,
        checks::a_second_attempt_is_one_new_run_that_every_process_recognises,
        pulls::a_plain_branch_may_always_land: !has.pull_requests,
        pulls::pulls_come_in_order_with_their_states_and_targets: has.pull_requests,
        pulls::a_repeated_notice_makes_one_comment: has.pull_requests,
        pulls::a_merge_is_shown_and_retargets_dependants: has.pull_requests,
        pulls::an_approval_belongs_to_one_head: has.approvals,
        pulls::an_ejection_takes_the_label_once_and_a_block_leaves_it: has.approvals,
        pulls::only_a_writer_may_rewrite_or_merge: has.permissions,
        checks::the_rules_change_with_the_required_checks,
        checks::every_required_check_must_pass: has.several_checks,
    ];
}
