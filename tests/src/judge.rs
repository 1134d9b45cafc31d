//! Wrongs that the judge must see, though each leaves a row that looks right.

use stackwright_core::batch::{Batch, Ending, Phase};
use stackwright_core::{
    Answer, Circumstances, Commit, Hardened, Job, Method, Protocol, Request, Step,
};
use stackwright_model::internals::{Branch, Setting, World};
use stackwright_model::{Action, Conclusion, Design, Flaw, Property, Search, Trace, Verdict};
use stackwright_sim::{Replay, Replayed};

fn counterexample(search: Search<'_>, property: Property) -> Trace {
    match search.prefer(property).run().verdict {
        Verdict::Violated(trace) if trace.violates == Some(property) => *trace,
        verdict => panic!("{verdict:?}"),
    }
}

/// Stages a batch on its first member's head, so that there is nothing to land.
#[derive(Clone)]
struct HeadForBase;

impl<C: Commit> Protocol<C> for HeadForBase {
    type Row = Job<C>;

    fn begin(&self, row: &Job<C>, now: Circumstances) -> Step<Job<C>, C> {
        Hardened.begin(row, now)
    }

    fn resume(
        &self,
        row: &Job<C>,
        request: &Request<C>,
        mut answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Job<C>, C> {
        if let Answer::Facts(facts) = &mut answer {
            facts.base = facts.heads[0].tip;
        }
        Hardened.resume(row, request, answer, now)
    }
}

#[test]
fn merged_is_judged_by_the_real_base_and_not_by_the_rows() {
    let search = Search::new(Flaw::NoSettle.bounds(), Design::new(HeadForBase));
    let trace = counterexample(search, Property::MergedIffLanded);
    let replayed = Replay::new(&trace).protocol(HeadForBase).run().unwrap();
    assert_eq!(replayed, Replayed::Violated(Property::MergedIffLanded));
}

#[test]
fn an_entry_that_lands_in_two_batches_is_seen() {
    let mut bounds = Flaw::NoSettle.bounds();
    (bounds.method, bounds.pushes) = (Method::Merge, 1);
    let search = Search::new(bounds, Design::flawed([Flaw::NoSettle]));
    let trace = counterexample(search, Property::LandsAtMostOnce);
    let batches = trace.steps.iter().filter(|step| matches!(step, Action::OpenBatch { .. }));
    assert_eq!(batches.count(), 2);
    assert_eq!(Replay::new(&trace).run().unwrap(), Replayed::Violated(Property::LandsAtMostOnce));
}

#[test]
fn flakes_on_two_commits_do_not_excuse_an_ejection() {
    let scenario = crate::traces::named("queue-read-is-rate-limited").scenario;
    let setting = Setting::new(scenario, Design::flawed([Flaw::NoConfirm]));
    let mut world = World::new(&setting).unwrap();
    for branch in [Branch(1), Branch(2)] {
        world.apply(&setting, &Action::Enqueue { branch }).unwrap();
    }
    let mut flakes = 0;
    let findings = loop {
        let mut steps = Vec::new();
        world.system_steps(&setting, |step| steps.push(step));
        let mut step = steps.swap_remove(0);
        if let (Action::Report { result, .. }, 0 | 1) = (&mut step, flakes) {
            (*result, flakes) = (Conclusion::Flake, flakes + 1);
        }
        let findings = world.apply(&setting, &step).unwrap().findings;
        let (_, job) = world.jobs().next().unwrap();
        if let Job::Batch(Batch { phase: Phase::Settling(Ending::Ejected(..)), .. }) =
            *job.record.row
        {
            break findings;
        }
    };
    assert_eq!(flakes, 2);
    assert!(findings.breaks(Property::EjectIsJustified));
}
