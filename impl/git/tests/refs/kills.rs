//! A real SIGKILL before every change that a transaction, or its recovery, makes to the disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use stackwright_git::refs::{FaultPoint, LocalRefs, Refs};
use stackwright_node::{CommitId, Lease, RefUpdate, Target, Transacted};

use crate::kill_at_step::{Ending, kill_at_step};
use crate::plain_checkouts::plain_change;
use crate::repository::{Repository, creating, moving, update};

const VICTIM: &str = "STACKWRIGHT_TEST_VICTIM";

type Plan = fn(CommitId, CommitId) -> Vec<RefUpdate>;

fn planned(refs: &LocalRefs, plan: Plan) -> Vec<RefUpdate> {
    let tips = refs.read(&["refs/tags/old".into(), "refs/tags/new".into()]).unwrap();
    plan(tips[0].unwrap(), tips[1].unwrap())
}

/// In the copy of a test that is there to be killed, runs the transaction and exits.
fn be_the_victim(plan: Plan) {
    if let Some(path) = std::env::var_os(VICTIM) {
        let refs = LocalRefs::open(path).unwrap();
        refs.transact(&planned(&refs, plan), "restack").unwrap();
        std::process::exit(7);
    }
}

/// A copy of the running test.
fn victim(repository: &Repository) -> Command {
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim
        .args(["--exact", "--include-ignored", std::thread::current().name().unwrap()])
        .stdout(Stdio::null());
    victim
        .env(VICTIM, &repository.path)
        .env("HOME", repository.beside("home"))
        .env_remove("LD_LIBRARY_PATH");
    victim
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success());
}

/// Kills the transaction at each step in turn, each time from the state that there is now, and
/// calls `judge` after each kill. Gives the number of steps.
fn at_every_step(repository: &Repository, judge: impl FnMut(usize)) -> usize {
    at_every_step_after(repository, || {}, judge)
}

fn at_every_step_after(
    repository: &Repository,
    set_up: impl Fn(),
    mut judge: impl FnMut(usize),
) -> usize {
    let (live, saved) = (repository.path.parent().unwrap(), tempfile::tempdir().unwrap());
    copy(live, saved.path());
    for step in 0.. {
        set_up();
        match kill_at_step(&mut victim(repository), step) {
            Ending::Killed => judge(step),
            Ending::Exited(code) => {
                assert_eq!(code, 7);
                return step;
            }
        }
        fs::remove_dir_all(live).unwrap();
        copy(saved.path(), live);
    }
    unreachable!()
}

fn publish(old: CommitId, new: CommitId) -> Vec<RefUpdate> {
    vec![
        moving("refs/heads/main", old, new),
        moving("refs/heads/packed", old, new),
        update("refs/heads/old/gone", Lease::At(old), Target::Delete),
        creating("refs/stackwright/1/outcome", new),
    ]
}

fn prepare(repository: &Repository, old: CommitId, new: CommitId) {
    repository.configure("[core]\nlogAllRefUpdates = true");
    for (name, id) in [("tags/old", old), ("tags/new", new), ("heads/packed", old)] {
        repository.set(&format!("refs/{name}"), id);
    }
    repository.git(&["pack-refs", "--all"]);
    repository.set("refs/heads/main", old);
    repository.set("refs/heads/old/gone", old);
}

/// Runs the transaction again after a kill, and checks what must hold before and after that.
struct Retry {
    updates: Vec<RefUpdate>,
    before: Vec<(String, CommitId)>,
    after: Vec<(String, CommitId)>,
    kills_after_commit: usize,
}

impl Retry {
    fn new(repository: &Repository, plan: Plan) -> Self {
        let (updates, before) = (planned(&repository.refs(), plan), repository.seen());
        let mut after = before.clone();
        for update in &updates {
            after.retain(|(name, _)| *name != update.name);
            if let Target::Set(new) = update.target {
                after.push((update.name.clone(), new));
            }
        }
        after.sort();
        Self { updates, before, after, kills_after_commit: 0 }
    }

