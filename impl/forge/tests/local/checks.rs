//! Checks run by the local forge on a real repository.

use std::fs;
use std::time::{Duration, Instant};

use pollster::block_on;
use stackwright_core::{EntryResult, Removal, Verdict};
use stackwright_forge::ForgeError;
use stackwright_node::{Check, Checking, CommitId, Forge, Notice};

use crate::repository::{Judge, Repository};

const STAGING: &str = "mq/staging/main";
pub(crate) const LONG: Duration = Duration::from_secs(600);

pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn start(judge: &Judge, commit: CommitId, attempt: u32) {
    block_on(judge.forge.start_checks(&judge.job, STAGING, commit, attempt)).unwrap();
}

fn verdict(judge: &Judge, commit: CommitId) -> Verdict {
    let read = || block_on(judge.forge.checks(&judge.job, commit)).unwrap().verdict(1);
    eventually(|| read() != Verdict::Pending);
    read()
}

pub(crate) fn run(judge: &Judge, commit: CommitId) -> Verdict {
    start(judge, commit, 1);
    verdict(judge, commit)
}

#[test]
fn a_check_sees_exactly_its_commit_whatever_the_last_one_did() {
    let repository = Repository::new();
    fs::create_dir(repository.path("work/folder")).unwrap();
    repository.commit("folder/file", "");
    repository.commit(".gitignore", "ignored\n");
    let commits = ["1", "2", "3"].map(|content| repository.commit("changing", content));
    fs::write(repository.path("work/changing"), "uncommitted").unwrap();
    let judge = repository.judge(
        r#"set -e
        test "$(git rev-parse HEAD)" = "$STACKWRIGHT_COMMIT"
        test -z "$(git status --porcelain --ignored)"
        test "$(ls -A folder)" = file
        cat .gitignore changing >> "$OUT/seen"
        git update-index --skip-worktree .gitignore
        echo spoilt > .gitignore; touch ignored; git init -q nested; git init -q folder; chmod 0 folder; git branch stray"#,
        LONG,
    );
    for commit in commits {
        assert_eq!(run(&judge, commit), Verdict::Green);
    }
    let seen = fs::read_to_string(repository.path("seen")).unwrap();
    assert_eq!(seen, "ignored\n1ignored\n2ignored\n3");
    assert_eq!(repository.git("for-each-ref --format=%(refname)"), "refs/heads/main");
    assert_eq!(repository.git("worktree list").lines().count(), 1);
    assert_eq!(repository.git("status --porcelain"), "M changing");
}

