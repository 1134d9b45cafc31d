//! Promises about entries that wait in a queue.

use stackwright_node::{Claimed, Entry, EntryId, EntryState, Store};

use super::sample::{admit, commit, enqueue, entry, open, try_enqueue};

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
    for (number, branch) in [(1, "testing"), (2, "queued")] {
        let owner = Claimed::Queued(Box::new(entry(store, number).await));
        assert_eq!(try_enqueue(store, "next", branch, commit(2)).await.unwrap(), Err(owner));
    }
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
