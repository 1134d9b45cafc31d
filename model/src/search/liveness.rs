//! Finds a cycle of system steps. stateright's `eventually` misses cycles, so the search records
//! the graph and this looks through it afterwards.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;

const SHARDS: usize = 16;

/// Padded to a cache line, so that threads do not slow each other.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Vec<(u64, u64)>>);

/// The system's steps, between states named by fingerprint.
#[derive(Default)]
pub(super) struct Edges([Shard; SHARDS]);

static THREADS: AtomicUsize = AtomicUsize::new(0);
thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Never,
    OnPath,
    Done,
}

/// An edge, among edges that are sorted by the state that they leave.
#[derive(Clone, Copy)]
struct Link {
    to: usize,
    /// Whether its state has no further edge.
    is_last: bool,
}

/// Where an edge leads if that state has none of its own.
const NOWHERE: usize = usize::MAX;

impl Edges {
    pub(super) fn add(&self, from: u64, to: u64) {
        self.0[SHARD.with(|shard| *shard)].0.lock().push((from, to));
    }

    /// The states of one cycle, in order. Leaves the graph empty.
    pub(super) fn take_cycle(&self) -> Option<Vec<u64>> {
        let mut edges = Vec::new();
        for shard in &self.0 {
            edges.append(&mut std::mem::take(&mut *shard.0.lock()));
        }
        edges.sort_unstable_by_key(|&(from, _)| from);
        // A state goes by the index of its first edge. One without edges is on no cycle.
        let starts =
            || (0..edges.len()).filter(|&index| index == 0 || edges[index - 1].0 != edges[index].0);
        let mut first_edge =
            HashMap::with_capacity_and_hasher(starts().count(), Default::default());
        first_edge.extend(starts().map(|index| (edges[index].0, index)));

        // Looked up in one sweep, the cache misses overlap. In the search each would wait its turn.
        let links: Vec<_> = (edges.iter().enumerate())
            .map(|(index, (from, to))| Link {
                to: first_edge.get(to).copied().unwrap_or(NOWHERE),
                is_last: edges.get(index + 1).is_none_or(|(next, _)| next != from),
            })
            .collect();
        drop(first_edge);
        let cycle = find_cycle(&links, starts())?;
        Some(cycle.into_iter().map(|state| edges[state].0).collect())
    }
}

/// A depth-first search from each of `roots`.
fn find_cycle(links: &[Link], roots: impl Iterator<Item = usize>) -> Option<Vec<usize>> {
    let mut visits = vec![Visit::Never; links.len()];
    // Each state on the path, with the next of its edges to follow.
    let mut path: Vec<(usize, Option<usize>)> = Vec::new();
    for root in roots {
        if visits[root] == Visit::Never {
            visits[root] = Visit::OnPath;
            path.push((root, Some(root)));
        }
        while let Some((state, next_edge)) = path.last_mut() {
            let Some(edge) = *next_edge else {
                visits[*state] = Visit::Done;
                path.pop();
                continue;
            };
            let Link { to, is_last } = links[edge];
            *next_edge = (!is_last).then_some(edge + 1);
            match visits.get(to) {
                Some(Visit::Never) => {
                    visits[to] = Visit::OnPath;
                    path.push((to, Some(to)));
                }
                Some(Visit::OnPath) => {
                    let states = path.iter().map(|&(state, _)| state);
                    return Some(states.skip_while(|&state| state != to).collect());
                }
                Some(Visit::Done) | None => {}
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycle(edges: &[(u64, u64)]) -> Option<Vec<u64>> {
        let graph = Edges::default();
        edges.iter().for_each(|&(from, to)| graph.add(from, to));
        graph.take_cycle()
    }

    #[test]
    fn paths_that_rejoin_are_no_cycle() {
        assert_eq!(cycle(&[(1, 2), (1, 3), (2, 4), (3, 4), (4, 5), (1, 2)]), None);
    }

    #[test]
    fn a_cycle_is_found_without_the_path_into_it() {
        assert_eq!(cycle(&[(1, 9), (1, 2), (2, 3), (3, 4), (4, 2)]), Some(vec![2, 3, 4]));
        assert_eq!(cycle(&[(7, 7)]), Some(vec![7]));
    }
}
