//! The runs of git that are waiting for the forge.

use std::sync::Mutex;
use std::time::Duration;

use crate::http::lock;

/// The uptime at which each began.
#[derive(Default)]
pub(crate) struct GitCalls(Mutex<Vec<Duration>>);

impl GitCalls {
    pub(crate) fn during<T>(&self, began: Duration, call: impl FnOnce() -> T) -> T {
        lock(&self.0).push(began);
        let result = call();
        let mut all = lock(&self.0);
        if let Some(index) = all.iter().position(|&it| it == began) {
            all.swap_remove(index);
        }
        result
    }

    pub(crate) fn oldest(&self) -> Option<Duration> {
        lock(&self.0).iter().min().copied()
    }
}
