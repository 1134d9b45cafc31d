//! What the explorer says of a repository, a step and a state.

use stackwright_core::{Host, Method};

use super::space::{Space, State};
use crate::Branch;
use crate::action::Action;
use crate::content::Edit;
use crate::own::{check, entry_state};
use crate::story::Narrator;
use crate::world::World;

pub(super) const WELCOME: &str = "\
Choose a repository under Next Action Choices, and then any steps.

Press \"Run to completion\" for the verdicts. They come from the searches that `check` makes, of every
repository here, with liveness. Each counterexample is a link. That of comes-to-rest ends where the
system is stuck, or after one round of the steps that repeat for ever.

Only the list under Global has verdicts, so do not go by the marks for one state. The counts under
Status are only of the states on the way to a counterexample.";

fn quirk(edit: Edit) -> Option<String> {
    Some(match edit {
        Edit::Plain => return None,
        Edit::Broken => "is broken".into(),
        Edit::Fix => "has a fix".into(),
        Edit::Hangs => "makes checks hang".into(),
        Edit::Half => "fails only with another".into(),
        Edit::Line(line) => format!("edits line {line}"),
        Edit::Rename => "renames the shared file".into(),
        Edit::Delete => "deletes files".into(),
        Edit::Revert => "has a revert".into(),
    })
}

/// What sets one of a search's repositories apart from the others.
pub(super) fn repository(space: &Space) -> String {
    let scenario = &space.setting.scenario;
    let host = if scenario.host == Host::Atomic { "atomic" } else { "unfenced" };
    let mut parts = vec![format!("{} on an {host} host", space.bounds.model)];
    parts.extend(match scenario.method {
        Method::Rebase => None,
        Method::Merge => Some("landing by merge".into()),
        Method::Squash => Some("landing by squash".into()),
    });
    for spec in &scenario.branches {
        let mut quirks =
            Vec::from_iter(spec.commits.iter().chain(&spec.later).filter_map(|&it| quirk(it)));
        quirks.extend((spec.on.is_some() && spec.commits.is_empty()).then(|| "has landed".into()));
        quirks.extend((spec.priority != 0).then(|| format!("has priority {}", spec.priority)));
        let on = spec.on.iter().map(|on| format!("is on {on}"));
        let words = Vec::from_iter(on.chain(quirks)).join(" and ");
        parts.extend((!words.is_empty()).then(|| format!("{} {words}", spec.name)));
    }
    if usize::from(scenario.batch) + 1 < scenario.branches.len() {
        parts.push(format!("batches of {}", scenario.batch));
    }
    let asked = |steps: &[Action<Branch>]| {
        let words = steps.iter().filter_map(|step| match step {
            Action::Restack { .. } => Some("restack".into()),
            Action::Undo { .. } => Some("undo".into()),
            Action::Merge { through, .. } => {
                Some(format!("merge through {}", scenario.name(*through)))
            }
            Action::Enqueue { branch } => Some(format!("queue {}", scenario.name(*branch))),
            _ => None,
        });
        Vec::<String>::from_iter(words).join(", ")
    };
    for (when, steps) in
        [("at the start", &space.script.opening), ("at any time", &space.script.optional)]
    {
        parts.extend((!steps.is_empty()).then(|| format!("{when}: {}", asked(steps))));
    }
    parts.join("; ")
}

/// Each step in words, and the narrator that has named their commits.
fn tell<'a>(space: &'a Space, steps: &[Action<Branch>]) -> (Vec<String>, Narrator<'a>) {
    let mut world = World::new(&space.setting).expect("valid bounds give valid scenarios");
    let mut narrator = Narrator::new(&space.setting);
    let told =
        steps.iter().map(|step| narrator.tell(&mut world, step).expect("it was taken").0.text);
    (told.collect(), narrator)
}

pub(super) fn last_step(space: &Space, steps: &[Action<Branch>], state: &State) -> String {
    let text = tell(space, steps).0.pop().unwrap_or_default();
    text + &String::from_iter(state.broken.iter().map(|property| format!(" [breaks {property}]")))
}

pub(super) fn state(space: &Space, steps: &[Action<Branch>], state: &State) -> String {
    let (world, setting, scenario) = (&state.world, &space.setting, &space.setting.scenario);
    let (told, mut narrator) = tell(space, steps);
    let mut text = format!("{}\n", repository(space));
    let mut section = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            text += &format!("\n{heading}\n  {}\n", lines.join("\n  "));
        }
    };
    let broken = state.broken.iter().map(|property| format!("{property}: {}", property.wording()));
    let stuck =
        world.is_stuck(setting).then(|| "comes-to-rest: work is left, and nothing does it.".into());
    section("Broken", broken.chain(stuck).collect());

    let mut tips = Vec::new();
    for branch in scenario.all() {
        let name = scenario.name(branch);
        tips.push(format!("{name}: {}", narrator.history(world.tip(branch))));
        tips.extend(
            world.local_tip(branch).map(|tip| format!("local {name}: {}", narrator.history(tip))),
        );
    }
    section("Branch tips, each followed by its ancestors (a prime marks a rewritten copy)", tips);

    let jobs = world.jobs().map(|(number, job)| {
        let (row, branches) = (&job.record.row, job.plan.iter().map(|&it| scenario.name(it)));
        let (kind, branches) = (row.kind(), Vec::from_iter(branches).join(" "));
        let cancelled = if job.cancelled { ", and someone has cancelled it" } else { "" };
        format!("job {}, a {kind} of {branches}: {}{cancelled}", number.0 + 1, row.state())
    });
    section("Jobs", jobs.collect());
    let entries = world.entries().iter().map(|entry| {
        format!(
            "{} at {}: {}",
            scenario.name(entry.branch),
            narrator.commit(entry.head),
            entry_state(entry)
        )
    });
    section("Queue", entries.collect());
    let checks = world.forge.runs.iter().map(check).map(|run| {
        let status = format!("{:?}", run.status).to_lowercase();
        format!("{}, attempt {}: {status}", narrator.commit(run.commit), run.attempt)
    });
    section("Checks", checks.collect());

    let workers = (1..).zip(&world.workers).map(|(id, worker)| match worker.activity {
        Some(_) => Narrator::intent(world, id),
        None => format!("Worker {id} is idle."),
    });
    let late = world.late.iter().map(|late| {
        format!(
            "Worker {}'s {} request is still in the network.",
            late.worker,
            crate::Label::of(&late.request)
        )
    });
    section("Workers", workers.chain(late).collect());
    let left = state.budget;
    section(
        "Left to try",
        vec![format!("faults: {}, pushes: {}, events: {}", left.faults, left.pushes, left.events)],
    );
    section("So far", (1..).zip(told).map(|(number, text)| format!("{number}. {text}")).collect());
    text
}
