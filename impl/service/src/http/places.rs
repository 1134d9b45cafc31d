//! The bounded places for connections, which a slow client cannot keep from the others.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const MAX_CONNECTIONS: usize = 256;

/// With more connections than this, each ends with its reply. Otherwise clients that pipeline
/// requests would have one at work in every place, for as long as they liked.
const MAX_KEPT_ALIVE: usize = 32;

/// How long a place is safe. A prompt client needs a moment too, and must outlive a burst of others.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Places {
    free: Arc<Semaphore>,
    taken: Vec<Weak<Place>>,
}

/// One connection's place, which is free again once it is dropped.
pub(super) struct Place {
    /// Since when the client has owed a request, or the reading of a reply. Single bytes do not
    /// count, as they cost a client nothing. `None` while a request is at work.
    idle_since: Mutex<Option<Instant>>,
    eviction: Notify,
    permit: OwnedSemaphorePermit,
}

impl Places {
    pub(super) fn new() -> Self {
        Self { free: Arc::new(Semaphore::new(MAX_CONNECTIONS)), taken: Vec::new() }
    }

    /// A free place, or else that of the connection that has been idle longest. A request at work
    /// is never cut off: it ends by itself, and then frees its place or becomes idle.
    pub(super) async fn take(&mut self) -> Arc<Place> {
        loop {
            self.taken.retain(|place| place.strong_count() > 0);
            if self.free.available_permits() == 0 {
                self.evict();
            }
            if let Ok(Ok(permit)) = timeout(GRACE / 10, self.free.clone().acquire_owned()).await {
                let idle_since = Mutex::new(Some(Instant::now()));
                let place = Arc::new(Place { idle_since, eviction: Notify::new(), permit });
                self.taken.push(Arc::downgrade(&place));
                return place;
            }
        }
    }

    fn evict(&self) {
        let idle = self.taken.iter().filter_map(Weak::upgrade).filter_map(|place| {
            let since = *place.idle_since.lock().unwrap_or_else(PoisonError::into_inner);
            since.filter(|since| since.elapsed() >= GRACE).map(|since| (since, place))
        });
        if let Some((_, place)) = idle.min_by_key(|(since, _)| *since) {
            place.eviction.notify_one();
        }
    }
}

impl Place {
    /// Keeps the place for as long as the service, and not the client, is the one to wait for.
    pub(super) async fn at_work<T>(&self, work: impl Future<Output = T>) -> T {
        let set = |since| *self.idle_since.lock().unwrap_or_else(PoisonError::into_inner) = since;
        set(None);
        let result = work.await;
        set(Some(Instant::now()));
        result
    }

    pub(super) async fn evicted(&self) {
        self.eviction.notified().await;
    }

    pub(super) fn may_be_kept_alive(&self) -> bool {
        MAX_CONNECTIONS - self.permit.semaphore().available_permits() <= MAX_KEPT_ALIVE
    }
}
