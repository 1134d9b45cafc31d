//! A command with no reference result is refused, not passed.

use std::time::Duration;

use stackwright_probe::{Case, Error, Probe, Source};

use crate::tools::*;

#[test]
fn a_failing_command_is_refused_with_its_output() {
    let message = refusal(&publishing(&format!("{LEASED}; echo no luck >&2; exit 7"))).to_string();
    assert!(message.contains("exited with code 7") && message.ends_with("| no luck"), "{message}");
}

#[test]
fn a_missing_program_is_named() {
    let message = refusal(&Probe::new(Source::Layers(1), ["no-such-restacker"])).to_string();
    assert!(message.contains("code 127") && message.contains("no-such-restacker"), "{message}");
}

#[test]
fn a_command_that_hangs_is_refused_however_much_it_prints() {
    for script in ["sleep 600", "yes"] {
        let mut probe = shell(script);
        probe.timeout = Duration::from_millis(300);
        let message = refusal(&probe).to_string();
        assert!(message.contains("did not end within 300ms") && message.len() < 10_000);
    }
}

#[test]
fn a_command_that_moves_no_branch_is_refused() {
    for script in ["true", "git branch backup layer-1; git pack-refs --all"] {
        assert!(matches!(refusal(&shell(script)), Error::NothingMoved { .. }));
    }
}

#[test]
fn a_set_up_that_fails_or_varies_is_refused() {
    let mut probe = publishing(LEASED);
    probe.setup = Some("false".into());
    assert!(matches!(refusal(&probe), Error::SetupFailed { .. }));
    probe.setup = Some(format!("{NO_USER_CONFIG}; git commit --allow-empty -m $$").into());
    assert!(matches!(refusal(&probe), Error::SetupVaries));
}

#[test]
fn a_case_that_does_not_exist_is_refused() {
    let mut probe = publishing(LEASED);
    probe.only = "torn:after:5".parse().ok();
    assert!(matches!(refusal(&probe), Error::NoSuchStep { step: 5, steps: 4 }));
    probe.only = "lost:1:main".parse().ok();
    assert!(matches!(refusal(&probe), Error::NoSuchLayer(_)));
    for text in ["", "torn:4", "torn:during:4", "lost:x:main", "torn:after:-1"] {
        assert!(text.parse::<Case>().is_err(), "{text}");
    }
}

#[test]
fn a_source_that_is_no_stack_is_refused() {
    let error = |source| refusal(&Probe::new(source, ["true"]));
    assert!(matches!(error(Source::Layers(0)), Error::Layers(0)));
    assert!(matches!(error(Source::Layers(101)), Error::Layers(101)));
    let empty = tempfile::tempdir().unwrap();
    std::fs::write(empty.path().join(".git"), "not a repository").unwrap();
    for path in [empty.path().to_owned(), empty.path().join("absent")] {
        assert!(matches!(error(Source::Repository(path)), Error::NotARepository { .. }));
    }
}
