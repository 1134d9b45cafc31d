//! Hands requests to threads that may block, as the ports do.

use std::sync::{Mutex, PoisonError, mpsc};

use hyper::StatusCode;
use tokio::sync::oneshot;

use super::api::{self, Call};
use super::reply::{Problem, Reply};
use crate::Workshop;
use crate::serve::Shared;

/// How many requests may wait. More are refused at once.
const MAX_WAITING: usize = 128;

type Ticket = (Call, oneshot::Sender<Result<Reply, Problem>>);

pub(crate) struct Desk(mpsc::SyncSender<Ticket>);

pub(crate) struct Waiting(Mutex<mpsc::Receiver<Ticket>>);

impl Desk {
    pub(crate) fn new() -> (Self, Waiting) {
        let (sender, receiver) = mpsc::sync_channel(MAX_WAITING);
        (Self(sender), Waiting(Mutex::new(receiver)))
    }

    pub(super) async fn ask(&self, call: Call) -> Result<Reply, Problem> {
        let busy = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "try again shortly");
        let (sender, answer) = oneshot::channel();
        self.0.try_send((call, sender)).map_err(|_| busy())?;
        answer.await.map_err(|_| busy())?
    }
}

impl Waiting {
    fn next(&self) -> Option<Ticket> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).recv().ok()
    }

    /// Answers requests until the desk is closed.
    pub(crate) fn attend(&self, workshop: Workshop, shared: &Shared) {
        while let Some((call, answer)) = self.next() {
            if !answer.is_closed() {
                let _client_left =
                    answer.send(pollster::block_on(api::answer(&workshop, shared, call)));
            }
        }
    }
}
