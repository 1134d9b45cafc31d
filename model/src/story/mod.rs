//! A trace, told in the domain's words.

mod phrases;
pub(crate) mod requests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::Branch;
use crate::action::{Action, Label, WorkerId};
use crate::content::{Change, Path};
use crate::design::Design;
use crate::graph::{Commit, Origin, Stamp};
use crate::property::Property;
use crate::rehearsal::Rehearsal;
use crate::trace::{Trace, TraceError};
use crate::world::{Effect, Setting, World};

/// Where a step happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lane {
    /// On a worker, or in the network.
    Worker,
    /// In the store.
    Store,
    /// In the repository.
    Git,
    /// On the forge, which runs the checks.
    Forge,
    /// People do it.
    Users,
}

/// One step, in words.
#[derive(Clone, Debug, Serialize)]
pub struct Frame {
    /// What happened.
    pub text: String,
    /// The worker that took the step or sent its request.
    pub worker: Option<WorkerId>,
    /// Where it took effect.
    pub lane: Lane,
    /// The kind of fault, if it is one.
    pub fault: Option<&'static str>,
}

/// Puts steps into words. It names each commit when it first appears: `layer-1.1` is the first
/// commit written on `layer-1`, and each prime marks a later copy of it.
#[derive(Debug)]
pub struct Narrator<'a> {
    setting: &'a Setting,
    names: BTreeMap<Commit, String>,
    copies: BTreeMap<String, usize>,
    /// The commits that refs have reached.
    met: BTreeSet<Commit>,
}

impl<'a> Narrator<'a> {
    /// A narrator for one trace.
    pub fn new(setting: &'a Setting) -> Self {
        Self { setting, names: BTreeMap::new(), copies: BTreeMap::new(), met: BTreeSet::new() }
    }

    /// A commit's name.
    pub fn commit(&mut self, commit: Commit) -> String {
        if let Some(name) = self.names.get(&commit) {
            return name.clone();
        }
        let definition = &self.setting.graph.node(commit).definition;
        let name = |branch| self.setting.scenario.name(branch);
        let mut label = match definition.origin {
            Origin::Root => "root".into(),
            Origin::Change(change) => self.change(change),
            Origin::Squash(branch, _) => format!("{}.squash", name(branch)),
            Origin::Merge(branch, _) => format!("{}.merge", name(branch)),
        };
        if definition.stamp != Stamp::User {
            let copies = self.copies.entry(label.clone()).or_default();
            *copies += 1;
            label += &if *copies > 3 { format!("'{copies}") } else { "'".repeat(*copies) };
        }
        self.names.entry(commit).or_insert(label).clone()
    }

