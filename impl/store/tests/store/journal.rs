//! What the journal holds, and what it leaves out.

use std::cell::{Cell, RefCell};

use pollster::block_on;
use stackwright_contract::store::sample::{admit, load, merge, restack, spec};
use stackwright_core::{Answer, Record, Request};
use stackwright_node::{Backend, CommitId, JobId, PortError, Progress, Store, StoredJob};
use stackwright_store::{Happening, JournalEvent, SqlStore, Thinning};

use crate::database::Database;
use crate::world::{Reply, obliging, worker};

on_both_databases![
    a_request_is_journalled_before_it_is_sent_and_its_answer_after,
    a_lost_swap_is_journalled_under_its_own_pass,
    silence_and_cancellation_are_journalled,
    endless_polls_stop_growing_the_journal,
    endless_retries_stop_growing_the_journal,
    a_failed_append_loses_neither_the_answer_nor_its_event,
    a_request_that_cannot_be_journalled_is_not_sent,
];

fn happenings(store: &SqlStore, job: JobId) -> Vec<Happening> {
    store.journal(job).unwrap().into_iter().map(|event| event.what).collect()
}

/// One letter for each event.
fn outline(happenings: &[Happening]) -> String {
    let letter = |what: &Happening| match what {
        Happening::Admitted(_) => '+',
        Happening::Upgraded(_) => 'u',
        Happening::Withdrawn(_) => '-',
        Happening::Cancelled => 'c',
        Happening::Read { .. } => 'r',
        Happening::Sent(_) => '>',
        Happening::Answered(Answer::NoReply) => '?',
        Happening::Answered(_) => '<',
        Happening::Wrote { won: true, .. } => 'W',
        Happening::Wrote { won: false, .. } => 'x',
        Happening::Thinned(_) => '~',
    };
    happenings.iter().map(letter).collect()
}

fn silent(_: &StoredJob, _: &Request<CommitId>) -> Reply {
    Err(PortError::new("no answer"))
}

async fn a_request_is_journalled_before_it_is_sent_and_its_answer_after(database: &Database) {
    let (store, onlooker) = (&database.open(), &database.open());
    let job = admit(store, &["main", "a", "b"]).await;
    let other = admit(store, &["main", "c"]).await;
    let given = RefCell::new(Vec::new());
    let worker = worker(store, |job, request| {
        assert_eq!(happenings(onlooker, job.id).pop(), Some(Happening::Sent(request.clone())));
        let answer = obliging(job, request)?;
        given.borrow_mut().push(Happening::Answered(answer.clone()));
        Ok(answer)
    });
    assert_eq!(worker.run(job).await.unwrap(), Progress::Idle);

    let journal = happenings(onlooker, job);
    assert_eq!(outline(&journal), "+r><><><Wr><><Wr><><Wr><><Wr><Wr><W");
    assert_eq!(journal[0], Happening::Admitted(Record::new(restack(), 1_000)));
    let answers = journal.iter().filter(|what| matches!(what, Happening::Answered(_)));
    assert!(answers.eq(given.borrow().iter()));
    let record = load(store, job).await.record;
    assert_eq!(journal.last(), Some(&Happening::Wrote { version: 5, record, won: true }));
    assert_eq!(outline(&happenings(store, other)), "+");
}

async fn a_lost_swap_is_journalled_under_its_own_pass(database: &Database) {
    let store = &database.open();
    let job = admit(store, &["main", "a"]).await;
    let fast = worker(&database.open(), obliging);
    let slow = worker(store, |job, request| {
        if *request == Request::Pin {
            assert_eq!(block_on(fast.pass(job.id)).unwrap(), Progress::Advanced);
        }
        obliging(job, request)
    });
    assert_eq!(slow.pass(job).await.unwrap(), Progress::LostRace);
    slow.pass(job).await.unwrap();

    assert_eq!(outline(&happenings(store, job)), "+r><>r><><><W<><xr><><W");
    let mut passes: Vec<_> = store.journal(job).unwrap().iter().filter_map(|it| it.pass).collect();
    passes.dedup();
    let [lost, won, resumed, next] = passes[..] else { panic!("{passes:?}") };
    assert!(lost == resumed && lost.worker != won.worker);
    assert_eq!((next.worker, next.number), (lost.worker, lost.number + 1));
}

async fn silence_and_cancellation_are_journalled(database: &Database) {
    let store = &database.open();
    let job = admit(store, &["main", "a"]).await;
    assert_eq!(worker(store, silent).pass(job).await.unwrap_err().to_string(), "no answer");
    assert!(store.cancel(job).await.unwrap() && store.cancel(job).await.unwrap());
    worker(store, obliging).run(job).await.unwrap();
    let journal = happenings(store, job);
    assert_eq!(outline(&journal), "+r>?crWr><W");
    assert_eq!(journal[5], Happening::Read { version: 0, cancelled: true });
}

