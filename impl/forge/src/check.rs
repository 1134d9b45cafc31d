//! Runs programs on behalf of a check.

use std::process::{Command, Stdio};

use sha1::{Digest, Sha1};
use stackwright_node::Check;

/// Credentials that Stackwright may have been given, besides those in `STACKWRIGHT_*`.
const HIDDEN_NAMES: [&str; 5] =
    ["GH_TOKEN", "GITEA_TOKEN", "GITHUB_TOKEN", "PGPASSFILE", "PGPASSWORD"];

/// Tells commands apart. Never 0, which stands for no check.
pub(crate) fn fingerprint(check: &Check) -> u64 {
    let digest = Sha1::digest(&check.command);
    digest.iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte)).max(1)
}

/// For a program that can run a change's code.
pub(crate) fn hide_secrets(check: &Check, program: &mut Command) {
    hide_prefixed("STACKWRIGHT_", program);
    for name in check.hidden.iter().map(String::as_str).chain(HIDDEN_NAMES) {
        program.env_remove(name);
    }
}

fn hide_prefixed(prefix: &str, program: &mut Command) {
    for (variable, _) in std::env::vars_os() {
        if variable.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            program.env_remove(variable);
        }
    }
}

/// A shell with no secrets, and with nothing that would point git at another repository.
pub(crate) fn shell(check: &Check) -> Command {
    let mut shell = Command::new("sh");
    hide_secrets(check, &mut shell);
    hide_prefixed("GIT_", &mut shell);
    shell.stdin(Stdio::null());
    shell
}

/// A shell's exit code does not tell a command that it could not read from one that failed.
pub(crate) fn parses(check: &Check) -> bool {
    let read = shell(check).args(["-n", "-c", &check.command]).stderr(Stdio::null()).status();
    read.is_ok_and(|status| status.success())
}
