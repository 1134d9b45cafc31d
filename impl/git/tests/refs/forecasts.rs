//! What is prepared for a transaction ahead of time must not hide what has happened since.

use std::time::{Duration, Instant};

use stackwright_git::OwnRefs;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, RefUpdate, Transacted};

use crate::plain_checkouts::plain_change;
use crate::repository::{Repository, moving, named, refusal};

const TOPIC: &str = "refs/heads/topic";

/// Expects `topic` to move from the first commit to the second, and waits for the three drafts.
fn drafted() -> (Repository, LocalRefs, [CommitId; 3]) {
    let repository = Repository::bare();
    let (commits @ [old, new, _], refs) = (repository.commits(), repository.refs());
    repository.set(TOPIC, old);
    refs.expect(vec![vec![moving(TOPIC, old, new)]]);
    let deadline = Instant::now() + Duration::from_secs(120);
    while repository.litter().len() < 3 {
        assert!(Instant::now() < deadline, "{:?}", repository.litter());
        std::thread::yield_now();
    }
    (repository, refs, commits)
}

fn apply(repository: &Repository, refs: &LocalRefs, update: RefUpdate) {
    assert_eq!(refs.transact(&[update], "restack").unwrap(), Transacted::Applied);
    assert_eq!(repository.litter(), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_ref_that_is_packed_after_the_drafts_were_written_is_kept() {
    let (repository, refs, [old, new, other]) = drafted();
    repository.set("refs/tags/late", other);
    repository.git(&["pack-refs"]);
    apply(&repository, &refs, moving(TOPIC, old, new));
    assert_eq!(repository.seen(), named(&[(TOPIC, new), ("refs/tags/late", other)]));
}

#[test]
fn a_transaction_that_was_not_expected_takes_no_draft_of_another() {
    let (repository, refs, [old, _, other]) = drafted();
    apply(&repository, &refs, moving(TOPIC, old, other));
    assert_eq!(repository.seen(), named(&[(TOPIC, other)]));
    assert_eq!(repository.content(TOPIC), format!("{other}\n"));
}

#[test]
fn another_process_deletes_drafts_and_their_writer_does_without() {
    let (repository, refs, [old, new, _]) = drafted();
    let other = repository.refs();
    // As after a kill between transactions, no lock is left.
    assert!(other.abandoned_locks().unwrap().is_empty());
    other.recover().unwrap();
    assert!(repository.litter().is_empty());
    apply(&repository, &refs, moving(TOPIC, old, new));
    assert_eq!(repository.seen(), named(&[(TOPIC, new)]));
}

#[test]
fn drafts_that_nothing_takes_are_deleted() {
    let (repository, refs, _) = drafted();
    drop(refs);
    assert!(repository.litter().is_empty());
}

/// Does something between the look at a clean work tree and the transaction that it follows.
fn after_the_look(meanwhile: impl Fn(&Repository, &LocalRefs)) -> (Repository, Transacted) {
    let repository = Repository::init(&[]);
    let (old, new) = plain_change(&repository);
    repository.hook("pre-rebase", "echo own > same");
    let (updates, refs) = ([moving("refs/heads/main", old, new)], repository.refs());
    assert_eq!(refs.objection(&updates).unwrap(), None);
    meanwhile(&repository, &refs);
    (repository, refs.transact(&updates, "restack").unwrap())
}

#[test]
fn a_late_edit_that_the_checkout_would_overwrite_stops_it() {
    for name in ["changed", "mode", "kept/gone", "new/deep/added"] {
        let (repository, outcome) = after_the_look(|it, _| it.write(name, "own\n"));
        assert!(refusal(outcome).contains(name));
        assert_eq!(repository.content(name), "own\n");
    }
}

#[test]
fn a_late_edit_of_another_file_is_kept_and_stops_nothing() {
    // On a slow machine the look may be too old by then.
    let attempts = (0..50).map(|_| after_the_look(|it, _| it.write("same", "own\n")));
    let (repository, _) = attempts.into_iter().find(|it| it.1 == Transacted::Applied).unwrap();
    assert_eq!((&*repository.status(), &*repository.content("same")), (" M same", "own\n"));
}

#[test]
fn an_edit_that_is_staged_or_made_by_a_hook_or_during_a_wait_stops_the_checkout() {
    let refused = |meanwhile: &dyn Fn(&Repository, &LocalRefs)| {
        assert!(refusal(after_the_look(meanwhile).1).contains("uncommitted changes to same"));
    };
    refused(&|it, _| drop(it.git(&["rm", "-q", "same"])));
    refused(&|_, refs| drop(refs.location().hook("pre-rebase").unwrap().unwrap().run(&[], b"")));
    refused(&|it, _| {
        it.write("same", "own\n");
        std::thread::sleep(Duration::from_millis(250));
    });
}
