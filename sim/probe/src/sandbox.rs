//! Throw-away copies of the repository, in which commands run.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use tempfile::TempDir;

use crate::case::Fault;
use crate::config::NO_BACKGROUND_WORK;
use crate::director::{Director, Tally};
use crate::files::{self, Treatment};
use crate::git::{self, Git};
use crate::history::History;
use crate::original::Original;
use crate::pushing::{self, Lookout};
use crate::queue::{BASE, Check, Set};
use crate::remote::{self, ORIGIN, Server};
use crate::run::{Order, Run};
use crate::{Error, Probe, Source, sample, session, tracer};

/// Committer dates are set this many seconds ahead, which tells them from readings of the clock.
const DATES_AHEAD: u64 = 3600;

/// Runs in one copy get different committer dates. Within one second a re-run would otherwise
/// rebuild the very same commits, and pass or fail by luck.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    Setup,
    First,
    Recovery,
    Rerun,
}

/// The copy that all others are made from. No command runs in it.
pub(crate) struct Template<'a> {
    pub(crate) probe: &'a Probe,
    /// A queue's changes.
    pub(crate) set: Option<&'static Set>,
    is_traced: bool,
    _scratch: TempDir,
    /// The scratch directory as the kernel names it.
    root: PathBuf,
    is_bare: bool,
    protected: Vec<PathBuf>,
    seconds: u64,
}

impl<'a> Template<'a> {
    pub(crate) fn new(
        probe: &'a Probe,
        set: Option<&'static Set>,
        is_traced: bool,
    ) -> Result<Self, Error> {
        let scratch = TempDir::with_prefix("stackwright-probe-");
        let scratch = scratch.map_err(Error::at(&std::env::temp_dir()))?;
        let root = scratch.path().canonicalize().map_err(Error::at(scratch.path()))?;
        let (repository, mut protected) = (root.join("template/repo"), Vec::new());
        files::make_directory(&repository)?;
        match &probe.source {
            Source::Layers(layers) => sample::build(&repository, &sample::stack(*layers))?,
            Source::Repository(path) => {
                let original = Original::find(path)?;
                original.copy_to(&repository)?;
                protected = original.directories()?;
            }
            Source::Changes => {
                sample::build(&repository, &set.map(Set::stream).unwrap_or_default())?;
                Check::install(&root.join("template"))?;
            }
        }
        for (key, value) in NO_BACKGROUND_WORK {
            Git::in_copy(&repository).text(&["config", "--replace-all", key, value])?;
        }
        files::make_directory(&root.join("template/tmp"))?;
        let is_bare = !repository.join(".git").exists();
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + DATES_AHEAD;
        let template =
            Self { probe, set, is_traced, _scratch: scratch, root, is_bare, protected, seconds };
        if probe.remote {
            remote::create_origin(&repository, &template.git_dir(&repository))?;
        }
        Ok(template)
    }

    /// A fresh copy in which the set-up command has run.
    pub(crate) fn sandbox(&self) -> Result<Sandbox<'_>, Error> {
        let directory =
            TempDir::with_prefix_in("copy-", &self.root).map_err(Error::at(&self.root))?;
        let template = self.root.join("template");
        let work_tree = template.join("repo");
        let objects = self.git_dir(&work_tree).join("objects");
        files::copy(&template, directory.path(), &|path| {
            // A program that has just been written cannot be run while any child of ours has it open.
            let is_fixed =
                |part: &OsStr| ["objects", "check", "refusals"].iter().any(|it| part == *it);
            let is_ours =
                || path.strip_prefix(&template).is_ok_and(|it| it.iter().take(2).any(is_fixed));
            if path.starts_with(&objects) || (!path.starts_with(&work_tree) && is_ours()) {
                Treatment::Share
            } else {
                Treatment::Copy
            }
        })?;
        let (repository, origin) = (directory.path().join("repo"), directory.path().join(ORIGIN));
        let sandbox = Sandbox {
            template: self,
            server: self.probe.remote.then(|| Server::new(origin.clone())).transpose()?,
            check: self.set.map(|_| Check::new(directory.path())).transpose()?,
            git_dir: self.git_dir(&repository),
            judged: if self.probe.remote { origin } else { repository.clone() },
            repository,
            directory,
        };
        if let Some(server) = &sandbox.server {
            server.introduce(&sandbox.git_dir)?;
        }
        if !self.is_bare {
            // The index remembers inodes and times, so every copied file would look edited.
            sandbox.git().text(&["update-index", "-q", "--unmerged", "--refresh"])?;
        }
        if let Some(setup) = &self.probe.setup {
            let director = Director::new(&sandbox, Fault::Alone, Vec::new())?;
            let (run, _) = sandbox.run_script(setup, Turn::Setup, &director)?;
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

    fn git_dir(&self, repository: &Path) -> PathBuf {
        if self.is_bare { repository.to_owned() } else { repository.join(".git") }
    }

    fn protects(&self, path: &Path) -> bool {
        !path.starts_with(&self.root) && self.protected.iter().any(|up| path.starts_with(up))
    }
}

pub(crate) struct Sandbox<'a> {
    pub(crate) template: &'a Template<'a>,
    directory: TempDir,
    repository: PathBuf,
    git_dir: PathBuf,
    /// The repository whose branches are judged.
    judged: PathBuf,
    server: Option<Server>,
    check: Option<Check>,
}

