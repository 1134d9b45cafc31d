//! A port's failure to answer.

use std::error::Error;
use std::fmt;

use stackwright_core::Millis;

/// A call had no result. It may have taken effect, so to a protocol this is silence, not failure.
#[derive(Debug)]
#[non_exhaustive]
pub struct PortError {
    /// What went wrong.
    pub cause: Box<dyn Error + Send + Sync>,
    /// How long the other side asked to be left alone.
    pub retry_after: Option<Millis>,
}

impl PortError {
    /// Wraps an error or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { cause: cause.into(), retry_after: None }
    }

    /// The same error from a service that limits its rate.
    pub fn retry_after(self, delay: Millis) -> Self {
        Self { retry_after: Some(delay), ..self }
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for PortError {
    fn from(cause: E) -> Self {
        Self::new(cause)
    }
}

impl fmt::Display for PortError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}
