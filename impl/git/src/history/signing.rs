//! Signs commits with the program, key and arguments that `git commit` would use.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use stackwright_node::inline;

use super::error::{HistoryError, Result};
use super::settings::complaint;
use crate::refs::{Config, expand_home};

pub(super) struct Signer {
    program: PathBuf,
    key: Option<String>,
    format: Format,
}

enum Format {
    /// OpenPGP and X.509, whose programs take the same arguments.
    Gpg,
    Ssh {
        default_key_command: Option<String>,
    },
}

impl Signer {
    /// `None` if the user does not sign commits.
    pub(super) fn configured(config: &Config) -> Result<Option<Self>> {
        if config.flag("commit.gpgsign")? != Some(true) {
            return Ok(None);
        }
        let text = |key| config.text(key).filter(|value| !value.is_empty());
        let (program, format) = match text("gpg.format").unwrap_or("openpgp") {
            "openpgp" => {
                (text("gpg.openpgp.program").or(text("gpg.program")).unwrap_or("gpg"), Format::Gpg)
            }
            "x509" => (text("gpg.x509.program").unwrap_or("gpgsm"), Format::Gpg),
            "ssh" => {
                let default_key_command = text("gpg.ssh.defaultkeycommand").map(str::to_owned);
                (
                    text("gpg.ssh.program").unwrap_or("ssh-keygen"),
                    Format::Ssh { default_key_command },
                )
            }
            other => {
                return Err(HistoryError::Config(format!(
                    "gpg.format is `{other}`, not openpgp, x509 or ssh"
                )));
            }
        };
        Ok(Some(Self {
            program: expand_home(program),
            key: text("user.signingkey").map(str::to_owned),
            format,
        }))
    }

    /// The `gpgsig` header, with its line end, for the unsigned `commit`.
    pub(super) fn header(&self, commit: &[u8], committer: &[u8]) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().map_err(HistoryError::io(&std::env::temp_dir()))?;
        let payload = folder.path().join("commit");
        fs::write(&payload, commit).map_err(HistoryError::io(&payload))?;
        let signature = match &self.format {
            Format::Gpg => self.with_gpg(&payload, committer)?,
            Format::Ssh { default_key_command } => {
                self.with_ssh(&payload, default_key_command.as_deref())?
            }
        };
        if signature.trim().is_empty() {
            return Err(HistoryError::Signing(format!(
                "{} gave no signature",
                inline(self.program.display())
            )));
        }
        Ok(signature
            .lines()
            .fold("gpgsig".to_owned(), |header, line| header + " " + line + "\n")
            .into_bytes())
    }

    fn with_gpg(&self, payload: &Path, committer: &[u8]) -> Result<String> {
        let committer = String::from_utf8_lossy(committer);
        let mut gpg = Command::new(&self.program);
        gpg.args(["--status-fd=2", "-bsau", self.key.as_deref().unwrap_or(&committer)]);
        let output = run(gpg.stdin(File::open(payload).map_err(HistoryError::io(payload))?))?;
        // git trusts this status line, and not the exit code alone.
        if !String::from_utf8_lossy(&output.stderr)
            .lines()
            .any(|line| line.starts_with("[GNUPG:] SIG_CREATED "))
        {
            return Err(HistoryError::Signing(format!(
                "{} reported no signature",
                inline(self.program.display())
            )));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn with_ssh(&self, payload: &Path, default_key_command: Option<&str>) -> Result<String> {
        let key = match (&self.key, default_key_command) {
            (Some(key), _) => key.clone(),
            (None, Some(command)) => default_ssh_key(command)?,
            (None, None) => {
                return Err(HistoryError::Signing(
                    "set user.signingKey or gpg.ssh.defaultKeyCommand".to_owned(),
                ));
            }
        };
        let mut keygen = Command::new(&self.program);
        keygen.args(["-Y", "sign", "-n", "git", "-f"]);
        if let Some(public_key) = literal_ssh_key(&key) {
            let file = payload.with_extension("pub");
            fs::write(&file, public_key).map_err(HistoryError::io(&file))?;
            // The private half is in the agent.
            keygen.arg(file).arg("-U");
        } else {
            keygen.arg(expand_home(&key));
        }
        run(keygen.arg(payload))?;
        let signature = payload.with_extension("sig");
        fs::read_to_string(&signature).map_err(HistoryError::io(&signature))
    }
}

fn literal_ssh_key(key: &str) -> Option<&str> {
    key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(key))
}

/// git splits the command into words, without a shell, and takes the first line that it prints.
fn default_ssh_key(command: &str) -> Result<String> {
    let failed = |problem| HistoryError::Signing(format!("gpg.ssh.defaultKeyCommand {problem}"));
    let words = shlex::split(command).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or_else(|| failed("is not a command"))?;
    let output = run(Command::new(program).args(arguments))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let key = printed.lines().next().filter(|line| literal_ssh_key(line).is_some());
    key.map(str::to_owned).ok_or_else(|| failed("printed no key"))
}

fn run(command: &mut Command) -> Result<Output> {
    let problem = match command.output() {
        Ok(output) if output.status.success() => return Ok(output),
        Ok(output) => complaint(&output),
        Err(error) => error.to_string(),
    };
    Err(HistoryError::Signing(format!("{}: {problem}", inline(command.get_program().display()))))
}
