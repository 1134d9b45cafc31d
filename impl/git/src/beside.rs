//! Work that takes about a millisecond, on a second core.
//!
//! Linux often queues a new thread behind its parent, and looks for an idle core only when it wakes
//! one. So the parent waits for each thread to start.

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread::{self, Builder, JoinHandle};

/// `None` if the system has no thread to give.
pub(crate) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<JoinHandle<T>> {
    started(work, |work| Builder::new().spawn(work).ok())
}

/// Runs both at once, or else one after the other.
pub(crate) fn both<A: Send, B>(other: impl Fn() -> A + Sync, own: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (thread, own) =
            (started(&other, |work| Builder::new().spawn_scoped(scope, work).ok()), own());
        (
            thread.map_or_else(&other, |it| it.join().unwrap_or_else(|cause| resume_unwind(cause))),
            own,
        )
    })
}

fn started<'a, T, H>(
    work: impl FnOnce() -> T + Send + 'a,
    spawn: impl FnOnce(Box<dyn FnOnce() -> T + Send + 'a>) -> H,
) -> H {
    let (starting, start) = mpsc::channel::<()>();
    let handle = spawn(Box::new(move || {
        drop(starting);
        work()
    }));
    let _closed = start.recv();
    handle
}
