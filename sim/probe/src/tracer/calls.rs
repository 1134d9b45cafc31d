//! The system calls that change files, and what each one's arguments mean.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{c_int, c_long, sock_filter};

use self::Name::{At, Descriptor, Plain};
use super::ptrace::Task;
use crate::step::Change;

/// Which arguments name a file.
#[derive(Clone, Copy)]
enum Name {
    Plain(usize),
    /// A directory's descriptor, with a path in the next argument.
    At(usize),
    Descriptor(usize),
}

#[derive(Clone, Copy)]
enum Meaning {
    /// With the argument that holds the flags.
    Open(Name, usize),
    /// `openat2`, whose flags are in memory.
    OpenHow,
    #[cfg(target_arch = "x86_64")]
    Creat,
    Write(Name),
    Remove(Name),
    /// With the argument that holds the flags, if one does.
    Rename(Name, Name, Option<usize>),
    Link(Option<Name>, Name),
    Other(Name),
}

const CALLS: &[(c_long, Meaning)] = &[
    (libc::SYS_openat, Meaning::Open(At(0), 2)),
    (libc::SYS_openat2, Meaning::OpenHow),
    (libc::SYS_write, Meaning::Write(Descriptor(0))),
    (libc::SYS_writev, Meaning::Write(Descriptor(0))),
    (libc::SYS_pwrite64, Meaning::Write(Descriptor(0))),
    (libc::SYS_pwritev, Meaning::Write(Descriptor(0))),
    (libc::SYS_pwritev2, Meaning::Write(Descriptor(0))),
    (SYS_SENDFILE, Meaning::Write(Descriptor(0))),
    (libc::SYS_splice, Meaning::Write(Descriptor(2))),
    (libc::SYS_copy_file_range, Meaning::Write(Descriptor(2))),
    (libc::SYS_ftruncate, Meaning::Write(Descriptor(0))),
    (libc::SYS_truncate, Meaning::Write(Plain(0))),
    (libc::SYS_unlinkat, Meaning::Remove(At(0))),
    (SYS_RENAMEAT, Meaning::Rename(At(0), At(2), None)),
    (libc::SYS_renameat2, Meaning::Rename(At(0), At(2), Some(4))),
    (libc::SYS_linkat, Meaning::Link(Some(At(0)), At(2))),
    (libc::SYS_symlinkat, Meaning::Link(None, At(1))),
    (libc::SYS_mkdirat, Meaning::Other(At(0))),
    (libc::SYS_mknodat, Meaning::Other(At(0))),
    (libc::SYS_fchmodat, Meaning::Other(At(0))),
    (libc::SYS_fchownat, Meaning::Other(At(0))),
    (libc::SYS_utimensat, Meaning::Other(At(0))),
];

/// The forms without a directory, which newer architectures never had.
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Meaning)] = &[
    (libc::SYS_open, Meaning::Open(Plain(0), 1)),
    (libc::SYS_creat, Meaning::Creat),
    (libc::SYS_unlink, Meaning::Remove(Plain(0))),
    (libc::SYS_rmdir, Meaning::Remove(Plain(0))),
    (libc::SYS_rename, Meaning::Rename(Plain(0), Plain(1), None)),
    (libc::SYS_link, Meaning::Link(Some(Plain(0)), Plain(1))),
    (libc::SYS_symlink, Meaning::Link(None, Plain(1))),
    (libc::SYS_mkdir, Meaning::Other(Plain(0))),
    (libc::SYS_chmod, Meaning::Other(Plain(0))),
    (libc::SYS_chown, Meaning::Other(Plain(0))),
];
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, Meaning)] = &[];

// The `libc` crate does not name these on every AArch64 target.
const IS_X86: bool = cfg!(target_arch = "x86_64");
const SYS_SENDFILE: c_long = if IS_X86 { 40 } else { 71 };
const SYS_RENAMEAT: c_long = if IS_X86 { 264 } else { 38 };
const AUDIT_ARCH: u32 = if IS_X86 { 0xc000_003e } else { 0xc000_00b7 };

