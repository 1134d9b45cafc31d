//! One HTTP exchange with a forge, sparing its rate limit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use stackwright_node::{PortError, inline};
use ureq::http::{HeaderMap, Method, Request};

use crate::credentials::unix_seconds;
use crate::{ForgeKind, Secret, Transport};

const MAX_CACHED_BYTES: usize = 64 << 20;
/// GitHub asks for a minute's quiet when it names no time, and its limits reset every hour.
const DEFAULT_QUIET_SECONDS: u64 = 60;
const LONGEST_QUIET_SECONDS: u64 = 3600;

/// No update of the values behind these locks can be left half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the forge answered, which may be a refusal.
#[derive(Clone)]
pub(crate) struct Reply {
    /// The method and address, for messages.
    request: String,
    pub(crate) status: u16,
    headers: HeaderMap,
    body: Arc<[u8]>,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the credentials may not see the thing, or it is not there.
    pub(crate) fn is_hidden(&self) -> bool {
        matches!(self.status, 403 | 404)
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The forge's own words for a refusal.
    pub(crate) fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let message = body.get("message").and_then(Value::as_str).unwrap_or_default();
        inline(message).chars().take(300).collect()
    }

    fn error(&self) -> PortError {
        let hint = match self.status {
            301 | 302 | 307 | 308 => {
                " (if the repository has moved, update `url` and `repository`)"
            }
            401 => " (the forge does not accept the credentials)",
            404 => " (it does not exist, or the credentials may not see it)",
            _ => "",
        };
        let Self { request, status, .. } = self;
        PortError::new(format!("{request} was answered with {status}: {}{hint}", self.message()))
    }

    /// Whether the request took effect. Any refusal but these is an error.
    pub(crate) fn accepted_unless(&self, refusals: &[u16]) -> Result<bool, PortError> {
        if self.is_success() || refusals.contains(&self.status) {
            Ok(self.is_success())
        } else {
            Err(self.error())
        }
    }

    pub(crate) fn accepted(&self) -> Result<(), PortError> {
        self.accepted_unless(&[]).map(drop)
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, PortError> {
        self.accepted()?;
        serde_json::from_slice(&self.body).map_err(|error| {
            PortError::new(format!("cannot understand the answer to {}: {error}", self.request))
        })
    }

    /// `None` if there is no such thing.
    pub(crate) fn found<T: DeserializeOwned>(&self) -> Result<Option<T>, PortError> {
        if self.status == 404 { Ok(None) } else { self.json().map(Some) }
    }

    /// How long to keep quiet, if this refusal is a rate limit.
    fn quiet(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.trim().parse::<u64>().ok();
        let seconds = match (self.status, number("retry-after")) {
            (403 | 429 | 503, Some(seconds)) => seconds,
            (403 | 429, None) if number("x-ratelimit-remaining") == Some(0) => {
                let reset = number("x-ratelimit-reset");
                reset.map_or(DEFAULT_QUIET_SECONDS, |reset| reset.saturating_sub(unix_seconds()))
            }
            (429, None) => DEFAULT_QUIET_SECONDS,
            (403, None) if self.message().contains("rate limit") => DEFAULT_QUIET_SECONDS,
            _ => return None,
        };
        Some(Duration::from_secs(seconds.clamp(1, LONGEST_QUIET_SECONDS)))
    }
}

/// The last reply from each address that gave an ETag.
#[derive(Default)]
struct Cache {
    replies: HashMap<String, Reply>,
    bytes: usize,
}

impl Cache {
    fn keep(&mut self, url: &str, reply: &Reply) {
        // The headers take about this much.
        let size = |reply: &Reply| reply.body.len() + 4096;
        if self.bytes > MAX_CACHED_BYTES {
            *self = Self::default();
        }
        self.bytes += size(reply);
        self.bytes -= self.replies.insert(url.to_owned(), reply.clone()).as_ref().map_or(0, size);
    }
}

pub(crate) struct Http {
    kind: ForgeKind,
    pub(crate) transport: Box<dyn Transport>,
    cache: Mutex<Cache>,
    /// An uptime.
    quiet_until: Mutex<Duration>,
    /// The uptime of the first request since the forge last answered one.
    asked_at: Mutex<Option<Duration>>,
}

impl Http {
    pub(crate) fn new(kind: ForgeKind, transport: Box<dyn Transport>) -> Self {
        let (cache, quiet_until, asked_at) = Default::default();
        Self { kind, transport, cache, quiet_until, asked_at }
    }

    /// For how long the forge has been asked, and has not answered.
    pub(crate) fn silence(&self) -> Duration {
        lock(&self.asked_at).map_or(Duration::ZERO, |at| self.transport.uptime().saturating_sub(at))
    }

    /// Sends a request, unless the forge has asked for quiet: GitHub bans clients that carry on.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &str,
        token: &Secret,
        body: Option<&Value>,
    ) -> Result<Reply, PortError> {
        let limited = |quiet: Duration| {
            let millis = u64::try_from(quiet.as_millis()).unwrap_or(u64::MAX).max(1);
            let seconds = millis.div_ceil(1000);
            PortError::new(format!("the forge's rate limit allows no request for {seconds} s"))
                .retry_after(millis)
        };
        let quiet = lock(&self.quiet_until).saturating_sub(self.transport.uptime());
        if !quiet.is_zero() {
            return Err(limited(quiet));
        }
        let is_read = method == Method::GET;
        let cached = lock(&self.cache).replies.get(url).filter(|_| is_read).cloned();
        let etag = cached.as_ref().and_then(|reply| reply.header("etag"));
        let request = format!("{method} {url}");
        let message = self.request(method, url, token, body, etag)?;
        lock(&self.asked_at).get_or_insert_with(|| self.transport.uptime());
        let response = self.transport.exchange(message).await;
        let response = response.map_err(|mut error| {
            error.cause = format!("{request} failed: {error}").into();
            error
        })?;
        *lock(&self.asked_at) = None;
        let (head, body) = response.into_parts();
        let reply = Reply {
            request,
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.into(),
        };
        if let Some(quiet) = reply.quiet() {
            *lock(&self.quiet_until) = self.transport.uptime() + quiet;
            return Err(limited(quiet));
        }
        let unchanged = cached.filter(|_| reply.status == 304);
        if is_read && reply.status == 200 && reply.header("etag").is_some() {
            lock(&self.cache).keep(url, &reply);
        }
        Ok(unchanged.unwrap_or(reply))
    }

    fn request(
        &self,
        method: Method,
        url: &str,
        token: &Secret,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Request<Vec<u8>>, ureq::http::Error> {
        let has_body = !matches!(method, Method::GET | Method::DELETE);
        let mut request = Request::builder().method(method).uri(url);
        request = request.header("authorization", format!("Bearer {}", token.expose()));
        request = match self.kind {
            ForgeKind::Gitea => request.header("accept", "application/json"),
            ForgeKind::GitHub => request
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28"),
        };
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        if has_body {
            request = request.header("content-type", "application/json");
        }
        request.body(body.map(Value::to_string).unwrap_or_default().into())
    }
}
