//! Runs programs on behalf of a check.

use std::process::{Command, Stdio};

use stackwright_node::Check;

/// Variables that would point git at another repository, or that hold Stackwright's credentials.
const HIDDEN_PREFIXES: [&str; 2] = ["GIT_", "STACKWRIGHT_"];
const HIDDEN_NAMES: [&str; 5] =
    ["GH_TOKEN", "GITEA_TOKEN", "GITHUB_TOKEN", "PGPASSFILE", "PGPASSWORD"];

/// Tells commands apart. Never 0, which stands for no check.
pub(crate) fn fingerprint(check: &Check) -> u64 {
    let digest = sha1_smol::Sha1::from(&check.command).digest().bytes();
    digest.iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte)).max(1)
}

/// Prepares a program that can run a change's code, so it gets no secrets.
pub(crate) fn program(check: &Check, name: &str) -> Command {
    let mut program = Command::new(name);
    for (variable, _) in std::env::vars_os() {
        let name = variable.to_string_lossy();
        if HIDDEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || HIDDEN_NAMES.contains(&name.as_ref())
            || check.hidden.iter().any(|hidden| *hidden == name)
        {
            program.env_remove(&variable);
        }
    }
    program.stdin(Stdio::null());
    program
}
