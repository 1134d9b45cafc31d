//! Runs `stackwright-sim` in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Shell(TempDir);

impl Shell {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stackwright-sim"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    /// The exit code, and standard output followed by standard error.
    pub(crate) fn run(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    pub(crate) fn json(&self, line: &str) -> (i32, Value) {
        let output = self.command(line).arg("--json").output().unwrap();
        (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
    }

    /// Writes the `push-loop` counterexample to `push-loop.json`, and returns its text.
    pub(crate) fn push_loop(&self) -> String {
        assert_eq!(self.run("check --flaw push-loop --out .").0, 1);
        fs::read_to_string(self.path("push-loop.json")).unwrap()
    }
}
