//! Hands requests to threads that may block, as the ports do.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use hyper::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use super::reply::{self, Problem, Reply};
use super::routes::{Call, Read};
use super::{changes, reads};
use crate::RealNode;
use crate::serve::Shared;

/// How many requests the threads are given at once. The others wait in turn as futures, one for each
/// connection at most, so the line cannot overflow and a client that leaves takes its request along.
const IN_HAND: usize = 4;

/// How long a request waits for its turn.
const PATIENCE: Duration = Duration::from_secs(10);

type Ticket = (Call, oneshot::Sender<Result<Reply, Problem>>, OwnedSemaphorePermit);

pub(crate) struct RequestQueue {
    tickets: mpsc::Sender<Ticket>,
    turns: Arc<Semaphore>,
    /// `/healthz` has a line of its own, so that a busy service is not taken for a dead one.
    health_turns: Arc<Semaphore>,
}

pub(crate) struct Waiting(Mutex<mpsc::Receiver<Ticket>>);

fn busy(_cause: impl Error) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "try again shortly")
}

async fn carry_out(node: &RealNode, shared: &Shared, call: Call) -> Result<Reply, Problem> {
    match call {
        Call::Read(what) => reads::read(node, shared, what).await,
        Call::Change { change, requester, body } => {
            let document = changes::change(node, shared, change, &requester, &body).await?;
            Ok(reply::json(StatusCode::ACCEPTED, &document))
        }
    }
}

impl RequestQueue {
    pub(crate) fn new() -> (Self, Waiting) {
        let (tickets, receiver) = mpsc::channel();
        let [turns, health_turns] = [IN_HAND, 1].map(|count| Arc::new(Semaphore::new(count)));
        (Self { tickets, turns, health_turns }, Waiting(Mutex::new(receiver)))
    }

    pub(super) async fn ask(&self, call: Call) -> Result<Reply, Problem> {
        let is_health = matches!(call, Call::Read(Read::Health));
        let turns = Arc::clone(if is_health { &self.health_turns } else { &self.turns });
        let turn = timeout(PATIENCE, turns.acquire_owned()).await.map_err(busy)?.map_err(busy)?;
        let (sender, answer) = oneshot::channel();
        self.tickets.send((call, sender, turn)).map_err(busy)?;
        answer.await.map_err(busy)?
    }
}

impl Waiting {
    fn next(&self) -> Option<Ticket> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).recv().ok()
    }

    /// Answers requests until the queue is closed.
    pub(crate) fn attend(&self, node: RealNode, shared: &Shared) {
        while let Some((call, answer, _turn)) = self.next() {
            if !answer.is_closed() {
                let _client_left = answer.send(pollster::block_on(carry_out(&node, shared, call)));
            }
        }
    }
}
