//! A scratch repository, driven by the `git` program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use stackwright_git::refs::LocalRefs;
use stackwright_node::{CommitId, Lease, RefUpdate, Target, Transacted};
use tempfile::TempDir;

/// A bare repository or one work tree of a repository.
pub(crate) struct Repository {
    scratch: Arc<TempDir>,
    pub(crate) path: PathBuf,
}

impl Repository {
    pub(crate) fn init(flags: &[&str]) -> Self {
        let scratch = Arc::new(TempDir::new().unwrap());
        let path = scratch.path().canonicalize().unwrap().join("repo");
        fs::create_dir(&path).unwrap();
        let repository = Self { scratch, path };
        repository.git(&[&["init", "-q", "--template=", "-b", "main"], flags].concat());
        repository.configure("[user]\nname = Ada\nemail = ada@example.com\n[gc]\nauto = 0");
        // The code under test reads the user's configuration, which these must override.
        repository.configure("[core]\nautocrlf = false\nhooksPath = /dev/null");
        repository
    }

    pub(crate) fn bare() -> Self {
        Self::init(&["--bare"])
    }

    /// A repository for each ref storage that the installed git has.
    pub(crate) fn of_each_storage(flags: &[&str]) -> Vec<Self> {
        let files = Self::init(flags);
        let has_reftable =
            files.try_git(&["init", "-h"]).stdout.windows(10).any(|w| w == b"ref-format");
        let reftable =
            has_reftable.then(|| Self::init(&[flags, &["--ref-format=reftable"]].concat()));
        [files].into_iter().chain(reftable).collect()
    }

    pub(crate) fn git_dir(&self) -> PathBuf {
        let dot_git = self.path.join(".git");
        if dot_git.is_dir() { dot_git } else { self.path.clone() }
    }

    pub(crate) fn configure(&self, text: &str) {
        let path = self.git_dir().join("config");
        fs::write(&path, fs::read_to_string(&path).unwrap() + text + "\n").unwrap();
    }

    /// A path beside the repository.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    pub(crate) fn add_work_tree(&self, branch: &str) -> Self {
        let path = self.beside(&format!("{branch} tree"));
        self.git(&["worktree", "add", "-q", path.to_str().unwrap(), branch]);
        Self { scratch: self.scratch.clone(), path }
    }

    pub(crate) fn write(&self, name: &str, content: &str) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub(crate) fn content(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap()
    }

    pub(crate) fn hook(&self, name: &str, script: &str) {
        let (hooks, text) = (self.git_dir().join("hooks"), format!("#!/bin/sh\n{script}\n"));
        fs::create_dir_all(&hooks).unwrap();
        // Written by another process: a script that a forked thread still has open cannot be run.
        let write = r#"printf %s "$1" > "$0" && chmod +x "$0""#;
        let mut shell = Command::new("sh");
        assert!(
            shell.args(["-c", write]).arg(hooks.join(name)).arg(text).status().unwrap().success()
        );
        self.configure(&format!("[core]\nhooksPath = {}", hooks.display()));
    }

    /// Commits everything in the work tree, ignored files included.
    pub(crate) fn commit_all(&self) -> CommitId {
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "-q", "-m", "work"]);
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    pub(crate) fn status(&self) -> String {
        self.git(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=all"])
    }

    pub(crate) fn try_git(&self, args: &[&str]) -> Output {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.env("HOME", self.scratch.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        git.current_dir(&self.path).args(args).output().unwrap()
    }

    /// The output of a command that must succeed without a warning about refs.
    #[track_caller]
    pub(crate) fn git(&self, args: &[&str]) -> String {
        let output = self.try_git(args);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !errors.contains("broken"), "git {args:?}: {errors}");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Distinct commits that no ref points at.
    pub(crate) fn commits<const N: usize>(&self) -> [CommitId; N] {
        let tree = self.git(&["mktree"]);
        let commit = |n| self.git(&["commit-tree", "-m", &format!("{n}"), &tree]);
        std::array::from_fn(|n| commit(n).parse().unwrap())
    }

    pub(crate) fn set(&self, name: &str, id: CommitId) {
        self.git(&["update-ref", name, &id.to_string()]);
    }

    /// Every ref, as plain git sees them.
    pub(crate) fn seen(&self) -> Vec<(String, CommitId)> {
        let listing = self.git(&["for-each-ref", "--format=%(refname) %(objectname)"]);
        let pairs = listing.lines().map(|line| line.split_once(' ').unwrap());
        pairs.map(|(name, id)| (name.to_owned(), id.parse().unwrap())).collect()
    }

    pub(crate) fn refs(&self) -> LocalRefs {
        LocalRefs::open(&self.path).unwrap()
    }

    /// Locks and staged files.
    pub(crate) fn litter(&self) -> Vec<PathBuf> {
        let is_litter = |file: &PathBuf| {
            file.extension().is_some_and(|end| end == "lock")
                || file.components().any(|part| part.as_os_str() == "staging")
        };
        files_below(&self.git_dir()).into_iter().filter(is_litter).collect()
    }
}

/// Sorted.
pub(crate) fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_below(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}

pub(crate) fn update(name: &str, lease: Lease, target: Target) -> RefUpdate {
    RefUpdate { name: name.to_owned(), lease, target }
}

pub(crate) fn moving(name: &str, old: CommitId, new: CommitId) -> RefUpdate {
    update(name, Lease::At(old), Target::Set(new))
}

pub(crate) fn creating(name: &str, new: CommitId) -> RefUpdate {
    update(name, Lease::Absent, Target::Set(new))
}

pub(crate) fn named(refs: &[(&str, CommitId)]) -> Vec<(String, CommitId)> {
    refs.iter().map(|(name, id)| ((*name).to_owned(), *id)).collect()
}

#[track_caller]
pub(crate) fn refusal(outcome: Transacted) -> String {
    match outcome {
        Transacted::Refused(why) => why,
        Transacted::Applied | Transacted::Stale(_) => panic!("not refused: {outcome:?}"),
    }
}
