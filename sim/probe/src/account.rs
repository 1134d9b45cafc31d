//! A trial's history as people read it, with its commits numbered `c1`, `c2` and so on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use stackwright_judge::Commits;

use crate::graph::Graph;
pub use crate::history::Outcome;
use crate::history::{Event, History, Mover};

/// What happened in a trial, up to a finding.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// Parents come first.
    pub commits: Vec<Commit>,
    /// The branches that matter, and their commits' names at the start.
    pub start: Vec<(String, String)>,
    /// In order.
    pub entries: Vec<Entry>,
    /// The place among them of the one that did the harm, if one did, and what the harm is.
    pub breach: Option<(usize, String)>,
}

/// A commit.
#[derive(Clone, Debug)]
pub struct Commit {
    /// Such as `c4`. It is the same each time the trial is run, as an id is not.
    pub name: String,
    /// Its id, and the first line of its message.
    pub about: String,
    /// Their names.
    pub parents: Vec<String>,
    /// What differs from the first parent at the top of the tree, and whether it is still there.
    pub files: Vec<(String, bool)>,
}

/// One thing that happened.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its sentence.
    pub text: String,
    /// Whose doing it was.
    pub cause: Cause,
    /// The branches afterwards, if it moved one.
    pub tips: Option<Vec<(String, String)>>,
}

/// Whose doing something was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The command's.
    Command,
    /// Another person's.
    Someone,
    /// The probe's, with a name for the kind of fault.
    Fault(&'static str),
    /// The check's, with the commit's name if the commit can still be read.
    Check(Option<String>, Outcome),
}

impl Account {
    /// It shows the `branches`, and any other that moved. `place` goes before their names.
    pub(crate) fn new(history: &History, graph: &Graph, branches: &[&str], place: &str) -> Self {
        let moved = history.events.iter().filter_map(|event| match event {
            Event::Moved { branch, .. } => Some(branch.as_str()),
            _ => None,
        });
        let shown = BTreeSet::from_iter(branches.iter().copied().chain(moved));
        let start = Vec::from_iter(history.start.iter().filter(|(name, _)| shown.contains(name)));
        let ids = start.iter().map(|(_, id)| *id).chain(history.commits());
        let order = graph.ancestry(ids.filter_map(|id| graph.find(id)));
        let names: HashMap<_, _> =
            (1..).zip(&order).map(|(n, &it)| (it, format!("c{n}"))).collect();
        let name = |id: &str| graph.find(id).map(|commit| names[&commit].clone());
        let commit = |&commit| {
            let (id, parents) = (graph.id(commit), graph.parents(commit));
            let edits = parents.first().into_iter().flat_map(|&it| graph.edits(it, commit));
            Commit {
                name: names[&commit].clone(),
                about: format!("{} {}", &id[..7], graph.subject(commit)),
                files: edits.map(|(file, [_, has])| (file.to_owned(), has)).collect(),
                parents: parents.iter().map(|parent| names[parent].clone()).collect(),
            }
        };
        // It is told by how it differs from another.
        let describe = |id: &str, other: Option<&str>, against: &str| match graph.find(id) {
            None => "a commit that cannot be read".to_owned(),
            Some(new) => match other.and_then(|id| graph.find(id)) {
                Some(old) => format!("{} ({against}{})", names[&new], graph.difference(old, new)),
                None => names[&new].clone(),
            },
        };

        let mut tips = BTreeMap::from_iter(start);
        let list = |tips: &BTreeMap<&str, &str>| {
            Vec::from_iter(
                tips.iter().filter_map(|(branch, id)| Some(((*branch).into(), name(id)?))),
            )
        };
        let (start, mut entries) = (list(&tips), Vec::new());
        for event in &history.events {
            let (text, cause) = match event {
                Event::Told(text) => (text.clone(), Cause::Command),
                Event::Fault(name, text) => (text.clone(), Cause::Fault(name)),
                Event::Moved { branch, to: None, .. } => {
                    tips.remove(branch.as_str());
                    (format!("the command deletes {place}{branch}"), Cause::Command)
                }
                Event::Moved { branch, from, to: Some(to), by } => {
                    tips.insert(branch, to);
                    let (branch, to) =
                        (format!("{place}{branch}"), describe(to, from.as_deref(), ""));
                    match by {
                        Mover::Command => {
                            (format!("the command moves {branch} to {to}"), Cause::Command)
                        }
                        Mover::Someone => {
                            (format!("someone pushes {to} to {branch}"), Cause::Someone)
                        }
                    }
                }
                Event::Checked { step, commit, outcome, .. } => {
                    let base = history.start.trunk().and_then(|trunk| tips.get(trunk).copied());
                    let verb = match outcome {
                        Outcome::Passed => "passes",
                        Outcome::Failed => "fails",
                        Outcome::Flaked => "fails by a flake",
                        Outcome::Died => "dies",
                    };
                    let text = format!(
                        "the check of {} {verb} (step {step})",
                        describe(commit, base, "against the base: ")
                    );
                    (text, Cause::Check(name(commit), *outcome))
                }
            };
            let tips = matches!(event, Event::Moved { .. }).then(|| list(&tips));
            entries.push(Entry { text, cause, tips });
        }
        Self { commits: order.iter().map(commit).collect(), start, entries, breach: None }
    }
}
