//! A local probe does not pass a command that pushes.

use stackwright_probe::{Error, Report};

use crate::tools::*;

fn with_a_remote(script: &str) -> Report {
    let mut probe = publishing(&format!("{ATOMIC}\n{script}"));
    let remote =
        "git clone -q --bare . ../far; git remote add far ../far; git config alias.up push";
    probe.setup = Some(format!("{NO_USER_CONFIG}; git pack-refs --all; {remote}").into());
    only(probe, "torn:before:1")
}

#[test]
fn a_push_is_noticed_however_it_is_made() {
    for script in [
        "git -c a.b=c -C . push -qf far layer-1",
        "git up -q absent layer-1 || true",
        "git rev-parse main >../far/refs/heads/layer-1",
    ] {
        assert!(with_a_remote(script).pushed_elsewhere, "{script}");
    }
}

#[test]
fn a_fetch_a_stash_and_a_push_to_the_copy_itself_are_not() {
    let script = "git fetch -q far; git stash push -q; git push -q . main:refs/heads/copy";
    assert!(!with_a_remote(script).pushed_elsewhere);
}

#[test]
fn a_command_that_fails_for_want_of_a_remote_is_told_of_the_option() {
    for script in ["git push far layer-1", "git rebase origin/main"] {
        assert!(matches!(refusal(&shell(script)), Error::NeedsRemote(_)), "{script}");
    }
}
