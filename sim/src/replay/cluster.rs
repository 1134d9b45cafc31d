//! The workers, each a madsim node that runs the shipped worker loop over the simulated network.
//!
//! The replay is the host at the other end. It holds each message until the trace says what becomes
//! of it, so that the trace, not the scheduler, decides every interleaving.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures_util::StreamExt;
use futures_util::future::{Either, select};
use madsim::net::{Endpoint, NetSim};
use madsim::runtime::Handle;
use madsim::task::NodeId;
use stackwright_core::{Answer, Job, Millis, Record, Request};
use stackwright_model::{Design, Label, WorkerId};
use stackwright_node::{Backend, Clock, CommitId, JobId, PortError, StoredJob, Worker};

/// Addresses on madsim's network, which exists only inside this process.
fn address(node: u8) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, node + 1)), 1)
}

const HOST: u8 = 0;

/// A message from a worker.
#[derive(Clone, Debug)]
pub(super) enum Call {
    /// It has started, or finished a pass.
    Idle,
    Load(JobId),
    Save(JobId, u64, Box<Record<Job<CommitId>>>),
    Perform(Arc<StoredJob>, Request<CommitId>),
}

impl Call {
    /// Whether this is the call that the model calls `label`, or no call if that is `None`.
    pub(super) fn is(&self, label: Option<Label>) -> bool {
        match self {
            Self::Idle => label.is_none(),
            Self::Load(_) => false,
            Self::Save(..) => label.is_some_and(Label::writes_row),
            Self::Perform(_, request) => label == Some(Label::of(request)),
        }
    }
}

/// A message to a worker.
#[derive(Clone, Debug)]
pub(super) enum Response {
    Work(JobId),
    Loaded(Option<Arc<StoredJob>>),
    Saved(bool),
    Answered(Answer<CommitId>),
    /// The port failed, with this text.
    Failed(String),
}

/// A worker's end of the network.
struct Link {
    id: WorkerId,
    endpoint: Endpoint,
    timeouts: RefCell<Option<UnboundedReceiver<()>>>,
    /// The job as last loaded, so that each request need not copy it.
    loaded: RefCell<Option<Arc<StoredJob>>>,
}

impl Link {
    async fn call(&self, call: Call) -> Result<Response, PortError> {
        self.endpoint.send_to_raw(address(HOST), self.id.into(), Box::new(call)).await?;
        let mut timeouts = self
            .timeouts
            .take()
            .ok_or_else(|| PortError::new("a worker makes one call at a time"))?;
        let received = match select(pin!(self.endpoint.recv_from_raw(0)), timeouts.next()).await {
            Either::Left((received, _)) => Some(received),
            Either::Right(_) => None,
        };
        self.timeouts.replace(Some(timeouts));
        match received
            .ok_or_else(|| PortError::new("timed out"))??
            .0
            .downcast()
            .map(|response| *response)
        {
            Ok(Response::Failed(text)) => Err(PortError::new(text)),
            response => response.map_err(|_| unexpected()),
        }
    }
}

fn unexpected() -> PortError {
    PortError::new("the message does not fit the call")
}

impl Backend<Job<CommitId>> for Link {
    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        let Response::Loaded(job) = self.call(Call::Load(job)).await? else {
            return Err(unexpected());
        };
        self.loaded.replace(job.clone());
        Ok(job.as_deref().cloned())
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        let Response::Saved(won) =
            self.call(Call::Save(job, version, Box::new(record.clone()))).await?
        else {
            return Err(unexpected());
        };
        Ok(won)
    }

    async fn perform(
        &self,
        _job: &StoredJob,
        request: &Request<CommitId>,
    ) -> Result<Answer<CommitId>, PortError> {
        let job = self.loaded.borrow().clone().ok_or_else(unexpected)?;
        let Response::Answered(answer) = self.call(Call::Perform(job, request.clone())).await?
        else {
            return Err(unexpected());
        };
        Ok(answer)
    }
}

/// What the host controls of a worker's machine. It outlives the worker's crashes.
#[derive(Default)]
struct Machine {
    now: AtomicU64,
    /// Each worker has a timer of its own, since simulated time would run out for all at once.
    timeout: Mutex<Option<UnboundedSender<()>>>,
}

struct MachineClock(Arc<Machine>);

impl Clock for MachineClock {
    fn now(&self) -> Millis {
        self.0.now.load(Relaxed)
    }

    fn nonce(&self) -> u64 {
        madsim::rand::random()
    }
}

