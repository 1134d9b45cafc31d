//! Checks and attempts at them.

use stackwright_core::Status::{Cancelled, Failed, Passed, Running};
use stackwright_core::Verdict::{self, Green, Pending, Red};
use stackwright_node::{CommitId, Forge};

use super::{BASE, Puppet, STAGING};

/// How many pauses something may take to happen.
const PATIENCE: usize = 2000;

async fn verdict<P: Puppet>(
    puppet: &P,
    forge: &P::Forge,
    commit: CommitId,
    attempt: u32,
) -> Verdict {
    forge.checks(&puppet.job(), commit).await.unwrap().verdict(attempt)
}

/// The first verdict that is not pending.
async fn conclusion<P: Puppet>(
    puppet: &mut P,
    forge: &P::Forge,
    commit: CommitId,
    attempt: u32,
) -> Verdict {
    for _ in 0..PATIENCE {
        match verdict(puppet, forge, commit, attempt).await {
            Pending => puppet.pause(),
            concluded => return concluded,
        }
    }
    Pending
}

/// Starts an attempt, and waits until CI has begun as many runs.
async fn start<P: Puppet>(puppet: &mut P, forge: &P::Forge, commit: CommitId, attempt: u32) {
    forge.start_checks(&puppet.job(), STAGING, commit, attempt).await.unwrap();
    for _ in 0..PATIENCE {
        if puppet.runs(commit) >= attempt as usize {
            return;
        }
        puppet.pause();
    }
    panic!("attempt {attempt} started no run");
}

pub(super) async fn a_result_counts_only_for_its_own_commit(puppet: &mut impl Puppet) {
    let (forge, first) = (puppet.forge(), puppet.push(STAGING, BASE));
    start(puppet, &forge, first, 1).await;
    assert_eq!(verdict(puppet, &forge, first, 1).await, Pending);
    puppet.report(first, 1, &[Passed]);
    assert_eq!(conclusion(puppet, &forge, first, 1).await, Green);

    let second = puppet.push(STAGING, STAGING);
    assert_eq!(verdict(puppet, &forge, second, 1).await, Pending);
    start(puppet, &forge, second, 1).await;
    puppet.report(second, 1, &[Failed]);
    assert_eq!(conclusion(puppet, &forge, second, 1).await, Red);
    assert_eq!(verdict(puppet, &forge, first, 1).await, Green);
}

pub(super) async fn a_second_attempt_is_one_new_run_that_every_process_recognises(
    puppet: &mut impl Puppet,
) {
    let (forge, other, commit) = (puppet.forge(), puppet.forge(), puppet.push(STAGING, BASE));
    start(puppet, &forge, commit, 1).await;
    start(puppet, &other, commit, 1).await;
    puppet.report(commit, 1, &[Failed]);
    assert_eq!(conclusion(puppet, &forge, commit, 1).await, Red);
    assert_eq!(
        verdict(puppet, &forge, commit, 2).await,
        Pending,
        "the first result was counted twice"
    );

    start(puppet, &forge, commit, 2).await;
    start(puppet, &other, commit, 2).await;
    assert_eq!(
        verdict(puppet, &other, commit, 2).await,
        Pending,
        "the first result was counted twice"
    );
    puppet.report(commit, 2, &[Passed]);
    assert_eq!(conclusion(puppet, &forge, commit, 2).await, Green);

    let restarted = puppet.forge();
    for late in [1, 2] {
        restarted.start_checks(&puppet.job(), STAGING, commit, late).await.unwrap();
    }
    let checks = restarted.checks(&puppet.job(), commit).await.unwrap();
    assert_eq!((checks.verdict(2), checks.latest_attempt()), (Green, 2));
    assert_eq!(puppet.runs(commit), 2);
}

pub(super) async fn the_rules_change_with_the_required_checks(puppet: &mut impl Puppet) {
    let before = puppet.forge().rules(&puppet.job()).await.unwrap();
    assert_eq!(puppet.forge().rules(&puppet.job()).await.unwrap(), before);
    puppet.change_required_checks();
    assert_ne!(puppet.forge().rules(&puppet.job()).await.unwrap(), before);
}

/// Follows the case that makes the base require two checks.
pub(super) async fn every_required_check_must_pass(puppet: &mut impl Puppet) {
    let forge = puppet.forge();
    for (second, expected) in [(Passed, Green), (Cancelled, Red)] {
        let commit = puppet.push(STAGING, BASE);
        start(puppet, &forge, commit, 1).await;
        puppet.report(commit, 1, &[Passed, Running]);
        let checks = forge.checks(&puppet.job(), commit).await.unwrap();
        assert_eq!((checks.required, checks.verdict(1)), (2, Pending));
        puppet.report(commit, 1, &[Passed, second]);
        assert_eq!(conclusion(puppet, &forge, commit, 1).await, expected);
    }
}
