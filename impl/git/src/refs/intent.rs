//! What a transaction records before it touches a ref, so that recovery can finish it.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stackwright_node::inline;

use super::RefError;
use super::name::{self, short};
use crate::CommitId;

const VERSION: u32 = 1;

/// A ref whose value changes.
#[derive(Clone, Serialize, Deserialize)]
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
    /// Where it goes, if that change deletes its branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) successor: Option<Successor>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Successor {
    /// A full name. With none, `HEAD` is detached.
    pub(super) branch: Option<String>,
    pub(super) tip: CommitId,
}

impl Successor {
    /// What `HEAD`'s reflog says, in the words by which git finds the previous branch.
    pub(super) fn reason(&self, deleted: &Change) -> String {
        let to =
            self.branch.as_ref().map_or_else(|| self.tip.to_string(), |it| short(it).to_owned());
        format!("checkout: moving from {} to {to}", short(&deleted.name))
    }
}

impl Follower {
    /// The move that its work tree makes.
    pub(super) fn way(&self, changes: &[Change]) -> Change {
        let change = changes[self.change].clone();
        Change { new: self.successor.as_ref().map(|it| it.tip).or(change.new), ..change }
    }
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
            change.aliases.iter().chain([&change.name]).try_for_each(|n| name::check(n))?;
        }
        let mut successors =
            intent.followers.iter().filter_map(|it| it.successor.as_ref()?.branch.as_ref());
        successors.try_for_each(|name| name::check(name))?;
        if intent.followers.iter().any(|follower| follower.change >= intent.changes.len()) {
            return Err(damaged("a work tree follows a ref that is not listed".into()));
        }
        Ok(Some(Self { logged: text.ends_with(b"\n"), ..intent }))
    }
}
