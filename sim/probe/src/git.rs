//! Runs the `git` program for the probe's own purposes.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Error;

/// Variables that would lead git away from the current directory, as they do inside a hook.
const LOCATING_VARIABLES: [&str; 12] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

pub(crate) const NAME: &str = "Stackwright probe";
pub(crate) const EMAIL: &str = "probe@example.invalid";

/// A command for which git means the repository at `directory`, and no host on the network.
pub(crate) fn command_in(directory: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env("GIT_ALLOW_PROTOCOL", "file");
    for variable in LOCATING_VARIABLES {
        command.env_remove(variable);
    }
    command
}

#[derive(Clone, Copy)]
pub(crate) struct Git<'a> {
    directory: &'a Path,
    git_dir: Option<&'a Path>,
    more_objects: Option<&'a Path>,
    reads_user_config: bool,
}

impl<'a> Git<'a> {
    pub(crate) fn in_copy(directory: &'a Path) -> Self {
        Self { directory, git_dir: None, more_objects: None, reads_user_config: false }
    }

    /// The user's settings say which files are ignored, and which repositories are trusted.
    pub(crate) fn in_original(directory: &'a Path) -> Self {
        Self { reads_user_config: true, ..Self::in_copy(directory) }
    }

    /// Takes only the work tree from the directory.
    pub(crate) fn with_git_dir(self, git_dir: &'a Path) -> Self {
        Self { git_dir: Some(git_dir), ..self }
    }

    /// Reads the objects in this directory too.
    pub(crate) fn with_objects(self, objects: &'a Path) -> Self {
        Self { more_objects: Some(objects), ..self }
    }

    pub(crate) fn text(self, arguments: &[&str]) -> Result<String, Error> {
        self.feed(arguments, "")?.or_fail(arguments).map(|bytes| text_of(&bytes))
    }

    pub(crate) fn bytes(self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.feed(arguments, "")?.or_fail(arguments)
    }

    pub(crate) fn path(self, arguments: &[&str]) -> Result<PathBuf, Error> {
        let line = self.bytes(arguments)?;
        let path =
            self.directory.join(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)));
        path.canonicalize().map_err(Error::at(&path))
    }

    pub(crate) fn text_from(self, arguments: &[&str], input: &str) -> Result<String, Error> {
        self.feed(arguments, input)?.or_fail(arguments).map(|bytes| text_of(&bytes))
    }

    pub(crate) fn command(self) -> Command {
        let mut command = command_in(self.directory, "git");
        // Hooks would run untraced, where nothing keeps them from the original.
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
        command.args(["-c", "core.fsync=none"]).env("LC_ALL", "C");
        command.env("GIT_COMMITTER_NAME", NAME).env("GIT_COMMITTER_EMAIL", EMAIL);
        if let Some(git_dir) = self.git_dir {
            command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", ".");
        }
        if let Some(objects) = self.more_objects {
            command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
        }
        if !self.reads_user_config {
            command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        }
        command
    }

    /// For questions to which git's refusal is an answer. `Err` means that git did not run.
    pub(crate) fn feed(self, arguments: &[&str], input: &str) -> Result<Answer, Error> {
        let mut command = self.command();
        command.args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = command.spawn().and_then(|mut child| {
            let stdin = child.stdin.take();
            std::thread::scope(|scope| {
                if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
                    // If git stops reading, its exit status says why.
                    scope.spawn(move || stdin.write_all(input.as_bytes()));
                }
                child.wait_with_output()
            })
        });
        let output = output.map_err(|cause| failure(arguments, cause.to_string()))?;
        Ok(match output.status.code() {
            Some(0) => Answer::Done(output.stdout),
            Some(_) => Answer::Refused(text_of(&output.stderr)),
            None => return Err(failure(arguments, output.status.to_string())),
        })
    }
}

pub(crate) enum Answer {
    Done(Vec<u8>),
    Refused(String),
}

impl Answer {
    pub(crate) fn or_fail(self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        match self {
            Self::Done(output) => Ok(output),
            Self::Refused(reason) => Err(failure(arguments, reason)),
        }
    }

    pub(crate) fn text(self) -> Option<String> {
        match self {
            Self::Done(output) => Some(text_of(&output)),
            Self::Refused(_) => None,
        }
    }
}

fn failure(arguments: &[&str], reason: String) -> Error {
    Error::Git { arguments: arguments.join(" "), reason }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned()
}
