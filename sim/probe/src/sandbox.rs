//! Throw-away copies of the repository, in which commands run under the tracer.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::config::NO_BACKGROUND_WORK;
use crate::files::{self, Treatment};
use crate::git::{self, Git};
use crate::original::Original;
use crate::step::Change;
use crate::{Error, Probe, Source, sample, tracer};

/// Committer dates are set this many seconds ahead, which tells them from readings of the clock.
const DATES_AHEAD: u64 = 3600;

/// What the tracer is to do about a change.
pub(crate) enum Order {
    Proceed,
    KillBefore,
    KillAfter,
}

pub(crate) type Observer<'a> = &'a mut (dyn FnMut(&Change) -> Result<Order, Error> + Send);

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Exited(ExitStatus),
    Killed,
    TimedOut(Duration),
}

pub(crate) struct Run {
    pub(crate) ending: Ending,
    /// The end of what it wrote to standard output and standard error.
    pub(crate) output: String,
}

/// Runs in one copy get different committer dates. Within one second a re-run would otherwise
/// rebuild the very same commits, and pass or fail by luck.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    Setup,
    First,
    Rerun,
}

/// The copy that all others are made from. No command runs in it.
pub(crate) struct Template<'a> {
    probe: &'a Probe,
    _scratch: TempDir,
    /// The scratch directory as the kernel names it.
    root: PathBuf,
    is_bare: bool,
    protected: Vec<PathBuf>,
    seconds: u64,
}

impl<'a> Template<'a> {
    pub(crate) fn new(probe: &'a Probe) -> Result<Self, Error> {
        let scratch = TempDir::with_prefix("stackwright-probe-");
        let scratch = scratch.map_err(Error::at(&std::env::temp_dir()))?;
        let root = scratch.path().canonicalize().map_err(Error::at(scratch.path()))?;
        let repository = root.join("template/repo");
        let protected = match &probe.source {
            Source::Layers(layers) => {
                files::make_directory(&repository)?;
                sample::build(&repository, *layers)?;
                Vec::new()
            }
            Source::Repository(path) => {
                let original = Original::find(path)?;
                original.copy_to(&repository)?;
                original.directories()?
            }
        };
        for (key, value) in NO_BACKGROUND_WORK {
            Git::in_copy(&repository).text(&["config", "--replace-all", key, value])?;
        }
        files::make_directory(&root.join("template/tmp"))?;
        let is_bare = !repository.join(".git").exists();
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + DATES_AHEAD;
        Ok(Self { probe, _scratch: scratch, root, is_bare, protected, seconds })
    }

    /// A fresh copy in which the set-up command has run.
    pub(crate) fn sandbox(&self) -> Result<Sandbox<'_>, Error> {
        let directory =
            TempDir::with_prefix_in("copy-", &self.root).map_err(Error::at(&self.root))?;
        let template = self.root.join("template");
        let work_tree = template.join("repo");
        let objects = self.git_dir(&work_tree).join("objects");
        files::copy(&template, directory.path(), &|path| {
            let in_stand_in = || path.ancestors().any(|up| up.ends_with("objects"));
            if path.starts_with(&objects) || (!path.starts_with(&work_tree) && in_stand_in()) {
                Treatment::Share
            } else {
                Treatment::Copy
            }
        })?;
        let sandbox =
            Sandbox { template: self, repository: directory.path().join("repo"), directory };
        if !self.is_bare {
            // The index remembers inodes and times, so every copied file would look edited.
            sandbox.git().text(&["update-index", "-q", "--unmerged", "--refresh"])?;
        }
        if let Some(setup) = &self.probe.setup {
            let command = ["sh".into(), "-c".into(), setup.clone()];
            let run = sandbox.trace(&command, Turn::Setup, &mut |_| Ok(Order::Proceed))?;
            if !run.succeeded() {
                let (ending, output) = (run.ending.to_string(), run.quoted_output());
                return Err(Error::SetupFailed { ending, output });
            }
        }
        Ok(sandbox)
    }

    /// The value of `GIT_COMMITTER_DATE`, in seconds.
    pub(crate) fn date(&self, turn: Turn) -> u64 {
        self.seconds + turn as u64
    }

    pub(crate) fn has_setup(&self) -> bool {
        self.probe.setup.is_some()
    }

    fn git_dir(&self, repository: &Path) -> PathBuf {
        if self.is_bare { repository.to_owned() } else { repository.join(".git") }
    }

    fn protects(&self, path: &Path) -> bool {
        !path.starts_with(&self.root) && self.protected.iter().any(|up| path.starts_with(up))
    }
}

