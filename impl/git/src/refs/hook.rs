//! Finds and runs a repository's hooks, as githooks(5) describes.

use std::ffi::{CString, OsStr, OsString};
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use stackwright_node::inline;

use super::disk::AtPath;
use super::{Location, RefError, program};

/// The hooks of a push, which run in the git directory even if there is a work tree.
const RECEIVING: [&str; 4] = ["pre-receive", "update", "post-receive", "post-update"];

/// The most that is read of what a hook printed, in bytes.
const MAX_OUTPUT: u64 = 64 << 10;

/// A hook that exists and may be run.
#[derive(Clone, Debug)]
pub struct Hook {
    location: Location,
    path: PathBuf,
    folder: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
}

/// How a hook ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookOutcome {
    /// Whether it exited with 0. As for git, one that cannot be started has not passed.
    pub passed: bool,
    /// What it printed, fit for a terminal. For one that failed in silence, how it ended.
    pub words: String,
}

impl Hook {
    pub(super) fn find(location: &Location, name: &str) -> Result<Option<Self>, RefError> {
        let work_tree = location.work_tree().filter(|_| !RECEIVING.contains(&name));
        let folder = work_tree.unwrap_or(location.git_dir()).to_owned();
        let mut path = match location.config()?.text("core.hookspath") {
            None => location.common_dir().join("hooks").into_os_string(),
            // Only git knows its own prefix, and the bytes of a path that is not UTF-8.
            Some(path) if path.starts_with(['~', '%']) || path.contains('\u{fffd}') => {
                printed(location, &["config", "--type=path", "core.hooksPath"])?
            }
            Some(path) => path.into(),
        };
        path.push(format!("/{name}"));
        let path = folder.join(path);
        Ok(is_executable(&path).then(|| Self {
            location: location.clone(),
            path,
            folder,
            variables: Vec::new(),
        }))
    }

    pub(super) fn with_variable(mut self, name: &'static str, value: &Path) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    /// Runs the hook and waits for it, but not for what it leaves running in the background.
    pub fn run(&self, args: &[&str], stdin: &[u8]) -> Result<HookOutcome, RefError> {
        // It may change any file.
        self.location.forget_looks();
        let git_programs = PathBuf::from(printed(&self.location, &["--exec-path"])?);
        self.run_with(&git_programs, args, stdin).at(&std::env::temp_dir())
    }

    fn run_with(&self, programs: &Path, args: &[&str], stdin: &[u8]) -> io::Result<HookOutcome> {
        // A pipe would stay open for as long as a background job lives.
        let (mut input, output) = (tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(stdin)?;
        input.rewind()?;
        let start = |command: &mut Command| {
            self.set_environment(command, programs);
            command.args(args).stdin(input.try_clone()?);
            command.stdout(output.try_clone()?).stderr(output.try_clone()?).status()
        };
        let status = match start(&mut Command::new(&self.path)) {
            // A script without a `#!` line.
            Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
                start(Command::new("/bin/sh").arg(&self.path))
            }
            status => status,
        };
        let mut said = vec![0; output.metadata()?.len().min(MAX_OUTPUT) as usize];
        let length = output.read_at(&mut said, 0)?;
        let said = program::printable(String::from_utf8_lossy(&said[..length]).trim());
        let (passed, words) = match status {
            Ok(status) if status.success() || !said.is_empty() => (status.success(), said),
            Ok(status) => (false, status.to_string()),
            Err(error) => (false, format!("cannot run {}: {error}", inline(self.path.display()))),
        };
        Ok(HookOutcome { passed, words })
    }

    fn set_environment(&self, command: &mut Command, git_programs: &Path) {
        program::forget_repository(command);
        let git_dir = self.location.git_dir();
        if self.folder == git_dir {
            command.env("GIT_DIR", ".");
        } else if self.folder.join(".git") != git_dir || self.location.is_named() {
            command.env("GIT_DIR", git_dir);
        }
        let mut path = git_programs.as_os_str().to_owned();
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        command.env("PATH", path).env("GIT_EXEC_PATH", git_programs).env("GIT_PREFIX", "");
        command.envs(self.variables.iter().cloned()).current_dir(&self.folder);
    }
}

fn printed(location: &Location, args: &[&str]) -> Result<OsString, RefError> {
    let line = program::stdout(location.git(args).env_remove("GIT_CONFIG"))?;
    Ok(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)).to_owned())
}

fn is_executable(path: &Path) -> bool {
    // SAFETY: the pointer is to a string that ends in NUL and outlives the call.
    CString::new(path.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0)
}
