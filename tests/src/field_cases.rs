//! Failures that tools of this kind have had in the field, each a trace with its right outcome.
//!
//! The outcomes are read from the model. `traces.rs` shows that a real repository agrees with it.

use stackwright_core::PullState;
use stackwright_model::internals::{EntryState, Path, Setting, World};

struct End {
    setting: Setting,
    start: World,
    world: World,
}

fn end(name: &str) -> End {
    let trace = crate::traces::named(name);
    let rehearsal = trace.rehearse(&trace.design()).unwrap();
    let mut world = rehearsal.start.clone();
    for step in &rehearsal.steps {
        world.apply(&rehearsal.setting, step).unwrap();
    }
    assert!(
        trace.flaws.is_empty()
            && rehearsal.violates.is_none()
            && world.is_at_rest(&rehearsal.setting),
        "{name}"
    );
    End { setting: rehearsal.setting, start: rehearsal.start, world }
}

impl End {
    fn jobs(&self) -> Vec<&str> {
        self.world.jobs().map(|(_, job)| job.record.row.state().name()).collect()
    }

    fn entries(&self) -> Vec<&str> {
        let state = |state| match state {
            EntryState::Queued | EntryState::Testing(_) => "waiting",
            EntryState::Merged => "merged",
            EntryState::Ejected => "ejected",
            EntryState::Removed => "removed",
        };
        self.world.entries().iter().map(|entry| state(entry.state)).collect()
    }

    /// The branch that each change in this one was written on, with a star if it was amended.
    fn changes(&self, name: &str) -> String {
        let scenario = &self.setting.scenario;
        let node = self.setting.graph.node(self.world.tip(scenario.find(name).unwrap()));
        let names =
            node.definition.files.iter().filter(|(path, _)| matches!(path, Path::File(..))).map(
                |(_, change)| {
                    scenario.name(change.branch).to_owned()
                        + if change.revision > 0 { "*" } else { "" }
                },
            );
        names.collect::<Vec<_>>().join(" ")
    }

    fn is_unmoved(&self, name: &str) -> bool {
        let branch = self.setting.scenario.find(name).unwrap();
        self.world.tip(branch) == self.start.tip(branch)
    }
}

#[test]
fn queue_cases_end_rightly() {
    let cases: [(&str, &[&str], &[&str], &str); 21] = [
        (
            "queue-withdrawn-child-overtakes-its-parent",
            &["merged", "ejected"],
            &["merged", "ejected"],
            "layer-1 layer-2",
        ),
        (
            "queue-child-overtakes-its-parent",
            &["merged", "ejected"],
            &["merged", "ejected"],
            "layer-1 layer-2",
        ),
        ("queue-result-arrives-while-down", &["merged"], &["merged"], "main pr-1"),
        ("queue-read-is-rate-limited", &["merged"], &["merged", "merged"], "main pr-1 pr-2"),
        ("queue-landing-reply-is-lost", &["merged"], &["merged"], "main main pr-1"),
        ("queue-push-after-approval", &["superseded"], &["removed"], "main"),
        ("queue-old-green-does-not-count", &["superseded", "ejected"], &["ejected"], "main main"),
        ("queue-cancelled-check-never-passes", &["ejected"], &["ejected"], "main"),
        (
            "queue-squash-keeps-both-changes",
            &["merged"],
            &["merged", "merged"],
            "main pr-1 pr-1 pr-2",
        ),
        (
            "queue-base-moves-before-landing",
            &["superseded", "merged"],
            &["merged", "merged"],
            "main main pr-1 pr-2",
        ),
        (
            "queue-bisection-carries-on",
            &["ejected", "merged"],
            &["merged", "merged", "ejected", "merged"],
            "main pr-1 pr-2 pr-4",
        ),
        ("queue-check-never-ends", &["ejected", "merged"], &["ejected", "merged"], "main pr-2"),
        ("queue-landing-is-refused", &["blocked"], &["waiting", "waiting"], "main"),
        ("queue-dependant-is-retargeted", &["merged"], &["merged"], "main layer-1"),
        (
            "queue-changes-fail-together",
            &["ejected", "merged"],
            &["merged", "merged", "ejected"],
            "main pr-1 pr-2",
        ),
        ("queue-flake-is-forgiven", &["merged"], &["merged"], "main pr-1"),
        (
            "queue-red-base-is-fixed",
            &["superseded", "merged"],
            &["merged", "merged"],
            "main pr-1 pr-2",
        ),
        (
            "queue-fix-waits-beyond-the-batch",
            &["superseded", "merged"],
            &["merged", "merged"],
            "main pr-1 pr-2",
        ),
        (
            "queue-member-is-withdrawn",
            &["superseded", "merged"],
            &["removed", "merged"],
            "main pr-2",
        ),
        (
            "queue-conflict-and-change-already-landed",
            &["ejected", "merged"],
            &["merged", "ejected", "merged"],
            "main pr-3",
        ),
        ("queue-has-two-bases", &["merged", "merged"], &["merged", "merged"], "main pr-1"),
    ];
    for (name, jobs, entries, on_main) in cases {
        let end = end(name);
        assert_eq!(
            (&end.jobs()[..], &end.entries()[..], &end.changes("main")[..]),
            (jobs, entries, on_main),
            "{name}"
        );
    }
}

#[test]
fn a_dependant_stays_open_and_targets_the_trunk() {
    let End { setting, world, .. } = end("queue-dependant-is-retargeted");
    let pull = world.forge.pulls[setting.scenario.find("layer-2").unwrap().index()];
    assert_eq!((pull.state, pull.target), (PullState::Open, setting.scenario.find("main")));
}

#[test]
fn restack_cases_end_rightly() {
    let whole = "main layer-1 layer-2 layer-3";
    let cases: [(&str, &[&str], &str); 7] = [
        (
            "restack-bottom-layer-was-squashed",
            &["merged", "completed"],
            "main layer-1 layer-1 layer-2 layer-3",
        ),
        ("restack-lower-layer-was-amended", &["completed"], "main layer-1* layer-2 layer-3"),
        ("restack-meets-left-over-locks", &["completed"], whole),
        ("restack-tear-is-rolled-forward", &["completed"], whole),
        ("restack-is-undone-by-hand", &["completed", "completed"], whole),
        ("restack-repair-is-refused", &["completed"], whole),
        ("restack-second-request-is-refused", &["completed"], whole),
    ];
    for (name, jobs, on_top) in cases {
        let end = end(name);
        assert_eq!((&end.jobs()[..], &end.changes("layer-3")[..]), (jobs, on_top), "{name}");
        assert!(!end.is_unmoved("layer-1") && !end.is_unmoved("layer-2"), "{name}");
    }
}

#[test]
fn a_job_that_cannot_finish_moves_nothing() {
    for (name, state) in [
        ("restack-upper-layer-conflicts", "failed"),
        ("restack-races-a-push", "stale_refs"),
        ("merge-stack-is-reordered", "stopped"),
    ] {
        let end = end(name);
        assert_eq!(end.jobs(), [state], "{name}");
        assert!(
            ["main", "layer-1", "layer-3"].iter().all(|branch| end.is_unmoved(branch)),
            "{name}"
        );
    }
    assert_eq!(end("restack-races-a-push").changes("layer-2"), "layer-1 layer-2 layer-2");
}
