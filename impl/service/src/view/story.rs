//! All that has happened to one entry.

use serde_json::{Value, json};
use stackwright_node::{EntryId, EntryState, PortError, TimedEntry};

use super::job::Full;
use super::queue::Queue;
use super::{checks, entry};
use crate::RealNode;
use crate::serve::Shared;

const MAX_BATCHES: usize = 100;
const MAX_RELATED: usize = 20;

pub(crate) async fn story(
    node: &RealNode,
    shared: &Shared,
    timed: TimedEntry,
) -> Result<Value, PortError> {
    let (store, own) = (&node.ports.store, timed.entry.clone());
    let (mut place, mut expected_at) = (None, None);
    if own.state.is_active() {
        let queue = Queue::read(node, shared, &own.base, &node.unfinished().await?).await?;
        if own.state == EntryState::Queued {
            let ahead = store.waiting_ahead(&own.base, own.priority, own.id)?;
            (place, expected_at) = (Some(ahead + 1), queue.landing_behind(ahead));
        } else {
            expected_at = queue.landing_of(&own);
        }
    }
    let batches = store.batches_of(&own, MAX_BATCHES)?.into_iter().rev();
    let mut batches = batches.map(|job| Full::read(node, job)).collect::<Result<Vec<_>, _>>()?;
    checks::mark_flakes(batches.iter_mut().flat_map(|batch| &mut batch.checks));

    let related = async |ids: Vec<EntryId>| {
        let others = ids.into_iter().filter(|&id| id != own.id).take(MAX_RELATED);
        let found = others.filter_map(|id| store.entry(id).transpose());
        entry::list(node, shared, found.collect::<Result<_, _>>()?).await
    };
    let mut view = entry::list(node, shared, vec![timed]).await?.remove(0);
    view["place"] = json!(place);
    view["expected_at"] = json!(expected_at);
    view["batches"] = batches.iter().map(|batch| batch.view(node)).collect::<Result<_, _>>()?;
    view["parents"] =
        related(own.range.parents.iter().copied().map(EntryId).collect()).await?.into();
    view["others"] = related(store.entries_of(&own.branch, MAX_RELATED + 1)?).await?.into();
    Ok(view)
}