pub(crate) struct Sandbox<'a> {
    template: &'a Template<'a>,
    directory: TempDir,
    repository: PathBuf,
}

impl Sandbox<'_> {
    pub(crate) fn git(&self) -> Git<'_> {
        Git::in_copy(&self.repository)
    }

    /// Runs the probed command. `at_step` is given each step's number and description.
    pub(crate) fn run(
        &self,
        turn: Turn,
        mut at_step: impl FnMut(usize, String) -> Result<Order, Error> + Send,
    ) -> Result<Run, Error> {
        let (git_dir, mut steps) = (self.template.git_dir(&self.repository), 0);
        self.trace(&self.template.probe.command, turn, &mut |change| {
            let Some(step) = change.as_step(&git_dir) else { return Ok(Order::Proceed) };
            steps += 1;
            at_step(steps, step)
        })
    }

    fn trace(&self, words: &[OsString], turn: Turn, observe: Observer) -> Result<Run, Error> {
        let (program, arguments) = words.split_first().ok_or(Error::NoCommand)?;
        // A child whose exec fails could not say so, since its writes wait for the tracer. A shell
        // always starts, and reports a missing program like any other failure.
        let mut command = git::command_in(&self.repository, "/bin/sh");
        command.args(["-c", r#"exec "$@""#, "probe"]).arg(self.locate(program.as_ref()));
        command.args(arguments).env("TMPDIR", self.directory.path().join("tmp"));
        let date = format!("@{} +0000", self.template.date(turn));
        command.env("GIT_COMMITTER_DATE", &date);
        if matches!(turn, Turn::Setup) {
            command.env("GIT_AUTHOR_DATE", &date);
        }
        let run = tracer::trace(command, self.template.probe.timeout, &mut |change| match change
            .paths()
            .find(|path| self.template.protects(path))
        {
            Some(path) => Err(Error::TouchesOriginal(path.clone())),
            None => observe(change),
        })?;
        // Each copy has another path, and the same finding should read the same.
        let output = run.output.replace(&format!("{}/", self.repository.display()), "");
        Ok(Run { output, ..run })
    }

    /// A relative path that the copy lacks is taken from the caller's directory.
    fn locate(&self, program: &Path) -> PathBuf {
        let is_path = program.components().count() > 1;
        match std::path::absolute(program) {
            Ok(path) if is_path && !self.repository.join(program).exists() => path,
            _ => program.to_owned(),
        }
    }
}

impl Run {
    pub(crate) fn succeeded(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }

    /// The output as indented lines, to follow a message.
    pub(crate) fn quoted_output(&self) -> String {
        self.lines().map(|line| format!("\n  | {line}")).collect()
    }

    /// The line most likely to say why it failed.
    pub(crate) fn complaint(&self) -> Option<String> {
        let is_error = |line: &String| {
            ["error", "fatal"].iter().any(|word| line.to_lowercase().starts_with(word))
        };
        self.lines().find(is_error).or_else(|| self.lines().last())
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let lines = self.output.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        lines.map(|line| line.replace(char::is_control, " "))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exited with code {code}"),
                None => write!(f, "died ({status})"),
            },
            Self::Killed => write!(f, "was killed"),
            Self::TimedOut(limit) => write!(f, "did not end within {limit:?}"),
        }
    }
}
