//! Authenticated calls to a repository's REST API. The submodules hide how the forges differ.

pub(crate) mod branches;
mod comments;
mod paging;
pub(crate) mod pulls;
pub(crate) mod reports;
pub(crate) mod repository;
pub(crate) mod reviews;
pub(crate) mod rules;

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use data_encoding::BASE64;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use stackwright_node::{LongLived, PortError};
use ureq::http::Method;

use crate::config::Addresses;
use crate::credentials::{App, Credentials, read_token, unix_seconds};
use crate::git_calls::GitCalls;
use crate::http::{Http, Reply, lock};
use crate::{ConfigError, HostedConfig, Secret, Transport};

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

/// A GitHub App's place on the repository.
#[derive(Deserialize)]
pub(crate) struct Installation {
    id: u64,
    pub(crate) permissions: BTreeMap<String, String>,
}

pub(crate) struct Api {
    pub(crate) config: HostedConfig,
    pub(crate) addresses: Addresses,
    long_lived: LongLived,
    pub(crate) http: Http,
    pub(crate) git_calls: GitCalls,
    pub(crate) credentials: Credentials,
    /// The token in use, and the Unix time at which to replace it.
    token: Mutex<Option<(Secret, u64)>>,
    login: OnceLock<String>,
    /// Where people watch the queue.
    pub(crate) dashboard: OnceLock<String>,
}

impl Api {
    pub(crate) fn new(
        config: &HostedConfig,
        credentials: Credentials,
        transport: Box<dyn Transport>,
    ) -> Result<Self, ConfigError> {
        let token = match &credentials {
            Credentials::Token(source) => Some((read_token(source)?, u64::MAX)),
            Credentials::App(_) | Credentials::Given(_) => None,
        };
        Ok(Self {
            config: config.clone(),
            http: Http::new(config.kind, transport),
            git_calls: GitCalls::default(),
            addresses: config.addresses()?,
            long_lived: LongLived::usual().with_patterns(&config.protected)?,
            credentials,
            token: Mutex::new(token),
            login: OnceLock::new(),
            dashboard: OnceLock::new(),
        })
    }

    /// A token for the API and for git.
    pub(crate) async fn token(&self) -> Result<Secret, PortError> {
        let held = lock(&self.token).clone();
        if let Some((token, _)) = held.filter(|(_, until)| unix_seconds() < *until) {
            return Ok(token);
        }
        let fresh = match &self.credentials {
            Credentials::Token(source) => (read_token(source)?, u64::MAX),
            Credentials::Given(token) => (token.clone(), u64::MAX),
            Credentials::App(app) => (self.mint(app).await?, unix_seconds() + APP_TOKEN_SECONDS),
        };
        Ok(lock(&self.token).insert(fresh).0.clone())
    }

    /// The value of `Authorization` for git and LFS, which take the token as a password.
    pub(crate) async fn git_login(&self) -> Result<Secret, PortError> {
        let password = format!("x-access-token:{}", self.token().await?.expose());
        Ok(Secret(format!("Basic {}", BASE64.encode(password.as_bytes()))))
    }

    pub(crate) async fn installation(&self, app: &App) -> Result<Installation, PortError> {
        let url = format!("{}/installation", self.addresses.repository);
        self.http.send(Method::GET, &url, &app.assertion()?, None).await?.json()
    }

    async fn mint(&self, app: &App) -> Result<Secret, PortError> {
        #[derive(Deserialize)]
        struct Minted {
            token: String,
        }
        let (api, installation) = (&self.addresses.api, self.installation(app).await?.id);
        let url = format!("{api}/app/installations/{installation}/access_tokens");
        let minted: Minted =
            self.http.send(Method::POST, &url, &app.assertion()?, None).await?.json()?;
        Ok(Secret(minted.token))
    }

    /// Asks `look` at growing intervals, until it finds something or the forge has had its time.
    pub(crate) async fn wait_for<T>(
        &self,
        look: impl AsyncFn() -> Result<Option<T>, PortError>,
    ) -> Result<Option<T>, PortError> {
        let (mut left, mut pause) = (
            Duration::from_secs(self.config.merge_wait_seconds.into()),
            Duration::from_millis(100),
        );
        loop {
            let found = look().await?;
            if found.is_some() || left.is_zero() {
                return Ok(found);
            }
            // Only pauses count, or one slow reply would use up the time with a single look.
            self.http.transport.sleep(pause.min(left)).await;
            (left, pause) = (left.saturating_sub(pause), (pause * 2).min(Duration::from_secs(4)));
        }
    }

    /// The account that our comments appear under.
    pub(crate) async fn login(&self) -> Result<&str, PortError> {
        #[derive(Deserialize)]
        struct Named {
            slug: String,
        }
        if let Some(login) = self.login.get() {
            return Ok(login);
        }
        let api = &self.addresses.api;
        let login = match &self.credentials {
            Credentials::Token(_) | Credentials::Given(_) => {
                self.send_to(Method::GET, &format!("{api}/user"), None)
                    .await?
                    .json::<Account>()?
                    .login
            }
            Credentials::App(app) => {
                let reply = self
                    .http
                    .send(Method::GET, &format!("{api}/app"), &app.assertion()?, None)
                    .await;
                format!("{}[bot]", reply?.json::<Named>()?.slug)
            }
        };
        Ok(self.login.get_or_init(|| login))
    }

    async fn send_to(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply, PortError> {
        let reply = self.http.send(method, url, &self.token().await?, body).await?;
        if reply.status == 401 {
            // The token was revoked or rotated, so the next call gets a new one.
            *lock(&self.token) = None;
        }
        Ok(reply)
    }

    /// `path` follows the repository's address.
    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Reply, PortError> {
        self.send_to(method, &format!("{}{path}", self.addresses.repository), body.as_ref()).await
    }

    async fn get(&self, path: &str) -> Result<Reply, PortError> {
        self.send(Method::GET, path, None).await
    }
}
