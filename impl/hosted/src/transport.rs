//! The port through which the adapters speak HTTP and wait, and the real one.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stackwright_node::PortError;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: u64 = 32 << 20;

/// A request, with its whole body.
pub type Request = ureq::http::Request<Vec<u8>>;
/// A response, with its whole body.
pub type Response = ureq::http::Response<Vec<u8>>;
/// A call that has yet to end.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// HTTP and time.
pub trait Transport: Send + Sync {
    /// Sends a request and follows no redirect. After an error it may have taken effect, or may yet.
    fn exchange(&self, request: Request) -> Pending<'_, Result<Response, PortError>>;

    /// A time that never goes back.
    fn uptime(&self) -> Duration;

    /// Waits.
    fn sleep(&self, time: Duration) -> Pending<'_, ()>;
}

/// The real network. Its calls block, and never yield.
pub(crate) struct Network {
    agent: Agent,
    started: Instant,
}

pub(crate) fn agent(is_loopback: bool, timeout: Duration) -> Agent {
    // rustls prefers aws-lc for its post-quantum key exchange, but that takes minutes to build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider));
    let mut config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(USER_AGENT)
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0);
    if is_loopback {
        config = config.proxy(None);
    }
    config.build().into()
}

const USER_AGENT: &str = concat!("stackwright/", env!("CARGO_PKG_VERSION"));

impl Network {
    pub(crate) fn new(is_loopback: bool) -> Self {
        Self { agent: agent(is_loopback, TIMEOUT), started: Instant::now() }
    }
}

impl Transport for Network {
    fn exchange(&self, request: Request) -> Pending<'_, Result<Response, PortError>> {
        Box::pin(async move {
            let response = match request.headers().contains_key("content-type") {
                true => self.agent.run(request)?,
                false => self.agent.run(request.map(drop))?,
            };
            let (head, mut body) = response.into_parts();
            Ok(Response::from_parts(head, body.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?))
        })
    }

    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, time: Duration) -> Pending<'_, ()> {
        Box::pin(async move { std::thread::sleep(time) })
    }
}
