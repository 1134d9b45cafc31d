//! The kernel's tracing interface.
//!
//! Signals stay plain numbers here, because a traced program may use real-time ones.

use std::fmt;
use std::io;
use std::process::Child;

use libc::{c_int, c_long, c_ulong};

/// A process or a thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Task(libc::pid_t);

#[derive(Clone, Copy)]
pub(super) enum Event {
    /// With its wait status.
    Ended(c_int),
    Signal(c_int),
    Spawned,
    Exec,
    /// The seccomp filter has stopped a call before it had any effect.
    CallBegins,
    /// Reported only after [`Task::finish_call`].
    CallEnded,
}

/// Linux's `ptrace_syscall_info`, as it is filled in at a seccomp stop.
#[repr(C)]
#[derive(Default)]
pub(super) struct Call {
    _header: [u64; 3],
    pub(super) number: c_long,
    pub(super) arguments: [u64; 6],
}

/// Makes the calling process a tracee, in a session of its own so that it has no terminal.
pub(super) fn submit(filter: &[libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let (on, unused): (c_ulong, c_ulong) = (1, 0);
    // SAFETY: the only pointer is to `program`, which outlives the call that copies it.
    unsafe {
        checked(libc::setsid().into())?;
        checked(libc::ptrace(libc::PTRACE_TRACEME, 0, unused, unused))?;
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused).into())?;
        let mode = c_ulong::from(libc::SECCOMP_MODE_FILTER);
        checked(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program).into())
    }
}

/// The next event among this thread's tracees, or `None` when none is left.
pub(super) fn wait() -> Option<(Task, Event)> {
    let mut status = 0;
    let task = loop {
        // SAFETY: `status` is valid for writing.
        match unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            -1 => return None,
            id => break Task(id),
        }
    };
    let event = match (libc::WIFSTOPPED(status), status >> 16, libc::WSTOPSIG(status)) {
        (false, ..) => Event::Ended(status),
        (true, libc::PTRACE_EVENT_SECCOMP, _) => Event::CallBegins,
        (true, libc::PTRACE_EVENT_EXEC, _) => Event::Exec,
        (true, 0, signal) if signal == libc::SIGTRAP | 0x80 => Event::CallEnded,
        (true, 0, signal) => Event::Signal(signal),
        (true, ..) => Event::Spawned,
    };
    Some((task, event))
}

impl Task {
    pub(super) fn follow_descendants(self) -> io::Result<()> {
        let options = libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK
            | libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_TRACESECCOMP
            | libc::PTRACE_O_TRACESYSGOOD
            | libc::PTRACE_O_EXITKILL;
        // SAFETY: this request takes no pointer.
        checked(unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, self.0, 0usize, options as usize) })
    }

    /// Resuming fails only for a task that has been killed, whose end `wait` then reports.
    pub(super) fn resume(self, signal: c_int) {
        // SAFETY: this request takes no pointer.
        unsafe { libc::ptrace(libc::PTRACE_CONT, self.0, 0usize, signal as usize) };
    }

    pub(super) fn finish_call(self) {
        // SAFETY: this request takes no pointer.
        unsafe { libc::ptrace(libc::PTRACE_SYSCALL, self.0, 0usize, 0usize) };
    }

    pub(super) fn kill(self) {
        // SAFETY: no pointer. The id is still this task's, since it has not been waited for.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
    }

    /// At an exec, the id that the task had before.
    pub(super) fn former_id(self) -> Option<Self> {
        let mut id: c_ulong = 0;
        // SAFETY: the kernel writes one `c_ulong`.
        let result = unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, self.0, 0usize, &raw mut id) };
        checked(result).ok().map(|()| Self(id as libc::pid_t))
    }

    /// `None` if the task has been killed since it stopped.
    pub(super) fn call(self) -> io::Result<Option<Call>> {
        const GET_SYSCALL_INFO: u16 = 0x420e;
        let (mut call, size) = (Call::default(), size_of::<Call>());
        // SAFETY: the kernel writes at most `size` bytes, and any bytes are a valid `Call`.
        match checked(unsafe { libc::ptrace(GET_SYSCALL_INFO.into(), self.0, size, &raw mut call) })
        {
            Ok(()) => Ok(Some(call)),
            Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    /// Reads the task's memory, stopping short at the first page that is not mapped.
    pub(super) fn read(self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let iov_len = buffer.len();
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len };
        // SAFETY: `local` is `buffer`, and the kernel checks `remote`.
        let read = unsafe { libc::process_vm_readv(self.0, &local, 1, &remote, 1, 0) };
        read.try_into().ok()
    }
}

impl From<&Child> for Task {
    fn from(child: &Child) -> Self {
        Self(child.id().cast_signed())
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn checked(result: c_long) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
