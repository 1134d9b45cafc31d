//! Promises about a job's row and its claims.

use stackwright_core::batch::Supersession;
use stackwright_core::{Backoff, Record};
use stackwright_node::{Catalogue, Claimed, JobId, Store, StoredJob};

use super::sample::{admit, end, ended, enqueue, entry, load, merge, restack, spec};

pub(super) async fn an_admitted_job_reads_back_whole(store: &impl Store) {
    for (number, layer, row) in [(1, "naïve/'$1'", restack()), (2, "b", merge())] {
        let (id, spec) = (JobId(number), spec(&["main", layer]));
        assert_eq!(store.load(id).await.unwrap(), None);
        assert_eq!(store.admit(&spec, row.clone()).await.unwrap(), Ok(id));
        let record = Record::new(row, spec.admitted);
        let expected = StoredJob { id, spec, record, version: 0, cancelled: false };
        assert_eq!(load(store, id).await, expected);
    }
    assert_eq!(store.active_jobs().await.unwrap(), [JobId(1), JobId(2)]);
    assert_eq!(store.load(JobId(u64::MAX)).await.unwrap(), None);
}

pub(super) async fn a_save_wins_only_at_the_current_version(store: &impl Store) {
    let job = admit(store, &["main", "a"]).await;
    let backoff = Backoff { attempts: 3, not_before: u64::MAX };
    let next = Record { row: restack(), since: 7, backoff };
    assert!(store.save(job, 0, &next).await.unwrap());

    let last = ended(&restack(), Supersession::Cancelled);
    for stale in [0, 2, u64::MAX] {
        assert!(!store.save(job, stale, &last).await.unwrap());
    }
    let stored = load(store, job).await;
    assert_eq!((stored.version, stored.record), (1, next));
    assert_eq!(store.active_jobs().await.unwrap(), [job]);
    let rival = store.admit(&spec(&["main", "a"]), restack()).await.unwrap();
    assert_eq!(rival, Err(Claimed::JobActive(job)));
}

pub(super) async fn layers_are_claimed_until_the_job_ends(store: &impl Store) {
    let bystander = admit(store, &["main", "z"]).await;
    for row in [restack(), merge()] {
        let job = store.admit(&spec(&["main", "a", "b"]), row).await.unwrap().unwrap();
        for layer in ["a", "b"] {
            let rival = store.admit(&spec(&["other", layer]), merge()).await.unwrap();
            assert_eq!(rival, Err(Claimed::JobActive(job)));
        }
        end(store, job).await;
        assert_eq!(store.active_jobs().await.unwrap(), [bystander]);
    }
    enqueue(store, "main", &["a", "b"]).await;
    let rival = store.admit(&spec(&["main", "z"]), merge()).await.unwrap();
    assert_eq!(rival, Err(Claimed::JobActive(bystander)));
}

pub(super) async fn a_refusal_names_the_lowest_owner_and_claims_nothing(store: &impl Store) {
    let job = admit(store, &["main", "held"]).await;
    enqueue(store, "main", &["queued"]).await;
    let refused = store.admit(&spec(&["main", "free", "held", "queued"]), restack()).await;
    assert_eq!(refused.unwrap(), Err(Claimed::JobActive(job)));
    let refused = store.admit(&spec(&["main", "free", "queued", "held"]), restack()).await;
    assert_eq!(refused.unwrap(), Err(Claimed::Queued(Box::new(entry(store, 1).await))));
    assert_eq!(store.active_jobs().await.unwrap(), [job]);
    admit(store, &["main", "free", "Held"]).await;
}

pub(super) async fn a_trunk_is_never_claimed(store: &impl Store) {
    let jobs = [
        admit(store, &["main", "a"]).await,
        admit(store, &["a", "b"]).await,
        admit(store, &["release", "main"]).await,
    ];
    assert_eq!(store.active_jobs().await.unwrap(), jobs);
}

pub(super) async fn cancelling_keeps_the_version_and_outlasts_saves(store: &impl Store) {
    assert!(!store.cancel(JobId(1)).await.unwrap());
    let (job, other) = (admit(store, &["main", "a"]).await, admit(store, &["main", "b"]).await);
    let before = load(store, job).await;
    assert!(store.cancel(job).await.unwrap());
    assert!(store.cancel(job).await.unwrap());
    assert_eq!(load(store, job).await, StoredJob { cancelled: true, ..before.clone() });
    assert!(store.save(job, 0, &before.record).await.unwrap());
    assert!(load(store, job).await.cancelled);

    end(store, other).await;
    assert!(!store.cancel(other).await.unwrap());
    assert!(!load(store, other).await.cancelled);
}

pub(super) async fn the_evidence_has_the_last_stack_merges_onto_a_base(store: &impl Catalogue) {
    let rows = [("main", merge()), ("main", merge()), ("other", merge()), ("main", restack())];
    for (base, row) in rows.into_iter().chain([("main", merge())]) {
        end(store, store.admit(&spec(&[base, "a"]), row).await.unwrap().unwrap()).await;
    }
    store.admit(&spec(&["main", "unfinished"]), merge()).await.unwrap().unwrap();
    enqueue(store, "main", &["queued"]).await;
    let evidence = store.evidence("main", 2).await.unwrap();
    assert_eq!(evidence.stack_merges, [load(store, JobId(2)).await, load(store, JobId(5)).await]);
    assert_eq!(evidence.entries, [entry(store, 1).await]);
}
