//! The whole tree of processes is followed, and killed.

use std::fs;
use std::path::Path;

use crate::tools::*;

#[test]
fn a_kill_takes_children_in_other_sessions_and_lets_no_trap_run() {
    let notes = tempfile::tempdir().unwrap();
    let script = format!(
        "cd '{0}'; trap 'echo >>{0}/trapped' EXIT
         if [ -e first ]; then setsid sleep 600 & echo $! >>sleepers; fi
         cd \"$OLDPWD\"; {LEASED}; trap - EXIT; touch '{0}/first'; kill $! || true",
        notes.path().display()
    );
    assert_eq!(cases(&only(publishing(&script), "torn:after:2")), ["torn:after:2"]);
    assert!(!notes.path().join("trapped").exists());
    let sleepers = fs::read_to_string(notes.path().join("sleepers")).unwrap();
    let command_line = Path::new("/proc").join(sleepers.lines().next().unwrap()).join("cmdline");
    assert_eq!(fs::read(command_line).unwrap_or_default(), b"");
}

#[test]
fn work_that_outlives_the_command_is_followed() {
    let report = only(publishing(&format!("(sleep 0.1 {LEASED}) &")), "torn:after:2");
    assert_eq!((report.steps.len(), report.torn()), (4, 1));
}

#[test]
fn signals_reach_the_command() {
    let script = format!("trap '{LEASED}' 40; kill -40 $$");
    assert_eq!(only(publishing(&script), "torn:after:2").torn(), 1);
}

#[test]
fn refs_are_recognised_by_any_path_and_any_call() {
    let script = "ln -s .git/refs/heads heads; echo $new1 >new; cd heads
                  rm -f absent; rm layer-1; ln ../../../new layer-1; cp layer-1 ../tags/copy";
    let steps = only(publishing(script), "torn:before:1").steps;
    let expected =
        ["remove refs/heads/layer-1", "create refs/heads/layer-1", "create refs/tags/copy"];
    assert_eq!(steps[..3], expected);
}

/// The tool is this very test, run again with a variable set.
#[test]
fn threads_are_followed() {
    if let Ok(commit) = std::env::var("PROBED_THREAD_WRITES") {
        let write = move || fs::write(".git/refs/heads/layer-1", commit + "\n").unwrap();
        return std::thread::spawn(write).join().unwrap();
    }
    let program = std::env::current_exe().unwrap();
    let script = format!("PROBED_THREAD_WRITES=$new1 '{}' threads_are_followed", program.display());
    let report = only(publishing(&script), "torn:before:2");
    assert_eq!((report.steps.len(), report.torn()), (2, 1));
}
