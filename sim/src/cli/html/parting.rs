//! Finds where two runs of the same faults stop telling the same story.

use std::collections::BTreeSet;

use foldhash::HashMap;
use stackwright_sim::page::{Commit, Group, Page, Parting, Run, State};

/// Two runs on one page, side by side unless nothing tells them apart.
pub(super) fn compared(flawed: Run, hardened: Run, causes: Vec<String>) -> Page {
    let parting =
        first_difference([&flawed, &hardened]).map(|(step, sides)| Parting { step, sides, causes });
    let runs = if parting.is_some() { vec![flawed, hardened] } else { vec![hardened, flawed] };
    Page { runs, parting }
}

/// The first step whose sentence differs, or which leaves other refs or other commits.
fn first_difference(runs: [&Run; 2]) -> Option<(usize, [String; 2])> {
    let mut views = runs.map(View::of);
    let longest = runs[0].steps.len().max(runs[1].steps.len());
    (0..longest).find_map(|index| {
        let [Some(one), Some(other)] = runs.map(|run| run.steps.get(index)) else {
            return Some((index + 1, runs.map(|run| step_or_end(run, index))));
        };
        if one.text != other.text {
            return Some((index + 1, [one.text.clone(), other.text.clone()]));
        }
        let [ours, theirs] = [views[0].changes(&one.after), views[1].changes(&other.after)];
        let side = |own: &BTreeSet<String>, other| {
            let mut only = own.difference(other).take(3).cloned().collect::<Vec<_>>();
            only.extend(only.is_empty().then(|| "no other ref moves".into()));
            format!("{}, and then {}", one.text, only.join("; "))
        };
        (ours != theirs).then(|| (index + 1, [side(&ours, &theirs), side(&theirs, &ours)]))
    })
}

/// A run that ends on a decision has that in its last step's remarks.
fn step_or_end(run: &Run, index: usize) -> String {
    match (run.steps.get(index), run.steps.last().and_then(|last| last.remarks.first())) {
        (Some(step), _) => step.text.clone(),
        (None, Some(remark)) => remark.clone(),
        (None, None) => "the run has ended".into(),
    }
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
