//! `doctor`: checks the service's set-up, and changes nothing.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use serde_json::json;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;

#[derive(Args)]
pub(crate) struct Doctor {
    /// The TOML configuration, as for `serve`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
}

impl Doctor {
    pub(crate) fn run(self, globals: &Globals) -> Result<Output> {
        let config = globals.config(self.config.as_deref())?;

        let checks = stackwright_service::examine(&config);
        let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
        let mut text = String::new();
        for check in &checks {
            let word = if check.ok { "ok  " } else { "FAIL" };
            text += &format!("{word}  {:width$}  {}\n", check.name, check.message);
        }
        let json = json!({ "checks": checks, "failure": null });
        match checks.iter().filter(|check| !check.ok).count() {
            0 => Ok(Output { text, json }),
            failed => {
                let message = format!("the set-up fails {failed} of {} checks", checks.len());
                Err(Error::new(Exit::Stopped, "set_up", message).after(text).within(json))
            }
        }
    }
}
