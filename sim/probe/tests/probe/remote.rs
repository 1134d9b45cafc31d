//! A hostile remote finds each way to publish badly, and none in a good way.

use std::process::Command;
use std::time::Duration;

use stackwright_probe::{Error, Probe, Property};

use crate::tools::*;

const BOTH: &str = "$new1:refs/heads/layer-1 $new2:refs/heads/layer-2";
const LEASES: &str = "--force-with-lease=layer-1:$old1 --force-with-lease=layer-2:$old2";

/// It builds the same commits each time, so that a re-run knows what it has published.
fn pushing(script: &str) -> Probe {
    let mut probe = shell(&format!(
        r#"export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
        old1=$(git rev-parse layer-1) old2=$(git rev-parse layer-2)
        copy() {{ git commit-tree -m copy -p $2 $(git merge-tree --write-tree main $1); }}
        new1=$(copy $old1 main); new2=$(copy $old2 $new1)
        {script}"#
    ));
    probe.remote = true;
    probe
}

fn careful() -> String {
    format!("git push -q --atomic {LEASES} origin {BOTH}")
}

fn assert_finds(script: &str, case: &str) -> String {
    let report = only(pushing(script), case);
    assert_eq!(cases(&report), [case], "{script}");
    report.findings[0].story.clone()
}

#[test]
fn one_atomic_push_with_leases_holds_and_needs_no_ptrace() {
    forbid_ptrace();
    assert!(matches!(refusal(&publishing(LEASED)), Error::Trace(_)));
    let report = run(&pushing(&careful()));
    assert_eq!(report.steps, ["push layer-1, layer-2"]);
    assert_eq!(broken(&report), [""; 0]);
    assert_eq!((report.trials, report.kill_points, report.pushes), (21, 6, 13));
}

#[test]
fn a_forced_push_loses_what_came_before_it_by_any_name_of_the_remote() {
    for remote in ["origin", "$(git remote get-url origin)"] {
        assert_finds(&format!("git push -qf --atomic {remote} {BOTH}"), "lost:1:layer-2");
    }
}

#[test]
fn a_lease_that_is_read_from_the_remote_at_the_last_moment_protects_nothing() {
    let script = format!(
        "old1=$(git ls-remote origin layer-1 | cut -f1); old2=$(git ls-remote origin layer-2 | cut -f1)
         {}",
        careful()
    );
    assert_finds(&script, "lost:2:layer-2");
    assert_eq!(broken(&only(pushing(&script), "lost:3:layer-2")), [""; 0]);
}

#[test]
fn forcing_every_branch_loses_a_push_to_the_trunk() {
    assert_finds(&format!("git push -qf --atomic origin main {BOTH}"), "lost:1:main");
}

#[test]
fn a_push_that_is_merged_in_without_its_work_is_lost() {
    let script =
        "git fetch -q; merge=$(git commit-tree -m ours -p $new1 -p origin/layer-1 $new1^{tree})
                  git push -q origin $merge:refs/heads/layer-1";
    assert_finds(script, "lost:1:layer-1");
}

#[test]
fn forcing_when_the_reply_is_lost_overwrites_the_next_push() {
    let script = format!(
        "{} 2>.git/said || grep -q rejected .git/said || git push -qf --atomic origin {BOTH}",
        careful()
    );
    assert_eq!(broken(&only(pushing(&script), "lost:1:layer-1")), [""; 0]);
    assert_finds(&script, "lost:cut:1:2:layer-1");
}

#[test]
fn a_retry_is_raced_too() {
    let retrying = |force| {
        format!(
            "git push -q --force-with-lease origin $new1:layer-1 && exit
             git fetch -q; git checkout -q --detach origin/layer-1; git rebase -q main
             git push -q {force} origin HEAD:layer-1"
        )
    };
    assert_eq!(broken(&only(pushing(&retrying("-f")), "lost:1:layer-1")), [""; 0]);
    let story = assert_finds(&retrying("-f"), "lost:twice:1:layer-1");
    assert!(story.contains("and a commit was pushed to layer-1 before step 3"), "{story}");
    let leased = only(pushing(&retrying("--force-with-lease")), "lost:twice:1:layer-1");
    assert_eq!((leased.pushes, broken(&leased)), (2, vec![]));
}

