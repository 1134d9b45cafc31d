//! The only place that prints a command's result.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use serde_json::Value;
use stackwright_service::printable_json;

use crate::error::{Error, Exit};
use crate::style::{BAD, WARNING, paint};

/// What a command that succeeded has to say.
pub(crate) struct Output {
    /// For people: whole lines, in which users' text has been through `style`.
    pub(crate) text: String,
    /// For `--json`.
    pub(crate) json: Value,
}

fn print_json(document: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(&format!("{document:#}")))
}

/// Says something on standard error that is no part of the result.
pub(crate) fn warn(text: &str) {
    crate::progress::end();
    let _nowhere_to_say_it = writeln!(anstream::stderr(), "{} {text}", paint(WARNING, "warning:"));
}

/// Prints a result, and gives its exit code.
pub(crate) fn print(result: Result<Output, Error>, json: bool) -> ExitCode {
    crate::progress::end();
    let exit = result.as_ref().map_or_else(|error| error.exit() as u8, |_| 0);
    let printed = match result {
        Ok(output) if json => print_json(&output.json),
        Ok(output) => write!(anstream::stdout(), "{}", output.text),
        Err(error) if json => print_json(&error.to_json()),
        Err(error) => {
            let _the_error_matters_more = write!(anstream::stdout(), "{}", error.report());
            write!(anstream::stderr(), "{}", error.to_text())
        }
    };
    match printed {
        // A reader such as `head` may leave early, which says nothing about the job.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe && exit == 0 => {
            let label = paint(BAD, "error:");
            let _nowhere_to_say_it =
                writeln!(anstream::stderr(), "{label} done, but cannot print the result: {cause}");
            ExitCode::from(Exit::Stopped as u8)
        }
        Ok(()) | Err(_) => ExitCode::from(exit),
    }
}
