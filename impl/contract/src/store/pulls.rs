//! Promises about versions and viewed files.

use stackwright_node::{PullVersion, Store, Viewed};

use super::sample::{admit, commit, end};

pub(super) async fn a_version_is_added_once(store: &impl Store) {
    let first = admit(store, &["main", "a", "b"]).await;
    end(store, first).await;
    let second = admit(store, &["main", "a"]).await;
    let version = |job, branch: &str, old| PullVersion {
        job,
        branch: branch.to_owned(),
        old: commit(old),
        new: commit(old - 1),
        base: commit(100),
    };
    let (a1, b1, a2) = (version(first, "a", 9), version(first, "b", 19), version(second, "a", 8));
    store.reconcile(&[a1.clone(), b1.clone()], &[]).await.unwrap();
    store.reconcile(&[a2.clone(), a1.clone(), version(first, "b", 29)], &[]).await.unwrap();
    assert_eq!(store.versions("a").await.unwrap(), [a1, a2]);
    assert_eq!(store.versions("b").await.unwrap(), [b1]);
    assert_eq!(store.versions("main").await.unwrap(), []);
}

pub(super) async fn viewed_files_are_a_sorted_set_for_each_tip(store: &impl Store) {
    let file = |branch: &str, tip, reviewer: &str, path: &str| Viewed {
        branch: branch.to_owned(),
        commit: commit(tip),
        reviewer: reviewer.to_owned(),
        path: path.to_owned(),
    };
    let mut files = [("one", "é"), ("one", "a b"), ("Two", "z"), ("one", "Z"), ("one", "z")]
        .map(|(reviewer, path)| file("a", 1, reviewer, path));
    let others = [file("a", 2, "one", "z"), file("b", 1, "one", "z")];
    for viewed in [&files[..2], &others, &files] {
        store.reconcile(&[], viewed).await.unwrap();
    }
    files.sort();
    assert_eq!(store.viewed("a", commit(1)).await.unwrap(), files);
    assert_eq!(store.viewed("a", commit(2)).await.unwrap(), others[..1]);
    assert_eq!(store.viewed("b", commit(2)).await.unwrap(), []);
}
