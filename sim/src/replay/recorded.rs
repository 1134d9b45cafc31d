//! Performs a report's history on a real repository. Its commits are stand-ins, and the shipped ref
//! code applies each transaction under its recorded leases.

use std::collections::BTreeMap;
use std::path::Path;

use git2::{Oid, Repository, Signature, Time};
use stackwright_git::refs::{Refs, check_name};
use stackwright_git::{ToOid, commit_id};
use stackwright_model::internals::{Deed, Id, Ref, Report, Update};
use stackwright_node::{CommitId, Lease, PortError, RefUpdate, Target, Transacted, branch_ref};

use super::{Replay, ReplayError, Replayed, diverged};
use crate::ports::objects::{in_memory, init};
use crate::ports::{Folder, SimRefs, Tier, local_ref};

struct Stage<'a> {
    report: &'a Report,
    repository: Repository,
    refs: SimRefs,
    branches: Vec<String>,
    commits: BTreeMap<Id, CommitId>,
}

impl Replay<'_> {
    /// Replays a report, up to its first violation if it has one. Its events count as its steps.
    #[doc(hidden)]
    pub fn report(
        report: &Report,
        tier: Tier,
        keep: Option<&Path>,
    ) -> Result<Replayed, ReplayError> {
        let folder = Folder::new(tier, keep)?;
        let (violation, mut event) = (report.violations.first(), 0);
        let performed = Stage::new(report, folder.git_dir().as_deref()).and_then(|stage| {
            let steps = report
                .steps
                .iter()
                .take_while(|it| violation.is_none_or(|last| it.event <= last.1));
            steps.flat_map(|step| &step.deeds).try_for_each(|(number, deed)| {
                event = *number;
                stage.perform(deed)
            })
        });
        Ok(match (violation, &report.divergence, performed) {
            (Some(&(property, _)), ..) => Replayed::Violated(property),
            (None, Some(it), _) => {
                Replayed::Diverged { step: it.event, difference: it.difference.clone() }
            }
            (None, None, Err(error)) => {
                Replayed::Diverged { step: event, difference: error.to_string() }
            }
            (None, None, Ok(())) => Replayed::Holds,
        })
    }
}

/// The report's names, unless one repository cannot hold them all.
fn branch_names(names: &[String]) -> Vec<String> {
    let is_usable = |name: &String| {
        let is_folder =
            |other: &String| other.strip_prefix(name).is_some_and(|it| it.starts_with('/'));
        check_name(&branch_ref(name)).is_ok() && !names.iter().any(is_folder)
    };
    match names.iter().all(is_usable) {
        true => names.to_vec(),
        false => (0..names.len()).map(|number| format!("branch-{number}")).collect(),
    }
}

impl<'a> Stage<'a> {
    fn new(report: &'a Report, git_dir: Option<&Path>) -> Result<Self, PortError> {
        let branches = branch_names(&report.branches);
        let repository = git_dir.map_or_else(in_memory, |git_dir| init(git_dir, &branches[0]))?;
        let (refs, commits) = (SimRefs::new(git_dir)?, BTreeMap::new());
        let mut stage = Self { report, repository, refs, branches, commits };
        let mut waiting = Vec::from_iter(report.commits.keys().copied());
        while let Some(id) = waiting.pop() {
            match report.commits[&id].parents.iter().find(|it| !stage.commits.contains_key(it)) {
                Some(&parent) => waiting.extend([id, parent]),
                None if stage.commits.contains_key(&id) => {}
                None => drop(stage.commits.insert(id, commit_id(stage.write(id)?))),
            }
        }
        let start = report.start.iter().filter(|(_, tip)| tip.is_some());
        let create = |(&name, &to)| Update { name, lease: stackwright_core::Lease::Absent, to };
        stage.perform(&Deed::Applies(start.map(create).collect()))?;
        Ok(stage)
    }

    fn write(&self, id: Id) -> Result<Oid, git2::Error> {
        let (repository, stand_in) = (&self.repository, &self.report.commits[&id]);
        let parents =
            stand_in.parents.iter().map(|it| repository.find_commit(self.commits[it].oid()));
        let parents = parents.collect::<Result<Vec<_>, _>>()?;
        let mut tree =
            repository.treebuilder(parents.first().map(|it| it.tree()).transpose()?.as_ref())?;
        if let Some((path, text)) = stand_in.file() {
            tree.insert(path, repository.blob(format!("{text}\n").as_bytes())?, 0o100_644)?;
        }
        let author =
            Signature::new("Stand-in", "stand-in@example.com", &Time::new(1_700_000_000, 0))?;
        let message =
            format!("{}\n\nThis stands in for {} of a report.\n", stand_in.name, String::from(id));
        let tree = repository.find_tree(tree.write()?)?;
        repository.commit(None, &author, &author, &message, &tree, &Vec::from_iter(&parents))
    }

    fn name(&self, name: Ref) -> String {
        match name {
            Ref::Branch(branch) => branch_ref(&self.branches[branch]),
            Ref::Local(branch) => local_ref(&branch_ref(&self.branches[branch])),
            Ref::Staging(job) => format!("refs/stackwright/staging/{}", job + 1),
            Ref::Outcome(job, round) => format!("refs/stackwright/outcomes/{}/{round}", job + 1),
        }
    }

    fn commit(&self, id: Id) -> Result<CommitId, PortError> {
        let unknown = || diverged(format!("no answer has shown {}", String::from(id)));
        self.commits.get(&id).copied().ok_or_else(unknown)
    }

    fn transact(&self, updates: &[Update]) -> Result<Transacted, PortError> {
        let update = |update: &Update| {
            let lease = match update.lease {
                stackwright_core::Lease::Any => Lease::Any,
                stackwright_core::Lease::Absent => Lease::Absent,
                stackwright_core::Lease::At(id) => Lease::At(self.commit(id)?),
            };
            let target = update
                .to
                .map(|id| self.commit(id))
                .transpose()?
                .map_or(Target::Delete, Target::Set);
            Ok(RefUpdate { name: self.name(update.name), lease, target })
        };
        let updates = updates.iter().map(update).collect::<Result<Vec<_>, PortError>>()?;
        Ok(self.refs.transact(&updates, "replay")?)
    }

    fn perform(&self, deed: &Deed) -> Result<(), PortError> {
        let (agrees, claim) = match *deed {
            Deed::Applies(ref updates) => (
                updates.is_empty() || self.transact(updates)? == Transacted::Applied,
                "a transaction is applied",
            ),
            Deed::IsStale(ref updates, ref failed) => {
                let is_so = matches!(self.transact(updates)?, Transacted::Stale(stale)
                    if stale.iter().map(|&(at, _)| &updates[at].name).eq(failed));
                (is_so, "a transaction is stale")
            }
            Deed::Shows(name, tip) => {
                let tip = tip.map(|id| self.commit(id)).transpose()?;
                (self.refs.read(&[self.name(name)])? == [tip], "a ref has moved")
            }
            Deed::Carries(tip, commit, carries) => {
                let [tip, commit] = [self.commit(tip)?.oid(), self.commit(commit)?.oid()];
                let does = tip == commit || self.repository.graph_descendant_of(tip, commit)?;
                (does == carries, "one commit descends from another")
            }
        };
        match agrees {
            true => Ok(()),
            false => {
                Err(diverged(format!("the repository and the report disagree on whether {claim}")))
            }
        }
    }
}
