//! The id of a real commit.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The id of a commit. It prints and is stored as 40 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitId([u8; 20]);

/// Text that is not 40 hexadecimal digits.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a commit id has 40 hexadecimal digits")]
pub struct InvalidCommitId;

impl CommitId {
    /// What git writes for a ref that does not exist.
    pub const ZERO: Self = Self([0; 20]);

    /// The id with this SHA-1.
    pub fn from_bytes(bytes: [u8; 20]) -> Self {
        Self(bytes)
    }

    /// Its SHA-1.
    pub fn as_bytes(&self) -> &[u8; 20] {
        &self.0
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(const_hex::Buffer::<20>::new().format(&self.0))
    }
}

impl fmt::Debug for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.10}")
    }
}

impl FromStr for CommitId {
    type Err = InvalidCommitId;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        // The decoder would also take a leading `0x`.
        const_hex::decode_to_array(hex)
            .ok()
            .filter(|_| hex.len() == 40)
            .map(Self)
            .ok_or(InvalidCommitId)
    }
}

impl Serialize for CommitId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for CommitId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
