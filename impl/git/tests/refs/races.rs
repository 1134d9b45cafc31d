//! Publishes raced against git, libgit2 and each other.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use stackwright_git::refs::{FaultPoint, RefError, Refs};
use stackwright_git::{ToOid, commit_id};
use stackwright_node::{CommitId, OUTCOMES, Transacted};

use crate::repository::{Repository, creating, moving};

const LAYERS: [&str; 3] = ["refs/heads/a", "refs/heads/b", "refs/heads/deep/c"];

/// Runs `rival` over and over while `round` does, until each has succeeded often enough.
fn race(
    rounds: usize,
    wins: usize,
    rival: impl Fn() -> bool + Sync,
    mut round: impl FnMut() -> bool,
) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let (stop, won) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        let rival = scope.spawn(|| {
            while !stop.load(SeqCst) {
                won.fetch_add(usize::from(rival()), SeqCst);
                std::thread::sleep(std::time::Duration::from_micros(300));
            }
        });
        let mut done = 0;
        while (done < rounds || won.load(SeqCst) < wins) && !rival.is_finished() {
            done += usize::from(round());
            // A slow rival loses every race, so in the end it is given the time to win one.
            let so_far = won.load(SeqCst);
            while done >= rounds && won.load(SeqCst) == so_far && !rival.is_finished() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
    });
}

/// Nobody else moves the layers, so every lease must hold: a stale one is a publish undone.
fn publish_while(wins: usize, rival: impl Fn(&Repository) -> bool + Sync) {
    let repository = Repository::bare();
    repository.configure("[gc]\npruneExpire = never");
    let tips: [CommitId; 7] = repository.commits();
    LAYERS.iter().for_each(|name| repository.set(name, tips[0]));
    let (refs, mut turn) = (repository.refs(), 0);
    race(
        150,
        wins,
        || rival(&repository),
        || {
            let (old, new) = (tips[turn % 7], tips[(turn + 1) % 7]);
            match refs.transact(&LAYERS.map(|name| moving(name, old, new)), "race") {
                Err(RefError::Locked(_)) => return false,
                outcome => assert_eq!(outcome.unwrap(), Transacted::Applied, "turn {turn}"),
            }
            turn += 1;
            true
        },
    );
    assert_eq!(repository.seen(), LAYERS.map(|name| (name.to_owned(), tips[turn % 7])));
    assert!(repository.litter().is_empty());
}

#[test]
fn git_packing_refs_undoes_no_publish() {
    publish_while(10, |repository| repository.try_git(&["pack-refs", "--all"]).status.success());
}

#[test]
fn git_collecting_garbage_undoes_no_publish() {
    publish_while(3, |repository| repository.try_git(&["gc", "--quiet"]).status.success());
}

#[test]
fn libgit2_packing_refs_undoes_no_publish() {
    publish_while(20, |repository| {
        git2::Repository::open(&repository.path).unwrap().refdb_compress().is_ok()
    });
}

/// libgit2 reads `packed-refs` before it locks it. This is that race with the worst timing.
#[test]
fn an_outdated_packed_refs_written_back_undoes_no_publish() {
    for interrupt in [None, Some(FaultPoint::Committed)] {
        let repository = Repository::bare();
        let [old, new] = repository.commits();
        LAYERS.iter().for_each(|name| repository.set(name, old));
        repository.git(&["pack-refs", "--all"]);
        let (outdated, refs) = (repository.content("packed-refs"), repository.refs());
        interrupt.into_iter().for_each(|point| refs.interrupt_at(point));
        let outcome = refs.transact(&LAYERS.map(|name| moving(name, old, new)), "race");
        assert_eq!(outcome.is_err(), interrupt.is_some());
        refs.recover().unwrap();
        repository.write("packed-refs", &outdated);
        assert_eq!(repository.seen(), LAYERS.map(|name| (name.to_owned(), new)));
    }
}

