//! The HTTP server: connections, their limits, and the way to the threads that answer.

mod changes;
mod files;
mod gate;
mod input;
mod places;
mod reads;
mod reply;
mod request_queue;
mod routes;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutStream;

pub(crate) use gate::Gate;
use places::{Place, Places};
use reply::{Problem, Reply};
pub(crate) use request_queue::RequestQueue;
use routes::{Call, Read, Route};

use crate::log;
use crate::serve::Shared;

const MAX_BODY: usize = 2 * 1024 * 1024;
const MAX_HEAD: usize = 64 * 1024;

/// How long a client gets for a request's head, and again for its body.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a client may take none of a reply.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// How long the requests in progress get at shutdown.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

pub(crate) struct Server {
    pub(crate) gate: Gate,
    pub(crate) shared: Arc<Shared>,
    pub(crate) reads: RequestQueue,
    /// For reads that wait for a hosted forge, so that one which hangs holds up nothing else.
    pub(crate) forge_reads: Option<RequestQueue>,
    pub(crate) changes: RequestQueue,
}

impl Server {
    /// Serves until `stopped` is signalled. Returning closes the queues.
    pub(crate) fn run(
        self,
        listener: std::net::TcpListener,
        stopped: oneshot::Receiver<()>,
    ) -> io::Result<()> {
        if self.gate.admits_nobody() {
            let message = "beyond loopback every request needs a token, and there is none: \
                set `tokens`, `read_tokens` or STACKWRIGHT_API_TOKEN";
            log::warn("no_tokens", json!({ "message": message }));
        }
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let connections = GracefulShutdown::new();
            tokio::select! {
                () = Arc::new(self).accept(listener, &connections) => {}
                _ = stopped => {}
            }
            let _cut_short = timeout(LAST_REQUESTS, connections.shutdown()).await;
            Ok(())
        })
    }

    async fn accept(self: Arc<Self>, listener: tokio::net::TcpListener, all: &GracefulShutdown) {
        let mut places = Places::new();
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(MAX_HEAD);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // The process is out of descriptors, or the client has left.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let place = places.take().await;
            let (server, own_place) = (Arc::clone(&self), Arc::clone(&place));
            let service = service_fn(move |request| {
                let (server, place) = (Arc::clone(&server), Arc::clone(&own_place));
                async move { Ok::<_, Infallible>(server.answer(request, &place).await) }
            });
            let mut stream = TimeoutStream::new(stream);
            stream.set_write_timeout(Some(WRITE_TIMEOUT));
            let stream = TokioIo::new(Box::pin(stream));
            let connection = all.watch(http.serve_connection(stream, service));
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = place.evicted() => {}
                    _the_clients_affair = connection => {}
                }
            });
        }
    }

    async fn answer(&self, request: Request<Incoming>, place: &Place) -> Reply {
        let mut reply = self.route(request, place).await.unwrap_or_else(Problem::into_reply);
        if !place.may_be_kept_alive() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        self.shared.metrics.requests.add(&[("status", reply.status().as_str())]);
        reply
    }

    async fn route(&self, request: Request<Incoming>, place: &Place) -> Result<Reply, Problem> {
        let (head, body) = request.into_parts();
        let method = if head.method == Method::HEAD { "GET" } else { head.method.as_str() };
        let path = head.uri.path();
        if (method, path) == ("POST", "/webhook") {
            self.gate.verify_webhook(&head.headers, &read(body).await?)?;
            self.shared.poller.wake();
            return Ok(reply::json(StatusCode::ACCEPTED, &json!({})));
        }
        let known_host = self.gate.check_host(&head.headers);
        let reader = self.gate.check_reader(&head.headers);
        if (method, path) == ("GET", "/healthz") {
            let health = place.at_work(self.reads.ask(Call::Read(Read::Health))).await;
            let is_stranger = known_host.and(reader).is_err();
            return if is_stranger { health.map_err(Problem::for_a_stranger) } else { health };
        }
        known_host?;
        if let Some(file) = files::file(path).filter(|_| method == "GET") {
            return Ok(file);
        }
        reader?;
        match Route::of(method, &head.uri)? {
            Route::Token => {
                let (name, may_change) = self.gate.holder(&head.headers)?;
                Ok(reply::json(StatusCode::OK, &json!({ "name": name, "may_change": may_change })))
            }
            Route::Read(read) => {
                let slow =
                    self.forge_reads.as_ref().filter(|_| matches!(read, Read::CheckReports(..)));
                place.at_work(slow.unwrap_or(&self.reads).ask(Call::Read(read))).await
            }
            Route::Change(change) => {
                let requester = self.gate.requester(&head.headers)?.to_owned();
                let mut fields = json!({ "path": path, "requester": requester });
                let body = read(body).await?;
                let call = Call::Change { change, requester, body };
                let answer = place.at_work(self.changes.ask(call)).await;
                fields["refused"] = json!(answer.as_ref().err().map(|problem| problem.code));
                log::info("request", fields);
                answer
            }
        }
    }
}

async fn read(body: Incoming) -> Result<Bytes, Problem> {
    let too_large = || {
        let message = format!("a body may have at most {MAX_BODY} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(cause)) => Err(Problem::bad_request(cause)),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body is late")),
    }
}
