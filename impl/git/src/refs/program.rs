//! Runs the `git` program.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Output};
use std::time::{Duration, Instant};

use super::RefError;

/// Variables that would point git at another repository. git sets them for hooks and aliases.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// How long git gets to remove its locks once it is told to stop.
const GRACE: Duration = Duration::from_secs(2);

/// The most of git's words that a message repeats, in characters.
const MAX_WORDS: usize = 4000;

pub(super) fn forget_repository(command: &mut Command) {
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
}

/// Overrides settings as `git -c` does, but outside the command line, which anyone can read.
pub(super) fn configure(command: &mut Command, settings: &[(&str, &str)]) {
    let mut list = std::env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
    for (key, value) in settings {
        list += &format!(" '{key}={}'", value.replace('\'', r"'\''"));
    }
    command.env("GIT_CONFIG_PARAMETERS", list.trim());
}

pub(super) fn output(command: &mut Command) -> Result<Output, RefError> {
    command.output().map_err(RefError::GitUnavailable)
}

/// The standard output of a command that must succeed.
pub(super) fn stdout(command: &mut Command) -> Result<Vec<u8>, RefError> {
    let output = output(command)?;
    if output.status.success() { Ok(output.stdout) } else { Err(failure(command, &output)) }
}

pub(super) fn failure(command: &Command, output: &Output) -> RefError {
    let name = command.get_args().next().unwrap_or_default().to_string_lossy().into_owned();
    RefError::Git { command: name, message: words(output) }
}

/// What git said, fit for a terminal: a server or a hook chooses some of it.
pub(super) fn words(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    match lines.collect::<Vec<_>>().join("\n") {
        silence if silence.is_empty() => output.status.to_string(),
        text => printable(&text),
    }
}

pub(super) fn printable(text: &str) -> String {
    stackwright_node::printable(text).chars().take(MAX_WORDS).collect()
}

/// Like `output`, but gives `None` after stopping a command that ran for longer than `limit`.
pub(super) fn output_within(command: &mut Command, limit: Duration) -> io::Result<Option<Output>> {
    // A pipe would stay open for as long as an ssh master or a hook's background job lives.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = wait(&mut child, limit)? else {
        // SAFETY: the call takes no pointer, and the id is our child's until we have waited for it.
        unsafe { libc::kill(child.id().cast_signed(), libc::SIGTERM) };
        if wait(&mut child, GRACE)?.is_none() {
            child.kill()?;
            child.wait()?;
        }
        return Ok(None);
    };
    let content = |mut file: File| {
        let mut content = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut content)).map(|_| content)
    };
    Ok(Some(Output { status, stdout: content(stdout)?, stderr: content(stderr)? }))
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() >= limit {
            return Ok(status);
        }
        let pause = start.elapsed() / 16;
        std::thread::sleep(pause.clamp(Duration::from_micros(250), Duration::from_millis(20)));
    }
}
