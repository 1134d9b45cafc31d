//! `queue`: adds, removes and lists the merge queue's entries, and controls the queue.

use clap::{Args, Subcommand};
use serde_json::json;
use stackwright_node::{Catalogue, Entry, EntryState, Git, PortError, Queued, Refusal};
use stackwright_service::{EntryView, RealNode, default_base, view_entry};

use super::queue_run::Run;
use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::style::{BAD, GOOD, HINT, NAME, WARNING, inline, paint, printable};

#[derive(Args)]
pub(crate) struct Queue {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Queue branches at their current heads
    Add {
        /// The branches, in the order in which they are to land
        #[arg(required = true, value_name = "BRANCH")]
        branches: Vec<String>,
        /// The branch to land them on [default: the trunk]
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        /// Higher goes first. A branch that is queued already takes it too [default: 0]
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        priority: Option<i32>,
    },
    /// Take branches out of the queue
    Remove {
        /// The branches
        #[arg(required = true, value_name = "BRANCH")]
        branches: Vec<String>,
    },
    /// List the entries, finished ones included
    List,
    /// Print what a branch's check has said so far, or why it failed
    Log {
        /// The branch
        branch: String,
    },
    /// Stop all landings
    Pause,
    /// Let landings go on
    Unpause,
    /// Have each blocked batch start afresh
    Retry,
    /// Test and land the entries of every base
    Run(Run),
}

impl Queue {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let repository = Repository::open(globals)?;
        let setup = repository.setup(None);
        match self.action {
            Action::Add { branches, base, priority } => {
                let node = setup.node(repository.store()?)?;
                let base = match base {
                    Some(base) => base,
                    None => default_base(&node, &branches).await?,
                };
                Ok(added(&node.enqueue(&base, &branches, priority).await?))
            }
            Action::Remove { branches } => {
                let node = setup.node(repository.store_or_none()?)?;
                Ok(table(&views(&node, node.dequeue(&branches).await?).await?))
            }
            Action::List => {
                let node = repository.restacking_node()?;
                Ok(table(&views(&node, node.entries().await?).await?))
            }
            Action::Log { branch } => log(&setup.node(repository.store_or_none()?)?, branch).await,
            Action::Pause | Action::Unpause => {
                let paused = matches!(self.action, Action::Pause);
                setup.node(repository.store()?)?.set_paused(paused).await?;
                let text = if paused { "Landings are paused.\n" } else { "Landings go on.\n" };
                Ok(Output { text: text.into(), json: json!({ "paused": paused }) })
            }
            Action::Retry => retry(&setup.node(repository.store_or_none()?)?).await,
            Action::Run(run) => run.run(&repository).await,
        }
    }
}

async fn log(node: &RealNode, branch: String) -> Result<Output> {
    let branch = node.ports.git.own_names(&[branch]).await?.remove(0);
    let entry = node.ports.store.latest_entry(&branch).await?;
    let entry = entry.ok_or_else(|| Refusal::NotQueued(branch.clone()))?.entry;
    let Some(path) = view_entry(node, entry).await?.why.log else {
        let message = format!("`{}` has no check that is running or has failed", inline(&branch));
        return Err(Error::new(Exit::Stopped, "no_log", message));
    };
    let output = std::fs::read(&path).map_err(PortError::from)?;
    let output = String::from_utf8_lossy(&output);
    Ok(Output { text: printable(&output), json: json!({ "log": path, "output": output }) })
}

async fn retry(node: &RealNode) -> Result<Output> {
    let retried = node.retry().await?;
    let text = match retried.as_slice() {
        [] => "No batch is blocked.\n".into(),
        jobs => {
            jobs.iter().map(|job| format!("Batch {job} makes way for a fresh one.\n")).collect()
        }
    };
    Ok(Output { text, json: json!({ "retried": retried }) })
}

fn added(queued: &[Queued]) -> Output {
    let line = |Queued { branch, base, head, already, .. }: &Queued| {
        let verb = if *already { "was queued already" } else { "is queued" };
        format!("{} {verb} for {} at {head:.10}\n", paint(NAME, branch), paint(NAME, base))
    };
    let document = |Queued { branch, base, entry, head, already }: &Queued| {
        json!({
            "id": entry, "branch": branch, "base": base, "head": head, "already": already,
        })
    };
    Output { text: queued.iter().map(line).collect(), json: queued.iter().map(document).collect() }
}

pub(super) async fn views(node: &RealNode, entries: Vec<Entry>) -> Result<Vec<EntryView>> {
    let mut views = Vec::with_capacity(entries.len());
    for entry in entries {
        views.push(view_entry(node, entry).await?);
    }
    Ok(views)
}

pub(super) fn table(entries: &[EntryView]) -> Output {
    let width = entries
        .iter()
        .map(|entry| inline(&entry.branch).chars().count())
        .max()
        .unwrap_or(0)
        .min(40);
    let line = |entry: &EntryView| {
        let (style, state) = match entry.state {
            EntryState::Queued => (HINT, "queued"),
            EntryState::Testing => (HINT, "testing"),
            EntryState::Merged => (GOOD, "merged"),
            EntryState::Ejected => (BAD, "ejected"),
            EntryState::Removed => (WARNING, "removed"),
        };
        let state = paint(style, format!("{state:7}"));
        let branch = paint(NAME, format!("{:width$}", inline(&entry.branch)));
        let unchecked = if entry.unchecked { ", unchecked" } else { "" };
        let priority = match entry.priority {
            0 => String::new(),
            priority => format!(", priority {priority}"),
        };
        let reason = entry
            .why
            .reason
            .clone()
            .unwrap_or_else(|| format!("for {}{priority}{unchecked}", entry.base));
        let log = entry.why.log.iter().map(|log| format!("{:9}log: {}\n", "", inline(log)));
        format!("{state}  {branch}  {}\n{}", inline(reason), log.collect::<String>())
    };
    let text = match entries {
        [] => "The queue is empty.\n".into(),
        entries => entries.iter().map(line).collect(),
    };
    Output { text, json: json!(entries) }
}
