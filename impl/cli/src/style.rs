//! Colours, and users' text made safe for a terminal.
//!
//! Text is always styled. The streams in `output` strip the styles under `NO_COLOR`, and when they
//! are not terminals.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
pub(crate) use stackwright_node::{inline, printable};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const HINT: Style = AnsiColor::Cyan.on_default();
pub(crate) const NAME: Style = Style::new().bold();

/// `text` in a style, within a line.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", inline(text))
}

/// Lines that follow a label. All but the first are indented, so that none can pass for a label of
/// ours: git, a hook or a server chooses some of them.
pub(crate) fn hanging(lines: &str) -> String {
    printable(lines).replace("\n  ", "\n").replace('\n', "\n  ")
}
