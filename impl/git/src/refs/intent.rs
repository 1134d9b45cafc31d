//! What a transaction records before it touches a ref, so that recovery can finish it.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stackwright_node::inline;

use super::RefError;
use crate::CommitId;

const VERSION: u32 = 1;

/// A ref whose value changes.
#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) name: String,
    pub(super) old: Option<CommitId>,
    pub(super) new: Option<CommitId>,
    /// The symbolic refs through which it was named. Their reflogs record the change too.
    pub(super) aliases: Vec<String>,
}

/// A `HEAD` that is on a changing branch.
#[derive(Serialize, Deserialize)]
pub(super) struct Follower {
    /// Relative to the common directory, which may be moved before recovery.
    pub(super) git_dir: OsString,
    /// An index into the changes.
    pub(super) change: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    version: u32,
    /// What follows the two ids in each reflog line.
    pub(super) log_entry: String,
    pub(super) changes: Vec<Change>,
    pub(super) followers: Vec<Follower>,
    /// Whether the reflogs are complete. It is stored as a line break after the JSON.
    #[serde(skip)]
    pub(super) logged: bool,
}

impl Intent {
    pub(super) fn new(log_entry: String, changes: Vec<Change>, followers: Vec<Follower>) -> Self {
        Self { version: VERSION, log_entry, changes, followers, logged: false }
    }

    /// Text that was cut short gives `None`: nothing starts until the intent is whole.
    pub(super) fn parse(text: &[u8], path: &Path) -> Result<Option<Self>, RefError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |why: String| RefError::Damaged { path: path.to_owned(), why };
        let Ok(Versioned { version }) = serde_json::from_slice(text) else { return Ok(None) };
        if version != VERSION {
            return Err(RefError::Unsupported(format!(
                "{} holds an unfinished transaction of another version of stackwright, which must \
                 finish it",
                inline(path.display())
            )));
        }
        let intent: Self = serde_json::from_slice(text).map_err(|e| damaged(e.to_string()))?;
        for change in &intent.changes {
            change.aliases.iter().chain([&change.name]).try_for_each(|n| super::name::check(n))?;
        }
        if intent.followers.iter().any(|follower| follower.change >= intent.changes.len()) {
            return Err(damaged("a work tree follows a ref that is not listed".into()));
        }
        Ok(Some(Self { logged: text.ends_with(b"\n"), ..intent }))
    }
}
