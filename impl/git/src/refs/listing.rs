//! Refs as `git ls-remote` and `git for-each-ref` print them.

use std::collections::BTreeMap;

use super::RefError;
use crate::CommitId;

/// The refs whose names are UTF-8.
pub(super) struct Listing(BTreeMap<String, CommitId>);

impl Listing {
    /// Reads lines of an id, a tab and a name.
    pub(super) fn parse(text: &[u8]) -> Result<Self, RefError> {
        let lines = text.split(|byte| *byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
        let entry = |(hex, name): (&str, &str)| match hex.len() {
            64 => Err(RefError::Unsupported(
                "the remote uses SHA-256; only SHA-1 is supported".into(),
            )),
            _ => Ok((name.to_owned(), hex.parse()?)),
        };
        lines
            .filter_map(|line| line.split_once('\t'))
            .map(entry)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub(super) fn values(&self, names: &[String]) -> Vec<Option<CommitId>> {
        names.iter().map(|name| self.0.get(name).copied()).collect()
    }

    pub(super) fn under(self, prefix: &str) -> Vec<(String, CommitId)> {
        self.0.into_iter().filter(|(name, _)| name.starts_with(prefix)).collect()
    }
}
