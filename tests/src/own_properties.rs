//! Properties that are added to a design, in searches, replays and seeded runs.

use stackwright_core::{Answer, Hardened, Host, Job, Status};
use stackwright_model::own::{EntryState, Event, Heard};
use stackwright_model::{
    Bounds, Design, Fault, Flaw, Mistake, Model, Property, Search, Selection, Story, Trace,
    Verdict, View,
};
use stackwright_sim::{FreeRuns, Replay, Replayed, Runs};

use crate::own_design::BottomOnly;

fn bounds(model: Model, faults: u8) -> Bounds {
    let mut bounds = Bounds::of(model);
    (bounds.workers, bounds.faults, bounds.pushes, bounds.host) =
        (1, faults, 0, Some(Host::Atomic));
    bounds
}

fn restack(design: Design) -> Search<'static> {
    Search::new(bounds(Model::Restack, 0), design)
}

fn broken(search: Search<'_>) -> Trace {
    match search.run().verdict {
        Verdict::Violated(trace) => *trace,
        verdict => panic!("{verdict:?}"),
    }
}

fn stays_stacked(view: &dyn View) -> bool {
    view.contains("layer-2", "layer-1")
}

fn stays_behind(view: &dyn View) -> bool {
    !view.contains("layer-2", "main")
}

#[test]
fn no_property_without_a_name_displaces_another() {
    let hardened = Design::hardened;
    for design in [
        hardened().always(stays_behind).always(stays_stacked),
        hardened().always(stays_stacked).always(stays_behind),
    ] {
        let trace = broken(restack(design));
        let replay = Replay::new(&trace).always(stays_behind).always(stays_stacked);
        assert_eq!(replay.protocol(Hardened).run().unwrap(), Replayed::Violated(Property::Custom));
    }
}

#[test]
fn each_of_a_hundred_named_properties_gets_a_verdict_of_its_own() {
    let design = (0..100).fold(Design::hardened(), |design, number| {
        let holds = if number % 40 == 39 { stays_behind } else { stays_stacked };
        design.property(&format!("p{number}"), holds)
    });
    let outcome = restack(design.clone()).keep_going(10_000).run();
    assert_eq!(outcome.properties.len(), design.properties().len());
    let mut violated = Vec::new();
    for (property, verdict) in outcome.properties {
        let Verdict::Violated(trace) = verdict else {
            assert!(matches!(verdict, Verdict::Holds), "{property}: {verdict:?}");
            continue;
        };
        let saved: Trace = trace.to_string().parse().unwrap();
        let story = Story::new(&saved, &design).unwrap().to_string();
        assert!(story.contains(&format!("Broken: {property}\n")), "{story}");
        let replayed = Replay::new(&saved).properties_of(&design).run().unwrap();
        assert_eq!(replayed, Replayed::Violated(property));
        assert!(Replay::new(&saved).run().unwrap_err().to_string().contains("no such property"));
        violated.push(property);
    }
    assert_eq!(violated, [Property::Own("p39"), Property::Own("p79")]);
}

#[test]
fn a_misspelt_branch_is_an_error_everywhere() {
    let design = Design::hardened().property("typo", |view| !view.contains("layr-2", "main"));
    let words = r#"the property `typo` names the branch "layr-2", and there is no such branch"#;
    let mistake = restack(design.clone()).try_run().unwrap_err();
    assert!(matches!(mistake, Mistake::UnknownBranch(_)) && mistake.to_string() == words);
    assert!(
        matches!(restack(design.clone()).run().verdict, Verdict::Inconclusive(it) if it == words)
    );

    let trace = crate::traces::named("push-loop");
    assert_eq!(trace.adapted_to(&design).unwrap_err().to_string(), words);
    let sound = trace.adapted_to(&Design::hardened()).unwrap().trace;
    assert_eq!(Replay::new(&sound).properties_of(&design).run().unwrap_err().to_string(), words);
    let runs = Runs::new(0..5).properties_of(&design);
    assert_eq!(runs.run(|_| true).unwrap_err().to_string(), words);
}

