//! Secrets, which the configuration names but never holds.

use std::fmt;
use std::path::PathBuf;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use stackwright_node::inline;

use crate::{ConfigError, read_text_file};

/// Where a secret is kept: `{ env = "NAME" }` or `{ file = "PATH" }`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretSource {
    /// In this environment variable.
    Env(String),
    /// In this file.
    File(PathBuf),
}

/// Text that is never printed.
#[derive(Clone)]
pub struct Secret(pub(crate) String);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(***)")
    }
}

impl SecretSource {
    /// Reads the secret, without the white space around it.
    pub fn read(&self) -> Result<Secret, ConfigError> {
        let unreadable = |why: String| ConfigError::Secret { place: self.clone(), why };
        let text = match self {
            // The error for a value that is not Unicode would quote the value.
            Self::Env(name) => std::env::var(name).map_err(|_| "it is not set".to_owned()),
            Self::File(path) => read_text_file(path).map_err(|error| error.to_string()),
        };
        // A variable that was filled from a file has that file's byte order mark.
        match text.map_err(unreadable)?.trim_start_matches('\u{feff}').trim() {
            "" => Err(unreadable("it is empty".into())),
            text => Ok(Secret(text.to_owned())),
        }
    }
}

impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable {name}"),
            Self::File(path) => write!(f, "the file {}", inline(path.display())),
        }
    }
}

impl<'de> Deserialize<'de> for SecretSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SourceVisitor)
    }
}

/// A derived visitor would quote a secret that was written in place of its source.
struct SourceVisitor;

impl<'de> Visitor<'de> for SourceVisitor {
    type Value = SecretSource;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"{ env = "NAME" } or { file = "PATH" }"#)
    }

    fn visit_str<E: de::Error>(self, _secret: &str) -> Result<SecretSource, E> {
        Err(E::invalid_type(de::Unexpected::Other("a secret written in the configuration"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<SecretSource, A::Error> {
        let source = match map.next_key::<String>()?.as_deref() {
            Some("env") => SecretSource::Env(map.next_value()?),
            Some("file") => SecretSource::File(map.next_value()?),
            Some(other) => return Err(de::Error::unknown_field(other, &["env", "file"])),
            None => return Err(de::Error::invalid_length(0, &self)),
        };
        match map.next_key::<de::IgnoredAny>()? {
            Some(_) => Err(de::Error::invalid_length(2, &self)),
            None => Ok(source),
        }
    }
}