    fn run(&mut self, repository: &Repository, step: usize) {
        let seen = repository.seen();
        assert!(seen == self.before || seen == self.after, "torn at step {step}: {seen:?}");
        self.kills_after_commit += usize::from(seen == self.after);
        let refs = repository.refs();
        let outcome = refs.transact(&self.updates, "restack").unwrap();
        assert_eq!(outcome == Transacted::Applied, seen == self.before, "step {step}: {outcome:?}");
        assert_eq!(refs.list("refs/").unwrap(), self.after, "step {step}");
        let mut litter = repository.litter();
        litter.retain(|file| !file.parent().unwrap().ends_with("reftable"));
        assert_eq!(litter, [] as [PathBuf; 0], "step {step}");
    }
}

fn times_logged(repository: &Repository, log: &str) -> usize {
    fs::read_to_string(repository.git_dir().join(log)).unwrap().matches("\trestack\n").count()
}

#[test]
fn a_killed_publish_is_all_old_or_all_new_and_a_retry_finishes_it() {
    be_the_victim(publish);
    let repository = Repository::bare();
    let [old, new] = repository.commits();
    prepare(&repository, old, new);
    let mut retry = Retry::new(&repository, publish);
    let steps = at_every_step(&repository, |step| {
        retry.run(&repository, step);
        for log in ["logs/HEAD", "logs/refs/heads/main", "logs/refs/heads/packed"] {
            assert_eq!(times_logged(&repository, log), 1, "{log} at step {step}");
        }
        assert!(!repository.path.join("logs/refs/heads/old/gone").exists());
    });
    assert!((10..steps - 10).contains(&retry.kills_after_commit));
}

#[test]
fn a_killed_recovery_is_finished_by_the_next() {
    be_the_victim(publish);
    let repository = Repository::bare();
    let [old, new] = repository.commits();
    prepare(&repository, old, new);
    let mut retry = Retry::new(&repository, publish);
    let refs = repository.refs();
    refs.interrupt_at(FaultPoint::Committed);
    refs.transact(&retry.updates, "restack").unwrap_err();
    let steps = at_every_step(&repository, |step| {
        retry.run(&repository, step);
        assert_eq!(times_logged(&repository, "logs/refs/heads/main"), 1, "step {step}");
    });
    assert!(steps > 20 && retry.kills_after_commit == steps);
}

#[test]
fn a_killed_transaction_on_many_private_refs_is_all_or_nothing() {
    let plan: Plan = |old, new| {
        let pins = (0..20).map(|n| creating(&format!("refs/stackwright/1/pins/{n}"), new));
        pins.chain([moving("refs/stackwright/1/outcome", old, new)]).collect()
    };
    be_the_victim(plan);
    let repository = Repository::bare();
    let [old, new] = repository.commits();
    prepare(&repository, old, new);
    repository.set("refs/stackwright/1/outcome", old);
    let mut retry = Retry::new(&repository, plan);
    let steps = at_every_step(&repository, |step| retry.run(&repository, step));
    assert!(steps < 20, "{steps} steps: the cost must not grow with the refs");
    assert!(retry.kills_after_commit > 0);
}

/// Leaves `main` checked out at the old commit, with an untracked file.
fn prepare_files(repository: &Repository) {
    repository.write("changed", "old\n");
    repository.write("becomes-folder", "old\n");
    repository.write("removed", "old\n");
    let old = repository.commit_all();
    repository.git(&["rm", "-q", "becomes-folder", "removed"]);
    repository.write("changed", "new\n");
    repository.write("becomes-folder/added", "new\n");
    let new = repository.commit_all();
    repository.git(&["reset", "-q", "--hard", &old.to_string()]);
    prepare(repository, old, new);
    repository.write("notes", "mine\n");
}

fn move_main(old: CommitId, new: CommitId) -> Vec<RefUpdate> {
    vec![moving("refs/heads/main", old, new)]
}

