//! Tries servers, with TLS and without, in the order that libpq would.

use std::hash::{BuildHasher, RandomState};

use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};

use super::failure::{is_distrust, is_unwelcome, sort, transient};
use super::password_file;
use super::settings::{Server, Settings, Wanted};
use super::tls::Mode;
use crate::error::Result;
use crate::{Obstacle, StoreError};

type Attempt = Result<Client, tokio_postgres::Error>;

/// Goes on to the next server after one that is down, but not after one that refuses the login.
pub(super) async fn connect(settings: &Settings, store: &str) -> Result<Client> {
    let mut servers: Vec<_> = settings.servers.iter().enumerate().collect();
    if settings.is_balanced() {
        let order = RandomState::new();
        servers.sort_by_key(|&(at, _)| order.hash_one(at));
    }
    let mut failure = transient("no server is of the kind that `target_session_attrs` asks for");
    for &wanted in settings.wanted {
        for (_, server) in &servers {
            let attempt = async {
                let client = log_in(settings, server, store).await?;
                let fits = is_wanted(&client, wanted).await.map_err(|it| sort(store, &it))?;
                Ok::<_, StoreError>(fits.then_some(client))
            };
            match tokio::time::timeout(settings.limit, attempt).await {
                Ok(Ok(Some(client))) => return Ok(client),
                Ok(Ok(None)) => {}
                Ok(Err(error)) if error.is_transient() => failure = error,
                Ok(Err(error)) => return Err(with_password_file(error, settings)),
                Err(_) => {
                    failure =
                        transient(&format!("no answer within {} s", settings.limit.as_secs()));
                }
            }
        }
    }
    Err(failure)
}

fn with_password_file(error: StoreError, settings: &Settings) -> StoreError {
    match (error, &settings.password_file) {
        (StoreError::Refused(Obstacle::Login, why), Some(file))
            if password_file::is_exposed(file) =>
        {
            let note =
                format!("`{}` was not read, because others have access to it", file.display());
            StoreError::Refused(Obstacle::Login, format!("{why} ({note})"))
        }
        (error, _) => error,
    }
}

async fn in_clear(mut config: Config) -> Attempt {
    config.ssl_mode(SslMode::Disable).ssl_negotiation(SslNegotiation::Postgres);
    let (client, socket) = config.connect(NoTls).await?;
    tokio::spawn(socket);
    Ok(client)
}

async fn log_in(settings: &Settings, server: &Server, store: &str) -> Result<Client> {
    let config = settings.config(server);
    let clear = || in_clear(config.clone());
    let encrypted = async |mode| {
        let tls = settings.tls.connector(server.host.as_deref())?;
        let connected = config.clone().ssl_mode(mode).connect(tls).await;
        Ok::<Attempt, StoreError>(connected.map(|(client, socket)| {
            tokio::spawn(socket);
            client
        }))
    };
    // A Unix socket never has TLS, whatever the mode.
    let mode = if server.is_socket() { Mode::Disable } else { settings.tls.mode };
    let (first, second) = match mode {
        Mode::Disable => (clear().await, None),
        Mode::Allow => match clear().await {
            Err(error) if is_unwelcome(&error) => {
                (Err(error), Some(encrypted(SslMode::Prefer).await?))
            }
            first => (first, None),
        },
        Mode::Prefer => match encrypted(SslMode::Prefer).await? {
            Err(error) if is_unwelcome(&error) || is_distrust(&error) => {
                (Err(error), Some(clear().await))
            }
            first => (first, None),
        },
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => {
            (encrypted(SslMode::Require).await?, None)
        }
    };
    match (first, second) {
        (Ok(client), _) | (_, Some(Ok(client))) => Ok(client),
        // The first says more when the server has no place for the second.
        (Err(first), Some(Err(second))) if is_unwelcome(&second) => Err(sort(store, &first)),
        (_, Some(Err(error))) | (Err(error), None) => Err(sort(store, &error)),
    }
}

async fn is_wanted(client: &Client, wanted: Wanted) -> Result<bool, tokio_postgres::Error> {
    let (question, answer) = match wanted {
        Wanted::Any => return Ok(true),
        Wanted::Writable(is) => ("SELECT current_setting('transaction_read_only') = 'off'", is),
        Wanted::Standby(is) => ("SELECT pg_catalog.pg_is_in_recovery()", is),
    };
    let is_yes = |it: &_| matches!(it, SimpleQueryMessage::Row(row) if row.get(0) == Some("t"));
    Ok(client.simple_query(question).await?.iter().any(is_yes) == answer)
}
