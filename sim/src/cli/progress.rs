//! Progress, on standard error.

use std::fmt::Arguments;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

/// One line that is drawn over, and only on a terminal. It is erased when this is dropped.
pub(super) struct Progress {
    on_terminal: bool,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self { on_terminal: stderr().is_terminal() }
    }

    pub(super) fn show(&self, line: Arguments<'_>) {
        if self.on_terminal {
            let _ = write!(stderr(), "\r\x1b[2K{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show(format_args!(""));
    }
}

/// Progress for work that may go on all night. With no terminal, it is logged as lines.
pub(super) struct Log {
    progress: Progress,
    start: Instant,
    due: Duration,
}

impl Log {
    pub(super) fn new() -> Self {
        let progress = Progress::new();
        let due = Duration::from_millis(if progress.on_terminal { 200 } else { 2000 });
        Self { progress, start: Instant::now(), due }
    }

    /// Writes a line that stays.
    pub(super) fn note(&self, line: Arguments<'_>) {
        self.progress.show(format_args!(""));
        let _ = writeln!(stderr(), "{line}");
    }

    /// Shows how far the work has come, if that is due. A log's lines slow to one a minute.
    pub(super) fn tick(&mut self, line: impl FnOnce() -> String) {
        let elapsed = self.start.elapsed();
        if elapsed < self.due {
            return;
        }
        let time = humantime::format_duration(Duration::from_secs(elapsed.as_secs()));
        if self.progress.on_terminal {
            self.progress.show(format_args!("{time}: {}", line()));
            self.due = elapsed + Duration::from_millis(200);
        } else {
            self.note(format_args!("{time}: {}", line()));
            self.due = elapsed + elapsed.min(Duration::from_secs(60));
        }
    }
}
