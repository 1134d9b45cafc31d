//! A scratch repository, and the programs that work on it.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Fails on a tree that holds a file named `bad…`, and records each commit that passes.
pub(crate) const CHECK: &str =
    r#"echo >> "$OUT/runs"; ! ls bad* && git rev-parse HEAD >> "$OUT/passed""#;

/// Enough for a real forge on a machine that is busy with other tests.
const PATIENCE: Duration = Duration::from_secs(300);

/// The repository is in `repo`. Checks find the folder above it in `$OUT`.
pub(crate) struct Project {
    root: tempfile::TempDir,
    pub(crate) first: String,
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprint!("{}", self.read("service.log"));
        }
    }
}

/// A process that is killed when the test ends, however it ends.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _already_gone = self.0.kill();
        self.0.wait().unwrap();
    }
}

impl Running {
    /// Sends SIGTERM, and gives the exit code.
    pub(crate) fn terminate(&mut self) -> Option<i32> {
        let kill = format!("kill -s TERM {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.0.wait().unwrap().code()
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Project {
    /// `main` is checked out, and has one commit.
    pub(crate) fn new() -> Self {
        let mut project = Self { root: tempfile::tempdir().unwrap(), first: String::new() };
        fs::create_dir(project.path("repo")).unwrap();
        project.sh("git init -q -b main && git config user.name Test \
             && git config user.email test@example.com && git config gc.auto 0 \
             && echo start > readme && git add . && git commit -qm start");
        project.first = project.tip("main");
        project
    }

    /// With these branches queued. Each adds a file of its own name.
    pub(crate) fn queued(branches: &[&str]) -> Self {
        let project = Self::new();
        project.branches(branches);
        project.expect(0, &[&["queue", "add"], branches].concat());
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.root.path()).env("OUT", self.root.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.path("repo")).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let output = self.program("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// Makes branches from `main`. Each adds a file of its own name.
    pub(crate) fn branches(&self, branches: &[impl AsRef<str>]) {
        let commits: Vec<_> =
            branches.iter().map(|name| (name.as_ref(), "main", name.as_ref(), "new")).collect();
        self.commits(&commits);
    }

    /// For each `(branch, parent, file, content)`, commits the file on the parent branch's tip.
    pub(crate) fn commits(&self, commits: &[(&str, &str, &str, &str)]) {
        let (mut stream, mut made) = (String::new(), BTreeSet::new());
        for (branch, parent, file, content) in commits {
            let from = match (made.contains(parent), parent == branch) {
                (true, true) => String::new(),
                (true, false) => format!("from refs/heads/{parent}\n"),
                (false, _) => format!("from refs/heads/{parent}^0\n"),
            };
            made.insert(branch);
            write!(
                stream,
                "commit refs/heads/{branch}\ncommitter Test <test@example.com> 1700000000 +0000\n\
                 data <<END\nwrite {file}\nEND\n{from}M 644 inline {file}\ndata <<END\n{content}\nEND\n"
            )
            .unwrap();
        }
        fs::write(self.path("stream"), stream).unwrap();
        self.sh("git fast-import --quiet --force < ../stream");
    }

    pub(crate) fn tip(&self, branch: &str) -> String {
        self.sh(&format!("git rev-parse refs/heads/{branch}"))
    }

    /// The files on `main`.
    pub(crate) fn files(&self) -> String {
        self.sh("git ls-tree -r --name-only main").replace('\n', " ")
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_stackwright"));
        command.args(arguments);
        command
    }

    pub(crate) fn spawn(&self, arguments: &[&str]) -> Running {
        Running(self.command(arguments).stdout(Stdio::null()).spawn().unwrap())
    }

    /// Runs a command with `--json`, and demands this exit code.
    #[track_caller]
    pub(crate) fn expect(&self, code: i32, arguments: &[&str]) -> Value {
        let output = self.command(arguments).arg("--json").output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments:?}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn drain(&self, code: i32, check: &str) -> Value {
        self.expect(code, &["queue", "run", "--until-empty", "--check", check])
    }

    pub(crate) fn entries(&self) -> Vec<Value> {
        self.expect(0, &["queue", "list"]).as_array().unwrap().clone()
    }

    /// Every entry as `branch:state`.
    pub(crate) fn states(&self) -> String {
        let state = |entry: &Value| format!("{}:{}", text(&entry["branch"]), text(&entry["state"]));
        self.entries().iter().map(state).collect::<Vec<_>>().join(" ")
    }

    /// Each tip that `main` has had since the first passed [`CHECK`].
    #[track_caller]
    pub(crate) fn assert_every_tip_was_tested(&self) {
        let passed = self.read("passed");
        let tips = self.sh("git reflog show --format=%H main");
        assert_eq!(tips.lines().next(), Some(self.tip("main").as_str()));
        for tip in tips.lines().filter(|tip| *tip != self.first) {
            assert!(passed.contains(tip), "main was at {tip}, which never passed");
        }
    }

    /// No lock, private ref or staging branch is left, and the work tree matches its branch.
    #[track_caller]
    pub(crate) fn assert_tidy(&self) {
        assert_eq!(self.sh("git for-each-ref refs/stackwright refs/heads/mq"), "");
        assert_eq!(self.sh("find .git -name '*.lock'"), "");
        assert_eq!(self.sh("git status --porcelain"), "");
        self.sh("git fsck --no-dangling");
    }
}

#[track_caller]
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