#[test]
fn an_outdated_packed_refs_written_back_undoes_no_seal() {
    let (repository, outcome) = (Repository::bare(), format!("{OUTCOMES}1-0/0"));
    let ([armed, sealed], refs) = (repository.commits(), repository.refs());
    assert_eq!(refs.transact(&[creating(&outcome, armed)], "arm").unwrap(), Transacted::Applied);
    let outdated = repository.content("packed-refs");
    let seal = [moving(&outcome, armed, sealed)];
    assert_eq!(refs.transact(&seal, "seal").unwrap(), Transacted::Applied);
    repository.write("packed-refs", &outdated);
    assert_eq!(repository.seen(), [(outcome, sealed)]);
}

#[test]
fn a_reader_never_sees_half_of_a_publish() {
    let repository = Repository::bare();
    let tips: [CommitId; 4] = repository.commits();
    LAYERS.iter().for_each(|name| repository.set(name, tips[0]));
    let refs = repository.refs();
    // One reading of these is long enough for a publish to fit inside it.
    let names = Vec::from_iter(LAYERS.repeat(5000).into_iter().map(String::from));
    for pair in tips.windows(2) {
        std::thread::scope(|scope| {
            let updates = LAYERS.map(|name| moving(name, pair[0], pair[1]));
            let refs = &refs;
            let writer = scope.spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(50));
                assert_eq!(refs.transact(&updates, "race").unwrap(), Transacted::Applied);
            });
            for _ in (0..10).take_while(|_| !writer.is_finished()) {
                let seen = refs.read(&names).unwrap();
                assert!(seen[0].is_some() && seen.iter().all(|tip| *tip == seen[0]));
            }
        });
    }
}

/// Both sides add commits to one branch by compare-and-swap, so its length counts their successes.
fn extend_while(push: impl Fn(&Repository, CommitId, CommitId) -> bool + Sync) {
    let repository = Repository::bare();
    let [root] = repository.commits();
    LAYERS.iter().for_each(|name| repository.set(name, root));
    let child = |who: &str| {
        let git = git2::Repository::open(&repository.path).unwrap();
        let tip = repository.refs().read(&[LAYERS[1].to_owned()]).unwrap()[0].unwrap();
        let (parent, by) =
            (git.find_commit(tip.oid()).unwrap(), git2::Signature::now(who, who).unwrap());
        (
            tip,
            commit_id(
                git.commit(None, &by, &by, who, &parent.tree().unwrap(), &[&parent]).unwrap(),
            ),
        )
    };
    let (refs, pushes, mut publishes, mut last) = (repository.refs(), AtomicUsize::new(0), 0, root);
    let rival = || {
        let (old, new) = child("rival");
        let pushed = push(&repository, old, new);
        pushes.fetch_add(usize::from(pushed), SeqCst);
        pushed
    };
    race(40, 10, rival, || {
        let (old, new) = child("us");
        let updates = [moving(LAYERS[0], last, new), moving(LAYERS[1], old, new)];
        match refs.transact(&updates, "race") {
            Ok(Transacted::Applied) => (publishes, last) = (publishes + 1, new),
            Ok(Transacted::Stale(stale)) => assert!(stale.iter().all(|(index, _)| *index == 1)),
            Err(RefError::Locked(_)) => {}
            other => panic!("{other:?}"),
        }
        true
    });
    let length = repository.git(&["rev-list", "--count", LAYERS[1]]);
    assert_eq!(length, (1 + publishes + pushes.load(SeqCst)).to_string());
    assert!(repository.litter().is_empty());
}

#[test]
fn no_push_by_git_is_lost() {
    extend_while(|repository, _, new| {
        repository.try_git(&["push", "-q", ".", &format!("{new}:{}", LAYERS[1])]).status.success()
    });
}

#[test]
fn no_update_by_libgit2_is_lost() {
    extend_while(|repository, old, new| {
        let git = git2::Repository::open(&repository.path).unwrap();
        git.reference_matching(LAYERS[1], new.oid(), true, old.oid(), "rival").is_ok()
    });
}

#[test]
fn no_update_by_another_of_our_writers_is_lost() {
    extend_while(|repository, old, new| {
        let outcome = repository.refs().transact(&[moving(LAYERS[1], old, new)], "rival");
        outcome.unwrap() == Transacted::Applied
    });
}
