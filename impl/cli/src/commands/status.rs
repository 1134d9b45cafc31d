//! `stackwright status`: draws a stack, with each layer's health.

use std::collections::BTreeSet;

use anstyle::Style;
use clap::Args;
use serde::Serialize;
use serde_json::json;
use stackwright_core::{Health, LayerFacts, Plan, PullState, PullTarget, stack_health};
use stackwright_git::Libgit2;
use stackwright_git::history::ConflictKind;
use stackwright_git::refs::LocalRefs;
use stackwright_node::{Clock, CommitId, Store, Survey};
use stackwright_service::SystemClock;

use crate::arguments::Globals;
use crate::error::Result;
use crate::git_program;
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::document;
use crate::stack::{Forest, Found, StackArguments, check_order};
use crate::style::{BAD, GOOD, HINT, NAME, WARNING, paint, printable};

#[derive(Args)]
pub(crate) struct Status {
    #[command(flatten)]
    stack: StackArguments,
}

#[derive(Serialize)]
struct Layer {
    name: String,
    /// The branch that it sits on.
    parent: String,
    tip: CommitId,
    health: Health,
    /// The files in which a restack would conflict, if this is the layer that it would stop at.
    conflict: Option<Vec<String>>,
    /// Whether that is because a commit may be the trunk's.
    #[serde(skip)]
    is_unclear: bool,
}

impl Status {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let repository = Repository::open(globals)?;
        let current = git_program::current_branch(repository.location())?;
        let node = repository.restacking_node()?;
        let git = &node.ports.git;
        let listed = self.stack.listed(None)?;
        let (usual, found) = match &listed {
            Some(plan) => {
                let stacks = vec![plan.branches().to_vec()];
                (plan.base().to_owned(), Found { stacks, ..Found::default() })
            }
            None => {
                let bases = node.ports.store.bases().await?;
                let forest = Forest::survey(git.local(), self.stack.trunk.as_deref(), None)?
                    .with_bases(&bases);
                (forest.trunk(), forest.overview()?)
            }
        };
        let trunks = BTreeSet::from_iter(found.stacks.iter().map(|stack| &stack[0]));
        let trunk = trunks.first().filter(|_| trunks.len() == 1).map_or(&usual, |only| *only);

        let (mut drawings, mut branches) = (Vec::new(), Vec::<Layer>::new());
        for stack in &found.stacks {
            let plan = Plan::stack(stack.clone())?;
            let Survey { plan, old: tips, .. } = node.survey(plan, None).await?;
            if listed.is_some() {
                check_order(git.local(), &plan, &tips)?;
            }
            let mut layers = examine(git, &plan, &tips)?;
            drawings.push(draw(&layers, (plan.base(), tips[0]), current.as_deref()));
            layers.retain(|layer| branches.iter().all(|known| known.name != layer.name));
            branches.extend(layers);
        }
        let mut text = match drawings.is_empty() {
            true => printable(&format!("No branch has work that {trunk} lacks.\n")),
            false => drawings.join("\n"),
        };
        text += &printable(&found.note());
        for doubt in &found.doubts {
            text += &printable(&format!("The trunk is a guess: {}.\n", doubt.why));
        }

        let mut jobs = Vec::new();
        for job in node.unfinished().await? {
            let (id, kind, state) = (job.id, job.record.row.kind(), job.record.row.state());
            text += &format!(
                "Job {id}, a {kind}, is {state}. If it was interrupted, run `stackwright resume`.\n"
            );
            jobs.push(document(&job));
        }
        let json = json!({
            "trunk": trunk,
            "current": current,
            "branches": branches,
            "left_out": found.left_out,
            "jobs": jobs,
        });
        Ok(Output { text, json })
    }
}

/// Judges each layer by real ancestry and a trial restack, never by a record.
fn examine(git: &Libgit2<LocalRefs>, plan: &Plan, tips: &[CommitId]) -> Result<Vec<Layer>> {
    let (when, (history, _)) = (SystemClock.now(), git.local());
    let (new, conflict) = match git.preview(plan, tips, when)? {
        Ok(new) => (new, None),
        Err(found) => {
            (git.preview(plan, &tips[..=found.index], when)?.unwrap_or_default(), Some(found))
        }
    };
    let merged = new.iter().skip(1).take_while(|&&tip| tip == tips[0]).count();
    let mut facts = Vec::new();
    for (index, pair) in tips.windows(2).enumerate() {
        let beneath = if index == merged { tips[0] } else { pair[0] };
        facts.push(LayerFacts {
            state: if index < merged { PullState::Merged } else { PullState::Open },
            target: PullTarget::Untracked,
            on_parent: history.contains(pair[1], beneath)?,
        });
    }
    let layer = |(index, health): (usize, _)| Layer {
        name: plan.branches()[index + 1].clone(),
        parent: plan.branches()[index].clone(),
        tip: tips[index + 1],
        health,
        conflict: conflict
            .as_ref()
            .filter(|found| found.index == index)
            .map(|found| found.files.clone()),
        is_unclear: conflict.as_ref().is_some_and(|found| found.kind == ConflictKind::Unclear),
    };
    Ok(stack_health(&facts).into_iter().enumerate().map(layer).collect())
}

/// The layers from the top down, as `git log --graph` has them.
fn draw(layers: &[Layer], (trunk, tip): (&str, CommitId), current: Option<&str>) -> String {
    let names = layers.iter().map(|layer| layer.name.as_str()).chain([trunk]);
    let width = names.map(|name| name.chars().count()).max().unwrap_or(0);
    let node = |name: &str, tip: CommitId| {
        let mark = if current == Some(name) { '@' } else { 'o' };
        format!("{mark} {}  {tip:.10}", paint(NAME, format!("{name:width$}")))
    };
    let mut text = String::new();
    for layer in layers.iter().rev() {
        let (style, words) = words(layer.health);
        text += &format!("{}  {}", node(&layer.name, layer.tip), paint(style, words));
        text += &match layer.conflict.as_deref() {
            None => String::new(),
            Some(_) if layer.is_unclear => {
                format!(", {}", paint(BAD, "has a commit that may be the trunk's"))
            }
            Some([]) => format!(", {}", paint(BAD, "unrelated history")),
            Some([file]) => format!(", {}", paint(BAD, format!("will conflict in {file}"))),
            Some([file, rest @ ..]) => {
                format!(
                    ", {}",
                    paint(BAD, format!("will conflict in {file} and {} more", rest.len()))
                )
            }
        };
        text += if layer.health == Health::NeedsRestack { "\n:\n" } else { "\n|\n" };
    }
    text + &node(trunk, tip) + "\n"
}

fn words(health: Health) -> (Style, &'static str) {
    match health {
        Health::Merged => (HINT, "merged"),
        Health::Ready => (GOOD, "ready"),
        Health::NeedsRestack => (WARNING, "needs restack"),
        Health::MergedOutOfOrder => (BAD, "merged out of order"),
        Health::Retargeted => (BAD, "retargeted"),
        Health::Closed => (BAD, "closed"),
    }
}
