//! Reflogs, compared with those that git writes.

use std::fs;

use stackwright_git::Action;
use stackwright_git::refs::{FaultPoint, Refs};
use stackwright_node::{Lease, Target};

use crate::repository::{Repository, creating, files_below, moving, update};

/// Every reflog's name and lines, without ids and times.
fn logs(repository: &Repository) -> Vec<(String, Vec<String>)> {
    let root = repository.git_dir().join("logs");
    let shape = |line: &str| {
        let (head, message) = line.split_once('\t').unwrap();
        let words: Vec<_> = head.split(' ').collect();
        format!(
            "{:?} {} {message}",
            words[..2].iter().map(|id| *id == "0".repeat(40)).collect::<Vec<_>>(),
            words.len()
        )
    };
    let files = if root.exists() { files_below(&root) } else { Vec::new() };
    let log = |file: &std::path::PathBuf| {
        let lines = fs::read_to_string(file).unwrap().lines().map(shape).collect();
        (file.strip_prefix(&root).unwrap().display().to_string(), lines)
    };
    files.iter().map(log).collect()
}

#[test]
fn the_same_reflogs_are_written_as_by_git() {
    let names = ["refs/heads/main", "refs/heads/a/b", "refs/tags/t", "refs/remotes/o/x"];
    for (setting, count) in [("false", 0), ("true", 4), ("always", 5)] {
        let [ours, gits] = [(); 2].map(|()| Repository::bare());
        for repository in [&ours, &gits] {
            repository.configure(&format!("[core]\nlogAllRefUpdates = {setting}"));
        }
        let reason = " two\nlines\t here ";
        for id in ours.commits::<2>() {
            let updates = names.map(|name| update(name, Lease::Any, Target::Set(id)));
            ours.refs().transact(&updates, reason).unwrap();
        }
        for id in gits.commits::<2>() {
            for name in names {
                gits.git(&["update-ref", "-m", reason, name, &id.to_string()]);
            }
        }
        assert_eq!(logs(&ours), logs(&gits));
        assert_eq!(logs(&ours).len(), count);
    }
}

#[test]
fn a_line_that_a_kill_cut_short_is_completed() {
    let repository = Repository::init(&[]);
    let [a, b] = repository.commits();
    repository.set("refs/heads/topic", a);
    let refs = repository.refs();
    refs.interrupt_at(FaultPoint::Finished);
    refs.transact(&[moving("refs/heads/topic", a, b)], "restack").unwrap_err();
    let whole = repository.content(".git/logs/refs/heads/topic");
    repository.write(".git/logs/refs/heads/topic", &whole[..whole.len() - 30]);
    refs.recover().unwrap();
    assert_eq!(repository.content(".git/logs/refs/heads/topic"), whole);
}

#[test]
fn former_tips_are_newest_first_and_go_with_their_branch() {
    for repository in Repository::of_each_storage(&[]) {
        let [a, b, c] = repository.commits();
        let (name, refs) = ("refs/heads/topic", repository.refs());
        assert_eq!(refs.reflog(name).unwrap().tips, []);
        refs.transact(&[creating(name, a)], "").unwrap();
        repository.set(name, b);
        repository.set(name, c);
        refs.transact(&[moving(name, c, b)], "back").unwrap();
        assert_eq!(refs.reflog(name).unwrap().tips, [b, c, a]);
        refs.transact(&[update(name, Lease::At(b), Target::Delete)], "gone").unwrap();
        assert_eq!(refs.reflog(name).unwrap().tips, []);
    }
}

#[test]
fn the_tips_that_a_rebase_left_are_told_from_the_others() {
    for repository in Repository::of_each_storage(&[]) {
        let [a, b, c] = repository.commits();
        let (name, refs) = ("refs/heads/topic", repository.refs());
        refs.transact(&[creating(name, a)], "").unwrap();
        refs.transact(&[moving(name, a, b)], "commit: Say (finish): twice").unwrap();
        refs.transact(&[moving(name, b, c)], "rebase (finish): onto main").unwrap();
        let moves = refs.reflog(name).unwrap().moves;
        assert_eq!(
            Vec::from_iter(moves.iter().map(|step| (step.from, step.action))),
            [(Some(b), Action::Rebase), (Some(a), Action::Commit), (None, Action::Other)]
        );
        assert!(moves.iter().all(|step| step.seconds.is_some()));
    }
}
