//! A trace of the model, as a run for the page.

mod states;

use stackwright_model::internals::{Branch, Frame, Guide, Narrator, Rehearsal, Setting};
use stackwright_model::{Action, Design, Flaw, Label, Property, Trace};
use stackwright_sim::page::{Kind, Page, Run, Step};
use stackwright_sim::{Replay, Replayed};

use super::comparison::{self, Flawed, kept_of};
use super::safeguards::{Lack, label};
use super::{headline, lanes};
use crate::cli::output::{BadInput, Verdict};
use states::Recorder;

/// A trace that has been replayed, with a step for each of the trace's that was taken.
pub(in crate::cli) fn run(
    trace: &Trace,
    replayed: &Replayed,
    verdict: Verdict,
) -> Result<Run, BadInput> {
    let rehearsal = trace.rehearse(&trace.design())?;
    // A rehearsal goes round a loop twice, and a reader needs it once.
    let actions = &rehearsal.steps[..rehearsal.steps.len().min(trace.steps.len())];
    let mut recorder = Recorder::new(&rehearsal.setting);

    // The steps are told first, so that a commit which only a row mentions takes no name from them.
    let (mut world, mut frames) = (rehearsal.start.clone(), Vec::new());
    for action in actions {
        frames.push(recorder.narrator.tell(&mut world, action).map_err(refused)?.0);
    }
    let decision = Narrator::decision(&rehearsal, &world);

    let (mut world, mut steps) = (rehearsal.start.clone(), Vec::new());
    let start = recorder.state(None, &world);
    for (action, frame) in actions.iter().zip(frames) {
        let before = world.clone();
        world.apply(&rehearsal.setting, action).map_err(refused)?;
        let mut step = Step { after: recorder.state(Some(&before), &world), ..step(action, frame) };
        if let (Action::Report { .. }, [check]) = (action, &step.after.checks[..]) {
            step.kind = Kind::Check(check.outcome);
        }
        steps.push(step);
    }
    if let Some(last) = steps.last_mut() {
        let decider = actions.last().and_then(Action::worker).filter(|_| decision.is_some());
        last.remarks.extend(decision);
        last.remarks.extend(decider.and_then(|worker| recorder.draft(&world, worker)));
        last.remarks.extend(rehearsal.unmet.iter().map(|way| format!("But {way}.")));
        last.remarks.extend(rehearsal.looped.iter().map(|round| {
            format!("Steps {} to {} now repeat for ever.", round.start + 1, round.end)
        }));
    }

    let lacks = trace.lacks();
    let mut notes = Vec::from_iter(trace.about.clone().filter(|about| !is_summary(about)));
    notes.extend(lacks.iter().map(Lack::note));
    let open_at = match replayed {
        Replayed::Holds => None,
        Replayed::Violated(_) => Some(steps.len()),
        Replayed::Diverged { step, .. } => {
            notes.push("The worker did not do as the model does. This is the model's side.".into());
            Some(*step)
        }
    };
    let holds = "The real repository matched the model after every step.";
    Ok(Run {
        label: label(&lacks),
        verdict: headline(replayed, verdict, holds),
        notes,
        actors: lanes::actors(1..=world.workers.len()),
        commits: recorder.commits,
        start,
        steps,
        open_at,
        ..Run::default()
    })
}

/// The hardened design's run, beside that of the trace which it was fitted to, if that has flaws.
pub(in crate::cli) fn beside_its_flaws(mut hardened: Run, given: &Trace) -> Result<Page, BadInput> {
    if given.flaws.is_empty() {
        return Ok(hardened.into());
    }
    // That was written about the flawed design.
    hardened.notes.retain(|note| Some(note) != given.about.as_ref());
    // `--fixed` also takes a list of faults that leaves the system's own steps to be filled in.
    let flawed = match given.rehearse(&given.design()) {
        Ok(_) => given.clone(),
        Err(_) => given.adapted_to(&given.design())?.trace,
    };
    let replayed = Replay::new(&flawed).run()?;
    comparison::page(&flawed, run(&flawed, &replayed, Verdict::from(&replayed))?, hardened)
}

impl Flawed for Trace {
    fn lacks(&self) -> Vec<Lack> {
        self.flaws.iter().copied().map(Lack::from).collect()
    }

    fn broken(&self) -> Option<Property> {
        self.violates
    }

    fn breaks_with(&self, kept: &[usize]) -> bool {
        let Ok(Rehearsal { steps, violates: Some(property), .. }) = self.rehearse(&self.design())
        else {
            return false;
        };
        // An adapted trace would end at the first property to break, which may be another.
        let design = Design::flawed(kept_of(&self.flaws, 0, kept));
        let setting = Setting::new(self.scenario.clone(), design);
        Guide::new(&setting, Some(property)).is_ok_and(|mut guide| {
            steps.iter().for_each(|step| _ = guide.place(step));
            guide.come_to_rest();
            guide.violates.is_some()
        })
    }

    fn run_with(&self, kept: &[usize]) -> Result<Run, BadInput> {
        let adapted = self.adapted_to(&Design::flawed(kept_of(&self.flaws, 0, kept)))?;
        run(&adapted.trace, &Replayed::Holds, Verdict::Holds)
    }
}

fn refused(reason: &str) -> BadInput {
    BadInput(reason.into())
}

/// A flaw's own trace is about that flaw, which the design has a note of its own for, or lacks.
fn is_summary(about: &str) -> bool {
    Flaw::all().any(|flaw| flaw.summary().trim() == about)
}

fn step(action: &Action<Branch>, frame: Frame) -> Step {
    let (actor, target) = match action {
        Action::Wait { .. } => (String::new(), None),
        _ => lanes::ends(frame.worker, frame.lane),
    };
    let kind = match (frame.fault, action) {
        (Some(fault), _) => Kind::Fault(fault.replace('-', " ")),
        (None, Action::Read { .. } | Action::Serve { request: Label::Reserve, .. }) => Kind::Read,
        (None, Action::Serve { request: Label::Write, .. }) => Kind::Decision,
        (None, _) if actor == "people" => Kind::Person,
        (None, _) => Kind::Work,
    };
    Step { text: frame.text, kind, actor, target, ..Step::default() }
}
