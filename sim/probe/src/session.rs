//! Runs a command untraced, in a session of its own, so that all of its processes can be killed.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use libc::pid_t;

use crate::Error;
use crate::run::{self, Ending, LINGER, Run, Switch, lock};

/// By this variable a process is known that has left the session.
const MARK: &str = "STACKWRIGHT_PROBE_COPY";

const POLL: Duration = Duration::from_millis(20);

struct Session {
    /// Also the id of the session and of its first group.
    leader: AtomicI32,
    /// Held while the leader starts.
    starting: Mutex<()>,
    mark: Vec<u8>,
    was_killed: AtomicBool,
}

/// Kills the command's process group if the probe itself is killed. In a session of its own, the
/// command would otherwise wait for ever for a check's answer.
struct Watchdog {
    child: Child,
    /// It closes when the probe dies.
    _lead: io::PipeWriter,
}

impl Watchdog {
    /// The group's id is to be written to the pipe.
    fn start() -> io::Result<(Self, io::PipeWriter)> {
        let (reader, lead) = io::pipe()?;
        let other_lead = lead.try_clone()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#]);
        command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok((Self { child: command.spawn()?, _lead: lead }, other_lead))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _may_have_ended = self.child.kill();
        let _has_no_result = self.child.wait();
    }
}

/// `copy` is a path that no other command is given. None of its processes is left when this returns.
pub(crate) fn run(
    mut command: Command,
    copy: &Path,
    limit: Duration,
    switch: &Switch,
) -> Result<Run, Error> {
    let reader = run::capture(&mut command).map_err(Error::Spawn)?;
    command.env(MARK, copy);
    let (watchdog, mut lead) = Watchdog::start().map_err(Error::Spawn)?;
    // SAFETY: `setsid`, `getpid` and `write` are allowed between fork and exec, and nothing is
    // allocated. `setsid` fails only for a group's leader.
    unsafe {
        command.pre_exec(move || match libc::setsid() {
            -1 => Err(io::Error::last_os_error()),
            _ => writeln!(lead, "{}", process::id()),
        })
    };
    let session = Arc::new(Session {
        leader: AtomicI32::new(0),
        starting: Mutex::new(()),
        mark: [MARK.as_bytes(), b"=", copy.as_os_str().as_encoded_bytes()].concat(),
        was_killed: AtomicBool::new(false),
    });
    let victim = Arc::clone(&session);
    let armed = switch.arm(move || {
        victim.was_killed.store(true, SeqCst);
        victim.kill();
    });
    let starting = lock(&session.starting);
    let mut child = command.spawn().map_err(Error::Spawn)?;
    session.leader.store(child.id().cast_signed(), SeqCst);
    drop((starting, command));

    // It is not joined, since a process that cannot be found might hold the pipe open.
    let (sender, output) = mpsc::channel();
    thread::spawn(move || sender.send(run::tail(reader)));
    let is_in_time = session.wait(limit);
    let deadline = Instant::now() + LINGER;
    while !session.members().is_empty() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
    session.kill();
    drop((armed, watchdog));
    let status = child.wait().map_err(Error::Spawn)?;
    let ending = match (is_in_time, session.was_killed.load(SeqCst)) {
        (_, true) => Ending::Killed,
        (false, _) => Ending::TimedOut(limit),
        (true, false) => Ending::Exited(status),
    };
    Ok(Run { ending, output: output.recv_timeout(LINGER).unwrap_or_default() })
}

impl Session {
    /// Whether the leader ended by itself in time. It is not reaped, so that its id stays ours.
    fn wait(&self, limit: Duration) -> bool {
        let (leader, (sender, ended)) = (self.leader.load(SeqCst), mpsc::channel::<()>());
        thread::scope(|scope| {
            scope.spawn(move || {
                let (id, options) = (leader.cast_unsigned(), libc::WEXITED | libc::WNOWAIT);
                // SAFETY: any bytes are a valid `siginfo_t`, and the kernel writes only that.
                while unsafe { libc::waitid(libc::P_PID, id, &mut std::mem::zeroed(), options) }
                    != 0
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
                drop(sender);
            });
            let is_late = ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
            if is_late {
                self.kill();
            }
            !is_late
        })
    }

    /// All are stopped first, so that none can tidy up after another.
    fn kill(&self) {
        let _started = lock(&self.starting);
        let (group, mut stopped) = (-self.leader.load(SeqCst), BTreeSet::new());
        if group == 0 {
            return;
        }
        let mut found = vec![group];
        while !found.is_empty() {
            found.iter().for_each(|&id| signal(id, libc::SIGSTOP));
            stopped.extend(found);
            found = self.members().into_iter().filter(|id| !stopped.contains(id)).collect();
        }
        stopped.into_iter().for_each(|id| signal(id, libc::SIGKILL));
    }

    /// Its living processes. Where there is no `/proc`, only the leader's group can be killed.
    fn members(&self) -> Vec<pid_t> {
        let leader = self.leader.load(SeqCst).to_string();
        let belongs = |id: pid_t| {
            let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
            // After the name come the state, the parent, the group and the session.
            let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
            let fields = Vec::from_iter(fields.split_whitespace().take(4));
            let is_marked = || {
                let variables = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
                variables.split(|&byte| byte == 0).any(|it| it == self.mark)
            };
            Some(*fields.first()? != "Z" && (*fields.get(3)? == leader || is_marked()))
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ids.filter(|&id| belongs(id) == Some(true)).collect()
    }
}

fn signal(id: pid_t, signal: libc::c_int) {
    // SAFETY: no pointer.
    unsafe { libc::kill(id, signal) };
}
