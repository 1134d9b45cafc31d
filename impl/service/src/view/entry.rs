//! Entries as the API shows them.

use serde_json::{Value, json};
use stackwright_node::{PortError, TimedEntry};

use crate::serve::Shared;
use crate::{RealNode, titles, view_entry};

pub(crate) async fn list(
    node: &RealNode,
    shared: &Shared,
    entries: Vec<TimedEntry>,
) -> Result<Vec<Value>, PortError> {
    let ids = Vec::from_iter(entries.iter().map(|timed| timed.entry.id));
    let (kept, mut views) = (node.ports.store.titles(&ids)?, Vec::new());
    for (TimedEntry { entry, queued_at, changed_at }, kept) in entries.into_iter().zip(kept) {
        // A pull request's title can be edited while it waits.
        let title = titles::of_pull(shared, &entry).or(kept);
        let title = title.unwrap_or_else(|| titles::of_commit(node, &entry));
        let is_leaving = entry.withdrawn && entry.state.is_active();
        let mut view = json!(view_entry(node, entry).await?);
        view["title"] = json!(title.text);
        view["pull"] =
            json!(title.pull.map(|(number, url)| json!({ "number": number, "url": url })));
        view["withdrawn"] = json!(is_leaving);
        view["queued_at"] = json!(queued_at);
        view["changed_at"] = json!(changed_at);
        views.push(view);
    }
    Ok(views)
}
