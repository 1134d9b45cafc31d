//! Gives each entry its title in the store, where a search can find it.

use std::time::Duration;

use stackwright_git::ToOid;
use stackwright_node::Entry;
use stackwright_store::{StoreError, Title};

use crate::RealNode;
use crate::serve::Shared;

const MAX_SUBJECT: usize = 256;
const AT_ONCE: usize = 500;
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// That of its pull request, if this process has seen it at the entry's head.
pub(crate) fn of_pull(shared: &Shared, entry: &Entry) -> Option<Title> {
    let pull = shared.seen.get(&entry.branch).filter(|pull| pull.head == entry.head)?;
    Some(Title { text: Some(pull.title), pull: Some((pull.number, pull.url)) })
}

/// The start of its head's subject, if that commit is here.
pub(crate) fn of_commit(node: &RealNode, entry: &Entry) -> Title {
    let commit = node.ports.git.history.repository().find_commit(entry.head.oid()).ok();
    let subject = commit.as_ref().and_then(|it| it.summary_bytes()).map(String::from_utf8_lossy);
    Title { text: subject.map(|it| it.chars().take(MAX_SUBJECT).collect()), pull: None }
}

fn try_to_catch_up(node: &RealNode, shared: &Shared) -> Result<(), StoreError> {
    let (store, is_hosted) = (&node.ports.store, node.ports.forge.hosted().is_some());
    let titled = |entry: Entry| match of_pull(shared, &entry) {
        Some(title) => Some((entry, title)),
        // Another process has queued it, and the next look at the forge finds its pull request.
        None if is_hosted && entry.state.is_active() => None,
        None => Some((entry.clone(), of_commit(node, &entry))),
    };
    loop {
        let titles = Vec::from_iter(store.untitled(AT_ONCE)?.into_iter().map_while(titled));
        if !titles.is_empty() {
            store.keep_titles(&titles)?;
        }
        if titles.len() < AT_ONCE || shared.poller.is_stopped() {
            return Ok(());
        }
    }
}

/// Titles the entries that have come since the last call. The workers report a store that fails,
/// and the next call makes up for this one.
pub(crate) fn catch_up(node: &RealNode, shared: &Shared) {
    let _made_up_for = try_to_catch_up(node, shared);
}

/// Does so until the service stops, where no intake does.
pub(crate) fn keep_up(node: &RealNode, shared: &Shared) {
    while !shared.poller.is_stopped() {
        catch_up(node, shared);
        shared.poller.sleep(LOOK_EVERY);
    }
}
