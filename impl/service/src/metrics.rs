//! Counters and gauges in Prometheus's text format. No label holds users' text.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use stackwright_node::{Clock, PortError, Store};

use crate::{RealNode, SystemClock};

/// Values by their labels, such as `{state="queued"}`.
type Series = BTreeMap<String, u64>;

#[derive(Default)]
pub(crate) struct Counter(Mutex<Series>);

impl Counter {
    pub(crate) fn add(&self, labels: &[(&str, &str)]) {
        let mut series = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *series.entry(key(labels)).or_default() += 1;
    }

    fn read(&self) -> Series {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// What this process has done. The gauges come from the store, so every process agrees on them.
#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) jobs_ended: Counter,
    pub(crate) errors: Counter,
    pub(crate) requests: Counter,
}

fn key(labels: &[(&str, &str)]) -> String {
    let pairs: Vec<_> = labels.iter().map(|(name, value)| format!("{name}=\"{value}\"")).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}

fn alone(value: u64) -> Series {
    Series::from([(String::new(), value)])
}

fn family(name: &str, help: &str, series: &Series) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let name = format!("stackwright_{name}");
    let samples = series.iter().map(|(labels, value)| format!("{name}{labels} {value}\n"));
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{}", samples.collect::<String>())
}

impl Metrics {
    /// The counters are given even while the store is down, which is when they are most wanted.
    pub(crate) async fn render(&self, node: &RealNode) -> String {
        let gauges = gauges(node).await;
        let up = alone(gauges.is_ok().into());
        [
            family("store_up", "Whether the store answered.", &up),
            gauges.unwrap_or_default(),
            family("jobs_ended_total", "Jobs that this process ended.", &self.jobs_ended.read()),
            family("errors_total", "Calls that got no answer.", &self.errors.read()),
            family("http_requests_total", "HTTP requests.", &self.requests.read()),
        ]
        .concat()
    }
}

async fn gauges(node: &RealNode) -> Result<String, PortError> {
    let store = &node.ports.store;
    let counts: Series = serde_json::from_value(serde_json::to_value(store.entry_counts()?)?)?;
    let entries = counts.iter().map(|(state, &count)| (key(&[("state", state)]), count)).collect();
    let active = Counter::default();
    for id in store.active_jobs().await? {
        if let Some(row) = store.load(id).await?.map(|job| job.record.row) {
            active.add(&[("kind", row.kind()), ("state", row.state().name())]);
        }
    }
    // Entries in batches come first, and the oldest is among them unless priorities keep it out.
    let queued = store.active_entries(1000)?.into_iter().map(|entry| entry.queued_at).min();
    let age = queued.map_or(0, |time| SystemClock.now().saturating_sub(time) / 1000);
    let age = alone(age);
    Ok([
        family("entries", "Queue entries.", &entries),
        family("jobs_active", "Jobs that have not ended.", &active.read()),
        family("oldest_entry_age_seconds", "How long the oldest entry has waited.", &age),
        family("paused", "Whether landings are paused.", &alone(store.is_paused().await?.into())),
        family(
            "flakes_forgiven_total",
            "Entries that landed though a check had failed.",
            &alone(store.flakes()?),
        ),
    ]
    .concat())
}
