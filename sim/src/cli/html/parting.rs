//! Finds where two runs of the same faults stop telling the same story.

use std::collections::BTreeSet;

use foldhash::HashMap;
use stackwright_sim::page::{Commit, Group, Run, State};

/// The first step whose sentence differs, or which leaves other refs or other commits, with what
/// each run does there. Runs that differ only in their verdicts part after their last step.
pub(super) fn first_difference(runs: [&Run; 2]) -> Option<(usize, [String; 2])> {
    let mut views = runs.map(View::of);
    for (index, (one, other)) in runs[0].steps.iter().zip(&runs[1].steps).enumerate() {
        if one.text != other.text {
            return Some((index + 1, [one.text.clone(), other.text.clone()]));
        }
        let [ours, theirs] = [views[0].changes(&one.after), views[1].changes(&other.after)];
        if ours != theirs {
            return Some((index + 1, [only(&ours, &theirs), only(&theirs, &ours)]));
        }
    }
    let [one, other] = runs.map(|run| (run.steps.len(), &run.verdict.title));
    let shared = one.0.min(other.0);
    (one != other).then(|| (shared + 1, runs.map(|run| step_or_end(run, shared))))
}

fn only(own: &BTreeSet<String>, other: &BTreeSet<String>) -> String {
    match Vec::from_iter(own.difference(other).take(3).map(String::as_str)).join("; ") {
        changes if changes.is_empty() => "The step changes less in this one.".into(),
        changes => format!("After the step, {changes}."),
    }
}

fn step_or_end(run: &Run, index: usize) -> String {
    let ends = || format!("This one has ended. {}.", run.verdict.title);
    run.steps.get(index).map_or_else(ends, |step| step.text.clone())
}

/// A run's refs and commits in words, since two runs need not give a commit the same id.
struct View<'a> {
    commits: HashMap<&'a str, &'a Commit>,
    refs: HashMap<(&'a str, &'a Group), BTreeSet<(&'a str, &'a str)>>,
    seen: BTreeSet<&'a str>,
}

impl<'a> View<'a> {
    fn of(run: &'a Run) -> Self {
        let commits = run.commits.iter().map(|commit| (commit.id.as_str(), commit)).collect();
        let mut view = Self { commits, refs: HashMap::default(), seen: BTreeSet::new() };
        view.changes(&run.start);
        view
    }

    fn name(&self, id: &'a str) -> &'a str {
        self.commits.get(id).map_or(id, |commit| &commit.name)
    }

    /// The refs that a step has moved, and the commits that they are the first to reach.
    fn changes(&mut self, state: &'a State) -> BTreeSet<String> {
        let (mut changes, mut pending) = (BTreeSet::new(), Vec::new());
        for refs in &state.refs {
            let now: BTreeSet<_> = refs.tips.iter().map(|(name, id)| (&**name, &**id)).collect();
            let before =
                self.refs.insert((&refs.repository, &refs.group), now.clone()).unwrap_or_default();
            for &(name, id) in now.difference(&before) {
                let moved = format!("{} {name} is at {}", refs.repository, self.name(id));
                changes.insert(moved.trim_start().to_owned());
                pending.push(id);
            }
        }
        while let Some(id) = pending.pop() {
            if let Some(commit) = self.commits.get(id).filter(|_| self.seen.insert(id)) {
                pending.extend(commit.parents.iter().map(String::as_str));
                changes.insert(self.describe(commit));
            }
        }
        changes
    }

    fn describe(&self, commit: &'a Commit) -> String {
        let parents: Vec<_> = commit.parents.iter().map(|id| self.name(id)).collect();
        let files = commit.files.iter().map(|file| match file.holds.as_deref() {
            None => format!(", deletes {}", file.path),
            Some("") => format!(", writes {}", file.path),
            Some(holds) => format!(", writes {} ({holds})", file.path),
        });
        format!("{} is on {}{}", commit.name, parents.join(" and "), String::from_iter(files))
    }
}
