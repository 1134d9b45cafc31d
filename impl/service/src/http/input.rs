//! Reads a query or a body, and names the key that is at fault.

use serde::{Deserialize, Deserializer};

use super::reply::Problem;

pub(super) fn decode<'de, T: Deserialize<'de>>(from: impl Deserializer<'de>) -> Result<T, Problem> {
    serde_path_to_error::deserialize(from).map_err(|error| {
        let (key, cause) = (format!("`{}`", error.path()), error.inner().to_string());
        let is_keyless = matches!(key.as_str(), "`.`" | "`?`");
        let is_named = cause.starts_with("unknown field");
        Problem::bad_request(if is_keyless || is_named { cause } else { format!("{key}: {cause}") })
    })
}
