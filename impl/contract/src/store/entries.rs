//! Promises about entries that wait in a queue.

use stackwright_core::{Job, Position, Sibling};
use stackwright_node::{Claimed, Entry, EntryId, EntryState, Store};

use super::sample::{admit, commit, end, enqueue, entry, load, new_entry, open, try_enqueue};

pub(super) async fn entries_are_numbered_and_paged_in_order(store: &impl Store) {
    let mut expected = Vec::new();
    for (number, (base, branch)) in (1..).zip([("main", "z"), ("next", "ü'$1"), ("main", "a")]) {
        let (id, head) = (EntryId(number), commit(number));
        assert_eq!(try_enqueue(store, base, branch, head).await.unwrap(), Ok(id));
        expected.push(Entry {
            id,
            base: base.to_owned(),
            branch: branch.to_owned(),
            head,
            range: Default::default(),
            state: EntryState::Queued,
            reason: None,
            batch: None,
            withdrawn: false,
            priority: 0,
            flaky: false,
        });
    }
    assert_eq!(store.entries(EntryId(0), usize::MAX).await.unwrap(), expected);
    assert_eq!(store.entries(EntryId(1), 1).await.unwrap(), expected[1..2]);
    assert_eq!(store.entries(EntryId(0), 0).await.unwrap(), []);
    assert_eq!(store.entries(EntryId(3), 9).await.unwrap(), []);
}

pub(super) async fn a_branch_with_an_owner_is_not_queued(store: &impl Store) {
    let job = admit(store, &["main", "held"]).await;
    let refused = try_enqueue(store, "main", "held", commit(1)).await.unwrap();
    assert_eq!(refused, Err(Claimed::JobActive(job)));

    enqueue(store, "main", &["testing", "queued"]).await;
    open(store, "main", 1).await;
    let owner = Claimed::Queued(Box::new(entry(store, 1).await));
    assert_eq!(try_enqueue(store, "next", "testing", commit(2)).await.unwrap(), Err(owner));

    // Nor are the branches that come with it.
    let mut both = new_entry(store, "main", "free", commit(1)).await;
    both.entries.extend(new_entry(store, "main", "held", commit(1)).await.entries);
    let refused = store.enqueue(&both).await.unwrap();
    assert_eq!(refused, Some(Err(("held".into(), Claimed::JobActive(job)))));
    assert_eq!(store.entries(EntryId(0), 9).await.unwrap().len(), 2);
}

pub(super) async fn withdrawing_a_queued_entry_frees_its_branch(store: &impl Store) {
    admit(store, &["main", "held"]).await;
    assert!(!store.withdraw("held").await.unwrap());
    assert!(!store.withdraw("a").await.unwrap());

    enqueue(store, "main", &["a"]).await;
    assert!(store.withdraw("a").await.unwrap());
    assert!(!store.withdraw("a").await.unwrap());
    assert_eq!(try_enqueue(store, "main", "a", commit(2)).await.unwrap(), Ok(EntryId(2)));
    assert_eq!(entry(store, 1).await.state, EntryState::Removed);
    assert_eq!(entry(store, 2).await.state, EntryState::Queued);
}

pub(super) async fn waiting_bases_are_those_with_queued_entries(store: &impl Store) {
    assert!(store.waiting_bases().await.unwrap().is_empty());
    for base in ["main", "é", "Zeta", "busy", "left"] {
        enqueue(store, base, &[&format!("for-{base}")]).await;
    }
    enqueue(store, "main", &["second"]).await;
    open(store, "busy", 1).await;
    assert!(store.withdraw("for-left").await.unwrap());
    assert_eq!(store.waiting_bases().await.unwrap(), ["Zeta", "main", "é"]);
}

pub(super) async fn a_waiting_entry_is_replaced_only_by_one_who_has_seen_every_entry(
    store: &impl Store,
) {
    let blind = new_entry(store, "main", "b", commit(2)).await;
    enqueue(store, "main", &["a"]).await;
    assert_eq!(store.enqueue(&blind).await.unwrap(), None);

    let again = new_entry(store, "next", "a", commit(2)).await;
    let mut unseen = again.clone();
    unseen.entries[0].seen = None;
    assert_eq!(store.enqueue(&unseen).await.unwrap(), None);
    assert_eq!(store.enqueue(&again).await.unwrap(), Some(Ok(())));
    assert_eq!(entry(store, 1).await.state, EntryState::Removed);
    assert_eq!(entry(store, 2).await.head, commit(2));
}

pub(super) async fn a_parent_that_is_queued_late_goes_first_and_takes_its_child_along(
    store: &impl Store,
) {
    enqueue(store, "main", &["child"]).await;
    let alone = open(store, "main", 8).await;
    let mut parent = new_entry(store, "main", "parent", commit(2)).await;
    parent.entries[0].range.siblings =
        vec![Sibling { entry: 1, shared: vec![commit(2)], is_older: false }];
    let mut range = entry(store, 1).await.range;
    (range.starts, range.parents) = (vec![commit(2)], vec![2]);
    parent.revised = vec![(EntryId(1), range)];
    assert_eq!(store.enqueue(&parent).await.unwrap(), Some(Ok(())));
    assert!(load(store, alone).await.cancelled);
    end(store, alone).await;

    let both = load(store, open(store, "main", 8).await).await;
    let Job::Batch(row) = &both.record.row else { panic!("{both:?}") };
    assert_eq!(both.spec.plan.heads(), ["parent", "child"]);
    assert_eq!(
        (&row.ranges[0].starts[..], &row.ranges[1].needs[..]),
        (&[][..], &[Position(1)][..])
    );
    assert_eq!(store.membership(both.id).await.unwrap().orphans, []);

    store.settle(both.id, &[("parent".into(), EntryState::Ejected, "red".into())]).await.unwrap();
    let orphans = store.membership(both.id).await.unwrap().orphans;
    assert_eq!(orphans, [("child".into(), "parent".into())]);
}
