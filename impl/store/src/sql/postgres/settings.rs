//! What a connection's parameters mean: which servers to try, and how to log in.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslNegotiation};

use super::parameters::{Parameters, invalid, named};
use super::password_file;
use super::tls::{Mode, Tls};
use crate::error::Result;

/// libpq would wait for ever.
const CONNECT_TIMEOUT: u32 = 10;

/// The idle timeout frees the locks of a worker that froze, before those who wait for them give up.
///
/// Every hot query has an index that serves it in order. The planner's other choices are off
/// because it keeps a plan that it made while a table was small, or its statistics were stale.
/// Compilation is off because those switches work by inflating costs, which would set it off.
const OPTIONS: &str = "-c statement_timeout=20s -c idle_in_transaction_session_timeout=10s \
    -c enable_seqscan=off -c enable_bitmapscan=off -c enable_sort=off -c jit=off";

/// The kind of server that `target_session_attrs` asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Any,
    Writable(bool),
    Standby(bool),
}

pub(super) struct Server {
    /// A name, an address, or a socket's folder. There may be none if there is an `address`.
    pub(super) host: Option<String>,
    address: Option<IpAddr>,
    port: u16,
}

pub(super) struct Settings {
    /// All but the server and the use of TLS.
    login: Config,
    pub(super) password_file: Option<PathBuf>,
    pub(super) servers: Vec<Server>,
    /// Each is sought among all the servers before the next is.
    pub(super) wanted: &'static [Wanted],
    /// For each server.
    pub(super) limit: Duration,
    pub(super) tls: Tls,
}

/// libpq has one compiled in: the first in Linux distributions, the second elsewhere.
fn default_socket_folder() -> &'static str {
    Some("/var/run/postgresql").filter(|folder| Path::new(folder).is_dir()).unwrap_or("/tmp")
}

impl Server {
    pub(super) fn is_socket(&self) -> bool {
        self.address.is_none() && self.name().starts_with('/')
    }

    fn name(&self) -> String {
        let address = || self.address.map(|address| address.to_string());
        self.host.clone().or_else(address).unwrap_or_else(|| default_socket_folder().to_owned())
    }
}

fn servers(parameters: &Parameters) -> Result<Vec<Server>> {
    let list = |key| parameters.get(key).map_or(Vec::new(), |it| it.split(',').collect());
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if !fits(&hosts) || !fits(&addresses) || !fits(&ports) && ports.len() > 1 {
        return Err(invalid("`host`, `hostaddr` and `port` list different numbers of servers"));
    }
    let server = |at: usize| {
        let given = |item: Option<&&str>| item.filter(|it| !it.is_empty()).map(|it| it.to_string());
        let bad = |key, what| invalid(format!("{} must be {what}", named(key)));
        let address = given(addresses.get(at)).map(|it| it.parse()).transpose();
        let port = given(ports.get(at).or(ports.first())).map(|it| it.trim().parse().ok());
        let port = port.unwrap_or(Some(5432)).filter(|&port| port != 0);
        Ok(Server {
            host: given(hosts.get(at)),
            address: address.map_err(|_| bad("hostaddr", "an IP address"))?,
            port: port.ok_or_else(|| bad("port", "a number from 1 to 65535"))?,
        })
    };
    (0..count).map(server).collect()
}

/// Refuses each demand for security that the driver cannot enforce.
fn refuse_unenforced(parameters: &Parameters, servers: &[Server]) -> Result<()> {
    let needs = |key, weak: &[&str]| parameters.get(key).is_some_and(|it| !weak.contains(&it));
    let demands = [
        ("gssencmode", needs("gssencmode", &["disable", "prefer"])),
        ("min_protocol_version", needs("min_protocol_version", &["3.0"])),
        ("require_auth", needs("require_auth", &[])),
        ("requirepeer", needs("requirepeer", &[]) && servers.iter().any(Server::is_socket)),
        ("sslcertmode", needs("sslcertmode", &["disable", "allow"])),
    ];
    demands.into_iter().find(|&(_, is_made)| is_made).map_or(Ok(()), |(key, _)| {
        Err(invalid(format!("Stackwright cannot enforce what {} demands", named(key))))
    })
}

