//! The service's configuration file.

mod error;
mod host;
mod values;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use stackwright_core::batch::MAX_SLOTS;
use stackwright_core::{MAX_BATCH, Method};
use stackwright_git::refs::{Location, RefError};
use stackwright_hosted::{HostedConfig, HostedForge, Secret, SecretSource, read_text_file};
use stackwright_node::{Check, Checking, Policy, inline};
use toml::Spanned;

pub use error::ConfigError;
use error::Source;
pub(crate) use host::Host;
use values::{StoreUrl, Time, Within};

use crate::repository_check;

/// Half of what a request's head may hold.
const MAX_TOKEN: usize = 32 * 1024;

/// Gives a token when the file names none.
const TOKEN_VARIABLE: &str = "STACKWRIGHT_API_TOKEN";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
struct File {
    #[serde(rename = "version")]
    _version: Within<1, 1>,
    repository: Option<PathBuf>,
    store: Option<StoreUrl>,
    workers: Within<1, 64>,
    listen: SocketAddr,
    hosts: Vec<Spanned<String>>,
    public_url: Option<String>,
    tokens: BTreeMap<String, SecretSource>,
    read_tokens: BTreeMap<String, SecretSource>,
    queue: Queue,
    forge: Option<HostedConfig>,
}

impl Default for File {
    fn default() -> Self {
        Self {
            _version: Within(1),
            repository: None,
            store: None,
            workers: Within(2),
            listen: (Ipv4Addr::LOCALHOST, 7480).into(),
            hosts: Vec::new(),
            public_url: None,
            tokens: BTreeMap::new(),
            read_tokens: BTreeMap::new(),
            queue: Queue::default(),
            forge: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Queue {
    batch: Within<1, MAX_BATCH>,
    slots: Option<Within<1, MAX_SLOTS>>,
    method: Method,
    check: Option<String>,
    check_timeout: Time,
    hide_env: Vec<String>,
    poll: Time,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            batch: Within(8),
            slots: None,
            method: Method::default(),
            check: None,
            check_timeout: Time(Check::USUAL_TIMEOUT),
            hide_env: Vec::new(),
            poll: Time(Duration::from_secs(30)),
        }
    }
}

pub(crate) struct Hosted {
    pub(crate) forge: HostedForge,
    pub(crate) name: String,
    address: String,
    pub(crate) webhook_secret: Option<Secret>,
}

/// The service's configuration, with its secrets read. Command-line options may replace the
/// public fields.
pub struct Config {
    /// A folder in the repository. With a hosted forge, where its mirror is kept.
    pub repository: Option<PathBuf>,
    /// The store's URL. The default is SQLite in the git directory.
    pub store: Option<Secret>,
    /// Where HTTP is served.
    pub listen: SocketAddr,
    /// The local forge's check.
    pub check: Option<String>,
    /// Whether changes land with no check, whatever check is set.
    pub no_check: bool,
    pub(crate) check_timeout: Duration,
    pub(crate) hidden: Vec<String>,
    pub(crate) policy: Policy,
    pub(crate) poll: Duration,
    pub(crate) workers: u64,
    pub(crate) hosts: Vec<Host>,
    /// Where people reach the dashboard, if that is not where it listens.
    pub(crate) public_url: Option<String>,
    /// Each requester's token.
    pub(crate) tokens: Vec<(String, Secret)>,
    pub(crate) read_tokens: Vec<(String, Secret)>,
    pub(crate) hosted: Option<Hosted>,
}

impl Config {
    /// Reads a TOML file, whose relative paths start at its own folder. With none, every key has
    /// its default.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let read = |path| {
            read_text_file(path).map_err(|cause| Source { path, text: "" }.unreadable(cause))
        };
        let text = path.map(read).transpose()?.unwrap_or_default();
        let source = Source { path: path.unwrap_or(Path::new("")), text: &text };
        Self::resolve(toml::from_str(&text).map_err(|cause| source.malformed(&cause))?, source)
    }

    fn resolve(mut file: File, source: Source<'_>) -> Result<Self, ConfigError> {
        let folder = source.path.parent().unwrap_or(Path::new(""));
        let mut hidden = file.queue.hide_env;
        let mut read = |keys: &[&str], place: &mut SecretSource| {
            match place {
                SecretSource::Env(name) => hidden.push(name.clone()),
                SecretSource::File(path) => *path = folder.join(&*path),
            }
            let hint = "set that variable or write that file, then start again";
            place.read().map_err(|cause| source.at_key(keys, cause, hint))
        };

        if file.tokens.is_empty() && std::env::var_os(TOKEN_VARIABLE).is_some() {
            file.tokens.insert("api".into(), SecretSource::Env(TOKEN_VARIABLE.into()));
        }
        let mut tokens = Vec::new();
        for (name, place) in &mut file.tokens {
            let keys = ["tokens", name];
            tokens.push((name.clone(), sendable(read(&keys, place)?, keys, place, source)?));
        }
        let mut read_tokens = Vec::new();
        for (name, place) in &mut file.read_tokens {
            let keys = ["read_tokens", name];
            let token = sendable(read(&keys, place)?, keys, place, source)?;
            if let Some((twin, _)) = tokens.iter().find(|(_, it)| it.expose() == token.expose()) {
                let message = format!(
                    "`read_tokens.{name}` is the same as `tokens.{twin}`, so it could change things"
                );
                return Err(source.at_key(&keys, inline(message), "give it a secret of its own"));
            }
            read_tokens.push((name.clone(), token));
        }
        let host = |(index, entry): (usize, &Spanned<String>)| {
            Host::parse(entry.get_ref()).ok_or_else(|| {
                let message = format!("entry {} of `hosts` is not a host's name", index + 1);
                let hint = r#"write one name in ASCII, such as "queue.example.com", with no scheme, path or `*`"#;
                source.at(Some(entry.span().start), message, hint)
            })
        };
        let hosts = file.hosts.iter().enumerate().map(host).collect::<Result<_, _>>()?;
        let is_page = |url: &String| {
            ["http://", "https://"]
                .iter()
                .any(|it| url.strip_prefix(it).is_some_and(|rest| !rest.is_empty()))
                && !url.contains(char::is_whitespace)
        };
        if file.public_url.as_ref().is_some_and(|url| !is_page(url)) {
            let hint = r#"write one such as "https://queue.example.com""#;
            return Err(source.at_key(&["public_url"], "`public_url` is not a web address", hint));
        }
        let first_host = file.hosts.first().map(|name| format!("https://{}", name.get_ref()));
        let store = match &mut file.store {
            None => None,
            Some(StoreUrl::Plain(url)) => Some(Secret::from(values::beside(folder, url))),
            Some(StoreUrl::Secret(place)) => Some(read(&["store"], place)?),
        };
        if let Some(command) = &file.queue.check {
            let complain = |what, hint| Err(source.at_key(&["queue", "check"], what, hint));
            if file.forge.is_some() {
                let hint = "remove it, and name checks in `forge.required_checks`";
                return complain("a hosted forge runs its own checks", hint);
            } else if command.trim().is_empty() {
                return complain("the check is empty", "give a command, or remove the key");
            }
        }

        let mut hosted = None;
        if let Some(config) = &mut file.forge {
            config.token.as_mut().map(|place| read(&["forge", "token"], place)).transpose()?;
            if let Some(app) = &mut config.app {
                read(&["forge", "app", "private_key"], &mut app.private_key)?;
            }
            let place = config.webhook_secret.as_mut();
            let webhook_secret =
                place.map(|place| read(&["forge", "webhook_secret"], place)).transpose()?;
            let forge = HostedForge::connect(config).map_err(|cause| source.of_forge(&cause))?;
            let name = config.repository.clone();
            let address = format!("{}/{name}", config.url.trim_end_matches('/'));
            hosted = Some(Hosted { forge, name, address, webhook_secret });
        }
        // Local checks may share ports and files.
        let slots = file.queue.slots.map_or(if hosted.is_some() { 4 } else { 1 }, |slots| slots.0);
        let mirror = || hosted.as_ref().map(|_| PathBuf::from("stackwright-mirror.git"));
        Ok(Self {
            repository: file.repository.or_else(mirror).map(|path| folder.join(path)),
            store,
            listen: file.listen,
            // A file saved on Windows would hand the shell a carriage return with each line.
            check: file.queue.check.map(|command| command.replace("\r\n", "\n")),
            no_check: false,
            check_timeout: file.queue.check_timeout.0,
            hidden,
            policy: Policy { batch: file.queue.batch.0, slots, method: file.queue.method },
            poll: file.queue.poll.0,
            workers: file.workers.0 as u64,
            hosts,
            public_url: file.public_url.or(first_host),
            tokens,
            read_tokens,
            hosted,
        })
    }

    /// Whether the branches are on Gitea or GitHub.
    pub fn is_hosted(&self) -> bool {
        self.hosted.is_some()
    }

    /// The forge's URL and the repository's name there, by which a store knows its mirrors.
    pub fn forge_address(&self) -> Option<&str> {
        self.hosted.as_ref().map(|hosted| hosted.address.as_str())
    }

    /// Where the repository, or a hosted one's mirror, is looked for.
    pub(crate) fn folder(&self) -> &Path {
        self.repository.as_deref().unwrap_or(Path::new("."))
    }

    pub(crate) fn store_url(&self) -> Option<&str> {
        self.store.as_ref().map(Secret::expose)
    }

    /// How changes to a repository's own branches are judged, if anyone has said.
    pub(crate) fn checking(&self, location: &Location) -> Result<Option<Checking>, RefError> {
        let check = match &self.check {
            _ if self.no_check => return Ok(Some(Checking::Waived)),
            Some(command) => Some(Check::new(command, self.check_timeout)),
            None => repository_check(location, self.check_timeout)?,
        };
        Ok(check.map(|check| Checking::Command(Check { hidden: self.hidden.clone(), ..check })))
    }
}

/// Refuses a token that no request could bear, which would lock its holder out without a word.
fn sendable(
    token: Secret,
    keys: [&str; 2],
    place: &SecretSource,
    source: Source<'_>,
) -> Result<Secret, ConfigError> {
    let flaw = match token.expose() {
        text if text.len() > MAX_TOKEN => "is longer than 32 KiB",
        text if text.contains(['\n', '\r']) => "has more than one line",
        text if !text.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~')) => {
            "has a character that is not printable ASCII"
        }
        _ => return Ok(token),
    };
    let name = inline(keys.join("."));
    let message = format!("`{name}`, in {place}, {flaw}, so no HTTP header can carry it");
    Err(source.at_key(&keys, message, "make another, as with `openssl rand -hex 32`"))
}