/// A stack merge is the hard case, because each of its passes writes a reservation.
async fn endless_polls_stop_growing_the_journal(database: &Database) {
    let store = &database.open();
    let job = store.admit(&spec(&["main", "a"]), merge()).await.unwrap().unwrap();
    for _ in 0..40 {
        worker(store, silent).pass(job).await.unwrap_err();
    }
    assert_eq!(happenings(store, job).pop(), Some(Happening::Thinned(Thinning::Polls)));

    let checking = |job: &StoredJob, request: &Request<CommitId>| {
        if matches!(request, Request::Stage { .. }) {
            assert!(outline(&happenings(store, job.id)).ends_with("~rW><>"));
        }
        obliging(job, request)
    };
    worker(store, checking).pass(job).await.unwrap();
    assert_eq!(outline(&happenings(store, job)), format!("+{}~rW><><><W", "rW>?".repeat(16)));
}

async fn endless_retries_stop_growing_the_journal(database: &Database) {
    let store = &database.open();
    let job = admit(store, &["main", "a"]).await;
    let stuck = worker(store, |job, request| match request {
        Request::Pin => silent(job, request),
        _ => obliging(job, request),
    });
    for _ in 0..250 {
        stuck.pass(job).await.unwrap_err();
    }
    assert_eq!(happenings(store, job).pop(), Some(Happening::Thinned(Thinning::Retries)));
    worker(store, obliging).pass(job).await.unwrap();
    let retries = |count| "r><>?".repeat(count);
    let expected = format!("+{}~{}~r><><><W", retries(13), retries(192));
    assert_eq!(outline(&happenings(store, job)), expected);
}

/// Makes every append fail, or work again, and leaves reads alone.
fn refuse_appends(database: &Database, refuse: bool) {
    let sql = match (database.is_postgres(), refuse) {
        (true, true) => "ALTER TABLE journal ADD CONSTRAINT refuse CHECK (false) NOT VALID",
        (true, false) => "ALTER TABLE journal DROP CONSTRAINT refuse",
        (false, true) => {
            "CREATE TRIGGER refuse BEFORE INSERT ON journal BEGIN SELECT RAISE(ABORT, 'refuse'); END"
        }
        (false, false) => "DROP TRIGGER refuse",
    };
    database.run(sql).unwrap();
}

async fn a_failed_append_loses_neither_the_answer_nor_its_event(database: &Database) {
    let store = &database.open();
    let job = admit(store, &["main", "a"]).await;
    let worker = worker(store, |job, request| {
        refuse_appends(database, true);
        obliging(job, request)
    });
    let backend = worker.backend();
    let read = backend.load(job).await.unwrap().unwrap();
    let answer = backend.perform(&read, &Request::Authorize).await.unwrap();
    assert_eq!(answer, Answer::Authorized(true));

    // The row and its event are written together or not at all.
    let next = Record::new(restack(), 9_000);
    backend.save(job, 0, &next).await.unwrap_err();
    assert_eq!(load(store, job).await, read);
    refuse_appends(database, false);
    backend.load(job).await.unwrap();
    assert!(backend.save(job, 0, &next).await.unwrap());
    assert_eq!(outline(&happenings(store, job)), "+r><rW");
}

async fn a_request_that_cannot_be_journalled_is_not_sent(database: &Database) {
    let store = &database.open();
    let job = admit(store, &["main", "a"]).await;
    let sent = Cell::new(0);
    let worker = worker(store, |job, request| {
        sent.set(sent.get() + 1);
        obliging(job, request)
    });
    refuse_appends(database, true);
    assert!(worker.pass(job).await.unwrap_err().to_string().contains("refuse"));
    assert_eq!(sent.get(), 0);
    refuse_appends(database, false);
    worker.run(job).await.unwrap();
    assert!(outline(&happenings(store, job)).starts_with("+r>?r><"));
    assert_eq!(load(store, job).await.record.row.state().name(), "completed");
}

#[test]
fn an_event_of_a_later_format_is_refused() {
    let parse = |format| {
        let json = format!(r#"{{"format":{format},"at":0,"pass":null,"what":"cancelled"}}"#);
        serde_json::from_str::<JournalEvent>(&json)
    };
    assert_eq!(parse(1).unwrap().what, Happening::Cancelled);
    assert!(parse(2).unwrap_err().to_string().contains("upgrade Stackwright"));
}
