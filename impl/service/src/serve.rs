//! Starts the service's threads, and stops them together.

use std::net::{SocketAddr, TcpListener};
use std::ops::ControlFlow;
use std::path::Path;
use std::thread::Scope;
use std::time::Duration;

use pollster::block_on;
use serde_json::json;
use stackwright_git::refs::Location;
use stackwright_node::{Checking, Event, Policy, PortError, Scheduler, Share};
use stackwright_store::StoreError;

use crate::http::{Gate, RequestQueue, Server};
use crate::metrics::Metrics;
use crate::problems::{Problems, Source};
use crate::{Config, RealNode, Setup, Wakeup, doctor, explain, intake, log, open_store, titles};

/// Threads for requests that only read, so that a slow change never holds up the dashboard.
const READERS: usize = 2;

pub(crate) const NO_CHECK: &str = "This service has no check, so it only watches and lands nothing. \
    Set `stackwright.check`, or start it with `--check` or `--no-check`.";

/// Why the service could not start or carry on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The system's error.
        cause: std::io::Error,
    },
    /// The store could not be opened.
    #[error(transparent)]
    Store(StoreError),
    /// The repository could not be opened, or the system failed.
    #[error("{0}")]
    Port(PortError),
}

impl From<PortError> for ServeError {
    fn from(error: PortError) -> Self {
        match error.cause.downcast() {
            Ok(cause) => Self::Store(*cause),
            Err(cause) => Self::Port(PortError::new(cause)),
        }
    }
}

/// What the threads have in common.
pub(crate) struct Shared {
    pub(crate) name: String,
    pub(crate) policy: Policy,
    pub(crate) metrics: Metrics,
    pub(crate) seen: intake::Seen,
    pub(crate) problems: Problems,
    /// Wakes the intake from a hosted forge.
    pub(crate) poller: Wakeup,
}

/// Stops the service when a thread ends, so that a panic never leaves half a service running.
struct StopOnExit<'a>(&'a Wakeup);

impl Drop for StopOnExit<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

fn spawn<'a>(scope: &'a Scope<'a, '_>, wakeup: &'a Wakeup, work: impl FnOnce() + Send + 'a) {
    scope.spawn(move || {
        let _stop = StopOnExit(wakeup);
        work();
    });
}

/// Runs the workers, the intake and the HTTP server until SIGINT or SIGTERM.
pub fn serve(config: Config) -> Result<(), ServeError> {
    let address = config.listen;
    let listener = TcpListener::bind(address).and_then(|bound| Ok((bound.local_addr()?, bound)));
    let (address, listener) = listener.map_err(|cause| ServeError::Listen { address, cause })?;
    Ok(run(&config, address, listener)?)
}

