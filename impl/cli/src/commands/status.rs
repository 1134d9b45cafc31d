//! `stackwright status`: draws stacks, with each layer's health here and on its remote.

mod drawing;
mod layer;
mod merged;
mod remote;

use std::collections::BTreeSet;

use clap::Args;
use serde_json::json;
use stackwright_core::Plan;
use stackwright_node::{Store, Survey};

use self::layer::{Layer, Trunk, examine};
use self::remote::Remotes;
use crate::arguments::Globals;
use crate::error::Result;
use crate::git_program;
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::document;
use crate::stack::{Forest, Found, StackArguments, check_order};
use crate::style::printable;

#[derive(Args)]
pub(crate) struct Status {
    #[command(flatten)]
    stack: StackArguments,
    /// Draw every stack, the stale ones too
    #[arg(long, conflicts_with = "branches")]
    all: bool,
}

impl Status {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let repository = Repository::open(globals)?;
        let current = git_program::current_branch(repository.location())?;
        let node = repository.restacking_node()?;
        let git = &node.ports.git;
        let (usual, found, forest) = match self.stack.listed(None)? {
            Some(plan) => {
                let stacks = vec![plan.branches().to_vec()];
                (plan.base().to_owned(), Found { stacks, ..Found::default() }, None)
            }
            None => {
                let bases = node.ports.store.bases().await?;
                let forest = Forest::survey(git.local(), self.stack.trunk.as_deref(), None)?
                    .with_bases(&bases);
                let found = if self.all { forest.everything()? } else { forest.overview()? };
                (forest.trunk(), found, Some(forest))
            }
        };
        let names = BTreeSet::from_iter(found.stacks.iter().map(|stack| &stack[0]));
        let trunk = names.first().filter(|_| names.len() == 1).map_or(&usual, |only| *only);

        let remotes = Remotes::read(&node)?;
        let (mut trunks, mut layers) = (Vec::<Trunk>::new(), Vec::<Layer>::new());
        for stack in &found.stacks {
            let Survey { plan, old: tips, .. } =
                node.survey(Plan::stack(stack.clone())?, None).await?;
            if forest.is_none() {
                check_order(git.local(), &plan, &tips)?;
            }
            let at = trunks.iter().position(|known| known.name == plan.base());
            let at = at.unwrap_or(trunks.len());
            if at == trunks.len() {
                trunks.push(Trunk::read(&remotes, plan.base(), tips[0]).await?);
            }
            let mut new = examine(git, &remotes, &trunks[at], &plan, &tips).await?;
            new.retain(|layer| layers.iter().all(|known| known.name != layer.name));
            layers.extend(new);
        }
        if let Some(forest) = &forest {
            let is_overview = self.all || forest.current_stacks()?.stacks.is_empty();
            if is_overview && !names.contains(&usual) {
                trunks.push(Trunk::read(&remotes, &usual, forest.trunk_tip()).await?);
            }
            for trunk in &trunks {
                let all = is_overview && trunk.name == usual;
                merged::add(&mut layers, (git, &remotes), forest, trunk, all).await?;
            }
        }

        let mut text = drawing::draw(&trunks, &layers, current.as_deref());
        if layers.is_empty() && found.stale.is_empty() {
            text += &printable(&format!("No branch has work that {trunk} lacks.\n"));
        }
        text += &printable(&found.note());
        for doubt in &found.doubts {
            text += &printable(&format!("The trunk is a guess: {}.\n", doubt.why));
        }
        text += &drawing::fold(found.stale.len());
        text += &drawing::hints(&trunks, &layers);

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
            "trunks": trunks,
            "current": current,
            "branches": layers,
            "left_out": found.left_out,
            "stale": found.stale,
            "jobs": jobs,
        });
        Ok(Output { text, json })
    }
}