#[test]
fn shrinking_keeps_the_repository_that_a_property_was_written_for() {
    let trace = broken(restack(Design::hardened().always(stays_behind)));
    assert!(trace.scenario.branches.len() == 3 && trace.steps.len() > 1, "{trace}");
}

#[test]
fn a_name_that_is_taken_unfit_or_unknown_is_an_error() {
    for name in ["no-lost-push", "ends-failed", "custom", "", "two words", "\u{1b}[2J"] {
        let search = restack(Design::hardened().property(name, stays_stacked));
        assert!(matches!(search.try_run(), Err(Mistake::Invalid(_))), "{name:?}");
    }
    let search = || restack(Design::hardened().property("stacked", stays_stacked));
    let only = Selection { only: vec![Property::Own("staked")], ignored: Vec::new() };
    assert!(search().judging(only).try_run().is_err());
    assert!(search().prefer(Property::Own("staked")).try_run().is_err());
}

#[test]
fn a_property_that_never_comes_up_does_not_pass() {
    let design = Design::hardened()
        .property("crashes-do-no-harm", stays_stacked)
        .sometimes("crashes", |view| has_fault(view.events(), Fault::Crash));
    let outcome = restack(design.clone()).run();
    assert!(
        matches!(&outcome.verdict, Verdict::Inconclusive(it) if it.ends_with("reached crashes"))
    );
    assert!(matches!(
        outcome.properties.last(),
        Some((Property::Own(_), Verdict::Inconclusive(_)))
    ));
    assert_eq!(outcome.missed, ["crashes"]);
    let outcome = Search::new(bounds(Model::Restack, 1), design).run();
    assert!(matches!(outcome.verdict, Verdict::Holds) && outcome.missed.is_empty(), "{outcome:?}");
}

fn has_fault(events: &[Event], wanted: Fault) -> bool {
    events.iter().any(|event| matches!(event, Event::Fault { fault, .. } if *fault == wanted))
}

/// The search must reach this, and a real repository must then show it.
fn assert_reaches(bounds: Bounds, happens: impl Fn(&dyn View) -> bool + Send + Sync + 'static) {
    let design = Design::hardened().always(move |view| !happens(view));
    let trace = broken(Search::new(bounds, design.clone()));
    let replayed = Replay::new(&trace).properties_of(&design).run().unwrap();
    assert_eq!(replayed, Replayed::Violated(Property::Custom));
}

/// Both orders lead to one state, and a shortcut takes only one of them.
#[test]
fn the_search_tries_both_orders_of_events_that_commute() {
    for first in ["layer-1", "layer-2"] {
        assert_reaches(bounds(Model::Restack, 0), move |view| {
            let passed = |event: &Event| match event {
                Event::Checked(run) if run.status == Status::Passed => Some(run.commit),
                _ => None,
            };
            view.has_stopped() && view.history().iter().find_map(passed) == Some(view.tip(first))
        });
    }
}

/// A state is otherwise left out if it has been reached with more faults to spare.
#[test]
fn the_search_follows_a_fault_that_leaves_no_mark() {
    assert_reaches(bounds(Model::Restack, 1), |view| {
        view.has_stopped() && has_fault(view.history(), Fault::LostRequest)
    });
}

/// A batch that moved nothing is otherwise forgotten, with its checks.
#[test]
fn the_search_remembers_jobs_that_have_ended() {
    assert_reaches(bounds(Model::Queue, 0), |view| {
        view.entries().last().is_some_and(|it| it.state == EntryState::Merged)
            && view.jobs().iter().all(|job| job.row.has_ended())
            && view.jobs()[0].row.state().name() == "ejected"
            && view.checks().iter().any(|run| run.status == Status::Failed)
    });
}

