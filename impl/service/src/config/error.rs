//! What is wrong with a configuration, where, and what to do about it.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use stackwright_node::inline;
use toml::de::{DeTable, DeValue};

/// What is wrong with a configuration. It never quotes the file's lines, which may hold a secret.
#[derive(Debug)]
#[non_exhaustive]
pub struct ConfigError {
    /// The file. It is empty if there is none.
    pub path: PathBuf,
    /// The line, counted from 1, if one is at fault.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub hint: String,
}

impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => {
                write!(f, "{}, line {line}: {}", inline(self.path.display()), self.message)
            }
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for ConfigError {}

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) path: &'a Path,
    pub(super) text: &'a str,
}

impl Source<'_> {
    pub(super) fn at(
        self,
        offset: Option<usize>,
        message: impl Display,
        hint: impl Display,
    ) -> ConfigError {
        let line =
            |offset| self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let (message, hint) = (message.to_string(), hint.to_string());
        ConfigError { path: self.path.to_owned(), line: offset.map(line), message, hint }
    }

    pub(super) fn unreadable(self, why: impl Display) -> ConfigError {
        let message = format!("cannot read {}: {why}", inline(self.path.display()));
        self.at(None, message, "give `--config` a TOML file, saved as UTF-8")
    }

    /// Points at a key, or at the nearest table around it if it is missing.
    pub(super) fn at_key(self, keys: &[&str], message: impl Display, hint: &str) -> ConfigError {
        let root = DeTable::parse(self.text).ok();
        let (mut table, mut offset) = (root.as_ref().map(|root| root.get_ref()), None);
        for key in keys {
            let mut pairs = table.into_iter().flatten();
            let Some((name, value)) = pairs.find(|(name, _)| name.get_ref() == key) else { break };
            offset = Some(name.span().start);
            table = DeValue::as_table(value.get_ref());
        }
        self.at(offset, message, hint)
    }

    pub(super) fn of_forge(self, cause: &stackwright_hosted::ConfigError) -> ConfigError {
        let keys = match cause {
            stackwright_hosted::ConfigError::Invalid { key, .. } => key,
            _ => "",
        };
        let keys: Vec<_> = std::iter::once("forge").chain(keys.split('.')).collect();
        self.at_key(&keys, cause, "correct that key in `[forge]`")
    }

    pub(super) fn malformed(self, cause: &toml::de::Error) -> ConfigError {
        let (offset, said) = (cause.span().map(|span| span.start), cause.message());
        // serde words these as "unknown field `a`, expected one of `b`, `c`".
        let (what, expected) = said.rsplit_once(", expected ").unwrap_or((said, ""));
        if what.starts_with("unknown ") && !expected.is_empty() {
            let wrong = what.split('`').nth(1).unwrap_or_default();
            let known = expected.split('`').skip(1).step_by(2);
            let nearest = known.map(|name| (strsim::damerau_levenshtein(wrong, name), name)).min();
            let hint = match nearest {
                Some((..=2, name)) => format!("did you mean `{name}`?"),
                Some(_) | None => format!("expected {expected}"),
            };
            let what = what.replacen("field", "key", 1).replacen("variant", "value", 1);
            self.at(offset, what, hint)
        } else if what.starts_with("invalid ") && !expected.is_empty() {
            // The string may be a secret in the wrong place.
            let what = what.split(" \"").next().unwrap_or(what);
            let expected = if expected == "i64" { "a whole number" } else { expected };
            self.at(offset, what, format!("expected {expected}"))
        } else if said.contains("socket address") {
            self.at(offset, said, r#"write an address and a port, such as "127.0.0.1:7480""#)
        } else {
            self.at(offset, said, "correct that line; docs/service.md describes every key")
        }
    }
}
