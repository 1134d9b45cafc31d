//! Who may ask what.

use std::net::SocketAddr;

use hyper::{HeaderMap, StatusCode, header};
use stackwright_hosted::{Secret, verify_webhook};
use subtle::ConstantTimeEq;

use super::reply::Problem;
use crate::Config;
use crate::config::Host;

pub(crate) struct Gate {
    tokens: Vec<(String, Secret)>,
    read_tokens: Vec<(String, Secret)>,
    /// Whether reading needs no token. The peer's address has no say: a proxy's is local.
    is_open: bool,
    webhook_secret: Option<Secret>,
    /// The names that the service answers to, besides addresses and `localhost`. `None` for any.
    hosts: Option<Vec<Host>>,
}

/// The name of the one of these tokens that the request bears.
fn bearer<'a>(tokens: &'a [(String, Secret)], headers: &HeaderMap) -> Option<&'a str> {
    let (scheme, given) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let given = scheme.eq_ignore_ascii_case("bearer").then(|| given.trim().as_bytes())?;
    let found = tokens.iter().find(|(_, token)| token.expose().as_bytes().ct_eq(given).into());
    found.map(|(name, _)| name.as_str())
}

impl Gate {
    pub(crate) fn new(config: &Config, address: SocketAddr) -> Self {
        let is_loopback = address.ip().to_canonical().is_loopback();
        // Either key means that people read it from elsewhere, through a proxy.
        let is_open = is_loopback && config.hosts.is_empty() && config.read_tokens.is_empty();
        Self {
            tokens: config.tokens.clone(),
            read_tokens: config.read_tokens.clone(),
            is_open,
            webhook_secret: config.hosted.as_ref().and_then(|it| it.webhook_secret.clone()),
            hosts: (is_loopback || !config.hosts.is_empty()).then(|| config.hosts.clone()),
        }
    }

    pub(super) fn admits_nobody(&self) -> bool {
        !self.is_open && self.tokens.is_empty() && self.read_tokens.is_empty()
    }

    /// On loopback reading needs no token, so a web page must not get there under a name of its own.
    pub(super) fn check_host(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let (Some(known), Some(given)) = (&self.hosts, headers.get(header::HOST)) else {
            return Ok(());
        };
        let is_known = given.to_str().ok().and_then(Host::parse).is_some_and(|host| match &host {
            Host::Address => true,
            Host::Name(name) => name == "localhost" || known.contains(&host),
        });
        let message = "the service does not answer to this name; add it to `hosts`";
        is_known.then_some(()).ok_or(Problem::new(StatusCode::FORBIDDEN, "unknown_host", message))
    }

    pub(super) fn check_reader(&self, headers: &HeaderMap) -> Result<(), Problem> {
        if self.is_open { Ok(()) } else { self.holder(headers).map(drop) }
    }

    /// The name of the request's token, and whether that may change things.
    pub(super) fn holder(&self, headers: &HeaderMap) -> Result<(&str, bool), Problem> {
        let changer = bearer(&self.tokens, headers).map(|name| (name, true));
        let reader = bearer(&self.read_tokens, headers).map(|name| (name, false));
        changer.or(reader).ok_or_else(|| self.unauthorized())
    }

    /// The name of the request's token, if that may change things.
    pub(super) fn requester(&self, headers: &HeaderMap) -> Result<&str, Problem> {
        let message = "this token only reads; a change needs one of `tokens`";
        match self.holder(headers)? {
            (name, true) => Ok(name),
            (_, false) => Err(Problem::new(StatusCode::FORBIDDEN, "read_only", message)),
        }
    }

    fn unauthorized(&self) -> Problem {
        let message = if self.admits_nobody() {
            "the service has no tokens, so nothing can be read or changed through it"
        } else if self.is_open && self.tokens.is_empty() {
            "the service has no `tokens`, so nothing can be changed through it"
        } else {
            "send a valid token, as `Authorization: Bearer TOKEN`"
        };
        Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub(super) fn verify_webhook(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Problem> {
        let headers =
            headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let message = match &self.webhook_secret {
            Some(secret) if verify_webhook(secret, headers, body) => return Ok(()),
            Some(_) => "the signature is missing or wrong",
            None => "the service has no `forge.webhook_secret`",
        };
        Err(Problem::new(StatusCode::UNAUTHORIZED, "bad_signature", message))
    }
}
