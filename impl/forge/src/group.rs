//! A process group that dies with its owner, however the owner dies.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Waits for the end of its input, which comes when the owner is killed, then kills the group. It
/// ignores the signals that a check may send to its own group.
const GUARD: &str = "trap '' HUP INT QUIT TERM TSTP TTIN TTOU; read -r _; kill -s KILL 0";

const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// How a program ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exit {
    Finished(ExitStatus),
    TimedOut,
    /// Nobody wants its result any more.
    Abandoned,
}

impl Exit {
    /// POSIX has a shell exit with 127 for a program that is missing, and 126 for one it cannot run.
    pub(crate) fn found_no_program(self) -> bool {
        matches!(self, Self::Finished(status) if matches!(status.code(), Some(126 | 127)))
    }
}

pub(crate) struct Group<'a> {
    guard: Child,
    abandoned: &'a AtomicBool,
}

impl<'a> Group<'a> {
    /// The guard shares `lock`, so that it is held for as long as the group can do harm.
    pub(crate) fn start(
        mut shell: Command,
        lock: &File,
        abandoned: &'a AtomicBool,
    ) -> io::Result<Self> {
        shell.args(["-c", GUARD]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(lock.try_clone()?).stderr(Stdio::null());
        Ok(Self { guard: shell.spawn()?, abandoned })
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Relaxed)
    }

    fn id(&self) -> i32 {
        self.guard.id().cast_signed()
    }

    pub(crate) fn run(&self, program: &mut Command, timeout: Duration) -> io::Result<Exit> {
        let mut child = program.process_group(self.id()).spawn()?;
        let start = Instant::now();
        let exit = loop {
            if let Some(status) = child.try_wait()? {
                return Ok(Exit::Finished(status));
            } else if self.is_abandoned() {
                break Exit::Abandoned;
            } else if start.elapsed() >= timeout {
                break Exit::TimedOut;
            }
            std::thread::sleep((start.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        };
        child.kill()?;
        child.wait()?;
        Ok(exit)
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer. The guard has not been waited for, so its id cannot
        // have been given to another group.
        unsafe { libc::killpg(self.id(), libc::SIGKILL) };
        let _killed = self.guard.wait();
    }
}
