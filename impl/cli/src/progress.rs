//! One line on a terminal that says what a command is doing, once it has taken a second.
//!
//! The line only ever grows at its end, so that it never overwrites a prompt for a passphrase.

use std::io::{IsTerminal, stderr};
use std::sync::{Mutex, Once, PoisonError};
use std::thread;
use std::time::Duration;

const TICK: Duration = Duration::from_secs(1);

struct Line {
    doing: Option<&'static str>,
    shown: Option<&'static str>,
}

static LINE: Mutex<Line> = Mutex::new(Line { doing: None, shown: None });

fn edit(change: impl FnOnce(&mut Line) -> String) {
    let mut line = LINE.lock().unwrap_or_else(PoisonError::into_inner);
    let text = change(&mut line);
    let _only_a_courtesy = std::io::Write::write_all(&mut stderr(), text.as_bytes());
}

/// Names the step that begins.
pub(crate) fn show(step: &'static str) {
    static TICKING: Once = Once::new();
    if !stderr().is_terminal() {
        return;
    }
    edit(|line| {
        line.doing = Some(step);
        String::new()
    });
    let tick = |line: &mut Line| match (std::mem::replace(&mut line.shown, line.doing), line.doing)
    {
        (_, None) => String::new(),
        (shown, doing) if shown == doing => ".".into(),
        (None, Some(doing)) => format!("{doing}."),
        (Some(_), Some(doing)) => format!(" {doing}."),
    };
    TICKING.call_once(|| {
        let _or_no_progress = thread::Builder::new().spawn(move || {
            loop {
                thread::sleep(TICK);
                edit(tick);
            }
        });
    });
}

/// Ends the line, before anything else is printed.
pub(crate) fn end() {
    edit(|line| {
        line.doing = None;
        line.shown.take().map_or_else(String::new, |_| "\n".into())
    });
}
