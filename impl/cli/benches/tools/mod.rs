//! Runs Stackwright and git side by side, away from the user's configuration.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, BufWriter};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::time::{Duration, Instant};

/// What one run cost, with every process that it started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
    pub(crate) peak_bytes: u64,
}

pub(crate) type Tool = fn(&Path) -> io::Result<Vec<Child>>;

pub(crate) fn isolated(program: impl AsRef<OsStr>, repository: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(repository).env_clear().envs(std::env::var_os("PATH").map(|p| ("PATH", p)));
    command.env("HOME", repository).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

pub(crate) fn git(repository: &Path) -> Command {
    isolated("git", repository)
}

pub(crate) fn succeed(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    let failed = || io::Error::other(format!("{command:?} failed"));
    output.status.success().then_some(output.stdout).ok_or_else(failed)
}

pub(crate) fn init(path: &Path, flags: &[&str]) -> io::Result<()> {
    fs::create_dir(path)?;
    succeed(git(path).args(["init", "--quiet", "--initial-branch=main"]).args(flags))?;
    succeed(git(path).args(["config", "user.name", "Benchmark"]))?;
    succeed(git(path).args(["config", "user.email", "benchmark@example.com"])).map(drop)
}

pub(crate) fn measure(tool: Tool, repository: &Path) -> io::Result<Cost> {
    let (start, mut cost) = (Instant::now(), Cost::default());
    for child in tool(repository)? {
        let mut status = 0;
        // SAFETY: `rusage` is plain integers, and both pointers are to live values.
        let (waited, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage), usage)
        };
        if waited < 0 || status != 0 {
            return Err(io::Error::other("a measured command failed"));
        }
        for time in [usage.ru_utime, usage.ru_stime] {
            cost.cpu += Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        }
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        cost.peak_bytes += usage.ru_maxrss as u64 * unit;
    }
    Ok(Cost { wall: start.elapsed(), ..cost })
}

pub(crate) fn median(costs: &[Cost], part: fn(&Cost) -> Duration) -> f64 {
    let mut times: Vec<_> = costs.iter().map(part).collect();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// Prints each tool's median times and highest peak, for a repository of this size.
pub(crate) fn print_rows(size: usize, tools: [(&str, Tool); 2], costs: &[Vec<Cost>; 2]) {
    for ((name, _), costs) in tools.iter().zip(costs) {
        let (wall, cpu) = (median(costs, |cost| cost.wall), median(costs, |cost| cost.cpu));
        let peak = costs.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0) as f64 / 1e6;
        println!("{size:>7}  {name:20} {wall:>8.1} {cpu:>8.1} {peak:>8.1}");
    }
}

/// Imports what `write` gives to `git fast-import`.
pub(crate) fn import(
    repository: &Path,
    write: impl FnOnce(BufWriter<ChildStdin>) -> io::Result<()>,
) -> io::Result<()> {
    let mut import =
        git(repository).args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn()?;
    let input = import.stdin.take().ok_or_else(|| io::Error::other("git has no input"))?;
    write(BufWriter::new(input))?;
    import.wait()?.success().then_some(()).ok_or_else(|| io::Error::other("the import failed"))
}
