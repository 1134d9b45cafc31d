//! Runs a command with all its threads and descendants stopping before each change to a file.

mod calls;
mod ptrace;
mod tree;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use self::ptrace::{Event, Task};
use self::tree::Tree;
use crate::Error;
use crate::run::{self, Ending, Observer, Order, Run, Switch};

pub(crate) const IS_SUPPORTED: bool = true;

/// No process of the command is left when this returns.
pub(crate) fn trace(
    mut command: Command,
    limit: Duration,
    stops_reads: bool,
    switch: &Switch,
    observe: Observer,
) -> Result<Run, Error> {
    let reader = run::capture(&mut command).map_err(Error::Trace)?;
    let filter = calls::filter(stops_reads);
    // SAFETY: `submit` makes only system calls, which are allowed between fork and exec.
    unsafe { command.pre_exec(move || ptrace::submit(&filter)) };

    let tree = &Arc::new(Tree::default());
    let victim = Arc::clone(tree);
    let _armed = switch.arm(move || victim.kill(Ending::Killed));
    thread::scope(|scope| {
        let output = scope.spawn(|| run::tail(reader));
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
                match calls::started_program(task).map(|it| observe(&it)) {
                    Some(Err(error)) => stop(Some(error)),
                    Some(Ok(_)) | None => task.resume(0),
                }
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
