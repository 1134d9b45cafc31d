//! `stackwright store adopt`: the way on when a store is lost and cannot be restored.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueHint};
use serde_json::{Value, json};
use stackwright_service::{Adopted, adopt_store};

use crate::arguments::Globals;
use crate::error::Result;
use crate::output::Output;
use crate::style::inline;

#[derive(Args)]
pub(crate) struct Store {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Accept the store as it now is, and remove the refs of jobs that were lost with it
    Adopt {
        /// The service's configuration, which names its store, repository and forge
        #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        config: Option<PathBuf>,
    },
}

impl Store {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let Action::Adopt { config } = self.action;
        let config = globals.config(config.as_deref())?;

        let Adopted { adoption, removed, left } = adopt_store(&config).await?;

        let mut text = match &adoption.loss {
            Some(loss) => format!("Found that {} {loss}.\n", adoption.name),
            None => String::new(),
        };
        for file in &adoption.set_aside {
            text += &format!("Set aside {}\n", inline(file.display()));
        }
        for (name, commit) in &removed {
            text += &format!("Removed {} (was {commit:.10})\n", inline(name));
        }
        for (name, why) in &left {
            text += &format!("Left {}: {}\n", inline(name), inline(why));
        }
        text += &format!("This repository now uses {} as it is.\n", adoption.name);
        if adoption.loss.is_some() {
            text += "Jobs and entries that it lacks will not run. Look at `stackwright status` and \
                     `stackwright queue list`, and ask again for what is missing.\n";
        }
        let set_aside = adoption.set_aside.iter().map(|file| file.to_string_lossy());
        let removed = removed.iter().map(|(name, at)| json!({ "ref": name, "commit": at }));
        let left = left.iter().map(|(name, why)| json!({ "ref": name, "reason": why }));
        let json = json!({
            "loss": adoption.loss.as_ref().map(|loss| loss.name()),
            "set_aside": set_aside.collect::<Value>(),
            "removed": removed.collect::<Value>(),
            "left": left.collect::<Value>(),
            "failure": null,
        });
        Ok(Output { text, json })
    }
}