    /// Takes a step and says what happened.
    pub fn tell(
        &mut self,
        world: &mut World,
        step: &Action<Branch>,
    ) -> Result<(Frame, Effect), &'static str> {
        let before = world.clone();
        let effect = world.apply(self.setting, step)?;
        self.meet(world);
        let (text, lane) = self.phrase(&before, world, step, &effect);
        Ok((
            Frame { text, worker: step.worker(), lane, fault: step.fault().map(Into::into) },
            effect,
        ))
    }

    /// Names each commit as soon as a ref reaches it, so that no name depends on what is told.
    fn meet(&mut self, world: &World) {
        let mut pending: Vec<Commit> = Vec::new();
        for head in &world.repository.heads {
            pending.extend(head.staging.values().chain(&head.local).chain([&head.tip]));
        }
        for (_, job) in world.jobs() {
            let pins = job.refs.pins.iter().flat_map(|pins| &pins.tips);
            pending.extend(pins.chain(&job.refs.kept).chain(&job.refs.staging));
        }
        let mut new = BTreeSet::new();
        while let Some(commit) = pending.pop() {
            if self.met.insert(commit) {
                new.insert(commit);
                pending.extend(self.setting.graph.node(commit).parents());
            }
        }
        for commit in new {
            self.commit(commit);
        }
    }

    /// What a worker decided in the last step, if it is the decision that breaks the property.
    pub fn decision(rehearsal: &Rehearsal, end: &World) -> Option<String> {
        // A row write is told in full, and no decision follows it.
        let last =
            rehearsal.steps.last().filter(|step| !matches!(step.call(), Some((_, Label::Write))));
        let decider = last
            .and_then(Action::worker)
            .filter(|_| rehearsal.violates.is_some_and(is_about_decisions));
        decider.map(|worker| Self::intent(end, worker))
    }

    /// A tree's files, each under the name of the commit that wrote it.
    fn tree(&self, commit: Commit) -> String {
        let path = |(path, &change): (&Path, &Change)| match path {
            Path::File(..) => self.change(change),
            Path::Line(line) => format!("line {line} as in {}", self.change(change)),
            Path::Name => "the rename".into(),
        };
        Vec::from_iter(self.setting.graph.files(commit).iter().map(path)).join(", ")
    }

    /// The name of the commit that wrote a change.
    pub fn change(&self, Change { branch, number, revision, .. }: Change) -> String {
        let version = if revision > 0 { format!("v{}", revision + 1) } else { String::new() };
        format!("{}.{}{version}", self.setting.scenario.name(branch), number + 1)
    }

    pub(crate) fn history(&mut self, tip: Commit) -> String {
        const SHOWN: usize = 6;
        let parent = |&commit: &Commit| self.setting.graph.node(commit).parents().next();
        let commits: Vec<_> = std::iter::successors(Some(tip), parent).take(SHOWN + 1).collect();
        let mut names: Vec<_> =
            commits.iter().take(SHOWN).map(|&commit| self.commit(commit)).collect();
        names.extend((commits.len() > SHOWN).then(|| "...".into()));
        names.join(" <- ")
    }
}

/// How many steps are told of a system that is left alone, and never comes to rest.
const TOLD_OF_NO_REST: usize = 400;

/// One numbered line of a story.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub(crate) number: usize,
    pub(crate) text: String,
    /// Whether it is neither a decision nor a fault, and so is shown only on request.
    pub(crate) is_routine: bool,
}

/// A trace as numbered steps, followed by the branches' tips and the broken property. It leaves out
/// routine steps, such as row reads, unless it is formatted with `{:#}`.
#[derive(Clone, Debug)]
pub struct Story {
    steps: Vec<Line>,
    /// What a worker decided in the last step, if it is the decision that breaks the property.
    decision: Option<String>,
    looped: Option<std::ops::Range<usize>>,
    restless_from: Option<usize>,
    /// What `tips` says of each branch.
    legend: &'static str,
    tips: Vec<(String, String)>,
    /// What the commits in question contain, if that is what is wrong.
    trees: Vec<(String, String)>,
    violates: Option<Property>,
    /// Each way in which the end is not what the trace expects.
    unmet: Vec<String>,
}

fn is_about_decisions(property: Property) -> bool {
    use Property::*;
    matches!(
        property,
        EjectIsJustified
            | EndingHasCause
            | CancelIsHeeded
            | ChangeIsHeeded
            | ChecksAreHeeded
            | RetriesArePaced
            | HeadsFollowLanding
            | NoIdleWork
    )
}

