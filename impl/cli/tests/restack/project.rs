//! A repository to try the binary on, away from the user's configuration.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_stackwright");

pub(crate) const RESTACK: &str = "restack main a b c";

pub(crate) struct Project {
    sandbox: Rc<TempDir>,
    pub(crate) path: PathBuf,
    /// Dates git's commits, a second apart.
    clock: Rc<Cell<u64>>,
}

pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    sandbox: PathBuf,
}

impl Project {
    /// A folder that does not exist yet, in a sandbox of its own.
    pub(crate) fn nowhere() -> Self {
        Self::inside(tempfile::tempdir().unwrap())
    }

    /// The same in memory, where the system has such a folder, so that syncing costs nothing.
    #[cfg(target_os = "linux")]
    pub(crate) fn in_memory() -> Self {
        Self::inside(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap())
    }

    fn inside(sandbox: TempDir) -> Self {
        let sandbox = Rc::new(sandbox);
        let path = sandbox.path().canonicalize().unwrap().join("repo");
        let config =
            "[user]\nname = Tester\nemail = tester@example.com\n[maintenance]\nauto = false\n";
        fs::write(path.with_file_name(".gitconfig"), config).unwrap();
        Self { sandbox, path, clock: Rc::new(Cell::new(1_700_000_000)) }
    }

    /// A repository with one commit, on `main`.
    pub(crate) fn init(flags: &str) -> Self {
        Self::nowhere().with_main(flags)
    }

    pub(crate) fn with_main(self, flags: &str) -> Self {
        self.beside("").git(&format!("init -q --template= -b main {flags} repo"));
        self.commit("base.txt", "base");
        self
    }

    /// `a`, `b` and `c`, each with a file of its name, on a `main` that has moved on and is
    /// checked out.
    pub(crate) fn stack() -> Self {
        Self::init("").with_stack()
    }

    pub(crate) fn with_stack(self) -> Self {
        for layer in ["a", "b", "c"] {
            self.git(&format!("switch -qc {layer}"));
            self.commit(&format!("{layer}.txt"), layer);
        }
        self.commit_on("main", "main.txt", "main");
        self
    }

    /// Another folder of the same sandbox.
    pub(crate) fn beside(&self, name: &str) -> Self {
        let (sandbox, clock) = (self.sandbox.clone(), self.clock.clone());
        Self { sandbox, path: self.root().join(name), clock }
    }

    fn root(&self) -> PathBuf {
        self.sandbox.path().canonicalize().unwrap()
    }

    pub(crate) fn clone_as(&self, name: &str, flags: &str) -> Self {
        let source = self.path.display();
        self.beside("").git(&format!("clone -q --template= {flags} 'file://{source}' {name}"));
        self.beside(name)
    }

