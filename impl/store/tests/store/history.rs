//! What has finished, what is searched for, and where an entry has been.

use stackwright_contract::store::sample::{admit, end, enqueue, entry, open};
use stackwright_node::{EntryId, EntryState, JobId, Store, StoredJob, TimedEntry};
use stackwright_store::{Search, Title};

use crate::database::Database;

on_both_databases![
    what_has_finished_comes_by_when_it_did,
    a_search_takes_its_words_as_text,
    an_entry_knows_its_place_and_its_own_batches,
];

fn entries(found: Vec<TimedEntry>) -> Vec<u64> {
    found.iter().map(|timed| timed.entry.id.0).collect()
}

fn jobs(found: Vec<StoredJob>) -> Vec<u64> {
    found.iter().map(|job| job.id.0).collect()
}

fn search(words: &str) -> Search {
    Search {
        limit: 9,
        words: words.split_whitespace().map(Into::into).collect(),
        ..Search::default()
    }
}

async fn what_has_finished_comes_by_when_it_did(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a", "b", "waits"]).await;
    enqueue(store, "next", &["c"]).await;
    for branch in ["a", "b", "c"] {
        store.withdraw(branch).await.unwrap();
    }
    database.run("UPDATE entries SET changed_at = 10 - id").unwrap();
    assert_eq!(entries(store.finished_entries(None, 9).unwrap()), [1, 2, 4]);
    assert_eq!(entries(store.finished_entries(Some("next"), 9).unwrap()), [4]);
    let times =
        |since| Vec::from_iter(store.finishes(None, since, 9).unwrap().iter().map(|it| it.at));
    assert_eq!((times(0), times(8)), (vec![9, 8, 6], vec![9, 8]));
    let counts = store.entry_counts_by_base().unwrap();
    assert_eq!((counts["main"].removed, counts["main"].queued, counts["next"].removed), (2, 1, 1));

    for layer in ["x", "y"] {
        end(store, admit(store, &["main", layer]).await).await;
    }
    admit(store, &["main", "z"]).await;
    database.run("UPDATE jobs SET ended_at = ended_at + 1 WHERE id = 1").unwrap();
    assert_eq!(jobs(store.ended_jobs("restack", 9).unwrap()), [1, 2]);
}

async fn a_search_takes_its_words_as_text(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a_b", "a-b", "Untitled!"]).await;
    let pull = Some((12, "https://forge.test/12".to_owned()));
    let titles = [Title { text: Some("100% 'Ärger' \0".into()), pull }, Title::default()];
    let titled = Vec::from_iter(store.untitled(2).unwrap().into_iter().zip(titles));
    store.keep_titles(&titled).unwrap();
    store.keep_titles(&titled).unwrap();
    assert_eq!(store.untitled(9).unwrap(), [entry(store, 3).await]);
    let kept = store.titles(&[1, 2, 3].map(EntryId)).unwrap();
    assert_eq!(kept[0].as_ref().unwrap().pull, titled[0].1.pull);
    assert_eq!(kept[1..], [Some(Title::default()), None]);

    let found = |words| entries(store.find_entries(&search(words), None).unwrap());
    for words in ["a_b", "%", "'äRGER' a", "#12"] {
        assert_eq!(found(words), [1], "{words}");
    }
    assert_eq!((found("untitled!"), found("a-b 100")), (vec![3], vec![]));
    assert_eq!(found(&format!("{:.7}", entry(store, 1).await.head)), [3, 2, 1]);
    let first = Search { before: Some(3), base: Some("main".into()), limit: 1, ..search("") };
    assert_eq!(entries(store.find_entries(&first, Some(EntryState::Queued)).unwrap()), [2]);

    open(store, "main", 2).await;
    end(store, admit(store, &["main", "A_C"]).await).await;
    let found = |words, kind, ended| jobs(store.find_jobs(&search(words), kind, ended).unwrap());
    assert_eq!((found("a_", None, None), found("a_ -", None, None)), (vec![2, 1], vec![1]));
    assert_eq!((found("", Some("batch"), None), found("", None, Some(true))), (vec![1], vec![2]));
}

async fn an_entry_knows_its_place_and_its_own_batches(database: &Database) {
    let store = &database.open();
    enqueue(store, "main", &["a", "b"]).await;
    for size in [2, 1] {
        end(store, open(store, "main", size).await).await;
    }
    store.withdraw("a").await.unwrap();
    enqueue(store, "main", &["a", "c"]).await;
    store.prioritize("c", 1).await.unwrap();
    assert_eq!(entries(store.waiting("main", 1, 9).unwrap()), [2, 3]);
    assert_eq!(store.waiting_ahead("main", 0, EntryId(3)).unwrap(), 2);

    let last = open(store, "main", 3).await;
    for (number, batches) in [(1, &[2, 1][..]), (2, &[3, 1]), (3, &[3])] {
        assert_eq!(jobs(store.batches_of(&entry(store, number).await, 9).unwrap()), batches);
    }
    let member = |batch| store.member(batch, "a").unwrap().unwrap().id.0;
    assert_eq!([JobId(1), JobId(2), last].map(member), [1, 1, 3]);
    assert_eq!(entries(store.members(last).unwrap()), [2, 3, 4]);
}
