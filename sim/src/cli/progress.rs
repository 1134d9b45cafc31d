//! A line of progress on standard error, shown only on a terminal.

use std::io::{IsTerminal, Write, stderr};

/// Erases its line when it is dropped.
pub(super) struct Progress {
    on_terminal: bool,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self { on_terminal: stderr().is_terminal() }
    }

    pub(super) fn show(&self, line: std::fmt::Arguments<'_>) {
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
