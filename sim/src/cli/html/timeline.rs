//! Named values over a run's steps, stored as their changes.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

/// Every value of a run, each once however often it comes back.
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
        let places: BTreeMap<_, _> =
            now.into_iter().map(|(name, value)| (self.track(name), values.place(value))).collect();
        for track in 0..self.tracks.len() {
            self.change(track, step, places.get(&track).copied());
        }
    }

    /// Notes one value, and leaves the others as they are. Gives the place of its name.
    pub(super) fn set(&mut self, step: usize, name: String, place: Option<usize>) -> usize {
        let track = self.track(name);
        self.change(track, step, place);
        track
    }

    fn track(&mut self, name: String) -> usize {
        *self.tracks_by_name.entry(name).or_insert_with_key(|name| {
            self.tracks.push((name.clone(), Vec::new()));
            self.tracks.len() - 1
        })
    }

    fn change(&mut self, track: usize, step: usize, place: Option<usize>) {
        let changes = &mut self.tracks[track].1;
        if changes.last().is_none_or(|&(_, last)| last != place) {
            changes.push((step, place));
        }
    }
}
