//! Users' repositories of every layout are probed, and never written.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use stackwright_probe::{Error, Probe, Source};
use tempfile::TempDir;

use crate::tools::*;

/// A directory with the repository `work`, on which `arrange` has run.
fn stack(init_options: &str, arrange: &str) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let script = format!(
        r#"{NO_USER_CONFIG}
        identify() {{ git config user.name 'A "B" \ C'; git config user.email a@example.invalid; }}
        add() {{ echo $1 >$1; git add $1; git commit -qm $1; }}
        git init -qb main {init_options} work; cd work; identify; git config maintenance.auto false
        add base; git switch -qc layer-1; add one; git switch -qc layer-2; add two
        git switch -q main; add trunk
        {arrange}"#
    );
    let status = Command::new("sh").args(["-c", &script]).current_dir(&directory).status();
    assert!(status.unwrap().success());
    directory
}

fn probe(repository: &Path, script: &str) -> Probe {
    publishing_in(Source::Repository(repository.to_owned()), script)
}

/// The change time moves with any write, touch or new hard link.
fn fingerprint(path: &Path) -> Vec<(PathBuf, i64, i64)> {
    let metadata = path.symlink_metadata().unwrap();
    let mut all = vec![(path.to_owned(), metadata.ctime(), metadata.ctime_nsec())];
    if metadata.is_dir() {
        all.extend(path.read_dir().unwrap().flat_map(|entry| fingerprint(&entry.unwrap().path())));
    }
    all.sort();
    all
}

fn assert_unchanged(directory: &TempDir, before: &[(PathBuf, i64, i64)]) {
    let mut changed = fingerprint(directory.path());
    changed.retain(|file| !before.contains(file));
    assert_eq!(changed, []);
}

/// `check` runs in each copy, ahead of a tool that tears.
fn assert_probed_untouched(directory: &TempDir, name: &str, check: &str) {
    let before = fingerprint(directory.path());
    let report =
        only(probe(&directory.path().join(name), &format!("{check}{LEASED}")), "lost:1:layer-2");
    assert_eq!(report.layers, ["layer-1", "layer-2"]);
    assert_eq!((report.pushes, report.findings), (1, vec![]));
    assert_unchanged(directory, &before);
}

#[test]
fn a_work_tree_is_copied_with_its_edits_and_without_ignored_files() {
    let arrange =
        "mkdir sub; echo edit >one; echo edit >base; echo built >.git/info/exclude; touch built
                   git update-index --split-index";
    let check = r#"test "$(git diff-files --name-only)" = base; test -f one; test ! -e built
                   test "$(git config user.name)" = 'A "B" \ C'"#;
    assert_probed_untouched(&stack("", arrange), "work/sub", check);
}

#[test]
fn a_bare_clone_that_borrows_objects_is_copied_whole() {
    let directory = stack("", "git clone -q --bare --shared . ../bare; cd ../bare; identify");
    let check =
        "test $(git rev-parse --is-bare-repository) = true; echo base | git hash-object -w --stdin";
    assert_probed_untouched(&directory, "bare", check);
}

#[test]
fn a_linked_work_tree_keeps_its_own_head() {
    let directory = stack("", "git worktree add -qb side ../linked layer-1");
    let check =
        r#"test $(git branch --show-current) = side; test -z "$(git status -s)"; test -f one"#;
    assert_probed_untouched(&directory, "linked", check);
}

#[test]
fn settings_and_links_that_lead_back_are_cut() {
    let arrange = r#"git config core.worktree "$PWD"; git remote add origin "$PWD"; git fetch -q
        git config -f ../more remote.origin.pushurl "$PWD"; git config include.path "$PWD/../more"
        mv .git/refs ../refs; ln -s "$PWD/../refs" .git/refs"#;
    let check = "git rm -qf --ignore-unmatch base; git push -q origin main:copy
                 git ls-remote --exit-code origin layer-2";
    assert_probed_untouched(&stack("", arrange), "work", check);
}

#[test]
fn a_command_that_reaches_for_the_original_is_stopped_first() {
    let directory = stack("", "ln -s \"$PWD/base\" link");
    let (work, before) = (directory.path().join("work"), fingerprint(directory.path()));
    let by_path = format!("git -C '{}' branch -f layer-1 main", work.display());
    for script in [&by_path, "echo edit >link"] {
        assert!(matches!(refusal(&probe(&work, script)), Error::TouchesOriginal(_)), "{script}");
    }
    assert_unchanged(&directory, &before);
}

#[test]
fn a_reftable_transaction_does_not_tear_but_leaves_its_lock() {
    let mut help = Command::new("git");
    let help = help.args(["init", "-h"]).output().unwrap();
    if !String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("ref-format") {
        return eprintln!("skipped: reftable needs git 2.45");
    }
    let directory = stack("--ref-format=reftable", "");
    let script = "printf 'update refs/heads/%s %s %s\n' layer-1 $new1 $old1 layer-2 $new2 $old2 |
                  GIT_TEST_REFTABLE_AUTOCOMPACTION=false git update-ref --stdin";
    let report = run(&probe(&directory.path().join("work"), script));
    assert_eq!(report.steps[0], "create reftable/tables.list.lock");
    assert_eq!((report.torn(), report.lost_pushes()), (0, 0));
    assert!(report.refused_pushes > 0 && cases(&report).contains(&"unrecovered:after:1".into()));
}
