//! Every file in `traces/` replays on a real repository.

use std::path::PathBuf;

use stackwright_model::{Design, Flaw, Story, Trace};
use stackwright_sim::{Replay, Replayed};

pub(crate) fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../traces")
}

pub(crate) fn named(name: &str) -> Trace {
    Trace::read(&folder().join(format!("{name}.json"))).unwrap()
}

#[test]
fn every_trace_replays_and_the_hardened_design_survives_it() {
    let paths = folder().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.is_file()).collect();
    assert!(files.len() > Flaw::all().count());
    for file in files {
        let trace =
            Trace::read(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let replay = |trace: &Trace| {
            Replay::new(trace).run().unwrap_or_else(|error| panic!("{}: {error}", file.display()))
        };
        // A hole in the hardened design is kept until it is fixed, and must then stay fixed.
        if !trace.flaws.is_empty() || trace.violates.is_none() {
            assert_eq!(
                replay(&trace),
                trace.violates.map_or(Replayed::Holds, Replayed::Violated),
                "{}",
                file.display()
            );
        }
        assert_eq!(
            replay(&trace.adapted_to(&Design::hardened()).unwrap().trace),
            Replayed::Holds,
            "{}",
            file.display()
        );
    }
}

#[test]
fn each_flaw_has_a_trace_whose_story_is_pinned() {
    for flaw in Flaw::all() {
        let trace = named(&flaw.to_string());
        assert_eq!((&trace.flaws[..], trace.violates), (&[flaw][..], Some(flaw.property())));
        insta::assert_snapshot!(flaw.to_string(), Story::new(&trace, &trace.design()).unwrap());
    }
}

#[test]
fn a_fault_is_kept_with_its_request_or_reported() {
    let unplaced = |name| named(name).adapted_to(&Design::hardened()).unwrap().unplaced;
    assert_eq!(unplaced("no-roll-forward"), []);
    assert_eq!(unplaced("no-seal"), []);
    // Nothing tears here, so no repair is ever sent.
    let mut trace = named("unguarded-rewrite");
    let lost = stackwright_model::Action::LoseRequest {
        worker: 1,
        request: stackwright_model::Label::Repair,
        partition: false,
    };
    trace.steps.insert(3, lost.clone());
    assert_eq!(trace.adapted_to(&Design::hardened()).unwrap().unplaced, [(4, lost)]);
}

#[test]
fn a_trace_is_written_as_it_is_read() {
    let text = std::fs::read_to_string(folder().join("bisect-halves.json")).unwrap();
    assert_eq!(text.parse::<Trace>().unwrap().to_string(), text.replace('\r', ""));
}

#[test]
fn a_run_that_never_repeats_a_state_is_restless_once_it_has_used_up_its_steps() {
    let mut trace = named("bisect-halves");
    let round = trace.steps[trace.loop_from.take().unwrap()..].to_vec();
    trace.steps.extend(round.iter().cycle().take(1000).cloned());
    assert!(Story::new(&trace, &trace.design()).is_err());

    let mut trace = named("bisect-halves");
    trace.loop_from = None;
    trace.steps.extend(round.iter().cycle().take(40_000).cloned());
    let story = Story::new(&trace, &trace.design()).unwrap().to_string();
    assert!(story.contains("The system takes 39600 more steps, and is not at rest."), "{story}");
    assert_eq!(trace.shrunk_for(&trace.design()).unwrap().steps.len(), trace.steps.len());
}