fn run(config: &Config, address: SocketAddr, listener: TcpListener) -> Result<(), PortError> {
    let (name, setup) = set_up(config)?;
    if let Some(hosted) = &config.hosted {
        hosted
            .forge
            .link_to(config.public_url.clone().unwrap_or_else(|| format!("http://{address}")));
    }
    let _turn = setup.take_queue()?;
    let wakeup = &setup.timer.wakeup;
    wakeup.stop_on_signals()?;
    let open = || {
        let store = open_store(&setup.location, config.store_url(), config.forge_address(), true)?;
        setup.node(store.expect("a missing store is created"))
    };
    let workers = (0..config.workers).map(|_| open()).collect::<Result<Vec<_>, _>>()?;
    let readers = (0..READERS).map(|_| open()).collect::<Result<Vec<_>, _>>()?;
    let writer = open()?;
    let intake = open()?;
    let forge_reader = config.is_hosted().then(open).transpose()?;

    let shared = &std::sync::Arc::new(Shared {
        name,
        policy: config.policy,
        metrics: Metrics::default(),
        seen: intake::Seen::default(),
        problems: Problems::default(),
        poller: Wakeup::default(),
    });
    let ((reads, read_queue), (changes, change_queue)) = (RequestQueue::new(), RequestQueue::new());
    let (forge_reads, forge_queue) = config.is_hosted().then(RequestQueue::new).unzip();
    let gate = Gate::new(config, address);
    let server = Server { gate, shared: shared.clone(), reads, forge_reads, changes };
    let checked = config.is_hosted() || matches!(setup.config.check, Some(Checking::Command(_)));
    log::info("started", json!({ "url": format!("http://{address}"), "checked": checked }));

    if !writer.may_land() {
        log::warn("no_check", json!({ "message": NO_CHECK }));
    }

    let served = std::thread::scope(|scope| {
        let _stop = StopOnExit(wakeup);
        for (index, node) in (0..).zip(workers) {
            let share = Share::Part { index, of: config.workers };
            spawn(scope, wakeup, move || work(node, share, shared));
        }
        let readers = readers.into_iter().map(|node| (node, &read_queue));
        let readers = readers.chain(forge_reader.zip(forge_queue.as_ref()));
        for (node, queue) in readers.chain([(writer, &change_queue)]) {
            spawn(scope, wakeup, move || queue.attend(node, shared));
        }
        spawn(scope, wakeup, move || match config.hosted {
            Some(_) => block_on(intake::poll(&intake, shared)),
            None => titles::keep_up(&intake, shared),
        });
        if let Some(hosted) = &config.hosted {
            // It ends once all is well, and that is no reason to stop.
            scope.spawn(|| doctor::watch(&hosted.forge, shared));
        }
        let (stop, stopped) = tokio::sync::oneshot::channel();
        scope.spawn(move || {
            wakeup.sleep(Duration::MAX);
            log::info("stopping", json!({}));
            shared.poller.stop();
            let _already_gone = stop.send(());
        });
        server.run(listener, stopped)
    });
    log::info("stopped", json!({}));
    Ok(served?)
}

fn set_up(config: &Config) -> Result<(String, Setup), PortError> {
    let folder = config.folder();
    let Some(hosted) = &config.hosted else {
        let location = Location::from_environment(folder)?;
        let name = location.work_tree().unwrap_or(location.common_dir()).file_name();
        let name = name.unwrap_or_default().to_string_lossy().into_owned();
        return Ok((name, Setup::local(&location, config.checking(&location)?, &config.hidden)));
    };
    let setup =
        Setup::hosted(mirror(folder)?, hosted.forge.clone(), config.check_timeout, config.poll);
    Ok((hosted.name.clone(), setup))
}

pub(crate) fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").exists() || folder.join(".git").exists()
}

/// The bare repository that commits are fetched into and built in. It fills as jobs read refs.
fn mirror(folder: &Path) -> Result<Location, PortError> {
    if !is_repository(folder) {
        let repository = git2::Repository::init_bare(folder)?;
        if repository.signature().is_err() {
            let mut settings = repository.config()?;
            settings.set_str("user.name", "Stackwright")?;
            settings.set_str("user.email", "stackwright@localhost")?;
        }
    }
    Ok(Location::kept_at(folder)?)
}

fn work(node: RealNode, share: Share, shared: &Shared) {
    let node = &node;
    let observe = |event: Event<'_>| {
        match event {
            Event::Advanced(job) => {
                let (row, plan, why) = (&job.record.row, &job.spec.plan, explain(node, job));
                shared.problems.clear(Source::Job(job.id));
                if row.has_ended() {
                    shared
                        .metrics
                        .jobs_ended
                        .add(&[("kind", row.kind()), ("state", row.state().name())]);
                }
                let fields = json!({
                    "job": job.id, "kind": row.kind(), "state": row.state(), "phase": row.phase(),
                    "base": plan.base(), "branches": plan.heads(),
                    "reason": why.reason, "log": why.log, "unchecked": job.is_unchecked(),
                });
                log::info("job", fields);
            }
            Event::Failed { job, error, failures } => {
                shared.metrics.errors.add(&[("source", "worker")]);
                shared.problems.note(job.map_or(Source::Workers, Source::Job), &error);
                let error = error.to_string();
                log::warn("no_answer", json!({ "job": job, "error": error, "failures": failures }));
            }
            Event::AtRest(_) => shared.problems.clear(Source::Workers),
        }
        ControlFlow::<()>::Continue(())
    };
    block_on(Scheduler::new(node, shared.policy, share).run(observe));
}