const WRITING: c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// A seccomp program that stops only these calls, so that the rest run at full speed.
pub(super) fn filter(stops_reads: bool) -> Vec<sock_filter> {
    let op = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let unless_equal_skip = |value, skip| op(libc::BPF_JMP | libc::BPF_JEQ, value, 0, skip);
    let allow = op(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    let stop = op(libc::BPF_RET, libc::SECCOMP_RET_TRACE, 0, 0);

    // Offsets are those of `seccomp_data`: the number, the architecture, and arguments from 16.
    let mut program =
        vec![load(4), op(libc::BPF_JMP | libc::BPF_JEQ, AUDIT_ARCH, 1, 0), allow, load(0)];
    for &(number, meaning) in CALLS.iter().chain(OLDER_CALLS) {
        if let (Meaning::Open(_, flags), false) = (meaning, stops_reads) {
            let if_writing = op(libc::BPF_JMP | libc::BPF_JSET, WRITING as u32, 0, 1);
            let flags = load(16 + 8 * flags as u32);
            program.extend([unless_equal_skip(number as u32, 4), flags, if_writing, stop, allow]);
        } else {
            program.extend([unless_equal_skip(number as u32, 1), stop]);
        }
    }
    program.push(allow);
    program
}

/// What the stopped task is about to do. `None` if it names no file that could be changed.
pub(super) fn pending_change(task: Task) -> io::Result<Option<Change>> {
    Ok(task.call()?.and_then(|call| {
        let (_, meaning) = CALLS.iter().chain(OLDER_CALLS).find(|(it, _)| *it == call.number)?;
        Arguments { task, values: call.arguments }.change(*meaning)
    }))
}

/// The program that the stopped task has just become.
pub(super) fn started_program(task: Task) -> Option<Change> {
    let line = std::fs::read(format!("/proc/{task}/cmdline")).ok()?;
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
    let words = words.map(|word| OsStr::from_bytes(word).to_owned()).collect();
    Some(Change::Start { words, directory: format!("/proc/{task}/cwd").into() })
}

struct Arguments {
    task: Task,
    values: [u64; 6],
}

impl Arguments {
    fn change(&self, meaning: Meaning) -> Option<Change> {
        match meaning {
            Meaning::Open(name, flags) => self.open(name, self.values[flags] as c_int),
            Meaning::OpenHow => {
                let mut flags = [0; 8];
                self.task.read(self.values[2], &mut flags)?;
                self.open(At(0), u64::from_ne_bytes(flags) as c_int)
            }
            #[cfg(target_arch = "x86_64")]
            Meaning::Creat => self.open(Plain(0), libc::O_CREAT | libc::O_TRUNC),
            Meaning::Write(name) => self.target(name).map(Change::Write),
            Meaning::Remove(name) => self.entry(name).map(Change::Remove),
            Meaning::Rename(from, to, flags) => {
                let flags = flags.map_or(0, |index| self.values[index] as u32);
                let overwrites = flags & libc::RENAME_NOREPLACE == 0;
                Some(Change::Rename { from: self.entry(from)?, to: self.entry(to)?, overwrites })
            }
            Meaning::Link(from, to) => {
                let from = from.and_then(|from| self.entry(from));
                Some(Change::Link { from, to: self.entry(to)? })
            }
            Meaning::Other(name) => self.entry(name).map(Change::Other),
        }
    }

    fn open(&self, name: Name, flags: c_int) -> Option<Change> {
        let path = self.target(name)?;
        if flags & WRITING == 0 {
            return Some(Change::Read { path, process: self.task.to_string() });
        }
        let truncates = flags & libc::O_TRUNC != 0 && flags & libc::O_EXCL == 0;
        Some(Change::Open { path, creates: flags & libc::O_CREAT != 0, truncates })
    }

    /// The file that the name leads to, which need not exist yet.
    fn target(&self, name: Name) -> Option<PathBuf> {
        // Linux follows at most this many links.
        const MAX_LINKS: usize = 40;
        let mut path = self.entry(name)?;
        for _ in 0..MAX_LINKS {
            let Ok(target) = path.read_link() else { break };
            path = self.resolve(&path.parent()?.join(target))?;
        }
        Some(path)
    }

    /// The directory entry that the name stands for, even if that is a symbolic link.
    fn entry(&self, name: Name) -> Option<PathBuf> {
        let (directory, path) = match name {
            Descriptor(index) => {
                let file = self.descriptor(self.values[index] as c_int).read_link().ok();
                // Pipes and sockets have names that are not paths.
                return file.filter(|file| file.is_absolute());
            }
            Plain(index) => (libc::AT_FDCWD, self.values[index]),
            At(index) => (self.values[index] as c_int, self.values[index + 1]),
        };
        let mut buffer = [0; libc::PATH_MAX as usize];
        self.task.read(path, &mut buffer)?;
        let path = OsStr::from_bytes(CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes());
        self.resolve(&self.descriptor(directory).join(path))
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        // These names mean something else to the task than they do here.
        let own = [("/proc/self", ""), ("/dev/fd", "fd")].into_iter().find_map(|(alias, below)| {
            let rest = path.strip_prefix(alias).ok()?;
            Some(Path::new(&format!("/proc/{}", self.task)).join(below).join(rest))
        });
        let path = own.as_deref().unwrap_or(path);
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    }

    fn descriptor(&self, number: c_int) -> PathBuf {
        match number {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.task).into(),
            _ => format!("/proc/{}/fd/{number}", self.task).into(),
        }
    }
}
