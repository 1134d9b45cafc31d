//! One base's queue: its chain of batches, and what waits behind them.

use serde_json::{Value, json};
use stackwright_core::{JobState, Millis};
use stackwright_node::{Clock, Entry, EntryState, PortError, Store, StoredJob};
use stackwright_store::EntryCounts;

use super::checks::Outcome;
use super::job::Full;
use super::waits::Waits;
use super::{entry, status, trends};
use crate::RealNode;
use crate::serve::Shared;

/// The usual time of a check is that of the last few batches that landed, among the last entries.
const TIMED_BATCHES: usize = 5;
const ENTRIES_LOOKED_AT: usize = 100;

pub(crate) struct Queue<'a> {
    base: &'a str,
    chain: Vec<Full>,
    usual_check: Option<Millis>,
    /// `None` while nothing can land, and before a check has passed.
    waits: Option<Waits>,
}

async fn usual_check(node: &RealNode, base: &str) -> Result<Option<Millis>, PortError> {
    let finished = node.ports.store.finished_entries(Some(base), ENTRIES_LOOKED_AT)?;
    let landed = finished.iter().filter(|it| it.entry.state == EntryState::Merged);
    let (mut batches, mut times) =
        (Vec::from_iter(landed.filter_map(|it| it.entry.batch)), Vec::new());
    batches.dedup();
    for id in batches.into_iter().take(TIMED_BATCHES) {
        let checks = Full::read(node, node.load(id).await?)?.checks;
        let passed = checks.iter().filter(|check| check.result == Outcome::Passed);
        times.extend(passed.filter_map(|it| it.ended_at?.checked_sub(it.started_at)));
    }
    Ok(trends::percentile(&mut times, 50))
}

impl<'a> Queue<'a> {
    /// Takes the jobs that have not ended, oldest first.
    pub(crate) async fn read(
        node: &RealNode,
        shared: &Shared,
        base: &'a str,
        active: &[StoredJob],
    ) -> Result<Self, PortError> {
        let batches =
            active.iter().filter(|it| it.batch().is_some() && it.spec.plan.base() == base);
        let chain =
            batches.map(|job| Full::read(node, job.clone())).collect::<Result<Vec<_>, _>>()?;
        let is_held = node.ports.store.is_paused().await?
            || !node.may_land()
            || chain.iter().any(|batch| status::obstacle(&batch.job).is_some());
        let (usual_check, now) = (usual_check(node, base).await?, node.ports.clock.now());
        let waits = usual_check.filter(|_| !is_held);
        let waits = waits.map(|check| Waits::new(&chain, shared.policy, check, now));
        Ok(Self { base, chain, usual_check, waits })
    }

    /// For an entry in a batch. One that has failed a check promises nothing.
    pub(crate) fn landing_of(&self, entry: &Entry) -> Option<Millis> {
        let index = self.chain.iter().position(|batch| Some(batch.job.id) == entry.batch)?;
        let StoredJob { record, cancelled, .. } = &self.chain[index].job;
        let is_hopeful = !cancelled
            && !entry.withdrawn
            && record.row.phase() != "deferred"
            && matches!(
                record.row.state(),
                JobState::Staging | JobState::Testing | JobState::Merging
            );
        self.waits.as_ref().filter(|_| is_hopeful)?.of_batch(index)
    }

    pub(crate) fn landing_behind(&self, waiting: u64) -> Option<Millis> {
        Some(self.waits.as_ref()?.behind(waiting))
    }

    /// With up to `limit` of the waiting entries, after the first `offset`.
    pub(crate) async fn view(
        &self,
        node: &RealNode,
        shared: &Shared,
        counts: EntryCounts,
        (offset, limit): (usize, usize),
    ) -> Result<Value, PortError> {
        let (mut chain, mut testing) = (Vec::new(), Vec::new());
        for batch in &self.chain {
            chain.push(batch.view(node)?);
            let members = node.ports.store.members(batch.job.id)?;
            let landings = Vec::from_iter(members.iter().map(|it| self.landing_of(&it.entry)));
            for (mut entry, at) in
                entry::list(node, shared, members).await?.into_iter().zip(landings)
            {
                entry["expected_at"] = json!(at);
                testing.push(entry);
            }
        }
        let waiting = node.ports.store.waiting(self.base, offset, limit)?;
        let mut waiting = entry::list(node, shared, waiting).await?;
        for (entry, ahead) in waiting.iter_mut().zip(offset as u64..) {
            entry["place"] = json!(ahead + 1);
            entry["expected_at"] = json!(self.landing_behind(ahead));
        }
        Ok(json!({
            "base": self.base, "slots": shared.policy.slots, "counts": counts,
            "usual_check": self.usual_check, "next_expected_at": self.landing_behind(counts.queued),
            "chain": chain, "testing": testing, "waiting": waiting,
        }))
    }
}
