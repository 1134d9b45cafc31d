//! The lanes of a run whose steps are workers' requests: a trace of the model, or a report.

use stackwright_model::internals::Lane;

/// All of them, from left to right.
pub(super) fn actors(workers: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let workers = workers.into_iter().map(worker_name);
    let places = ["store", "git", "forge"].map(String::from);
    ["people".into()].into_iter().chain(workers).chain(places).collect()
}

/// Who takes a step, and where it takes effect if that is elsewhere.
pub(super) fn ends(worker: Option<impl ToString>, lane: Lane) -> (String, Option<String>) {
    let place = match lane {
        Lane::Worker => None,
        Lane::Store => Some("store"),
        Lane::Git => Some("git"),
        Lane::Forge => Some("forge"),
        Lane::Users => Some("people"),
    };
    match worker {
        Some(worker) => (worker_name(worker), place.map(String::from)),
        None => (place.unwrap_or_default().into(), None),
    }
}

fn worker_name(id: impl ToString) -> String {
    format!("worker {}", id.to_string())
}
