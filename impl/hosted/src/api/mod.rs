//! Authenticated calls to a repository's REST API. The submodules hide how the forges differ.

pub(crate) mod branches;
mod comments;
mod paging;
pub(crate) mod pulls;
pub(crate) mod reports;
mod reviews;

use std::sync::{Mutex, OnceLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use stackwright_node::{LongLived, PortError};
use ureq::http::Method;

use crate::config::Addresses;
use crate::credentials::{App, Credentials, read_token, unix_seconds};
use crate::http::{Http, Reply, lock};
use crate::{ConfigError, HostedConfig, Secret};

/// An installation's token lasts an hour, and must outlast the slowest push that is given it.
const APP_TOKEN_SECONDS: u64 = 45 * 60;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Users' text as one segment of a path, or one value in a query.
pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A branch's name in a path, where both forges want its slashes as they are.
fn encode_branch(branch: &str) -> String {
    branch.split('/').map(encode).collect::<Vec<_>>().join("/")
}

#[derive(Clone, Debug, Deserialize)]
struct Account {
    login: String,
}

#[derive(Deserialize)]
struct Numbered {
    id: u64,
}

pub(crate) struct Api {
    pub(crate) config: HostedConfig,
    pub(crate) addresses: Addresses,
    long_lived: LongLived,
    http: Http,
    credentials: Credentials,
    /// The token in use, and the Unix time at which to replace it.
    token: Mutex<Option<(Secret, u64)>>,
    login: OnceLock<String>,
}

impl Api {
    pub(crate) fn new(config: &HostedConfig) -> Result<Self, ConfigError> {
        let addresses = config.addresses()?;
        let credentials = Credentials::load(config)?;
        let token = match &credentials {
            Credentials::Token(source) => Some((read_token(source)?, u64::MAX)),
            Credentials::App(_) => None,
        };
        Ok(Self {
            config: config.clone(),
            http: Http::new(config.kind, addresses.is_loopback),
            addresses,
            long_lived: LongLived::usual().with_patterns(&config.protected)?,
            credentials,
            token: Mutex::new(token),
            login: OnceLock::new(),
        })
    }

    /// A token for the API and for git.
    pub(crate) fn token(&self) -> Result<Secret, PortError> {
        let mut held = lock(&self.token);
        if let Some((token, _)) = held.as_ref().filter(|(_, until)| unix_seconds() < *until) {
            return Ok(token.clone());
        }
        let fresh = match &self.credentials {
            Credentials::Token(source) => (read_token(source)?, u64::MAX),
            Credentials::App(app) => (self.mint(app)?, unix_seconds() + APP_TOKEN_SECONDS),
        };
        Ok(held.insert(fresh).0.clone())
    }

    fn mint(&self, app: &App) -> Result<Secret, PortError> {
        #[derive(Deserialize)]
        struct Minted {
            token: String,
        }
        let (Addresses { api, repository, .. }, assertion) = (&self.addresses, app.assertion()?);
        let url = format!("{repository}/installation");
        let installation: Numbered = self.http.send(Method::GET, &url, &assertion, None)?.json()?;
        let url = format!("{api}/app/installations/{}/access_tokens", installation.id);
        let minted: Minted = self.http.send(Method::POST, &url, &assertion, None)?.json()?;
        Ok(Secret(minted.token))
    }

    /// The account that our comments appear under.
    fn login(&self) -> Result<&str, PortError> {
        #[derive(Deserialize)]
        struct Named {
            slug: String,
        }
        if let Some(login) = self.login.get() {
            return Ok(login);
        }
        let api = &self.addresses.api;
        let login = match &self.credentials {
            Credentials::Token(_) => {
                self.send_to(Method::GET, &format!("{api}/user"), None)?.json::<Account>()?.login
            }
            Credentials::App(app) => {
                let reply =
                    self.http.send(Method::GET, &format!("{api}/app"), &app.assertion()?, None);
                format!("{}[bot]", reply?.json::<Named>()?.slug)
            }
        };
        Ok(self.login.get_or_init(|| login))
    }

    fn send_to(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Reply, PortError> {
        let reply = self.http.send(method, url, &self.token()?, body)?;
        if reply.status == 401 {
            // The token was revoked or rotated, so the next call gets a new one.
            *lock(&self.token) = None;
        }
        Ok(reply)
    }

    /// `path` follows the repository's address.
    fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply, PortError> {
        self.send_to(method, &format!("{}{path}", self.addresses.repository), body.as_ref())
    }

    fn get(&self, path: &str) -> Result<Reply, PortError> {
        self.send(Method::GET, path, None)
    }
}
