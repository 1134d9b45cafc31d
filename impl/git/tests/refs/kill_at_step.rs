//! Kills a command with SIGKILL just before its Nth change to the file system.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Killed,
    /// It ended by itself before that step, with this exit code.
    Exited(i32),
}

/// Steps count from 0, across the command's threads and children, which all die together. A child
/// that leaves the process group is not supported.
pub(crate) fn kill_at_step(command: &mut Command, step: usize) -> Ending {
    kill_at_step_counting(command, step, |_| true)
}

/// The same, but a write to an open file is a step only if the file's path `counts`.
pub(crate) fn kill_at_step_counting(
    command: &mut Command,
    step: usize,
    counts: fn(&Path) -> bool,
) -> Ending {
    // SAFETY: `ptrace` is a bare system call, which is allowed between fork and exec.
    unsafe { command.process_group(0).pre_exec(|| Ok(ptrace::traceme()?)) };
    let root = Pid::from_raw(command.spawn().unwrap().id().cast_signed());
    waitpid(root, None).unwrap();
    let children =
        Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    let stops = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC;
    ptrace::setoptions(root, children | stops | Options::PTRACE_O_EXITKILL).unwrap();
    ptrace::syscall(root, None).unwrap();

    let (mut steps, mut ending, mut started) = (0, Ending::Killed, BTreeSet::from([root]));
    while let Ok(status) = waitpid(Pid::from_raw(-root.as_raw()), Some(WaitPidFlag::__WALL)) {
        // Resuming fails only for a process that has just been killed.
        let _ = match status {
            WaitStatus::PtraceSyscall(pid) if is_entering_a_change(pid, counts) => {
                steps += 1;
                if steps > step {
                    killpg(root, Signal::SIGKILL)
                } else {
                    ptrace::syscall(pid, None)
                }
            }
            WaitStatus::PtraceSyscall(pid) | WaitStatus::PtraceEvent(pid, ..) => {
                ptrace::syscall(pid, None)
            }
            WaitStatus::Stopped(pid, Signal::SIGSTOP) if started.insert(pid) => {
                ptrace::syscall(pid, None)
            }
            WaitStatus::Stopped(pid, signal) => ptrace::syscall(pid, signal),
            WaitStatus::Exited(pid, code) if pid == root => {
                ending = Ending::Exited(code);
                Ok(())
            }
            WaitStatus::Signaled(pid, signal, _) if pid == root && steps <= step => {
                panic!("the command died of {signal}")
            }
            _ => Ok(()),
        };
    }
    ending
}

fn is_entering_a_change(pid: Pid, counts: fn(&Path) -> bool) -> bool {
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
    if info.op != libc::PTRACE_SYSCALL_INFO_ENTRY {
        return false;
    }
    // SAFETY: `op` says which member of the union is filled in.
    let (number, args) = unsafe { (info.u.entry.nr.cast_signed(), info.u.entry.args) };
    let creates = |flags: u64| flags & (libc::O_CREAT | libc::O_TRUNC) as u64 != 0;
    let is_file = |fd: u64| {
        let link = PathBuf::from(format!("/proc/{pid}/fd/{fd}"));
        link.is_file() && link.read_link().is_ok_and(|path| counts(&path))
    };
    match number {
        libc::SYS_openat => creates(args[2]),
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwrite64 => is_file(args[0]),
        libc::SYS_ftruncate | libc::SYS_fchmod | libc::SYS_fchmodat => true,
        libc::SYS_linkat | libc::SYS_symlinkat | libc::SYS_mkdirat => true,
        libc::SYS_unlinkat | libc::SYS_renameat | libc::SYS_renameat2 => true,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => creates(args[1]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link | libc::SYS_symlink | libc::SYS_mkdir | libc::SYS_chmod => true,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink | libc::SYS_rmdir | libc::SYS_rename | libc::SYS_creat => true,
        _ => false,
    }
}