#[test]
fn a_push_that_is_not_atomic_tears_when_one_branch_is_refused_or_raced() {
    let script = format!("git push -q {LEASES} origin {BOTH}");
    let story = assert_finds(&script, "torn:refuse:1:layer-2");
    assert!(story.ends_with("layer-1 moved; layer-2 did not move"), "{story}");
    assert_finds(&script, "torn:during:1:layer-1");
    assert_finds(&format!("{} || {script}", careful()), "torn:refuse:1:layer-1");
}

#[test]
fn a_kill_between_two_pushes_tears() {
    let script = "git push -qf origin $new1:layer-1; git push -qf origin $new2:layer-2";
    assert_finds(script, "torn:after:1");
    assert_finds(script, "torn:before:2");
}

#[test]
fn a_failure_that_is_swallowed_is_no_success() {
    for case in ["unpublished:refuse:1", "unpublished:cut:1:1", "unpublished:1:layer-1"] {
        assert_finds(&format!("{} || true", careful()), case);
    }
}

#[test]
fn a_rerun_that_trusts_its_own_notes_does_not_recover_until_they_are_cleared() {
    let script = format!("mkdir .git/done || exit 0; {}", careful());
    for case in ["unrecovered:before:1", "unrecovered:cut:1:1", "unpublished:before:1"] {
        assert_finds(&script, case);
        let mut probe = pushing(&script);
        probe.recover = Some("rmdir .git/done; false".into());
        assert_eq!(broken(&only(probe, case)), [""; 0]);
    }
}

#[test]
fn an_untraced_kill_takes_other_sessions_and_lets_no_trap_run() {
    let notes = tempfile::tempdir().unwrap();
    let script = format!(
        "trap 'touch {0}/trapped' EXIT; setsid sleep 600 & echo $! >>{0}/sleepers
         {1}; trap - EXIT; kill $!",
        notes.path().display(),
        careful()
    );
    assert_eq!(only(pushing(&script), "torn:after:1").kill_points, 1);
    assert!(!notes.path().join("trapped").exists());
    for sleeper in std::fs::read_to_string(notes.path().join("sleepers")).unwrap().lines() {
        assert_eq!(std::fs::read(format!("/proc/{sleeper}/cmdline")).unwrap_or_default(), b"");
    }
}

#[test]
fn only_the_wanted_properties_are_judged_and_the_first_failure_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let mut probe = pushing(&format!("git push -qf origin {BOTH}"));
    probe.properties = vec![Property::NoLostPush, Property::NoHalfPublish];
    probe.ignored = vec![Property::NoLostPush];
    probe.keep = Some(folder.path().to_owned());
    let report = run(&probe);
    assert_eq!(broken(&report), ["no-half-publish"]);

    let kept = report.findings[0].kept.as_ref().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    let script =
        "git fetch -q && git branch -r --contains main --format '%(refname:short)' 'origin/l*'";
    let moved = Command::new("sh").args(["-c", script]).current_dir(kept.join("repo")).output();
    assert_eq!(report.findings[0].case.to_string(), "torn:refuse:1:layer-1");
    assert_eq!(moved.unwrap().stdout, b"origin/layer-2\n");
}

#[test]
fn the_remote_answers_only_at_its_secret_path() {
    let guess = r#"url=$(git remote get-url origin); git ls-remote "${url%/*/*}/origin.git""#;
    let message = refusal(&pushing(guess)).to_string();
    assert!(message.contains("no such repository"), "{message}");
}

#[test]
fn a_command_that_hangs_or_leaves_the_remote_alone_is_refused() {
    assert!(matches!(refusal(&pushing("git branch -f layer-1 $new1")), Error::NothingMoved { .. }));
    let mut probe = pushing("sleep 600");
    probe.timeout = Duration::from_millis(300);
    assert!(refusal(&probe).to_string().contains("did not end within 300ms"));
    probe.properties = vec![Property::LandsOnlyGreen];
    assert!(matches!(refusal(&probe), Error::NotJudged { .. }));
    (probe.properties, probe.ignored) = (vec![Property::NoLostPush], vec![Property::NoLostPush]);
    assert!(matches!(refusal(&probe), Error::NothingJudged));
}
