//! Kills a command with SIGKILL just before its Nth change to the file system.

use std::path::Path;
use std::process::Command;

use nix::libc;
use nix::unistd::Pid;

use crate::system_calls::{Call, follow, open_file};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Killed,
    /// It ended by itself before that step, with this exit code.
    Exited(i32),
}

/// Steps count from 0, across the command's threads and children, which all die together.
pub(crate) fn kill_at_step(command: &mut Command, step: usize) -> Ending {
    kill_at_step_counting(command, step, |_| true)
}

/// The same, but a write to an open file is a step only if the file's path `counts`.
pub(crate) fn kill_at_step_counting(
    command: &mut Command,
    step: usize,
    counts: fn(&Path) -> bool,
) -> Ending {
    let mut steps = 0;
    let exit = follow(command, |pid, call| {
        let is_step = call.is_some_and(|call| is_a_change(pid, call, counts));
        steps += usize::from(is_step);
        is_step && steps > step
    });
    exit.map_or(Ending::Killed, Ending::Exited)
}

fn is_a_change(pid: Pid, (number, args): Call, counts: fn(&Path) -> bool) -> bool {
    let creates = |flags: u64| flags & (libc::O_CREAT | libc::O_TRUNC) as u64 != 0;
    let is_file = |fd: u64| {
        let link = open_file(pid, fd);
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
