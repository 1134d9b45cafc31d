//! Starts the service's threads, and stops them together.

use std::net::{SocketAddr, TcpListener};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::thread::Scope;
use std::time::Duration;

use pollster::block_on;
use serde_json::json;
use stackwright_git::refs::Location;
use stackwright_node::PortError;
use stackwright_store::StoreError;

use crate::http::{Desk, Gate, Server};
use crate::metrics::Metrics;
use crate::problems::{Problems, Source};
use crate::scheduler::Share;
use crate::site::Site;
use crate::{Bell, Config, Event, Policy, Scheduler, Workshop, intake, log, open_store};

/// Threads for requests that only read, so that a slow change never holds up the dashboard.
const READERS: usize = 2;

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
    pub(crate) poller: Bell,
}

/// Stops the service when a thread ends, so that a panic never leaves half a service running.
struct StopOnExit<'a>(&'a Bell);

impl Drop for StopOnExit<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

fn spawn<'a>(scope: &'a Scope<'a, '_>, bell: &'a Bell, work: impl FnOnce() + Send + 'a) {
    scope.spawn(move || {
        let _stop = StopOnExit(bell);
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
    let (name, site) = open_site(config)?;
    let bell = &site.bell;
    bell.stop_on_signals()?;
    let open = || {
        let url = config.store.as_ref().map(|url| url.expose());
        let store = open_store(&site.location, url, config.forge_address(), true)?;
        Workshop::open(site.clone(), store.expect("a missing store is created"))
    };
    let workers = (0..config.workers).map(|_| open()).collect::<Result<Vec<_>, _>>()?;
    let readers = (0..READERS).map(|_| open()).collect::<Result<Vec<_>, _>>()?;
    let writer = open()?;
    let intake = config.hosted.as_ref().map(|hosted| open().map(|it| (it, &hosted.forge)));
    let intake = intake.transpose()?;

    let shared = &std::sync::Arc::new(Shared {
        name,
        policy: config.policy,
        metrics: Metrics::default(),
        seen: intake::Seen::default(),
        problems: Problems::default(),
        poller: Bell::default(),
    });
    let ((reads, read_queue), (changes, change_queue)) = (Desk::new(), Desk::new());
    let server =
        Server { gate: Gate::new(config, address), shared: shared.clone(), reads, changes };
    let checked = config.is_hosted() || config.check.is_some();
    log::info("started", json!({ "url": format!("http://{address}"), "checked": checked }));

    let served = std::thread::scope(|scope| {
        let _stop = StopOnExit(bell);
        for (index, workshop) in (0..).zip(workers) {
            let share = Share::Part { index, of: config.workers };
            spawn(scope, bell, move || work(workshop, share, shared));
        }
        let readers = readers.into_iter().map(|workshop| (workshop, &read_queue));
        for (workshop, queue) in readers.chain([(writer, &change_queue)]) {
            spawn(scope, bell, move || queue.attend(workshop, shared));
        }
        if let Some((workshop, forge)) = intake {
            spawn(scope, bell, move || block_on(intake::poll(&workshop, forge, shared)));
        }
        let (stop, stopped) = tokio::sync::oneshot::channel();
        scope.spawn(move || {
            bell.sleep(Duration::MAX);
            log::info("stopping", json!({}));
            shared.poller.stop();
            let _already_gone = stop.send(());
        });
        server.run(listener, stopped)
    });
    log::info("stopped", json!({}));
    Ok(served?)
}

fn open_site(config: &Config) -> Result<(String, Site), PortError> {
    let folder = config.repository.clone().unwrap_or_else(|| PathBuf::from("."));
    let Some(hosted) = &config.hosted else {
        let location = Location::from_environment(folder)?;
        let name = location.work_tree().unwrap_or(location.common_dir()).file_name();
        let name = name.unwrap_or_default().to_string_lossy().into_owned();
        return Ok((name, Site::local(location, config.local_check())));
    };
    let site =
        Site::hosted(mirror(&folder)?, hosted.forge.clone(), config.check_timeout, config.poll);
    Ok((hosted.name.clone(), site))
}

/// The bare repository that commits are fetched into and built in. It fills as jobs read refs.
fn mirror(folder: &Path) -> Result<Location, PortError> {
    if !folder.join("HEAD").exists() && !folder.join(".git").exists() {
        let repository = git2::Repository::init_bare(folder)?;
        if repository.signature().is_err() {
            let mut settings = repository.config()?;
            settings.set_str("user.name", "Stackwright")?;
            settings.set_str("user.email", "stackwright@localhost")?;
        }
    }
    Ok(Location::discover(folder)?)
}

fn work(workshop: Workshop, share: Share, shared: &Shared) {
    let observe = |workshop: &Workshop, event: Event<'_>| {
        match event {
            Event::Advanced(job) => {
                let (row, plan, why) = (&job.record.row, &job.spec.plan, workshop.explain(job));
                shared.problems.clear(Source::Job(job.id));
                if row.has_ended() {
                    shared.metrics.jobs_ended.add(&[("kind", row.kind()), ("state", row.state())]);
                }
                let fields = json!({
                    "job": job.id, "kind": row.kind(), "state": row.state(), "phase": row.phase(),
                    "base": plan.base(), "branches": plan.heads(),
                    "reason": why.reason, "log": why.log,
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
    block_on(Scheduler::sharing(workshop, shared.policy, share).run(observe));
}
