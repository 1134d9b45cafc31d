//! Named values over a trace's steps, stored as their changes.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

/// Every value on the page, each once however often it comes back.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Values {
    all: Vec<Value>,
    #[serde(skip)]
    places: foldhash::HashMap<Value, usize>,
}

impl Values {
    pub(super) fn place(&mut self, value: Value) -> usize {
        *self.places.entry(value).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.all.len() - 1
        })
    }
}

/// A step, and the place of the value from then on. Without a place, the name has gone.
type Change = (usize, Option<usize>);

/// Each name, in order of appearance, with its changes.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Timeline {
    tracks: Vec<(String, Vec<Change>)>,
    #[serde(skip)]
    tracks_by_name: BTreeMap<String, usize>,
}

impl Timeline {
    /// Notes everything that there is after a step.
    pub(super) fn record(
        &mut self,
        step: usize,
        now: impl IntoIterator<Item = (String, Value)>,
        values: &mut Values,
    ) {
        let mut places = BTreeMap::new();
        for (name, value) in now {
            let track = *self.tracks_by_name.entry(name).or_insert_with_key(|name| {
                self.tracks.push((name.clone(), Vec::new()));
                self.tracks.len() - 1
            });
            places.insert(track, values.place(value));
        }
        for (track, (_, changes)) in self.tracks.iter_mut().enumerate() {
            let place = places.get(&track).copied();
            if changes.last().and_then(|&(_, last)| last) != place {
                changes.push((step, place));
            }
        }
    }
}
