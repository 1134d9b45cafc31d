//! The service's log: one JSON object to a line, on standard error.

use std::io::Write;
use std::time::SystemTime;

use crate::printable_json;
use serde_json::Value;

pub(crate) fn info(event: &str, fields: Value) {
    write("info", event, fields);
}

pub(crate) fn warn(event: &str, fields: Value) {
    write("warn", event, fields);
}

fn write(level: &str, event: &str, mut fields: Value) {
    fields["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
    fields["level"] = level.into();
    fields["event"] = event.into();
    let line = printable_json(&format!("{fields}\n"));
    // One write, so that the lines of processes that share a file do not mix.
    let _nowhere_to_say_it = std::io::stderr().write_all(line.as_bytes());
}