impl Sandbox<'_> {
    /// It holds the copy, its remotes and its temporary files.
    pub(crate) fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.server.is_some()
    }

    pub(crate) fn judged(&self) -> Git<'_> {
        Git::in_copy(&self.judged)
    }

    /// One that starts now.
    pub(crate) fn history(&self) -> Result<History, Error> {
        let is_local_queue = self.check.is_some() && !self.is_remote();
        let reflog = is_local_queue.then(|| self.git_dir.join("logs/refs/heads").join(BASE));
        History::new(self.judged(), reflog)
    }

    /// Runs the probed command.
    pub(crate) fn run(&self, turn: Turn, director: &Director) -> Result<(Run, Tally), Error> {
        self.run_words(&self.template.probe.command, turn, director)
    }

    pub(crate) fn run_script(
        &self,
        script: &OsStr,
        turn: Turn,
        director: &Director,
    ) -> Result<(Run, Tally), Error> {
        self.run_words(&["sh".into(), "-c".into(), script.to_owned()], turn, director)
    }

    fn git(&self) -> Git<'_> {
        Git::in_copy(&self.repository)
    }

    fn run_words(
        &self,
        words: &[OsString],
        turn: Turn,
        director: &Director,
    ) -> Result<(Run, Tally), Error> {
        let command = self.command(words, turn)?;
        let launch = || match self.template.is_traced {
            true => self.trace(command, director),
            false => self.run_untraced(command, director),
        };
        let checked = || match &self.check {
            Some(check) => check.during(director, launch),
            None => launch(),
        };
        let run = match &self.server {
            Some(server) => server.during(director, checked),
            None => checked(),
        }?;
        // Each copy has another path and address, and the same finding should read the same.
        let mut output = run.output.replace(&format!("{}/", self.repository.display()), "");
        if let Some(server) = &self.server {
            output = output.replace(&server.url(), "origin");
        }
        Ok((Run { output, ..run }, director.finish()?))
    }

    fn command(&self, words: &[OsString], turn: Turn) -> Result<Command, Error> {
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
        if self.is_remote() {
            command.env("GIT_ALLOW_PROTOCOL", "file:git").env_remove("GIT_PROXY_COMMAND");
        }
        if let Some((set, check)) = self.template.set.zip(self.check.as_ref()) {
            command.env("PROBE_BRANCHES", set.branches().join(" "));
            command.env("PROBE_CHECK", check.program());
        }
        Ok(command)
    }

    fn trace(&self, command: Command, director: &Director) -> Result<Run, Error> {
        let (limit, reads) = (self.template.probe.timeout, !director.watched.is_empty());
        let mut lookout = Lookout::new(&self.repository, &self.git_dir);
        let run = tracer::trace(command, limit, reads, &director.switch, &mut |change| {
            if let Some(path) = change.paths().find(|path| self.template.protects(path)) {
                return Err(Error::TouchesOriginal(path.clone()));
            }
            if self.is_remote() {
                return Ok(Order::Proceed);
            }
            lookout.see(change)?;
            let step = change.as_step(&self.git_dir).filter(|step| self.counts(step));
            director.change(change, step)
        })?;
        if lookout.has_seen_a_push() {
            director.note_a_push_elsewhere();
        }
        Ok(run)
    }

    fn run_untraced(&self, command: Command, director: &Director) -> Result<Run, Error> {
        let limit = self.template.probe.timeout;
        let run = session::run(command, self.directory.path(), limit, &director.switch)?;
        // Untraced, a push cannot be seen, so any remote may have had one.
        if !self.is_remote() && !pushing::remotes(self.git())?.is_empty() {
            director.note_a_push_elsewhere();
        }
        Ok(run)
    }

    /// A queue is struck only where it changes its base or a head, and not as it builds commits.
    fn counts(&self, step: &str) -> bool {
        self.template.set.is_none_or(|set| {
            let branch =
                step.split_once(" refs/heads/").map(|(_, it)| it.trim_end_matches(".lock"));
            let is_release = step.starts_with("remove ") && step.ends_with(".lock");
            step == "replace packed-refs"
                || !is_release
                    && branch.is_some_and(|it| it == BASE || set.branches().contains(&it))
        })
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
