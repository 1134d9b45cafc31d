//! Promises about versions.

use stackwright_node::{PullVersion, Store};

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
    store.reconcile(&[a1.clone(), b1.clone()]).await.unwrap();
    store.reconcile(&[a2.clone(), a1.clone(), version(first, "b", 29)]).await.unwrap();
    assert_eq!(store.versions("a").await.unwrap(), [a1, a2]);
    assert_eq!(store.versions("b").await.unwrap(), [b1]);
    assert_eq!(store.versions("main").await.unwrap(), []);
}
