//! Values that are judged as they are parsed, so that an error has a line.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use stackwright_hosted::SecretSource;

#[derive(Deserialize)]
#[serde(try_from = "i64")]
pub(super) struct Within<const LEAST: usize, const MOST: usize>(pub(super) usize);

impl<const LEAST: usize, const MOST: usize> TryFrom<i64> for Within<LEAST, MOST> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        match usize::try_from(number) {
            Ok(number) if (LEAST..=MOST).contains(&number) => Ok(Self(number)),
            _ if LEAST == MOST => Err(format!("this release knows only {LEAST}, not {number}")),
            _ => Err(format!("{number} is not between {LEAST} and {MOST}")),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Time(pub(super) Duration);

impl TryFrom<toml::Value> for Time {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let seconds = value.as_integer().map(|seconds| seconds.to_string());
        crate::parse_duration(value.as_str().or(seconds.as_deref()).unwrap_or_default()).map(Self)
    }
}

pub(super) enum StoreUrl {
    Plain(String),
    Secret(SecretSource),
}

/// A store's URL, with a relative path made to start at `folder`.
pub(super) fn beside(folder: &Path, url: &str) -> String {
    let path = url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:"));
    match path.or(Some(url).filter(|url| !url.contains(":/"))) {
        Some(path) => format!("sqlite:{}", folder.join(path).display()),
        None => url.to_owned(),
    }
}

impl<'de> Deserialize<'de> for StoreUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UrlVisitor)
    }
}

struct UrlVisitor;

impl<'de> Visitor<'de> for UrlVisitor {
    type Value = StoreUrl;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a URL, { env = "NAME" } or { file = "PATH" }"#)
    }

    fn visit_str<E: Error>(self, url: &str) -> Result<StoreUrl, E> {
        let user = url.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
        if user.is_some_and(|(user, _)| user.contains(':')) || url.contains("password=") {
            let remedy = r#"{ env = "NAME" } or { file = "PATH" }"#;
            return Err(E::custom(format!("a URL with a password must be given as {remedy}")));
        }
        Ok(StoreUrl::Plain(url.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<StoreUrl, A::Error> {
        SecretSource::deserialize(MapAccessDeserializer::new(map)).map(StoreUrl::Secret)
    }
}