    /// Pushes every branch to a new bare `origin`, and gives that.
    pub(crate) fn publish(&self) -> Self {
        self.beside("").git("init -q --template= --bare -b main origin.git");
        self.git("remote add origin ../origin.git");
        self.git("push -qu origin --all");
        self.beside("origin.git")
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap();
        let own = Path::new(BINARY).parent().unwrap().to_owned();
        let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&inherited)));
        let date = format!("{} +0100", self.clock.replace(self.clock.get() + 1));
        let mut command = Command::new(program);
        command.current_dir(&self.path).env_clear().env("PATH", path.unwrap());
        command.env("HOME", self.root()).env("GIT_CEILING_DIRECTORIES", self.root());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true");
        command.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
        command
    }

    pub(crate) fn finish(&self, command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Run { code: output.status.code().unwrap_or(-1), stdout, stderr, sandbox: self.root() }
    }

    pub(crate) fn stackwright(&self, words: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(shlex::split(words).unwrap());
        command
    }

    pub(crate) fn run(&self, words: &str) -> Run {
        self.finish(&mut self.stackwright(words))
    }

    /// Runs with `--json`, and expects this exit code.
    #[track_caller]
    pub(crate) fn json(&self, words: &str, code: i32) -> Value {
        let run = self.run(&format!("{words} --json")).exits(code);
        assert_eq!(run.stderr, "");
        serde_json::from_str(&run.stdout).unwrap()
    }

    pub(crate) fn sh(&self, script: &str) -> Run {
        self.finish(self.command("sh").args(["-ec", script]))
    }

    #[track_caller]
    pub(crate) fn git(&self, words: &str) -> String {
        let run = self.finish(self.command("git").args(shlex::split(words).unwrap()));
        run.exits(0).stdout.trim_end().to_owned()
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path.join(file)).unwrap()
    }

    pub(crate) fn script(&self, file: &str, body: &str) {
        self.write(file, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path.join(file), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Commits a file of one line, with the line as the subject.
    pub(crate) fn commit(&self, file: &str, line: &str) {
        self.write(file, format!("{line}\n"));
        self.git("add -A");
        self.git(&format!("commit -qm '{line}'"));
    }

    pub(crate) fn commit_on(&self, branch: &str, file: &str, line: &str) {
        self.git(&format!("switch -q {branch}"));
        self.commit(file, line);
    }

    pub(crate) fn amend(&self, branch: &str, file: &str, line: &str) {
        self.git(&format!("switch -q {branch}"));
        self.write(file, format!("{line}\n"));
        self.git("commit -qa --amend --no-edit");
    }

    pub(crate) fn tip(&self, branch: &str) -> String {
        self.git(&format!("rev-parse {branch}"))
    }

    /// Every branch with its tip.
    pub(crate) fn branches(&self) -> String {
        self.git("for-each-ref '--format=%(refname) %(objectname)' refs/heads")
    }

    /// The subjects in a range, oldest first.
    pub(crate) fn subjects(&self, range: &str) -> String {
        self.git(&format!("log --reverse --format=%s {range}")).replace('\n', ", ")
    }

    /// Asserts that each branch sits on the one before it, and adds these subjects.
    #[track_caller]
    pub(crate) fn assert_stack(&self, trunk: &str, layers: &[(&str, &str)]) {
        let mut beneath = trunk;
        for &(layer, subjects) in layers {
            self.git(&format!("merge-base --is-ancestor {beneath} {layer}"));
            assert_eq!(self.subjects(&format!("{beneath}..{layer}")), subjects, "in {layer}");
            beneath = layer;
        }
    }

    #[track_caller]
    pub(crate) fn assert_restacked(&self) {
        self.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
    }

    /// Runs a restack that succeeds, and gives what it dropped, as in `a: subject (landed)`.
    #[track_caller]
    pub(crate) fn dropped_by(&self, words: &str) -> Vec<String> {
        dropped(&self.json(words, 0))
    }

    /// Asserts that there is no lock, no draft, and no ref of a job.
    #[track_caller]
    pub(crate) fn assert_tidy(&self) {
        let refs = self.git("for-each-ref '--format=%(refname)'");
        let is_litter = |name: &&str| name.contains("stackwright");
        assert_eq!(Vec::from_iter(refs.lines().filter(is_litter)), [""; 0]);
        let mut left = files(&self.path);
        left.retain(|file| {
            file.extension().is_some_and(|end| end == "lock")
                || file.to_string_lossy().contains("/staging/draft-")
        });
        assert_eq!(left, Vec::<PathBuf>::new());
    }

    /// Runs a command that must stop with this exit code and failure code, and move no branch.
    #[track_caller]
    pub(crate) fn assert_refused(&self, words: &str, exit: i32, code: &str) -> Value {
        let before = self.branches();
        let document = self.json(words, exit);
        assert_eq!(document["failure"]["code"], code, "{document:#}");
        assert_eq!(self.branches(), before);
        document
    }
}

/// The commits that a restack's document names as dropped.
pub(crate) fn dropped(document: &Value) -> Vec<String> {
    let line = |commit: &Value| {
        let text = |key: &str| commit[key].as_str().unwrap();
        format!("{}: {} ({})", text("branch"), text("subject"), text("reason"))
    };
    document["dropped"].as_array().unwrap().iter().map(line).collect()
}

/// Every file below a folder, sorted.
pub(crate) fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

impl Run {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    /// All that a person sees, without the commit ids and paths that differ from run to run.
    pub(crate) fn transcript(&self) -> String {
        let text = format!("{}{}[exit {}]\n", self.stdout, self.stderr, self.code);
        let text = text.replace(self.sandbox.to_str().unwrap(), "[sandbox]");
        let mask = |piece: &str| {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_hexdigit());
            if piece.len() - rest.len() >= 10 { format!("[id]{rest}") } else { piece.to_owned() }
        };
        let text: String =
            text.split_inclusive(|c: char| !c.is_ascii_hexdigit()).map(mask).collect();
        text.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
    }
}
