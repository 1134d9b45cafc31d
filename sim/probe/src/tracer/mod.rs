//! Runs a command with all its threads and descendants stopping before each change to a file.

mod calls;
mod ptrace;
mod tree;

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use self::ptrace::{Event, Task};
use self::tree::Tree;
use crate::Error;
use crate::sandbox::{Ending, Observer, Order, Run};

pub(crate) const IS_SUPPORTED: bool = true;

/// How much of the end of the command's output is kept.
const OUTPUT_BYTES: usize = 2048;

/// No process of the command is left when this returns.
pub(crate) fn trace(
    mut command: Command,
    limit: Duration,
    observe: Observer,
) -> Result<Run, Error> {
    let (reader, writer) = io::pipe().map_err(Error::Trace)?;
    command.stdin(Stdio::null()).stderr(writer.try_clone().map_err(Error::Trace)?).stdout(writer);
    let filter = calls::filter();
    // SAFETY: `submit` makes only system calls, which are allowed between fork and exec.
    unsafe { command.pre_exec(move || ptrace::submit(&filter)) };

    let tree = &Tree::default();
    thread::scope(|scope| {
        let output = scope.spawn(|| tail(reader));
        scope.spawn(|| tree.enforce(limit));
        // Waiting for any child of a fresh thread can take no child from the rest of the program.
        let ending = scope.spawn(move || follow(command, tree, observe)).join();
        tree.close();
        let ending = ending.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(Run { ending, output: output.join().unwrap_or_default() })
    })
}

fn follow(mut command: Command, tree: &Tree, observe: Observer) -> Result<Ending, Error> {
    let root = Task::from(&command.spawn().map_err(Error::Trace)?);
    // It holds the pipe open.
    drop(command);
    let (mut status, mut failure) = (None, None);
    let mut stop = |error: Option<Error>| {
        failure = failure.take().or(error);
        tree.kill(Ending::Killed);
    };
    while let Some((task, event)) = ptrace::wait() {
        if let Event::Ended(raw) = event {
            tree.forget(task);
            if task == root {
                status = Some(ExitStatus::from_raw(raw));
                tree.start_lingering();
            }
            continue;
        }
        // A task that is born during a kill is met here, and dies.
        let Some(is_new) = tree.admit(task) else { continue };
        match event {
            // The stop at the first exec, or the one that each descendant is born with.
            Event::Signal(_) if is_new && task == root => match task.follow_descendants() {
                Ok(()) => task.resume(0),
                Err(cause) => stop(Some(Error::Trace(cause))),
            },
            Event::Signal(libc::SIGSTOP) if is_new => task.resume(0),
            Event::Signal(signal) => task.resume(signal),
            Event::Exec => {
                // A thread that execs takes over the id of its process, and its own never ends.
                task.former_id()
                    .filter(|&old| old != task)
                    .into_iter()
                    .for_each(|old| tree.forget(old));
                task.resume(0);
            }
            Event::CallBegins => {
                let change = calls::pending_change(task).map_err(Error::Trace);
                match change.and_then(|change| change.map_or(Ok(Order::Proceed), |it| observe(&it)))
                {
                    Ok(Order::Proceed) => task.resume(0),
                    Ok(Order::KillAfter) => task.finish_call(),
                    // The kernel skips the call of a task that is killed at this stop.
                    Ok(Order::KillBefore) => stop(None),
                    Err(error) => stop(Some(error)),
                }
            }
            Event::CallEnded => stop(None),
            Event::Spawned | Event::Ended(_) => task.resume(0),
        }
    }
    let ending = tree.ending().or(status.map(Ending::Exited));
    failure.map_or(ending.ok_or_else(|| Error::Trace(io::ErrorKind::NotFound.into())), Err)
}

fn tail(mut reader: io::PipeReader) -> String {
    let mut kept = Vec::new();
    while let Ok(1..) = reader.by_ref().take(1 << 16).read_to_end(&mut kept) {
        kept.drain(..kept.len().saturating_sub(OUTPUT_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