async fn work(
    id: WorkerId,
    machine: Arc<Machine>,
    design: Design<CommitId>,
) -> Result<(), PortError> {
    let (timeout, timeouts) = mpsc::unbounded();
    *machine.timeout.lock().unwrap_or_else(PoisonError::into_inner) = Some(timeout);
    let link = Link {
        id,
        endpoint: Endpoint::bind(address(id)).await?,
        timeouts: RefCell::new(Some(timeouts)),
        loaded: RefCell::default(),
    };
    let worker = Worker::new(design, link, MachineClock(machine));
    while let Response::Work(job) = worker.backend().call(Call::Idle).await? {
        // A pass that fails has only met silence, and the trace says when the next one starts.
        let _ = worker.pass(job).await;
    }
    Err(unexpected())
}

struct Node {
    id: NodeId,
    machine: Arc<Machine>,
    /// The last message from it.
    call: Call,
}

/// The host's end of the network.
pub(super) struct Cluster {
    endpoint: Endpoint,
    nodes: Vec<Node>,
}

impl Cluster {
    pub(super) async fn start(workers: u8, design: &Design<CommitId>) -> Result<Self, PortError> {
        NetSim::current().set_ip(madsim::plugin::node(), address(HOST).ip());
        let mut cluster =
            Self { endpoint: Endpoint::bind(address(HOST)).await?, nodes: Vec::new() };
        for worker in 1..=workers {
            let machine = Arc::<Machine>::default();
            let (own, design) = (machine.clone(), design.clone());
            let boot = move || work(worker, own.clone(), design.clone());
            let node = Handle::current().create_node().ip(address(worker).ip()).init(boot).build();
            cluster.nodes.push(Node { id: node.id(), machine, call: Call::Idle });
            cluster.listen(worker).await?;
        }
        Ok(cluster)
    }

    fn node(&self, worker: WorkerId) -> &Node {
        &self.nodes[usize::from(worker) - 1]
    }

    /// What a worker is waiting for.
    pub(super) fn call(&self, worker: WorkerId) -> &Call {
        &self.node(worker).call
    }

    pub(super) fn set_clock(&self, worker: WorkerId, now: Millis) {
        self.node(worker).machine.now.store(now, Relaxed);
    }

    async fn listen(&mut self, worker: WorkerId) -> Result<(), PortError> {
        let (message, _) = self.endpoint.recv_from_raw(worker.into()).await?;
        self.nodes[usize::from(worker) - 1].call = *message.downcast().map_err(|_| unexpected())?;
        Ok(())
    }

    async fn send(&self, worker: WorkerId, response: Response) -> Result<(), PortError> {
        Ok(self.endpoint.send_to_raw(address(worker), 0, Box::new(response)).await?)
    }

    /// Delivers a response, and waits for the worker's next call.
    pub(super) async fn respond(
        &mut self,
        worker: WorkerId,
        response: Response,
    ) -> Result<(), PortError> {
        self.send(worker, response).await?;
        self.listen(worker).await
    }

    /// Sends a response down a link that drops it.
    pub(super) async fn lose(
        &mut self,
        worker: WorkerId,
        response: Response,
    ) -> Result<(), PortError> {
        let network = NetSim::current();
        network.clog_node_in(self.node(worker).id);
        self.send(worker, response).await?;
        network.unclog_node_in(self.node(worker).id);
        self.time_out(worker).await
    }

    /// Lets a worker's call time out, and waits for its next.
    pub(super) async fn time_out(&mut self, worker: WorkerId) -> Result<(), PortError> {
        let timeout = self
            .node(worker)
            .machine
            .timeout
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        timeout.ok_or_else(unexpected)?.unbounded_send(())?;
        self.listen(worker).await
    }

    /// Kills a worker's node, with all that it remembers, and boots it again.
    pub(super) async fn crash(&mut self, worker: WorkerId) -> Result<(), PortError> {
        let runtime = Handle::current();
        runtime.kill(self.node(worker).id);
        runtime.restart(self.node(worker).id);
        self.listen(worker).await
    }

    /// Kills every node. A task that is left waiting holds the runtime that holds it, and both leak.
    pub(super) async fn stop(&self) {
        self.nodes.iter().for_each(|node| Handle::current().kill(node.id));
        madsim::time::sleep(Duration::from_secs(1)).await;
    }

    pub(super) fn set_paused(&self, worker: WorkerId, paused: bool) {
        let (runtime, node) = (Handle::current(), self.node(worker).id);
        if paused { runtime.pause(node) } else { runtime.resume(node) }
    }
}