/// To the built-in properties a reply that is late is like one that is not, so none is otherwise tried.
#[test]
fn the_search_lets_things_change_before_a_reply_arrives() {
    let mut bounds = bounds(Model::Restack, 1);
    bounds.events = 1;
    assert_reaches(bounds, |view| {
        let last = view.decision().and_then(|it| it.heard.last());
        matches!(last, Some(Heard::Answer(_, answer)) if **answer == Answer::Authorized(true))
            && !view.is_authorized()
    });
}

#[test]
fn a_pass_shows_what_its_own_worker_heard_and_nothing_else() {
    let mut bounds = bounds(Model::Restack, 1);
    bounds.workers = 2;
    let design = Design::hardened()
        .property("begins-once", |view| {
            view.decision().is_none_or(|it| {
                it.heard.iter().rposition(|it| matches!(it, Heard::Row { .. })) == Some(0)
            })
        })
        .sometimes("hears-nothing", |view| {
            let last = view.decision().and_then(|it| it.heard.last());
            matches!(last, Some(Heard::Answer(_, answer)) if **answer == Answer::NoReply)
        });
    let verdict = Search::new(bounds, design).run().verdict;
    assert!(matches!(verdict, Verdict::Holds), "{verdict:?}");
}

#[test]
fn a_history_without_end_is_inconclusive_and_the_search_stops() {
    let flaw = Flaw::BisectHalves;
    let design = Design::flawed([flaw]).property("has-a-past", |view| !view.history().is_empty());
    let only = Selection { only: vec![Property::Own("has-a-past")], ignored: Vec::new() };
    let verdict = Search::new(flaw.bounds(), design).judging(only).run().verdict;
    assert!(
        matches!(&verdict, Verdict::Inconclusive(why) if why.contains("circles")),
        "{verdict:?}"
    );
}

/// After a restack has put the bottom layer on the trunk in one piece, the second is on top of it.
fn publishes_a_stack(view: &dyn View) -> bool {
    let is_restack = |job: usize| {
        matches!(view.jobs()[job].row, Job::Restack(row) if row.given.is_none())
            && view.jobs()[job].branches.contains(&"layer-2")
    };
    let publishes = view.events().iter().any(|event| {
        matches!(event, Event::Moved(it) if it.branch == "layer-1" && it.job.is_some_and(is_restack))
    });
    stays_stacked(view) || !publishes || view.scenario().host == Host::Unfenced
}

#[test]
fn seeded_runs_take_a_protocol_and_properties_of_your_own() {
    let design = Design::hardened()
        .property("publishes-a-stack", publishes_a_stack)
        .sometimes("moves", |view| !view.moves().is_empty())
        .sometimes("never", |_| false);
    let mut runs = Runs::new(0..40).properties_of(&design);
    let summary = runs.run(|_| true).unwrap();
    assert!(summary.failures.is_empty(), "{:?}", summary.failures);
    assert!(summary.sometimes["moves"] > 0 && summary.never_reached().contains(&"never"));
    assert!((1..40).contains(&summary.skipped["publishes-a-stack"]));

    let own = Property::Own("publishes-a-stack");
    runs.selection.only = vec![own];
    let failure = runs.clone().protocol(BottomOnly).run(|_| true).unwrap().failures.remove(0);
    let replay = Replay::new(&failure.trace).protocol(BottomOnly).properties_of(&design);
    assert_eq!(replay.run().unwrap(), Replayed::Violated(own));
    assert!(failure.trace.steps.len() < 20, "{}", failure.trace);
    assert!(runs.run_as::<FreeRuns>(|_| true).is_err());
}

#[test]
fn a_property_that_no_seed_could_judge_does_not_pass() {
    let design = Design::hardened().property("tall", |view| view.contains("layer-50", "main"));
    let error = Runs::new(0..3).properties_of(&design).run(|_| true).unwrap_err();
    assert!(error.to_string().contains("in every run, the property `tall`"), "{error}");
}
