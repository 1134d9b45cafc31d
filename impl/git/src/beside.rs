//! Work that takes about a millisecond, on a second core.
//!
//! Each thread has one helper, because waking a thread costs far less than starting one. With no
//! thread to be had, the work is done on the spot.

use std::sync::mpsc;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

thread_local! {
    static HELPER: Option<Helper> = Helper::start();
}

struct Helper {
    pool: ThreadPool,
    #[cfg(target_os = "linux")]
    id: rustix::thread::Pid,
}

impl Helper {
    fn start() -> Option<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(1).build().ok()?;
        Some(Self {
            #[cfg(target_os = "linux")]
            id: pool.install(rustix::thread::gettid),
            pool,
        })
    }

    /// Linux tends to wake a thread on the core of the one that wakes it, though another is idle.
    fn elsewhere(&self) -> &ThreadPool {
        #[cfg(target_os = "linux")]
        if let Ok(mut cores) = rustix::thread::sched_getaffinity(None) {
            // SAFETY: the call takes no pointer. rustix's own would crash under valgrind.
            let own = unsafe { libc::sched_getcpu() };
            own.try_into().into_iter().for_each(|own| cores.unset(own));
            let _only_core = rustix::thread::sched_setaffinity(Some(self.id), &cores);
        }
        &self.pool
    }
}

/// The result of work that may still be going on.
pub(crate) struct Pending<T>(mpsc::Receiver<T>);

impl<T> Pending<T> {
    pub(crate) fn wait(self) -> T {
        self.0.recv().expect("a helper that panics ends the process")
    }
}

/// Starts `work` after whatever this thread has started before.
pub(crate) fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
    let (sender, receiver) = mpsc::channel();
    let work = move || drop(sender.send(work()));
    HELPER.with(|helper| match helper {
        Some(helper) => helper.elsewhere().spawn_fifo(work),
        None => work(),
    });
    Pending(receiver)
}

/// Runs both at once.
pub(crate) fn both<A: Send, B>(
    other: impl FnOnce() -> A + Send,
    own: impl FnOnce() -> B,
) -> (A, B) {
    HELPER.with(|helper| {
        let Some(helper) = helper else { return (other(), own()) };
        let mut theirs = None;
        let own = helper.elsewhere().in_place_scope(|scope| {
            scope.spawn(|_| theirs = Some(other()));
            own()
        });
        (theirs.expect("a scope waits for its work"), own)
    })
}
