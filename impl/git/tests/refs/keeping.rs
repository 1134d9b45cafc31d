//! Commits that are kept as a reflog keeps them.

use std::fs;

use stackwright_git::refs::{RefError, Refs};
use stackwright_node::CommitId;

use crate::repository::Repository;

fn has(repository: &Repository, commit: CommitId) -> bool {
    repository.try_git(&["cat-file", "-e", &commit.to_string()]).status.success()
}

#[track_caller]
fn collect(repository: &Repository) {
    repository.git(&["gc", "-q", "--prune=now"]);
    let fsck = repository.try_git(&["fsck", "--full", "--strict", "--no-dangling"]);
    let said = String::from_utf8_lossy(&fsck.stderr);
    assert!(fsck.status.success() && said.is_empty() && fsck.stdout.is_empty(), "{fsck:?}");
}

#[test]
fn kept_commits_survive_gc_in_any_work_tree_until_the_reflogs_expire() {
    for repository in [&[][..], &["--bare"]].into_iter().flat_map(Repository::of_each_storage) {
        let [tip] = repository.commits();
        for branch in ["main", "gone", "other"] {
            repository.set(&format!("refs/heads/{branch}"), tip);
        }
        let [gone, other] = ["gone", "other"].map(|branch| repository.add_work_tree(branch));
        let refs_before = repository.seen();
        for keeper in [&gone, &repository] {
            let [_, first, second, third, unkept] = repository.commits();
            keeper.refs().keep(&[first, second], "restack 1").unwrap();
            keeper.refs().keep(&[third], "restack 2").unwrap();
            repository.try_git(&["worktree", "remove", gone.path.to_str().unwrap()]);
            collect(&other);
            collect(&repository);
            let present = || [first, second, third, unkept].map(|commit| has(&repository, commit));
            assert_eq!(present(), [true, true, true, false]);
            assert_eq!(repository.seen(), refs_before);

            other.git(&["reflog", "expire", "--expire-unreachable=now", "--all"]);
            collect(&repository);
            assert_eq!(present(), [false; 4]);
        }
        assert_eq!(repository.litter(), [""; 0].map(std::path::PathBuf::from));
    }
}

#[test]
fn a_mirror_push_publishes_nothing_that_is_kept() {
    for repository in Repository::of_each_storage(&[]) {
        let ([tip, secret], mirror) = (repository.commits(), Repository::bare());
        repository.set("refs/heads/main", tip);
        repository.refs().keep(&[secret], "restack 1").unwrap();
        repository.git(&["push", "-q", "--mirror", mirror.path.to_str().unwrap()]);
        assert_eq!([tip, secret].map(|commit| has(&mirror, commit)), [true, false]);
        repository.git(&["reflog", "expire", "--expire=now", "--all"]);
        collect(&repository);
        assert!(!has(&repository, secret));
    }
}

#[test]
fn keeping_mends_what_a_kill_left_of_the_last_attempt() {
    let repository = Repository::init(&[]);
    let [tip, first, second] = repository.commits();
    repository.set("refs/heads/main", tip);
    repository.refs().keep(&[first], "restack 1").unwrap();
    let log = ".git/logs/STACKWRIGHT_HEAD";
    repository.write(log, &(repository.content(log) + "00000"));
    let [owner, lock] =
        ["stackwright/refs.owner", "STACKWRIGHT_HEAD.lock"].map(|f| repository.git_dir().join(f));
    fs::hard_link(owner, &lock).unwrap();

    repository.refs().keep(&[second], "restack 2").unwrap();
    collect(&repository);
    assert!(has(&repository, first) && has(&repository, second) && !lock.exists());
}

#[test]
fn a_commit_that_is_gone_cannot_be_kept() {
    let [elsewhere] = Repository::bare().commits();
    let kept = Repository::bare().refs().keep(&[elsewhere], "restack 1");
    assert!(matches!(kept, Err(RefError::MissingCommit { .. })), "{kept:?}");
}
