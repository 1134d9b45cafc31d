//! How many entries are in each state, without reading those that have finished.

use std::collections::BTreeMap;

use serde::Serialize;
use stackwright_node::EntryState;

use crate::entries::{read_state, state_name};
use crate::error::Result;
use crate::sql::{Access, Transaction};
use crate::{SqlStore, StoreError};

/// How many entries are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct EntryCounts {
    /// Waiting for a batch.
    pub queued: u64,
    /// In a batch.
    pub testing: u64,
    /// On their base.
    pub merged: u64,
    /// At fault.
    pub ejected: u64,
    /// Withdrawn, or no longer what was queued.
    pub removed: u64,
}

impl EntryCounts {
    fn add(&mut self, state: EntryState, count: u64) {
        *match state {
            EntryState::Queued => &mut self.queued,
            EntryState::Testing => &mut self.testing,
            EntryState::Merged => &mut self.merged,
            EntryState::Ejected => &mut self.ejected,
            EntryState::Removed => &mut self.removed,
        } += count;
    }
}

/// Counts an entry that has just finished.
pub(crate) fn tally(sql: &mut Transaction<'_>, base: &str, state: EntryState) -> Result<()> {
    let count = "INSERT INTO tallies VALUES ($1, $2, 1)
                 ON CONFLICT (base, state) DO UPDATE SET entries = tallies.entries + 1";
    sql.execute(count, &[base.into(), state_name(state).into()]).map(drop)
}

fn read(sql: &mut Transaction<'_>) -> Result<Vec<(String, EntryState, u64)>> {
    let query = "SELECT base, state, entries FROM tallies
        UNION ALL SELECT base, 'queued', COUNT(*) FROM entries WHERE state = 'queued' GROUP BY base
        UNION ALL SELECT base, 'testing', COUNT(*) FROM entries WHERE state = 'testing' GROUP BY base";
    sql.all(query, &[], |row| Ok((row.text()?, read_state(row)?, row.number()?)))
}

impl SqlStore {
    /// How many entries are in each state.
    pub fn entry_counts(&self) -> Result<EntryCounts, StoreError> {
        let mut counts = EntryCounts::default();
        for (_, state, count) in self.transact(Access::Read, read)? {
            counts.add(state, count);
        }
        Ok(counts)
    }

    /// The same for each base that has ever had an entry.
    pub fn entry_counts_by_base(&self) -> Result<BTreeMap<String, EntryCounts>, StoreError> {
        let mut bases = BTreeMap::<_, EntryCounts>::new();
        for (base, state, count) in self.transact(Access::Read, read)? {
            bases.entry(base).or_default().add(state, count);
        }
        Ok(bases)
    }
}