#[test]
fn a_check_that_deletes_its_checkout_does_not_harm_the_next() {
    let repository = Repository::new();
    let judge = repository.judge(r#"test -f file && rm -rf "$PWD""#, LONG);
    for content in ["1", "2"] {
        assert_eq!(run(&judge, repository.commit("file", content)), Verdict::Green);
    }
}

#[test]
fn a_failure_keeps_both_ends_of_a_long_log() {
    let repository = Repository::new();
    let commit = repository.commit("file", "");
    let judge = repository.judge("seq 2000000; seq 7 7 >&2; exit 3", LONG);
    assert_eq!(run(&judge, commit), Verdict::Red);
    let failure = judge.forge.failure(commit).unwrap();
    let log = fs::read_to_string(failure.log).unwrap();
    assert!(!failure.timed_out && log.len() < 1_100_000);
    assert!(log.starts_with("1\n2\n") && log.contains("bytes of output are left out"));
    assert!(log.ends_with("2000000\n7\n\nstackwright: the check failed (exit status: 3)\n"));
}

#[test]
fn a_timeout_is_red_and_kills_the_checks_children() {
    let repository = Repository::new();
    let commit = repository.commit("file", "");
    let ticking = r#"while :; do echo >> "$OUT/ticks"; sleep 0.01; done & wait"#;
    let judge = repository.judge(ticking, Duration::from_millis(300));
    assert_eq!(run(&judge, commit), Verdict::Red);
    assert!(judge.forge.failure(commit).unwrap().timed_out);
    let ticks = repository.lines("ticks");
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!(repository.lines("ticks"), ticks);
}

#[test]
fn two_forges_run_an_attempt_once_and_share_its_result() {
    let repository = Repository::new();
    let commit = repository.commit("file", "");
    let command = r#"echo >> "$OUT/runs"; until test -f "$OUT/go"; do sleep 0.01; done"#;
    let judges = [(); 2].map(|()| repository.judge(command, LONG));
    judges.iter().for_each(|judge| start(judge, commit, 1));
    fs::write(repository.path("go"), "").unwrap();
    assert_eq!(verdict(&judges[1], commit), Verdict::Green);
    assert_eq!(run(&repository.judge(command, LONG), commit), Verdict::Green);
    assert_eq!(repository.lines("runs"), 1);
}

#[test]
fn checks_that_overlap_have_a_checkout_each() {
    let repository = Repository::new();
    let commits = ["1", "2"].map(|content| repository.commit("file", content));
    let command = r#"touch "$OUT/$(cat file)"
        until test -f "$OUT/1" -a -f "$OUT/2"; do sleep 0.01; done
        test "$(git rev-parse HEAD)" = "$STACKWRIGHT_COMMIT""#;
    let judges = commits.map(|commit| (repository.judge(command, LONG), commit));
    judges.iter().for_each(|(judge, commit)| start(judge, *commit, 1));
    assert!(judges.iter().all(|(judge, commit)| verdict(judge, *commit) == Verdict::Green));
}

#[test]
fn reading_a_run_that_was_stopped_runs_it_again() {
    let repository = Repository::new();
    let commit = repository.commit("file", "");
    let command = r#"test -f "$OUT/began" || { touch "$OUT/began"; sleep 600; }"#;
    let first = repository.judge(command, LONG);
    start(&first, commit, 1);
    eventually(|| repository.path("began").exists());
    drop(first);
    assert_eq!(verdict(&repository.judge(command, LONG), commit), Verdict::Green);
}

#[test]
fn a_later_job_does_not_inherit_a_result() {
    let repository = Repository::new();
    let commit = repository.commit("file", "");
    let judge = repository.judge(r#"test -f "$OUT/mended""#, LONG);
    assert_eq!(run(&judge, commit), Verdict::Red);
    fs::write(repository.path("mended"), "").unwrap();
    assert_eq!(run(&judge, commit), Verdict::Red);

    let result = &EntryResult::Removed(Removal::Withdrawn);
    block_on(judge.forge.notify(Notice {
        key: "1-removed",
        base: "main",
        branch: "a",
        head: None,
        long_lived: false,
        parent: None,
        result,
    }))
    .unwrap();
    assert_eq!(run(&judge, commit), Verdict::Green);

    fs::remove_file(repository.path("mended")).unwrap();
    block_on(judge.forge.start_checks(&judge.job, "mq/staging/main--stack-2", commit, 1)).unwrap();
    assert_eq!(verdict(&judge, commit), Verdict::Red);
}

#[test]
fn a_late_start_of_an_old_attempt_leaves_a_result_for_the_new_one() {
    let repository = Repository::new();
    let (commit, judge) = (repository.commit("file", ""), repository.judge("true", LONG));
    start(&judge, commit, 2);
    assert_eq!(verdict(&judge, commit), Verdict::Green);
    block_on(judge.forge.start_checks(&judge.job, "mq/staging/other", commit, 1)).unwrap();
    eventually(|| {
        block_on(judge.forge.checks(&judge.job, commit)).unwrap().verdict(2) == Verdict::Green
    });
}

#[test]
fn another_command_has_other_rules_and_results() {
    let repository = Repository::new();
    let commit = repository.commit("file", "");
    let (passing, failing) = (repository.judge("true", LONG), repository.judge("false", LONG));
    let rules = |judge: &Judge| block_on(judge.forge.rules(&judge.job)).unwrap();
    assert_ne!(rules(&passing), rules(&failing));
    assert_eq!((run(&passing, commit), run(&failing, commit)), (Verdict::Green, Verdict::Red));
}

#[test]
fn a_hidden_variable_does_not_reach_the_check() {
    let repository = Repository::new();
    let command = r#"test -z "$CARGO_PKG_NAME$CARGO_PKG_LICENSE" && test -n "$CARGO_PKG_VERSION""#;
    assert!(std::env::var_os("CARGO_PKG_NAME").is_some());
    assert_eq!(run(&repository.judge(command, LONG), repository.commit("a", "")), Verdict::Green);
}

#[test]
fn a_job_with_no_check_gets_no_rules_unless_its_check_was_waived() {
    let repository = Repository::new();
    let (commit, Judge { forge, mut job }) =
        (repository.commit("a", ""), repository.judge("", LONG));
    job.check = None;
    let error = block_on(forge.rules(&job)).unwrap_err();
    assert!(matches!(error.cause.downcast_ref(), Some(ForgeError::CheckNeeded)));
    job.check = Some(Checking::Waived);
    assert_eq!(block_on(forge.rules(&job)).unwrap(), 0);
    assert_eq!(block_on(forge.checks(&job, commit)).unwrap().required, 0);
}

#[test]
fn only_processes_with_one_command_share_the_queue() {
    let repository = Repository::new();
    let take = |checking: &Checking| repository.forge().take_queue(checking);
    let command = |command, timeout| Checking::Command(Check::new(command, timeout));
    let turns = [LONG, LONG * 2].map(|timeout| take(&command("true", timeout)).unwrap());
    for turn in turns {
        for other in [command("false", LONG), Checking::Waived] {
            assert!(matches!(take(&other), Err(ForgeError::CheckDiffers)));
        }
        drop(turn);
    }
    let _waived = [(); 2].map(|()| take(&Checking::Waived).unwrap());
    assert!(matches!(take(&command("true", LONG)), Err(ForgeError::CheckDiffers)));
}

#[test]
fn only_a_branch_with_uncommitted_changes_is_not_writable() {
    let repository = Repository::new();
    repository.commit("file", "");
    repository.git("worktree add -q ../clean");
    repository.git("worktree add -q ../dirty");
    fs::write(repository.path("dirty/file"), "edit").unwrap();
    let branches = ["clean", "dirty", "main"].map(String::from);
    let pulls = block_on(repository.forge().pulls(&branches)).unwrap();
    assert_eq!(pulls.iter().map(|pull| pull.writable).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn a_failed_checkout_is_an_error_for_its_commit_until_a_retry_gets_past_it() {
    let repository = Repository::new();
    let plain = repository.commit("file", "");
    let filtered = repository.commit(".gitattributes", "file filter=broken\n");
    repository.git("config filter.broken.smudge false");
    repository.git("config filter.broken.clean cat");
    repository.git("config filter.broken.required true");
    let judge = repository.judge(r#"until test -f "$OUT/go"; do sleep 0.01; done"#, LONG);
    let read = || block_on(judge.forge.checks(&judge.job, filtered));
    start(&judge, filtered, 1);
    eventually(|| read().is_err());
    for _ in 0..20 {
        let error = read().unwrap_err();
        let Some(ForgeError::Checkout { commit, words }) = error.cause.downcast_ref() else {
            panic!("{error}")
        };
        assert!(*commit == filtered && words.contains("smudge filter broken failed"), "{error}");
    }
    assert!(block_on(judge.forge.checks(&judge.job, plain)).is_ok());
    assert_eq!(judge.forge.failure(filtered), None);

    repository.git("config filter.broken.smudge cat");
    eventually(|| read().is_ok_and(|checks| checks.verdict(1) == Verdict::Pending));
    fs::write(repository.path("go"), "").unwrap();
    assert_eq!(verdict(&judge, filtered), Verdict::Green);
}
