//! Runs one command of the simulator, as the code is and then with each mutant.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wait_timeout::ChildExt;

/// A mutant has hung once it has taken this many times as long as the code as it is, plus `GRACE`.
const PATIENCE: u32 = 5;
const GRACE: Duration = Duration::from_secs(5);

/// How a command shows that something is wrong. A digest that differs is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    Violation,
    DivergedOrInconclusive,
    Crash,
    TimeOut,
}

/// A command that passes on the code as it is.
pub struct Baseline<'a> {
    simulator: &'a Path,
    arguments: &'a str,
    folder: &'a Path,
    pub took: Duration,
    reached: BTreeSet<String>,
}

impl<'a> Baseline<'a> {
    /// Runs the command with no mutant. Whatever it and its mutants write goes to `folder`.
    pub fn measure(simulator: &'a Path, arguments: &'a str, folder: &'a Path) -> Result<Self> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir_all(folder)?;
        let log = folder.join("reached");
        fs::write(&log, "")?;
        let mut baseline =
            Self { simulator, arguments, folder, took: Duration::ZERO, reached: BTreeSet::new() };
        let start = Instant::now();
        let output = baseline.command().env("MUTANTS_REACHED", &log).output()?;
        baseline.took = start.elapsed();
        ensure!(
            output.status.success(),
            "`{arguments}` fails with no mutant:\n{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
        baseline.reached = fs::read_to_string(log)?.lines().map(String::from).collect();
        Ok(baseline)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.simulator);
        command.args(self.arguments.split_whitespace()).args(["--threads", "1"]);
        command.current_dir(self.folder).env("TMPDIR", self.folder).env_remove("MUTANT");
        command
    }

    /// Whether the condition ever had the other value. If not, the mutant would run the same way.
    pub fn reaches(&self, switch: &str) -> bool {
        self.reached.contains(switch)
    }

    pub fn notices(&self, switch: &str) -> Result<Option<Notice>> {
        let mut command = self.command();
        command.env("MUTANT", switch).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let Some(status) = child.wait_timeout(self.took * PATIENCE + GRACE)? else {
            child.kill()?;
            child.wait()?;
            return Ok(Some(Notice::TimeOut));
        };
        Ok(match status.code() {
            Some(0) => None,
            Some(1) => Some(Notice::Violation),
            Some(3) => Some(Notice::DivergedOrInconclusive),
            _ => Some(Notice::Crash),
        })
    }
}