#[test]
#[ignore = "slow"]
fn a_retry_finishes_a_half_updated_linked_work_tree() {
    be_the_victim(move_main);
    let repository = Repository::init(&[]);
    prepare_files(&repository);
    repository.git(&["switch", "-q", "--detach"]);
    let linked = repository.add_work_tree("main");
    let (mut retry, mut half_updated) = (Retry::new(&repository, move_main), 0);
    at_every_step(&repository, |step| {
        let changed = fs::read_to_string(linked.path.join("changed")).ok();
        half_updated += usize::from(
            !linked.path.join("removed").exists() && changed.as_deref() != Some("new\n"),
        );
        retry.run(&repository, step);
        assert_eq!(linked.status(), "", "step {step}");
        assert_eq!(linked.content("changed"), "new\n");
        assert_eq!(times_logged(&repository, "worktrees/main-tree/logs/HEAD"), 1, "step {step}");
    });
    assert!(half_updated > 3);
}

#[test]
#[ignore = "slow"]
fn a_retry_finishes_a_half_written_plain_change() {
    be_the_victim(move_main);
    let repository = Repository::init(&[]);
    let (old, new) = plain_change(&repository);
    prepare(&repository, old, new);
    let (mut retry, mut half_updated) = (Retry::new(&repository, move_main), 0);
    // A copy has other inodes, so until a refresh only git could tell that it is clean.
    let refresh = || drop(repository.git(&["update-index", "--refresh"]));
    at_every_step_after(&repository, refresh, |step| {
        half_updated += usize::from(!repository.path.join("changed").exists());
        retry.run(&repository, step);
        assert_eq!(repository.status(), "", "step {step}");
        assert_eq!(repository.content("new/deep/added"), "new $Id$\n");
    });
    assert!(half_updated > 3);
}

#[test]
fn an_edit_made_after_a_kill_survives_recovery() {
    be_the_victim(move_main);
    let repository = Repository::init(&[]);
    prepare_files(&repository);
    let mut moved = 0;
    at_every_step(&repository, |step| {
        repository.write("changed", "my edit\n");
        repository.refs().recover().unwrap();
        assert_eq!(repository.content("changed"), "my edit\n", "step {step}");
        assert_eq!(repository.status(), " M changed\n?? notes", "step {step}");
        assert_eq!(repository.litter(), [] as [PathBuf; 0], "step {step}");
        moved += usize::from(!repository.path.join("removed").exists());
    });
    assert!(moved > 10);
}

#[test]
#[ignore = "slow"]
fn a_killed_reftable_publish_is_whole_and_its_work_tree_catches_up() {
    be_the_victim(publish);
    for repository in Repository::of_each_storage(&[]).iter().skip(1) {
        prepare_files(repository);
        let mut retry = Retry::new(repository, publish);
        let mut locked = 0;
        at_every_step(repository, |step| {
            // Nothing shows whose this lock is, so a person has to delete it.
            let lock = repository.git_dir().join("reftable/tables.list.lock");
            locked += usize::from(fs::remove_file(lock).is_ok());
            retry.run(repository, step);
            assert_eq!(repository.status(), "?? notes", "step {step}");
        });
        assert!(locked > 0 && retry.kills_after_commit > 10);
    }
}

#[test]
fn recovery_waits_for_a_checkout_that_outlived_the_kill() {
    be_the_victim(move_main);
    let repository = Repository::init(&[]);
    prepare_files(&repository);
    repository.write(".git/info/attributes", "changed filter=slow\n");
    let pause = "if mkdir ../paused 2>/dev/null; then sleep 1; mkdir ../resumed; fi; cat";
    repository.git(&["config", "filter.slow.smudge", pause]);
    let mut victim = victim(&repository).spawn().unwrap();
    while !repository.beside("paused").exists() && victim.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    victim.kill().unwrap();
    victim.wait().unwrap();

    repository.refs().recover().unwrap();
    assert!(repository.beside("resumed").exists());
    assert_eq!(repository.status(), "?? notes");
    assert!(repository.litter().is_empty());
}
