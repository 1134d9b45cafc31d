//! `stackwright completions`: prints a shell's completion script.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::arguments::Arguments;
use crate::output::Output;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell to complete in
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self) -> Output {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "stackwright", &mut script);
        let text = String::from_utf8_lossy(&script).into_owned();
        Output { json: json!({ "shell": self.shell.to_string(), "script": text }), text }
    }
}
