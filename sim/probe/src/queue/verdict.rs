//! Judges a queue by the moves of its base and the record of its checks.

use stackwright_judge::{Commits, Duty, has_work, lands_only_green, misfit};

use super::sets::Start;
use super::{BASE, Set};
use crate::Property;
use crate::graph::{Graph, Id};
use crate::history::{Event, History, Mover, Outcome};

/// The first breach of each property of landings, as an event's place and in words.
pub(crate) fn judge(
    set: &Set,
    history: &History,
    graph: &Graph,
) -> Vec<(Property, (usize, String))> {
    let mut changes = Vec::from_iter(set.changes.iter().map(|change| {
        let head = history.start.get(change.branch).and_then(|id| graph.find(id));
        let line = std::iter::successors(head, |&it| graph.parents(it).first().copied());
        let mut queued = Vec::from_iter(line.take(change.commits.len()));
        queued.reverse();
        let parent = match change.start {
            Start::Change(parent) => Some(parent),
            Start::OldBase | Start::Base => None,
        };
        Change { branch: change.branch, parent, queued, pushed: Vec::new() }
    }));
    let (mut passed, mut failed) = (Vec::new(), Vec::new());
    let (mut unchecked, mut wrong) = (None, None);
    for (at, event) in history.events.iter().enumerate() {
        match event {
            Event::Checked { tree, outcome: Outcome::Passed, .. } => passed.push(tree.as_str()),
            Event::Checked { tree, .. } => failed.push(tree.as_str()),
            Event::Moved { branch, to: Some(to), by: Mover::Someone, .. } => {
                let change = changes.iter_mut().find(|it| it.branch == branch);
                change.into_iter().for_each(|change| change.pushed.extend(graph.find(to)));
            }
            Event::Moved { branch, from, to, by: Mover::Command } if branch == BASE => {
                let [old, new] = [from, to].map(|id| id.as_deref().and_then(|id| graph.find(id)));
                let Some((old, new)) = old.zip(new) else {
                    wrong.get_or_insert((at, format!("{BASE} was deleted, or could not be read")));
                    continue;
                };
                let (tree, difference) = (graph.tree(new), graph.difference(old, new));
                if tree != graph.tree(old) && !lands_only_green(&tree, passed.iter().copied()) {
                    let why = if failed.contains(&tree) {
                        "had not passed the check"
                    } else {
                        "were never checked"
                    };
                    unchecked.get_or_insert((
                        at,
                        format!("{BASE} moved to files that {why} ({difference})"),
                    ));
                }
                wrong = wrong.or_else(|| Some((at, wrong_landing(&changes, graph, old, new)?)));
            }
            _ => {}
        }
    }
    let breaches = [(Property::LandsOnlyGreen, unchecked), (Property::LandsWhatWasQueued, wrong)];
    breaches.into_iter().filter_map(|(property, breach)| Some((property, breach?))).collect()
}

struct Change {
    branch: &'static str,
    parent: Option<&'static str>,
    /// Its own commits, parents first.
    queued: Vec<Id>,
    /// What was pushed to it later. A queue may land its head with or without that.
    pushed: Vec<Id>,
}

fn wrong_landing(changes: &[Change], graph: &Graph, old: Id, new: Id) -> Option<String> {
    let arrives = |&commit: &Id| {
        let has = |tip| [has_work(graph, tip, commit), graph.contains(tip, commit)];
        has(old).into_iter().zip(has(new)).any(|(before, after)| after && !before)
    };
    let is_missing = |&&commit: &&Id| !has_work(graph, new, commit);
    let mut pieces = Vec::new();
    for Change { branch, parent, queued, pushed } in changes {
        let own =
            Vec::from_iter(queued.iter().copied().chain(pushed.iter().copied().filter(arrives)));
        if !own.iter().any(arrives) {
            continue;
        }
        let parent = changes.iter().find(|it| Some(it.branch) == *parent);
        if let Some(parent) = parent.filter(|it| it.queued.iter().any(|it| is_missing(&it))) {
            return Some(format!(
                "{branch} landed without {}, which it is built on",
                parent.branch
            ));
        }
        // Of two changes that conflict, one's work is missing however they were joined.
        if let Some(&commit) = own.iter().find(is_missing) {
            let file = misfit(graph, [(commit, Duty::Required)], [new, new])?;
            return Some(format!("{branch} landed without its change to {file}"));
        }
        pieces.extend(own.into_iter().map(|commit| (commit, Duty::Required)));
    }
    let file = misfit(graph, pieces, [old, new])?;
    let how = match [old, new].map(|tip| graph.files(tip).contains_key(&file)) {
        [true, false] => "deleted",
        [false, _] => "added",
        [true, true] => "overwrote",
    };
    Some(format!("a landing {how} {file}, which is not the work of what it landed"))
}
