//! A report as a run of a page.

use std::collections::BTreeMap;

use stackwright_core::Verdict::{Green, Pending, Red};
use stackwright_model::internals::{self, Deed, Id, Lane, Ref, Report};
use stackwright_sim::Replayed;
use stackwright_sim::page::{
    Card, Check, Commit, File, Group, Kind, Outcome, Refs, Run, State, Step,
};

use super::lanes;
use crate::cli::output::Verdict;

/// The refs as they stand.
struct Tips<'a>(&'a Report, BTreeMap<Ref, Option<Id>>);

impl Tips<'_> {
    fn refs(&self) -> Vec<Refs> {
        let (mut branches, mut staging) = (Vec::new(), Vec::new());
        for (&name, tip) in &self.1 {
            let (group, name) = match name {
                Ref::Branch(branch) => (&mut branches, self.0.branches[branch].clone()),
                Ref::Local(branch) => (&mut branches, format!("local {}", self.0.branches[branch])),
                Ref::Staging(_) => (&mut staging, "staging".into()),
                Ref::Outcome(..) => continue,
            };
            group.extend(tip.map(|tip| (name, tip.into())));
        }
        let groups = [(Group::Branches, branches), (Group::Private("staging".into()), staging)];
        groups.map(|(group, tips)| Refs { repository: String::new(), group, tips }).into()
    }

    fn step(&mut self, step: &internals::Step) -> Step {
        let (report, mut after) = (self.0, State::default());
        for (_, deed) in &step.deeds {
            if let Deed::Applies(updates) = deed {
                self.1.extend(updates.iter().map(|update| (update.name, update.to)));
                after.refs = self.refs();
            }
        }
        let outcome = step.checks.map(|(commit, attempt, verdict)| {
            let outcome = match verdict {
                Pending => Outcome::Running,
                Green => Outcome::Passed,
                Red => Outcome::Failed,
            };
            after.checks.push(Check {
                commit: commit.into(),
                name: format!("attempt {attempt}"),
                outcome,
            });
            outcome
        });
        if let Some((row, is_cancelled)) = &step.row {
            let (number, plan) = &report.plans[step.plan];
            let mut name = |id: &str| {
                // A range may start at a commit that no event mentions, and so has no stand-in.
                let known = report.commits.get(&Id::try_from(id.to_owned()).ok()?);
                Some(known.map_or("an unseen commit", |it| &it.name).to_owned())
            };
            after.cards.push(Card::of_job(*number, plan, row, *is_cancelled, &mut name));
        }
        let kind = match (step.fault, outcome, step.lane) {
            _ if step.is_routine => Kind::Read,
            (Some(fault), ..) => Kind::Fault(fault.replace('-', " ")),
            (_, Some(outcome @ (Outcome::Passed | Outcome::Failed)), _) => Kind::Check(outcome),
            (.., Lane::Users) => Kind::Person,
            _ if step.row.is_some() => Kind::Decision,
            _ => Kind::Work,
        };
        let (actor, target) = lanes::ends(step.worker, step.lane);
        let text = step.job.map_or(step.text.clone(), |job| format!("job {job}: {}", step.text));
        Step {
            text,
            kind,
            is_guess: step.is_guess,
            actor,
            target,
            time: report.time(step),
            remarks: Vec::new(),
            after,
        }
    }
}

pub(in crate::cli) fn run(report: &Report, replayed: &Replayed, verdict: Verdict) -> Run {
    let mut tips = Tips(report, report.start.clone());
    let start = State { refs: tips.refs(), ..State::default() };
    let commit = |(&id, it): (&Id, &internals::StandIn)| Commit {
        id: id.into(),
        name: it.name.clone(),
        parents: it.parents.iter().map(|&parent| parent.into()).collect(),
        about: String::new(),
        files: Vec::from_iter(
            it.file()
                .map(|(path, first)| File { path, holds: Some(format!("the change of {first}")) }),
        ),
        is_red: false,
    };
    let mut workers = Vec::from_iter(report.steps.iter().filter_map(|step| step.worker));
    workers.sort_unstable();
    workers.dedup();
    let event = match replayed {
        Replayed::Diverged { step, .. } => Some(*step),
        Replayed::Holds | Replayed::Violated(_) => {
            report.violations.first().map(|&(_, event)| event)
        }
    };
    let holds =
        "The shipped core makes the same decisions, and a real repository gives the same answers.";
    let mut headline = super::headline(replayed, verdict, holds);
    if *replayed == Replayed::Holds {
        headline.title = "Every property that a report can show holds".into();
    }
    if let Replayed::Diverged { step, .. } = replayed {
        headline.title = format!("Diverged at event {step}");
    }
    Run {
        verdict: headline,
        actors: lanes::actors(workers),
        commits: report.commits.iter().filter(|(_, it)| !it.is_marker()).map(commit).collect(),
        start,
        steps: report.steps.iter().map(|step| tips.step(step)).collect(),
        numbers: report.steps.iter().map(|step| step.event).collect(),
        open_at: event.map(|event| report.steps.partition_point(|step| step.event <= event)),
        ..Run::default()
    }
}
