//! Stands in for the tracer where there is none.

use std::process::Command;
use std::time::Duration;

use crate::Error;
use crate::sandbox::{Observer, Run};

pub(crate) const IS_SUPPORTED: bool = false;

pub(crate) fn trace(_: Command, _: Duration, _: Observer) -> Result<Run, Error> {
    Err(Error::Unsupported)
}
