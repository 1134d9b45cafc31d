//! A scratch repository.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use stackwright_contract::store::sample;
use stackwright_forge::LocalForge;
use stackwright_git::refs::Location;
use stackwright_node::{Check, Checking, CommitId, JobSpec};

/// A forge, and a job for it to judge.
pub(crate) struct Judge {
    pub(crate) forge: LocalForge,
    pub(crate) job: JobSpec,
}

pub(crate) struct Repository(tempfile::TempDir);

impl Repository {
    pub(crate) fn new() -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        fs::create_dir(repository.path("work")).unwrap();
        repository.git("init -q -b main");
        repository
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        let output =
            git.args(arguments.split(' ')).current_dir(self.path("work")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub(crate) fn commit(&self, file: &str, content: &str) -> CommitId {
        fs::write(self.path("work").join(file), content).unwrap();
        self.git("add -A");
        self.git("commit -qm change");
        self.git("rev-parse HEAD").parse().unwrap()
    }

    pub(crate) fn location(&self) -> Location {
        Location::discover(self.path("work")).unwrap()
    }

    pub(crate) fn forge(&self) -> LocalForge {
        LocalForge::new(&self.location())
            .caching_in(self.path("cache"))
            .hiding(["CARGO_PKG_LICENSE".into()])
    }

    /// In the command, `$OUT` is a folder that the test can read.
    pub(crate) fn job(&self, command: &str, timeout: Duration) -> JobSpec {
        let command = format!("OUT='{}'; {command}", self.0.path().display());
        let check = Check { command, timeout, hidden: vec!["CARGO_PKG_NAME".into()] };
        JobSpec { check: Some(Checking::Command(check)), ..sample::spec(&["main", "a"]) }
    }

    pub(crate) fn judge(&self, command: &str, timeout: Duration) -> Judge {
        Judge { forge: self.forge(), job: self.job(command, timeout) }
    }

    pub(crate) fn lines(&self, name: &str) -> usize {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().count()
    }
}
