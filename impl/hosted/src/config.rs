//! Which repository to serve, and how.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use serde::Deserialize;
use ureq::http::Uri;

use crate::SecretSource;

/// The program that hosts the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// Gitea.
    Gitea,
    /// GitHub, or GitHub Enterprise.
    GitHub,
}

/// A repository on a forge.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HostedConfig {
    /// The forge's kind.
    pub kind: ForgeKind,
    /// The address of its web pages, such as `https://github.com`.
    pub url: String,
    /// `owner/name`.
    pub repository: String,
    /// The label that asks for a place in the queue.
    #[serde(default = "default_label")]
    pub label: String,
    /// An access token. Give this or `app`.
    pub token: Option<SecretSource>,
    /// A GitHub App. Give this or `token`.
    pub app: Option<AppConfig>,
    /// What webhooks are signed with.
    pub webhook_secret: Option<SecretSource>,
    /// Checks that are required besides those that the base's protection names.
    #[serde(default)]
    pub required_checks: Vec<String>,
    /// Required checks that report only on a pull request's head.
    #[serde(default)]
    pub head_checks: Vec<String>,
    /// The names of the forge's rules that the queue need not enforce.
    #[serde(default)]
    pub waive: Vec<String>,
    /// The id of each private GitHub App, by its name.
    #[serde(default)]
    pub app_ids: BTreeMap<String, u64>,
    /// Lets changes land untested on a base that requires no checks.
    #[serde(default)]
    pub allow_no_checks: bool,
    /// Makes a skipped or neutral check fail.
    #[serde(default)]
    pub skipped_fails: bool,
    /// How many approvals a head needs, unless the base's protection asks for more.
    #[serde(default = "default_approvals")]
    pub approvals: NonZeroU16,
    /// Deletes a pull request's branch once it has merged.
    #[serde(default)]
    pub delete_merged_branches: bool,
    /// Patterns of branches that outlive their pull requests, besides the usual ones and those
    /// that the forge protects.
    #[serde(default)]
    pub protected: Vec<String>,
    /// How long the forge gets to show a landed pull request as merged, before it is closed.
    #[serde(default = "default_merge_wait")]
    pub merge_wait_seconds: u16,
}

fn default_label() -> String {
    "merge-queue".into()
}

fn default_approvals() -> NonZeroU16 {
    NonZeroU16::MIN
}

fn default_merge_wait() -> u16 {
    30
}

/// A GitHub App that is installed on the repository.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AppConfig {
    /// The App's id.
    pub id: u64,
    /// Its private key, in PEM.
    pub private_key: SecretSource,
}

/// Why a configuration cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A key has a value that cannot work.
    #[error("`{key}` {why}")]
    Invalid {
        /// The key.
        key: &'static str,
        /// What it must be.
        why: &'static str,
    },
    /// A pattern of branch names is no glob.
    #[error("in `protected`, {0}")]
    Pattern(#[from] stackwright_node::InvalidPattern),
    /// A secret is not where the configuration says.
    #[error("cannot read a secret from {place}: {why}")]
    Secret {
        /// Where it was looked for.
        place: SecretSource,
        /// What was found.
        why: String,
    },
}

/// Where a repository is reached. No address ends in a slash.
#[derive(Debug)]
pub(crate) struct Addresses {
    /// The repository's home page.
    pub(crate) web: String,
    /// The forge's home page.
    pub(crate) home: String,
    /// The root of the API.
    pub(crate) api: String,
    /// The repository in the API.
    pub(crate) repository: String,
    pub(crate) is_loopback: bool,
}

impl HostedConfig {
    pub(crate) fn addresses(&self) -> Result<Addresses, ConfigError> {
        let invalid = |key, why| ConfigError::Invalid { key, why };
        let url = self.url.trim_end_matches('/');
        let uri = url.parse::<Uri>().ok().filter(|_| !url.contains(['?', '#']));
        let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let Some(authority) = uri.as_ref().and_then(Uri::authority) else {
            return Err(invalid("url", "must be an address such as https://git.example.com"));
        };
        if authority.as_str().contains('@') {
            return Err(invalid("url", "must not hold a user or a password; use `token`"));
        }
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        if !self.repository.split_once('/').is_some_and(|(a, b)| is_name(a) && is_name(b)) {
            return Err(invalid("repository", "must have the form owner/name"));
        }
        if self.label.trim().is_empty() {
            return Err(invalid("label", "must not be empty"));
        }
        let host = authority.host().to_ascii_lowercase();
        let api = match self.kind {
            ForgeKind::Gitea => format!("{url}/api/v1"),
            ForgeKind::GitHub if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}")
            }
            ForgeKind::GitHub => format!("{url}/api/v3"),
        };
        Ok(Addresses {
            home: url.to_owned(),
            web: format!("{url}/{}", self.repository),
            repository: format!("{api}/repos/{}", self.repository),
            api,
            is_loopback: matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]"),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with(key: &str, value: Value) -> Result<Addresses, String> {
        let mut config =
            json!({"kind": "github", "url": "https://github.com/", "repository": "o/r"});
        config[key] = value;
        let config: HostedConfig = serde_json::from_value(config).map_err(|e| e.to_string())?;
        config.addresses().map_err(|error| error.to_string())
    }

    #[test]
    fn the_api_is_found_from_the_address_of_the_web_pages() {
        let api = |url| with("url", json!(url)).unwrap().api;
        assert_eq!(api("https://github.com/"), "https://api.github.com");
        assert_eq!(api("https://example.ghe.com"), "https://api.example.ghe.com");
        assert_eq!(api("https://git.example.com/hub"), "https://git.example.com/hub/api/v3");
    }

    #[test]
    fn a_bad_value_is_named_and_a_misplaced_secret_is_not_repeated() {
        for (key, value, says) in [
            ("token", json!("hunter2"), r#"{ env = "NAME" }"#),
            ("token", json!({"value": "hunter2"}), "unknown field `value`"),
            ("url", json!("https://me:hunter2@example.com"), "`url` must not hold"),
            ("url", json!("example.com"), "`url` must be an address"),
            ("repository", json!("o/../r"), "owner/name"),
            ("approvals", json!(0), "nonzero"),
            ("lable", json!("x"), "unknown field `lable`"),
        ] {
            let error = with(key, value).unwrap_err();
            assert!(error.contains(says) && !error.contains("hunter2"), "{error}");
        }
    }
}
