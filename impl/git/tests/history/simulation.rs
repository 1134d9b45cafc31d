//! The simulator's way in: no configuration, and the same ids on disk as in memory.

use std::collections::BTreeSet;

use git2::{Odb, Repository, Signature, Time};
use proptest::collection::vec;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use stackwright_git::history::{History, HistoryError, Layer, Limit, Member, Method, Trunk};
use stackwright_git::{ToOid, commit_id};
use stackwright_node::CommitId;

fn in_memory() -> History {
    let odb = Odb::new().unwrap();
    odb.add_new_mempack_backend(1).unwrap();
    History::for_simulation(Repository::from_odb(odb).unwrap()).unwrap()
}

/// Every commit has the same date, so no result can lean on dates.
fn commit(history: &History, parent: Option<CommitId>, file: &str, text: &str) -> CommitId {
    let repository = history.repository();
    let parent = parent.map(|parent| repository.find_commit(parent.oid()).unwrap());
    let mut tree = repository
        .treebuilder(parent.as_ref().map(|parent| parent.tree().unwrap()).as_ref())
        .unwrap();
    tree.insert(file, repository.blob(text.as_bytes()).unwrap(), 0o100_644).unwrap();
    let tree = repository.find_tree(tree.write().unwrap()).unwrap();
    let author = Signature::new("Author", "author@example.com", &Time::new(1, 0)).unwrap();
    commit_id(
        repository.commit(None, &author, &author, file, &tree, &Vec::from_iter(&parent)).unwrap(),
    )
}

fn files(history: &History, id: CommitId) -> Vec<String> {
    let tree = history.repository().find_commit(id.oid()).unwrap().tree().unwrap();
    tree.iter().map(|entry| entry.name().unwrap().to_owned()).collect()
}

fn exercise(history: &History) -> Vec<CommitId> {
    let root = commit(history, None, "root", "0");
    let trunk = commit(history, Some(root), "trunk", "1");
    let old = commit(history, Some(root), "a", "2");
    let amended = commit(history, Some(root), "a", "3");
    let b = commit(history, Some(old), "b", "4");
    let layers = [amended, b].map(|tip| Layer { tip, reflog: Default::default() });
    let mut ids = history.restack(&Trunk::at(trunk), &layers, 9).unwrap().unwrap();
    assert_eq!(files(history, ids[1]), ["a", "b", "root", "trunk"]);
    assert!(history.contains(ids[1], trunk).unwrap() && !history.contains(ids[1], old).unwrap());

    let members = [
        Member { head: amended, name: "a", starts: &[], needs: &[] },
        Member { head: b, name: "b", starts: std::slice::from_ref(&old), needs: &[] },
    ];
    for method in [Method::Rebase, Method::Merge, Method::Squash] {
        let staged = history.stage(trunk, &members, method, 9).unwrap().unwrap();
        let staged = Vec::from_iter(staged.into_iter().flatten());
        assert_eq!(files(history, staged[1]), ["a", "b", "root", "trunk"]);
        ids.extend(staged);
    }
    let marker = history.write_marker("\nkept as is ", None, 9).unwrap();
    assert_eq!(history.read_marker(marker).unwrap(), "\nkept as is ");
    ids.push(marker);
    ids
}

#[test]
fn stack_with_too_many_commits_is_refused() {
    let history = in_memory();
    let root = commit(&history, None, "root", "0");
    let most =
        (0..Limit::Commits.max()).fold(root, |tip, _| commit(&history, Some(tip), "root", "0"));
    let restack =
        |tip| history.restack(&Trunk::at(root), &[Layer { tip, reflog: Default::default() }], 9);
    assert_eq!(restack(most).unwrap(), Ok(vec![most]));
    let one_more = commit(&history, Some(most), "root", "0");
    assert!(matches!(restack(one_more), Err(HistoryError::TooLarge(Limit::Commits))));
}

#[test]
fn ids_are_the_same_on_disk_and_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let on_disk = History::for_simulation(Repository::init_bare(folder.path()).unwrap()).unwrap();
    assert_eq!(exercise(&on_disk), exercise(&in_memory()));
}

#[test]
fn a_walk_is_exact_whatever_the_dates() {
    let commit = (0..40_i64, vec(0..5_usize, 0..=2), 0..12_u8);
    let mut runner = TestRunner::new_with_rng(
        Config::with_cases(1500),
        TestRng::deterministic_rng(RngAlgorithm::ChaCha),
    );
    let outcome = runner.run(&vec(commit, 4..24), |commits| {
        let history = in_memory();
        let repository = history.repository();
        let tree = repository.find_tree(repository.treebuilder(None)?.write()?)?;
        // Each commit, with all that it reaches.
        let mut made: Vec<(git2::Commit<'_>, BTreeSet<CommitId>)> = Vec::new();
        for (seconds, mut steps_back, chance) in commits {
            // Few commits are roots.
            steps_back.extend((steps_back.is_empty() && chance > 2).then_some(0));
            steps_back.dedup();
            let parents =
                Vec::from_iter(steps_back.iter().filter_map(|&back| made.iter().nth_back(back)));
            let author = Signature::new("Author", "author@example.com", &Time::new(seconds, 0))?;
            let own = Vec::from_iter(parents.iter().map(|it| &it.0));
            let id =
                repository.commit(None, &author, &author, &made.len().to_string(), &tree, &own)?;
            let reached =
                parents.iter().flat_map(|it| &it.1).copied().chain([commit_id(id)]).collect();
            made.push((repository.find_commit(id)?, reached));
        }
        for pair in made.windows(2).rev().take(3) {
            for (hidden, shown) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                let found =
                    history.outline(&[commit_id(hidden.0.id())], &[commit_id(shown.0.id())])?;
                assert_eq!(BTreeSet::from_iter(found.into_keys()), &shown.1 - &hidden.1);
            }
        }
        Ok(())
    });
    outcome.unwrap();
}
