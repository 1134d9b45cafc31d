//! The map between abstract commits and real ones, and what has been read of the real ones.

use foldhash::{HashMap, HashSet};
use git2::{Oid, Repository};
use serde::Serialize;
use serde_json::Value;
use stackwright_core::{Defect, QueuedRange, Sibling};
use stackwright_git::{ToOid, commit_id};
use stackwright_model::Commit;
use stackwright_model::internals::{Files, Fitness, Graph};
use stackwright_node::{CommitId, PortError};

use super::diverged;
use crate::ports::trees;

/// A real commit, as read from the repository. This outlives garbage collection.
pub(super) struct RealCommit {
    pub(super) parents: Vec<CommitId>,
    pub(super) tree: Oid,
    pub(super) files: Files,
}

impl RealCommit {
    /// The checks themselves: they look at the files.
    pub(super) fn fitness(&self) -> Fitness {
        Fitness::of(&self.files)
    }
}

#[derive(Default)]
pub(super) struct Commits {
    real: HashMap<Commit, CommitId>,
    model: HashMap<CommitId, Commit>,
    read: HashMap<CommitId, RealCommit>,
    reader: trees::Reader,
}

impl Commits {
    pub(super) fn real(&self, commit: Commit) -> Result<CommitId, PortError> {
        self.real
            .get(&commit)
            .copied()
            .ok_or_else(|| diverged(format!("the model's commit {commit:?} was never made")))
    }

    /// The same range in real commits.
    pub(super) fn real_range(
        &self,
        range: &QueuedRange<Commit>,
    ) -> Result<QueuedRange<CommitId>, PortError> {
        let all =
            |commits: &[Commit]| commits.iter().map(|&it| self.real(it)).collect::<Result<_, _>>();
        let sibling = |it: &Sibling<_>| {
            Ok(Sibling { entry: it.entry, shared: all(&it.shared)?, is_older: it.is_older })
        };
        Ok(QueuedRange {
            landed_in: None,
            starts: all(&range.starts)?,
            parents: range.parents.clone(),
            siblings: range.siblings.iter().map(sibling).collect::<Result<_, PortError>>()?,
            defect: match range.defect {
                Some(Defect::Outdated(commit)) => Some(Defect::Outdated(self.real(commit)?)),
                Some(Defect::Reverted) => Some(Defect::Reverted),
                Some(Defect::Overtaken) => Some(Defect::Overtaken),
                Some(Defect::Rewound) => Some(Defect::Rewound),
                None => None,
            },
        })
    }

    pub(super) fn model(&self, commit: CommitId) -> Option<Commit> {
        self.model.get(&commit).copied()
    }

    pub(super) fn get(&self, commit: CommitId) -> Option<&RealCommit> {
        self.read.get(&commit)
    }

    /// Whether `tip` is `commit` or descends from it, by the real commits' parents.
    pub(super) fn contains(&self, tip: CommitId, commit: CommitId) -> bool {
        let (mut pending, mut seen) = (vec![tip], HashSet::default());
        while let Some(next) = pending.pop() {
            if next == commit {
                return true;
            }
            pending.extend(
                self.get(next)
                    .iter()
                    .flat_map(|real| &real.parents)
                    .filter(|&&parent| seen.insert(parent)),
            );
        }
        false
    }

    fn read(&mut self, repository: &Repository, id: CommitId) -> Result<RealCommit, PortError> {
        let commit = repository.find_commit(id.oid())?;
        let tree = commit.tree()?;
        let files =
            self.reader.files(repository, &tree).map_err(|why| diverged(format!("{id}: {why}")))?;
        Ok(RealCommit {
            parents: commit.parent_ids().map(commit_id).collect(),
            tree: tree.id(),
            files,
        })
    }

    /// Requires a real commit to be the abstract one: the same as before if either has been seen,
    /// and otherwise with the same files and the same parents.
    pub(super) fn unify(
        &mut self,
        graph: &Graph,
        repository: &Repository,
        model: Commit,
        real: CommitId,
    ) -> Result<(), PortError> {
        let mut pending = Vec::new();
        let mut next = Some((model, real));
        while let Some((model, real)) = next.take().or_else(|| pending.pop()) {
            match (self.real.get(&model), self.model.get(&real)) {
                (Some(known), _) if *known == real => continue,
                (None, None) => {}
                (expected, _) => {
                    return Err(diverged(format!(
                        "found commit {real} where the model has {model:?}, which is {expected:?}"
                    )));
                }
            }
            self.real.insert(model, real);
            self.model.insert(real, model);
            if model.is_marker() {
                continue;
            }
            let (node, read) = (graph.node(model), self.read(repository, real)?);
            if read.files != node.definition.files || read.parents.len() != node.parents().count() {
                return Err(diverged(format!(
                    "commit {real} holds {:?}, where the model has {:?}",
                    read.files, node.definition.files
                )));
            }
            pending.extend(node.parents().zip(read.parents.iter().copied()));
            self.read.insert(real, read);
        }
        Ok(())
    }

    /// Requires two values to be the same but for their commit ids, which must unify.
    pub(super) fn unify_values(
        &mut self,
        graph: &Graph,
        repository: &Repository,
        model: &impl Serialize,
        real: &impl Serialize,
    ) -> Result<(), PortError> {
        let (model, real) = (serde_json::to_value(model)?, serde_json::to_value(real)?);
        let mut pending = vec![(&model, &real)];
        while let Some(pair) = pending.pop() {
            match pair {
                (Value::Array(model), Value::Array(real)) if model.len() == real.len() => {
                    pending.extend(model.iter().zip(real))
                }
                (Value::Object(model), Value::Object(real)) if model.keys().eq(real.keys()) => {
                    // The model knows that a commit conflicts, and not in which files.
                    pending.extend(
                        model
                            .iter()
                            .zip(real.values())
                            .filter(|((key, _), _)| *key != "files")
                            .map(|((_, model), real)| (model, real)),
                    );
                }
                (Value::String(token), Value::String(hex)) if token != hex => {
                    let commit = Commit::from_token(token).ok_or_else(|| {
                        diverged(format!("found {hex} where the model has {token}"))
                    })?;
                    self.unify(graph, repository, commit, hex.parse()?)?;
                }
                (model, real) if model == real => {}
                (part, real_part) => {
                    return Err(diverged(format!(
                        "found {real_part} where the model has {part}, in {real}"
                    )));
                }
            }
        }
        Ok(())
    }
}
