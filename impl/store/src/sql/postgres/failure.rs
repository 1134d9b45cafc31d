//! Sorts the driver's errors into those that pass and those that need a person.

use std::error::Error;
use std::io;

use rustls::CertificateError;
use tokio_postgres::error::SqlState;

use crate::{Loss, Obstacle, StoreError};

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn message(cause: &str) -> String {
    format!("the Postgres store failed: {cause}")
}

pub(super) fn transient(cause: &str) -> StoreError {
    StoreError::Database(message(cause))
}

pub(super) fn refused(obstacle: Obstacle, cause: &str) -> StoreError {
    StoreError::Refused(obstacle, message(cause))
}

fn of_tls(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    causes(error).find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())
}

/// Whether libpq would have refused the server's certificate too. A certificate or a handshake
/// that is only beyond rustls is no reason to do without encryption.
pub(super) fn is_distrust(error: &tokio_postgres::Error) -> bool {
    use CertificateError::{BadSignature, Expired, NotValidYet, Revoked, UnknownIssuer};
    matches!(
        of_tls(error),
        Some(rustls::Error::InvalidCertificate(
            BadSignature | Expired | NotValidYet | Revoked | UnknownIssuer
        ))
    )
}

/// Whether `pg_hba.conf` has no place for this kind of connection.
pub(super) fn is_unwelcome(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

pub(super) fn sort(store: &str, error: &tokio_postgres::Error) -> StoreError {
    // The driver keeps what the server said in an error's source.
    let text = causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let lost = |loss| StoreError::Lost { store: store.to_owned(), loss };
    let obstacle = match error.code().map(SqlState::code) {
        // An undefined table, or schema.
        Some("42P01" | "3F000") => return lost(Loss::Empty),
        // An undefined column, or corrupt data or indexes.
        Some("42703" | "XX001" | "XX002") => return lost(Loss::Damaged(text)),
        Some("25006") => Obstacle::ReadOnly,
        Some("3D000") => Obstacle::NoDatabase,
        Some("42501") => Obstacle::Permission,
        Some("53100") => Obstacle::DiskFull,
        Some(code) => match code.get(..2) {
            Some("28") => Obstacle::Login,
            // Connections, transactions, resources, locks, shutdowns and the server's own faults.
            Some("08" | "25" | "40" | "53" | "55" | "57" | "58" | "XX") => return transient(&text),
            _ => Obstacle::Other,
        },
        None if of_tls(error).is_some() => Obstacle::Tls,
        // The driver tells its own kinds of error apart only in words.
        None if text.contains("server does not support TLS") => Obstacle::Tls,
        None if text.starts_with("authentication error") => Obstacle::Login,
        None if text.contains("password missing") => Obstacle::Login,
        None => match causes(error).find_map(|it| it.downcast_ref().map(io::Error::kind)) {
            Some(io::ErrorKind::PermissionDenied) => Obstacle::Permission,
            Some(io::ErrorKind::InvalidInput) => Obstacle::Other,
            Some(_) | None => return transient(&text),
        },
    };
    refused(obstacle, &text)
}
