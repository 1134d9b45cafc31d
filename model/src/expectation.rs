//! What a trace says must be true at its end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stackwright_core::JobState;

use crate::action::JobKind;
use crate::own::{EntryState, entry_state};
use crate::world::{Setting, World};

/// What must be true at the end of a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Expectation {
    /// The state of the last job of each kind: `restack`, `merge` or `batch`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub jobs: BTreeMap<String, String>,
    /// The state of each branch's last queue entry.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub entries: BTreeMap<String, EntryState>,
    /// The branches whose tips each branch is at, or descends from.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub contains: BTreeMap<String, Vec<String>>,
    /// The commits whose files each branch has, by the names that stories give them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub has: BTreeMap<String, Vec<String>>,
    /// Those whose files it does not have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lacks: BTreeMap<String, Vec<String>>,
}

impl Expectation {
    /// Each way in which the world is otherwise. An error is a name that stands for nothing.
    pub(crate) fn unmet(&self, setting: &Setting, world: &World) -> Result<Vec<String>, String> {
        let Setting { scenario, graph, .. } = setting;
        let find = |name: &str| {
            scenario.find(name).ok_or_else(|| format!("the scenario has no branch {name:?}"))
        };
        let mut unmet = Vec::new();
        for (name, wanted) in &self.jobs {
            let mut kinds = [JobKind::Restack, JobKind::Merge, JobKind::Batch].into_iter();
            let kind = kinds.find(|kind| kind.to_string() == *name);
            let kind =
                kind.ok_or_else(|| format!("a job is a restack, merge or batch, not {name:?}"))?;
            wanted.parse::<JobState>().map_err(|_| format!("no job is ever {wanted:?}"))?;
            let last = world.jobs().filter(|(_, job)| job.name().0 == kind).last();
            unmet.extend(match last.map(|(_, job)| job.record.row.state().name()) {
                Some(state) if state == wanted => None,
                Some(state) => Some(format!("the last {kind} is {state:?}, and not {wanted:?}")),
                None => Some(format!("there is no {kind}")),
            });
        }
        for (name, &wanted) in &self.entries {
            let branch = find(name)?;
            let last = world.entries().iter().rfind(|entry| entry.branch == branch);
            unmet.extend(match last.map(entry_state) {
                Some(state) if state == wanted => None,
                Some(state) => Some(format!("{name} is {state}, and not {wanted}")),
                None => Some(format!("{name} was never queued")),
            });
        }
        for (upper, lowers) in &self.contains {
            for lower in lowers {
                if !graph.contains(world.tip(find(upper)?), world.tip(find(lower)?)) {
                    unmet.push(format!("{upper} does not contain {lower}"));
                }
            }
        }
        let was_written = |commit: &str| {
            let (branch, number) = commit.rsplit_once('.')?;
            let written = world.repository.heads[scenario.find(branch)?.index()].written;
            (1..=written).find(|it| it.to_string() == number)
        };
        for (commits, wanted, verb) in [(&self.has, true, "lacks"), (&self.lacks, false, "has")] {
            for (name, commits) in commits {
                let tree = graph.tree(scenario, world.tip(find(name)?));
                for commit in commits {
                    was_written(commit)
                        .ok_or_else(|| format!("nobody writes a commit {commit:?}"))?;
                    if tree.contains_key(commit) != wanted {
                        unmet.push(format!("{name} {verb} {commit}"));
                    }
                }
            }
        }
        Ok(unmet)
    }
}
