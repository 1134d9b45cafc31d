//! Pull requests, permissions and notices.

use stackwright_core::batch::Block;
use stackwright_core::{Ejection, EntryResult, PullState};
use stackwright_node::{CommitId, Forge, JobSpec, Notice, Pull};

use super::{Act, BASE, Puppet, READER, WRITER};
use crate::store::sample;

fn open(puppet: &mut impl Puppet, branch: &str, target: &str) -> CommitId {
    let head = puppet.push(branch, target);
    puppet.act(branch, Act::Open { target });
    head
}

async fn pull(puppet: &impl Puppet, branch: &str) -> Pull {
    puppet.forge().pulls(&[branch.to_owned()]).await.unwrap().remove(0)
}

/// Each notice comes from another process.
async fn notify(puppet: &impl Puppet, key: &str, branch: &str, result: &EntryResult<CommitId>) {
    puppet
        .forge()
        .notify(Notice {
            key,
            base: BASE,
            branch,
            head: None,
            long_lived: false,
            parent: None,
            result,
        })
        .await
        .unwrap();
}

fn ejected(commit: CommitId) -> EntryResult<CommitId> {
    EntryResult::Ejected(Ejection::Checks { commit, timed_out: false })
}

pub(super) async fn a_plain_branch_may_always_land(puppet: &mut impl Puppet) {
    puppet.push("plain", BASE);
    let plain = Pull {
        state: PullState::Open,
        target: None,
        writable: true,
        leads: false,
        is_asking: true,
        queueable: true,
    };
    assert_eq!(pull(puppet, "plain").await, plain);
}

pub(super) async fn pulls_come_in_order_with_their_states_and_targets(puppet: &mut impl Puppet) {
    // Each of these characters means something in an address.
    let (lower, upper) = ("zoë/a+b&c#1%2F", "upper");
    open(puppet, lower, BASE);
    open(puppet, upper, lower);
    puppet.act(upper, Act::Close);
    let pulls = puppet.forge().pulls(&[upper, lower].map(String::from)).await.unwrap();
    let seen: Vec<_> = pulls.iter().map(|pull| (pull.state, pull.target.as_deref())).collect();
    assert_eq!(seen, [(PullState::Closed, Some(lower)), (PullState::Open, Some(BASE))]);
}

pub(super) async fn a_repeated_notice_makes_one_comment(puppet: &mut impl Puppet) {
    let result = ejected(open(puppet, "culprit", BASE));
    for (key, comments) in [("12-ejected", 1), ("12-ejected", 1), ("1", 2), ("12-ejected", 2)] {
        notify(puppet, key, "culprit", &result).await;
        assert_eq!(puppet.comments("culprit"), comments, "after the notice {key}");
    }
    assert_eq!(pull(puppet, "culprit").await.state, PullState::Open);
}

pub(super) async fn a_merge_is_shown_and_retargets_dependants(puppet: &mut impl Puppet) {
    let result = EntryResult::Merged(open(puppet, "parent", BASE));
    open(puppet, "child", "parent");
    puppet.act("parent", Act::Land);
    for _ in 0..2 {
        notify(puppet, "3-merged", "parent", &result).await;
        assert_eq!(pull(puppet, "parent").await.state, PullState::Merged);
        let child = pull(puppet, "child").await;
        assert_eq!((child.state, child.target.as_deref()), (PullState::Open, Some(BASE)));
        assert!(puppet.comments("parent") <= 1);
    }
}

pub(super) async fn an_approval_belongs_to_one_head(puppet: &mut impl Puppet) {
    open(puppet, "reviewed", BASE);
    puppet.act("reviewed", Act::Approve);
    assert!(!pull(puppet, "reviewed").await.queueable, "it has no label");
    puppet.act("reviewed", Act::Label);
    assert!(pull(puppet, "reviewed").await.queueable);
    puppet.push("reviewed", "reviewed");
    assert!(!pull(puppet, "reviewed").await.queueable, "nobody has seen its head");
    puppet.act("reviewed", Act::Approve);
    assert!(pull(puppet, "reviewed").await.queueable);
}

pub(super) async fn an_ejection_takes_the_label_once_and_a_block_leaves_it(
    puppet: &mut impl Puppet,
) {
    let head = open(puppet, "leaving", BASE);
    puppet.act("leaving", Act::Approve);
    puppet.act("leaving", Act::Label);
    notify(puppet, "4-blocked", "leaving", &EntryResult::Blocked(Block::Refused("no".into())))
        .await;
    assert!(pull(puppet, "leaving").await.queueable);
    notify(puppet, "5-ejected", "leaving", &ejected(head)).await;
    assert!(!pull(puppet, "leaving").await.queueable);
    puppet.act("leaving", Act::Label);
    notify(puppet, "5-ejected", "leaving", &ejected(head)).await;
    assert!(pull(puppet, "leaving").await.queueable, "a late repeat took the new label");
}

pub(super) async fn only_a_writer_may_rewrite_or_merge<P: Puppet>(puppet: &mut P) {
    puppet.push("layer", BASE);
    if P::CAPABILITIES.pull_requests {
        puppet.act("layer", Act::Open { target: BASE });
    }
    if P::CAPABILITIES.approvals {
        puppet.act("layer", Act::Approve);
    }
    let forge = puppet.forge();
    for (requester, may) in [(WRITER, true), (READER, false), ("nobody/../here", false)] {
        let job = JobSpec { requester: requester.into(), ..sample::spec(&[BASE, "layer"]) };
        assert_eq!(forge.may_rewrite(&job).await.unwrap(), may, "{requester}");
        assert_eq!(forge.may_merge(&job).await.unwrap(), may, "{requester}");
    }
}
