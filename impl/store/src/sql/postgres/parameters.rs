//! A connection's parameters, gathered as libpq gathers them: from the URL, then from a service
//! file, then from the environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::StoreError;
use crate::error::Result;

/// Every keyword of libpq's that is understood, and its variable if it has one.
const KEYWORDS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", "PGCLIENTENCODING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssdelegation", "PGGSSDELEGATION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("gsslib", "PGGSSLIB"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("krbsrvname", "PGKRBSRVNAME"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcompression", "PGSSLCOMPRESSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslpassword", ""),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// No `Debug`, because one of them is the password.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<&'static str, String>);

pub(super) fn invalid(why: impl Into<String>) -> StoreError {
    StoreError::BadUrl(why.into())
}

/// A parameter's name for an error, with the variable that it may have come from.
pub(super) fn named(key: &str) -> String {
    match KEYWORDS.iter().find(|(known, variable)| *known == key && !variable.is_empty()) {
        Some((_, variable)) => format!("`{key}` ({variable})"),
        None => format!("`{key}`"),
    }
}

fn variable(name: &str) -> Result<Option<String>> {
    let text = std::env::var_os(name).map(|value| value.into_string());
    text.transpose().map_err(|_| invalid(format!("{name} is not UTF-8")))
}

fn decode(text: &str) -> Result<String> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|it| !it.contains('\0'));
    let decoded = decoded.filter(|_| text.split('%').skip(1).all(is_escape));
    decoded.map(Into::into).ok_or_else(|| invalid("it has a bad escape; write `%` as `%25`"))
}

impl Parameters {
    pub(super) fn gather(url: &str) -> Result<Self> {
        let mut all = Self::of_url(url)?;
        if let Some(service) = all.0.get("service").cloned().or(variable("PGSERVICE")?) {
            for (key, value) in Self::of_service(&service)?.0 {
                all.0.entry(key).or_insert(value);
            }
        }
        for (key, name) in KEYWORDS.iter().filter(|(_, name)| !name.is_empty()) {
            if let Some(value) = variable(name)? {
                all.0.entry(key).or_insert(value);
            }
        }
        if variable("PGREQUIRESSL")?.is_some_and(|value| value.starts_with('1')) {
            all.0.entry("sslmode").or_insert("require".to_owned());
        }
        Ok(all)
    }

    fn set(&mut self, key: &str, value: String) -> Result<()> {
        let (key, value) = match (key, value.as_str()) {
            ("ssl", "true") => ("sslmode", "require".to_owned()),
            ("requiressl", on) => {
                ("sslmode", if on.starts_with('1') { "require" } else { "prefer" }.to_owned())
            }
            // The driver's name for it, which earlier releases took.
            ("keepalives_retries", _) => ("keepalives_count", value),
            _ => (key, value),
        };
        let known = KEYWORDS.iter().find(|(known, _)| *known == key);
        let unknown = || invalid(format!("the parameter `{key}` is not supported"));
        self.0.insert(known.ok_or_else(unknown)?.0, value);
        Ok(())
    }

    /// No error quotes a part of the URL that could be a piece of a password.
    fn of_url(url: &str) -> Result<Self> {
        let stray = || invalid("write `@` in a name or a password as `%40`, and `/` as `%2F`");
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (login, rest) = match rest.split_once('@') {
            Some((login, rest)) if !login.contains('/') => (login, rest),
            Some(_) | None => ("", rest),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let in_password = query.split_once("password=").is_some_and(|(_, it)| it.contains('@'));
        if rest.contains('@') || login.contains("password=") || in_password {
            return Err(stray());
        }
        let (mut hosts, mut ports) = (Vec::new(), Vec::new());
        for server in servers.split(',') {
            let (host, port) = match server.strip_prefix('[').and_then(|it| it.split_once(']')) {
                Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
                None => server.split_once(':').unwrap_or((server, "")),
            };
            if !port.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(invalid("a port is not a number"));
            }
            hosts.push(host);
            ports.push(port);
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, ports, mut all) = (hosts.join(","), ports.join(","), Self::default());
        let keys = ["user", "password", "host", "port", "dbname"];
        for (key, value) in keys.into_iter().zip([user, password, &hosts, &ports, database]) {
            if !value.is_empty() {
                all.set(key, decode(value)?)?;
            }
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or(invalid("a parameter has no `=`"))?;
            let set = all.set(&decode(key)?, decode(value)?);
            set.map_err(|error| if query.contains('@') { stray() } else { error })?;
        }
        Ok(all)
    }

    fn of_service(service: &str) -> Result<Self> {
        let named = variable("PGSERVICEFILE")?.map(PathBuf::from);
        let own = std::env::home_dir().map(|home| home.join(".pg_service.conf"));
        let folder = variable("PGSYSCONFDIR")?.unwrap_or("/etc/postgresql-common".to_owned());
        let system = Some(PathBuf::from(folder).join("pg_service.conf"));
        let files = [named.or(own.filter(|it| it.exists())), system.filter(|it| it.exists())];
        for file in files.into_iter().flatten() {
            let at = |why| invalid(format!("the service file `{}` {why}", file.display()));
            let text =
                fs::read_to_string(&file).map_err(|it| at(format!("is unreadable: {it}")))?;
            let mut lines = (1..).zip(text.lines().map(str::trim));
            if !lines.any(|(_, line)| line.starts_with(&format!("[{service}]"))) {
                continue;
            }
            let mut all = Self::default();
            let lines = lines.take_while(|(_, line)| !line.starts_with('['));
            let lines: Vec<_> =
                lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect();
            // Of two values the first counts.
            for (number, line) in lines.into_iter().rev() {
                let pair = line.split_once('=').filter(|(key, _)| *key != "service");
                pair.and_then(|(key, value)| all.set(key, value.to_owned()).ok())
                    .ok_or_else(|| at(format!("has no supported parameter in line {number}")))?;
            }
            return Ok(all);
        }
        Err(invalid(format!("no service file defines the service `{service}`")))
    }

    /// To libpq an empty value is the default.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// What a parameter's word stands for. An empty word is refused, as it is by libpq.
    pub(super) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(word) = self.0.get(key) else { return Ok(None) };
        let found = choices.iter().find(|(known, _)| known == word).map(|&(_, value)| Some(value));
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        found.ok_or_else(|| invalid(format!("{} must be one of {}", named(key), words.join(", "))))
    }

    /// A number, in which anything below 0 counts as 0.
    pub(super) fn number(&self, key: &str) -> Result<Option<u32>> {
        let number = self.get(key).map(|text| text.trim().parse::<i32>()).transpose();
        let number = number.map_err(|_| invalid(format!("{} must be a number", named(key))))?;
        Ok(number.map(|number| number.max(0).unsigned_abs()))
    }

    /// The file that a parameter names, or else its usual one in the home folder.
    pub(super) fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)))
    }
}
