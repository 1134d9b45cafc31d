//! Follows a command's system calls, across its threads and children.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// A system call that a thread is about to make: its number and its arguments.
pub(crate) type Call = (i64, [u64; 6]);

/// Gives the exit code, unless `kills` says to kill them all. It is asked as each call begins, and
/// with `None` as it returns. A child that leaves the process group is not supported.
pub(crate) fn follow(
    command: &mut Command,
    mut kills: impl FnMut(Pid, Option<Call>) -> bool,
) -> Option<i32> {
    // SAFETY: `ptrace` is a bare system call, which is allowed between fork and exec.
    unsafe { command.process_group(0).pre_exec(|| Ok(ptrace::traceme()?)) };
    let root = Pid::from_raw(command.spawn().unwrap().id().cast_signed());
    waitpid(root, None).unwrap();
    let children =
        Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    let stops = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC;
    ptrace::setoptions(root, children | stops | Options::PTRACE_O_EXITKILL).unwrap();
    ptrace::syscall(root, None).unwrap();

    let (mut is_killed, mut exit, mut started) = (false, None, BTreeSet::from([root]));
    while let Ok(status) = waitpid(Pid::from_raw(-root.as_raw()), Some(WaitPidFlag::__WALL)) {
        // Resuming fails only for a process that has just been killed.
        let _ = match status {
            WaitStatus::PtraceSyscall(pid) if kills(pid, beginning(pid)) => {
                is_killed = true;
                killpg(root, Signal::SIGKILL)
            }
            WaitStatus::PtraceSyscall(pid) | WaitStatus::PtraceEvent(pid, ..) => {
                ptrace::syscall(pid, None)
            }
            WaitStatus::Stopped(pid, Signal::SIGSTOP) if started.insert(pid) => {
                ptrace::syscall(pid, None)
            }
            WaitStatus::Stopped(pid, signal) => ptrace::syscall(pid, signal),
            WaitStatus::Exited(pid, code) if pid == root => {
                exit = Some(code);
                Ok(())
            }
            WaitStatus::Signaled(pid, signal, _) if pid == root && !is_killed => {
                panic!("the command died of {signal}")
            }
            _ => Ok(()),
        };
    }
    exit
}

fn beginning(pid: Pid) -> Option<Call> {
    // SAFETY: the structure is plain integers, and the kernel writes at most its size.
    let info = unsafe {
        let mut info: libc::ptrace_syscall_info = std::mem::zeroed();
        libc::ptrace(
            libc::PTRACE_GET_SYSCALL_INFO,
            pid.as_raw(),
            size_of_val(&info),
            &raw mut info,
        );
        info
    };
    // SAFETY: `op` says which member of the union is filled in.
    (info.op == libc::PTRACE_SYSCALL_INFO_ENTRY)
        .then(|| unsafe { (info.u.entry.nr.cast_signed(), info.u.entry.args) })
}

/// The link to what a thread has open under this descriptor.
pub(crate) fn open_file(pid: Pid, descriptor: u64) -> PathBuf {
    format!("/proc/{pid}/fd/{descriptor}").into()
}