impl Story {
    /// Tells a trace of this design.
    pub fn new(trace: &Trace, design: &Design) -> Result<Self, TraceError> {
        if let Some(report) = trace.report() {
            return Ok(report.story());
        }
        let rehearsal = trace.rehearse(design)?;
        let (setting, mut world) = (&rehearsal.setting, rehearsal.start.clone());
        let mut narrator = Narrator::new(setting);
        let mut steps = Vec::new();
        for (index, step) in rehearsal.steps.iter().enumerate().take(trace.steps.len()) {
            let (Frame { text, fault, .. }, effect) = narrator
                .tell(&mut world, step)
                .map_err(|reason| trace.step_error(index, reason))?;
            let is_routine = match step {
                _ if index + 1 == rehearsal.steps.len() => false,
                Action::Serve { request: Label::Reserve, .. } => fault.is_none() && !effect.refused,
                _ => matches!(step, Action::Read { .. }),
            };
            steps.push(Line { number: index + 1, text, is_routine });
        }
        let name = |branch| setting.scenario.name(branch).to_owned();
        let public = setting.scenario.all().map(|branch| (name(branch), world.tip(branch)));
        let local = setting.scenario.all().filter_map(|branch| {
            Some((format!("local {}", name(branch)), world.local_tip(branch)?))
        });
        let tips =
            public.clone().chain(local).map(|(name, tip)| (name, narrator.history(tip))).collect();
        let trees = match rehearsal.violates {
            Some(Property::LandsWhatWasQueued) => public.collect(),
            Some(Property::RestackKeepsChanges) => {
                let pinned =
                    world.active_jobs().filter_map(|(_, job)| Some((job, job.refs.pins.as_ref()?)));
                let rebased =
                    pinned.flat_map(|(job, pins)| job.plan.iter().zip(&pins.tips).skip(1));
                public
                    .chain(rebased.map(|(&it, &tip)| (format!("rebased {}", name(it)), tip)))
                    .collect()
            }
            _ => Vec::new(),
        };
        Ok(Self {
            steps,
            decision: Narrator::decision(&rehearsal, &world),
            legend: "Branch tips, each followed by its ancestors",
            tips,
            trees: trees.into_iter().map(|(name, tip)| (name, narrator.tree(tip))).collect(),
            looped: rehearsal.looped.clone(),
            restless_from: rehearsal.restless_from,
            violates: rehearsal.violates,
            unmet: rehearsal.unmet.clone(),
        })
    }

    /// The story of a report.
    pub(crate) fn recorded(
        steps: Vec<Line>,
        tips: Vec<(String, String)>,
        violates: Option<Property>,
    ) -> Self {
        let legend = "Branch tips, as first and last seen";
        Self {
            steps,
            decision: None,
            looped: None,
            restless_from: None,
            legend,
            tips,
            trees: Vec::new(),
            violates,
            unmet: Default::default(),
        }
    }

    /// How many steps are shown only on request.
    pub fn left_out(&self) -> usize {
        self.steps.iter().filter(|line| line.is_routine).count()
    }
}

fn table(f: &mut fmt::Formatter<'_>, rows: &[(String, String)]) -> fmt::Result {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    rows.iter().try_for_each(|(name, text)| writeln!(f, "  {name:width$}  {text}"))
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.steps.last().map_or(0, |last| last.number).to_string().len() + 2;
        let told = self.restless_from.map_or(self.steps.len(), |from| from + TOLD_OF_NO_REST);
        for Line { number, text, is_routine } in &self.steps[..told] {
            if f.alternate() || !is_routine {
                writeln!(f, "{number:>digits$}. {text}")?;
            }
        }
        if let untold @ 1.. = self.steps.len() - told {
            writeln!(
                f,
                "{:digits$}  The system takes {untold} more steps, and is not at rest.",
                ""
            )?;
        }
        if let Some(decision) = &self.decision {
            writeln!(f, "{:digits$}  {decision}", "")?;
        }
        if let Some(round) = &self.looped {
            writeln!(
                f,
                "{:digits$}  Steps {} to {} now repeat for ever.",
                "",
                round.start + 1,
                round.end
            )?;
        }
        writeln!(f, "\n{} (a prime marks a rewritten copy):", self.legend)?;
        table(f, &self.tips)?;
        if !self.trees.is_empty() {
            writeln!(f, "\nTheir files, each named after the commit that wrote it:")?;
            table(f, &self.trees)?;
        }
        match self.violates {
            Some(property) => writeln!(f, "\nBroken: {property}\n  {}", property.wording()),
            None => Ok(()),
        }?;
        self.unmet.iter().try_for_each(|way| writeln!(f, "  But {way}."))
    }
}
