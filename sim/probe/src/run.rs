//! One run of a command, whether or not it is traced.

use std::fmt;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Error;
use crate::step::Change;

/// How long background processes may run on after the command itself has ended.
pub(crate) const LINGER: Duration = Duration::from_secs(5);

/// How much of the end of the command's output is kept.
const OUTPUT_BYTES: usize = 2048;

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

/// Lets any thread kill the command that is running, with all of its processes.
#[derive(Default)]
pub(crate) struct Switch(Mutex<Option<Box<dyn Fn() + Send>>>);

/// While this lives, the switch kills.
pub(crate) struct Armed<'a>(&'a Switch);

impl Switch {
    pub(crate) fn arm(&self, kill: impl Fn() + Send + 'static) -> Armed<'_> {
        *lock(&self.0) = Some(Box::new(kill));
        Armed(self)
    }

    /// When this returns, no process of the command will take another step.
    pub(crate) fn pull(&self) {
        lock(&self.0).iter().for_each(|kill| kill());
    }
}

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0) = None;
    }
}

/// A thread that panics takes the probe with it, so poison tells nothing new.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the command no input, and returns its output. The pipe stays open until it is dropped.
pub(crate) fn capture(command: &mut Command) -> io::Result<io::PipeReader> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stderr(writer.try_clone()?).stdout(writer);
    Ok(reader)
}

pub(crate) fn tail(mut reader: io::PipeReader) -> String {
    let mut kept = Vec::new();
    while let Ok(1..) = reader.by_ref().take(1 << 16).read_to_end(&mut kept) {
        kept.drain(..kept.len().saturating_sub(OUTPUT_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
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
