//! What a transaction records before it touches a ref, so that recovery can finish it.

use std::path::Path;

use serde::{Deserialize, Serialize};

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

#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    version: u32,
    /// What follows the two ids in each reflog line.
    pub(super) log_entry: String,
    pub(super) changes: Vec<Change>,
}

impl Intent {
    pub(super) fn new(log_entry: String, changes: Vec<Change>) -> Self {
        Self { version: VERSION, log_entry, changes }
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
                path.display()
            )));
        }
        let intent: Self = serde_json::from_slice(text).map_err(|e| damaged(e.to_string()))?;
        for change in &intent.changes {
            change.aliases.iter().chain([&change.name]).try_for_each(|n| super::name::check(n))?;
        }
        Ok(Some(intent))
    }
}
