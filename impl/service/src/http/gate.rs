//! Who may ask what.

use std::net::{IpAddr, SocketAddr};

use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, header};
use stackwright_hosted::{Secret, verify_webhook};
use subtle::ConstantTimeEq;

use super::reply::Problem;
use crate::Config;

pub(crate) struct Gate {
    tokens: Vec<(String, Secret)>,
    webhook_secret: Option<Secret>,
    /// The names that the service answers to, besides addresses and `localhost`. `None` for any.
    hosts: Option<Vec<String>>,
}

impl Gate {
    pub(crate) fn new(config: &Config, address: SocketAddr) -> Self {
        let is_private = address.ip().is_loopback() || !config.hosts.is_empty();
        Self {
            tokens: config.tokens.clone(),
            webhook_secret: config.hosted.as_ref().and_then(|it| it.webhook_secret.clone()),
            hosts: is_private.then(|| config.hosts.clone()),
        }
    }

    /// Reading needs no token, so a web page must not reach localhost under a name of its own.
    pub(super) fn check_host(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let (Some(known), Some(given)) = (&self.hosts, headers.get(header::HOST)) else {
            return Ok(());
        };
        let is_known = Authority::try_from(given.as_bytes()).is_ok_and(|given| {
            let mut names = known.iter().map(String::as_str).chain(["localhost"]);
            given.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || names.any(|name| name.eq_ignore_ascii_case(given.host()))
        });
        let message = "the service does not answer to this name; add it to `hosts`";
        is_known.then_some(()).ok_or(Problem::new(StatusCode::FORBIDDEN, "unknown_host", message))
    }

    /// The name of the request's token.
    pub(super) fn requester(&self, headers: &HeaderMap) -> Result<&str, Problem> {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let given = given.and_then(|value| value.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = given.map_or("", |(_, token)| token.trim()).as_bytes();
        let mut tokens = self.tokens.iter();
        let found = tokens.find(|(_, token)| token.expose().as_bytes().ct_eq(given).into());
        found.map(|(name, _)| name.as_str()).ok_or_else(|| {
            let message = match self.tokens.as_slice() {
                [] => "the service has no tokens, so nothing can be changed through it",
                _ => "send a valid token, as `Authorization: Bearer TOKEN`",
            };
            Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        })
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