fn login(parameters: &Parameters, mode: Mode) -> Result<Config> {
    let mut config = Config::new();
    let user = parameters.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.ok_or_else(|| invalid(format!("{} is needed", named("user"))))?;
    config.dbname(parameters.get("dbname").unwrap_or(&user)).user(user);
    if let Some(password) = parameters.get("password") {
        config.password(password);
    }
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(name.unwrap_or("stackwright"));
    // Of two values for one setting the server takes the last. A search path that was meant for
    // other programs must not move the tables.
    let options = parameters.get("options").unwrap_or_default();
    config.options(format!("{OPTIONS} {options} -c search_path=stackwright"));

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = parameters.choice("channel_binding", &bindings)?;
    config.channel_binding(binding.unwrap_or(ChannelBinding::Prefer));
    let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    let way = parameters.choice("sslnegotiation", &ways)?.unwrap_or(SslNegotiation::Postgres);
    if way == SslNegotiation::Direct && mode < Mode::Require {
        return Err(invalid("`sslnegotiation=direct` needs `sslmode=require` or stronger"));
    }
    config.ssl_negotiation(way);
    let orders = [("disable", LoadBalanceHosts::Disable), ("random", LoadBalanceHosts::Random)];
    let order = parameters.choice("load_balance_hosts", &orders)?;
    config.load_balance_hosts(order.unwrap_or(LoadBalanceHosts::Disable));

    config.keepalives(parameters.number("keepalives")? != Some(0));
    let positive = |key| parameters.number(key).map(|number| number.filter(|&it| it > 0));
    if let Some(seconds) = positive("keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count")? {
        config.keepalives_retries(count);
    }
    if let Some(millis) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(millis.into()));
    }
    Ok(config)
}

impl Settings {
    pub(super) fn of(url: &str) -> Result<Self> {
        let parameters = Parameters::gather(url)?;
        let (servers, tls) = (servers(&parameters)?, Tls::of(&parameters)?);
        refuse_unenforced(&parameters, &servers)?;
        let kinds: [(_, &[_]); 6] = [
            ("any", &[Wanted::Any]),
            ("read-write", &[Wanted::Writable(true)]),
            ("read-only", &[Wanted::Writable(false)]),
            ("primary", &[Wanted::Standby(false)]),
            ("standby", &[Wanted::Standby(true)]),
            ("prefer-standby", &[Wanted::Standby(true), Wanted::Any]),
        ];
        let has_password = parameters.get("password").is_some();
        Ok(Self {
            login: login(&parameters, tls.mode)?,
            password_file: parameters.file("passfile", ".pgpass").filter(|_| !has_password),
            servers,
            wanted: parameters.choice("target_session_attrs", &kinds)?.unwrap_or(&[Wanted::Any]),
            limit: match parameters.number("connect_timeout")?.unwrap_or(CONNECT_TIMEOUT) {
                0 => Duration::MAX,
                seconds => Duration::from_secs(seconds.into()),
            },
            tls,
        })
    }

    pub(super) fn is_balanced(&self) -> bool {
        self.login.get_load_balance_hosts() == LoadBalanceHosts::Random
    }

    /// The servers and the database, without the login.
    pub(super) fn place(&self) -> String {
        let server = |server: &Server| format!("{}:{}", server.name(), server.port);
        let servers: Vec<_> = self.servers.iter().map(server).collect();
        format!("{}/{}", servers.join(","), self.login.get_dbname().unwrap_or_default())
    }

    /// The driver's configuration for one server. The password file is read each time.
    pub(super) fn config(&self, server: &Server) -> Config {
        let (mut config, name) = (self.login.clone(), server.name());
        let host = if name == default_socket_folder() { "localhost" } else { &name };
        let (user, database) = (self.login.get_user(), self.login.get_dbname());
        let port = server.port.to_string();
        let wanted = [host, &port, database.unwrap_or_default(), user.unwrap_or_default()];
        let file = self.password_file.as_deref();
        if let Some(password) = file.and_then(|file| password_file::find(file, wanted)) {
            config.password(password);
        }
        if let Some(address) = server.address {
            config.hostaddr(address);
        }
        config.host(name).port(server.port);
        config
    }
}
