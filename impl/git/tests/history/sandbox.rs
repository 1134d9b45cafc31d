//! A repository worked on with the git program, as its user would.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use stackwright_git::history::{Conflict, History, HistoryError, Layer, Trunk};
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::CommitId;
use tempfile::TempDir;

pub(crate) const NOW: i64 = 1_800_000_000;

/// Overrides whatever the user running the tests has configured.
const CONFIG: &str = "[user]\nname = Committer\nemail = committer@example.com\n[commit]\ngpgSign = false\n\
    [core]\nattributesFile = /dev/null\n[merge]\nrenames = true\ndirectoryRenames = conflict\ndefault = text\n\
    renameLimit = 7000\n[maintenance]\nauto = false\n";

pub(crate) struct Sandbox {
    folder: TempDir,
    clock: Cell<i64>,
}

/// Twenty distinct lines, with the given ones replaced.
pub(crate) fn lines(edits: &[(usize, &str)]) -> String {
    let line = |n| {
        edits.iter().find(|edit| edit.0 == n).map_or(format!("line {n}"), |edit| edit.1.to_owned())
    };
    (0..20).map(|n| line(n) + "\n").collect()
}

impl Sandbox {
    /// A repository whose `main` has one commit, which adds [`lines`] as `file`.
    pub(crate) fn new() -> Self {
        let sandbox = Self::from("init -b main");
        sandbox.commit("root", "file", &lines(&[]));
        sandbox
    }

    /// The repository that an `init` or `clone` command makes.
    pub(crate) fn from(command: &str) -> Self {
        let sandbox =
            Self { folder: tempfile::tempdir().unwrap(), clock: Cell::new(1_700_000_000) };
        sandbox.git(&format!("{command} --template= ."));
        sandbox.write(
            ".git/config",
            fs::read_to_string(sandbox.path(".git/config")).unwrap() + CONFIG,
        );
        sandbox
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn run<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Output {
        let date = format!("{} +0530", self.clock.replace(self.clock.get() + 1));
        let mut git = Command::new("git");
        git.current_dir(self.folder.path())
            .args(arguments)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        git.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", "true"),
            ("GIT_COMMITTER_DATE", &date),
        ]);
        git.envs([
            ("GIT_AUTHOR_NAME", "Åuthor"),
            ("GIT_AUTHOR_EMAIL", "author@example.com"),
            ("GIT_AUTHOR_DATE", &date),
        ]);
        git.output().unwrap()
    }

    /// Runs commands, which are separated by semicolons and must succeed. Returns the last output.
    pub(crate) fn git(&self, commands: &str) -> String {
        let run = |_, command: &str| {
            let output = self.run(command.split_whitespace());
            assert!(output.status.success(), "git {command}: {output:?}");
            String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
        };
        commands.split(';').fold(String::new(), run)
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn commit(&self, subject: &str, path: &str, content: &str) {
        self.write(path, content);
        self.git(&format!("add -A; commit -m {subject}"));
    }

    pub(crate) fn id(&self, revision: &str) -> CommitId {
        self.git(&format!("rev-parse {revision}")).parse().unwrap()
    }

    pub(crate) fn show(&self, commit: CommitId, path: &str) -> String {
        self.git(&format!("show {commit}:{path}")) + "\n"
    }

    /// The subjects of the commits above `main`, oldest first.
    pub(crate) fn subjects(&self, tip: CommitId) -> String {
        self.git(&format!("log --reverse --topo-order --format=%s main..{tip}")).replace('\n', " ")
    }

    pub(crate) fn history(&self) -> History {
        History::open(&self.path(".git")).unwrap()
    }

    pub(crate) fn try_restack(
        &self,
        branches: &str,
    ) -> Result<Result<Vec<CommitId>, Conflict>, HistoryError> {
        let refs = LocalRefs::open(self.path("")).unwrap();
        let layer = |branch| Layer {
            tip: self.id(branch),
            reflog: refs.reflog(&format!("refs/heads/{branch}")).unwrap(),
        };
        self.history().restack(
            &Trunk::at(self.id("main")),
            &branches.split(' ').map(layer).collect::<Vec<_>>(),
            NOW,
        )
    }

    pub(crate) fn restack(&self, branches: &str) -> Vec<CommitId> {
        self.try_restack(branches).unwrap().unwrap()
    }

    pub(crate) fn conflict(&self, branches: &str) -> Conflict {
        self.try_restack(branches).unwrap().unwrap_err()
    }

    pub(crate) fn forget_reflogs(&self) {
        fs::remove_dir_all(self.path(".git/logs")).unwrap();
    }

    /// Adds branches `a` and `b`, each with a commit and a file of its name, and moves `main` on.
    pub(crate) fn with_stack(self) -> Self {
        for branch in ["a", "b"] {
            self.git(&format!("switch -c {branch}"));
            self.commit(branch, &format!("{branch}.txt"), &format!("{branch}\n"));
        }
        self.git("switch main");
        self.commit("trunk", "trunk.txt", "trunk\n");
        self
    }

    /// Checks that restacking `a` gives the tree that `git rebase` does, or that both conflict.
    /// Returns whether they were clean.
    pub(crate) fn agrees_with_rebase(&self) -> bool {
        let ours =
            self.try_restack("a").unwrap().map(|tips| self.id(&format!("{}^{{tree}}", tips[0])));
        let rebase = self.run(["rebase", "main", "a"]);
        let theirs = rebase.status.success().then(|| self.id("HEAD^{tree}"));
        assert_eq!(ours.as_ref().ok(), theirs.as_ref(), "{ours:?} {rebase:?}");
        ours.is_ok()
    }
}
