//! Stands in for the tracer where there is none.

use std::process::Command;
use std::time::Duration;

use crate::Error;
use crate::run::{Observer, Run, Switch};

pub(crate) const IS_SUPPORTED: bool = false;

pub(crate) fn trace(
    _: Command,
    _: Duration,
    _: bool,
    _: &Switch,
    _: Observer,
) -> Result<Run, Error> {
    Err(Error::Unsupported)
}
