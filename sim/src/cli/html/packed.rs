//! A run as the page's script reads it: only what each step changes, and each value once.
//! `script/data.js` declares the same shape.

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::{Value, json};
use stackwright_sim::page::{File, Group, Kind, Run, State, Step, Verdict};

use super::timeline::{Timeline, Values};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Packed<'a> {
    label: &'a str,
    verdict: &'a Verdict,
    notes: &'a [String],
    open_at: Option<usize>,
    lanes: Vec<&'a str>,
    /// The place of each among the values.
    steps: Vec<usize>,
    numbers: &'a [usize],
    commits: Vec<Drawn<'a>>,
    refs: Vec<Labels>,
    checks: Timeline,
    /// Each card's heading, and in the same order each card's facts.
    cards: Timeline,
    facts: Vec<Timeline>,
    values: Values,
    #[serde(skip)]
    commit_places: HashMap<&'a str, usize>,
    #[serde(skip)]
    ref_places: HashMap<(&'a str, &'a Group), usize>,
}

#[derive(Default, Serialize)]
struct Drawn<'a> {
    name: &'a str,
    about: &'a str,
    parents: Vec<usize>,
    files: &'a [File],
    red: bool,
}

#[derive(Serialize)]
struct Labels {
    private: bool,
    tips: Timeline,
}

/// The lanes that some step is in: the actors in their order, and then any others.
fn lanes(run: &Run) -> Vec<&str> {
    let named = || run.steps.iter().flat_map(|step| [&step.actor].into_iter().chain(&step.target));
    let mut unplaced: HashSet<_> = named().filter(|name| !name.is_empty()).collect();
    let placed = run.actors.iter().chain(named()).filter(|name| unplaced.remove(name));
    placed.map(String::as_str).collect()
}

impl<'a> Packed<'a> {
    pub(super) fn of(run: &'a Run) -> Self {
        let commit_places: HashMap<_, _> =
            run.commits.iter().map(|commit| commit.id.as_str()).zip(0..).collect();
        let commits = run.commits.iter().map(|commit| Drawn {
            name: &commit.name,
            about: &commit.about,
            parents: Vec::from_iter(
                commit.parents.iter().filter_map(|id| commit_places.get(id.as_str()).copied()),
            ),
            files: &commit.files,
            red: commit.is_red,
        });
        let mut packed = Self {
            label: &run.label,
            verdict: &run.verdict,
            notes: &run.notes,
            open_at: run.open_at.map(|step| step.min(run.steps.len())),
            lanes: lanes(run),
            steps: Vec::new(),
            numbers: &run.numbers,
            commits: commits.collect(),
            refs: Vec::new(),
            checks: Timeline::default(),
            cards: Timeline::default(),
            facts: Vec::new(),
            values: Values::default(),
            commit_places,
            ref_places: HashMap::default(),
        };
        packed.state(0, &run.start);
        for (number, step) in (1..).zip(&run.steps) {
            packed.step(step);
            packed.state(number, &step.after);
        }
        packed
    }

    fn step(&mut self, step: &Step) {
        let lane = |name: &String| self.lanes.iter().position(|lane| lane == name);
        let (kind, detail) = match &step.kind {
            Kind::Work => ("work", Value::Null),
            Kind::Person => ("person", Value::Null),
            Kind::Decision => ("decision", Value::Null),
            Kind::Read => ("read", Value::Null),
            Kind::Fault(name) => ("fault", json!(name)),
            Kind::Check(outcome) => ("check", json!(outcome)),
        };
        let from = lane(&step.actor);
        let to = step.target.as_ref().and_then(lane).or(from);
        let Step { text, is_guess, time, remarks, .. } = step;
        let packed = json!([text, kind, detail, is_guess, from.or(to), to, time, remarks]);
        self.steps.push(self.values.place(packed));
    }

    /// A commit that the run does not describe is drawn by itself, under the start of its id.
    fn commit(&mut self, id: &'a str) -> usize {
        *self.commit_places.entry(id).or_insert_with(|| {
            self.commits.push(Drawn { name: id.get(..12).unwrap_or(id), ..Drawn::default() });
            self.commits.len() - 1
        })
    }

    fn state(&mut self, step: usize, state: &'a State) {
        for refs in &state.refs {
            let mut tips = std::collections::BTreeMap::<_, Vec<_>>::new();
            for (name, id) in &refs.tips {
                let label = format!("{} {name}", refs.repository).trim_start().to_owned();
                tips.entry(label).or_default().push(self.commit(id));
            }
            let key = (refs.repository.as_str(), &refs.group);
            let place = *self.ref_places.entry(key).or_insert_with(|| {
                let private = refs.group != Group::Branches;
                self.refs.push(Labels { private, tips: Timeline::default() });
                self.refs.len() - 1
            });
            let tips = tips.into_iter().map(|(label, commits)| (label, json!(commits)));
            self.refs[place].tips.record(step, tips, &mut self.values);
        }
        for check in &state.checks {
            let commit = self.commit(&check.commit);
            let place = self.values.place(json!([commit, check.name, check.outcome]));
            self.checks.set(step, format!("{commit} {}", check.name), Some(place));
        }
        for card in &state.cards {
            let heading = (!card.facts.is_empty())
                .then(|| self.values.place(json!([card.about, card.has_ended])));
            let place = self.cards.set(step, card.title.clone(), heading);
            if place == self.facts.len() {
                self.facts.push(Timeline::default());
            }
            let facts = card.facts.iter().map(|(name, value)| (name.clone(), json!(value)));
            self.facts[place].record(step, facts, &mut self.values);
        }
    }
}
