//! `queue run`: runs the queue of every base, and says what came of it.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;

use clap::Args;
use serde_json::json;
use stackwright_core::batch::MAX_SLOTS;
use stackwright_core::{Job, MAX_BATCH};
use stackwright_node::{Event, Policy, PortError, Refusal, Scheduler, Share, Store, StoredJob};
use stackwright_service::{RealNode, explain};

use super::landing::{Landing, with_log};
use super::queue::{table, views};
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::style::{WARNING, hanging, paint, printable};

/// With `--until-empty`, the failure in a row that ends the run.
const LAST_FAILURE: u32 = 4;
const KEPT: &str = "The entries that are left keep their places.";

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    landing: Landing,
    /// The most entries that are tested together
    #[arg(long, value_name = "N", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_BATCH as i64))]
    batch: u8,
    /// How many checks may run at once for one base
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_SLOTS as i64))]
    slots: u8,
    /// Stop when nothing is left to do, instead of waiting for more entries
    #[arg(long)]
    until_empty: bool,
}

enum End {
    AtRest(Vec<StoredJob>),
    Failed(PortError),
}

impl Run {
    pub(crate) async fn run(self, repository: &Repository) -> Result<Output> {
        let check = self.landing.checking(repository)?.ok_or(Refusal::CheckNeeded)?;
        let setup = repository.setup(Some(check));
        let _turn = setup.take_queue().map_err(PortError::from)?;
        let node = &setup.node(repository.store()?)?;
        node.ports.clock.wakeup.stop_on_signals().map_err(PortError::from)?;

        let mut batches = BTreeSet::from_iter(node.ports.store.active_jobs().await?);
        let policy = Policy {
            batch: self.batch.into(),
            slots: self.slots.into(),
            method: self.landing.method(),
        };
        let observe = |event: Event<'_>| match event {
            Event::Advanced(batch) => {
                batches.insert(batch.id);
                show_progress(batch);
                ControlFlow::Continue(())
            }
            Event::Failed { error, failures, .. }
                if self.until_empty && failures >= LAST_FAILURE =>
            {
                ControlFlow::Break(End::Failed(error))
            }
            Event::Failed { error, .. } if !self.until_empty => {
                say(&format!("{} {}", paint(WARNING, "warning:"), hanging(&error.to_string())));
                ControlFlow::Continue(())
            }
            Event::AtRest(blocked) if self.until_empty => {
                ControlFlow::Break(End::AtRest(blocked.to_vec()))
            }
            _ => ControlFlow::Continue(()),
        };
        let end = Scheduler::new(node, policy, Share::Batches).run(observe).await;
        let blocked = match end {
            Some(End::AtRest(blocked)) => blocked,
            Some(End::Failed(error)) => return Err(error.into()),
            None if self.until_empty => {
                return Err(Error::new(Exit::Unknown, "interrupted", "the run was interrupted")
                    .hint("run the same command again to carry on"));
            }
            None => Vec::new(),
        };
        let mut entries = node.entries().await?;
        let is_left = self.until_empty && entries.iter().any(|entry| entry.state.is_active());
        entries.retain(|entry| entry.batch.is_some_and(|batch| batches.contains(&batch)));
        let Output { text, json } = table(&views(node, entries).await?);
        let json = json!({ "entries": json });
        match blocked.as_slice() {
            [] if is_left && node.ports.store.is_paused().await? => {
                Err(Error::from(Refusal::Paused).untouched(KEPT).within(json))
            }
            [] => Ok(Output { text, json }),
            blocked => Err(stopped(node, blocked).within(json)),
        }
    }
}

fn say(line: &str) {
    let _nowhere_to_say_it = writeln!(anstream::stderr(), "{line}");
}

fn show_progress(batch: &StoredJob) {
    if std::io::stderr().is_terminal() {
        let (plan, state) = (&batch.spec.plan, batch.record.row.state());
        let members = plan.heads().join(", ");
        say(&printable(&format!("batch {} for {} ({members}): {state}", batch.id, plan.base())));
    }
}

fn stopped(node: &RealNode, blocked: &[StoredJob]) -> Error {
    use stackwright_core::batch::{Block, Phase};
    let whys: Vec<_> = blocked.iter().map(|batch| explain(node, batch)).collect();
    let reasons: Vec<_> = whys.iter().filter_map(|why| why.reason.as_deref()).collect();
    let is_red = |batch: &StoredJob| {
        matches!(&batch.record.row, Job::Batch(row)
            if matches!(row.phase, Phase::Blocked { block: Block::RedBase(_), .. }))
    };
    let (code, hint) = if blocked.iter().any(is_red) {
        (
            "red_base",
            "mend the base, or queue a branch that does and remove any that is broken; then run this again",
        )
    } else {
        ("refused", "remove the cause, then run this again")
    };
    let error = Error::new(Exit::Stopped, code, format!("the queue is {}", reasons.join("; ")))
        .untouched(KEPT);
    whys.iter().fold(error, with_log).hint(hint)
}
