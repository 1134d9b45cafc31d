//! The host's refs in either tier, with the ways in which a host can misbehave.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use git2::Repository;
use stackwright_git::refs::{FaultPoint, LocalRefs, RefError, Refs};
use stackwright_git::{OwnRefs, Reflog, ToOid};
use stackwright_node::{CommitId, PortError, RefUpdate, Target, Transacted};

/// What happens to the next transaction.
#[derive(Debug)]
pub(crate) enum Interference {
    /// Updates that would change nothing are dropped, leases and all.
    Lenient,
    /// Only these branches move, and the outcome ref if that is set. Then the host crashes.
    Tear(Vec<String>, bool),
    /// The process is killed here.
    Kill(FaultPoint),
    /// Another program holds a branch's lock.
    Lock,
    /// It is refused.
    Refuse,
}

/// One repository plays both the host and the worker's own, so local branches have other names.
pub(crate) fn local_ref(name: &str) -> String {
    name.strip_prefix("refs/heads/")
        .map_or_else(|| name.into(), |rest| format!("refs/local/{rest}"))
}

enum Storage {
    Memory(RefCell<BTreeMap<String, CommitId>>),
    Disk(Box<LocalRefs>, PathBuf),
}

pub(crate) struct SimRefs {
    storage: Storage,
    pub(crate) next: Cell<Option<Interference>>,
    /// Whether the branches in a transaction are the local ones.
    pub(crate) locally: Cell<bool>,
    /// Refs whose updates are refused.
    pub(crate) protected: RefCell<BTreeSet<String>>,
    /// Commits that have been collected. The memory tier has no other way to know.
    pub(crate) missing: RefCell<BTreeSet<CommitId>>,
    /// Commits that a reflog keeps from garbage collection.
    pub(crate) kept: RefCell<BTreeSet<CommitId>>,
    pub(crate) reflogs: RefCell<BTreeMap<String, Reflog>>,
    /// The tips that the trunk has had on a remote, newest first.
    pub(crate) published: RefCell<Vec<CommitId>>,
}

fn changes(update: &RefUpdate, actual: Option<CommitId>) -> bool {
    update.target.applied_to(actual) != actual
}

impl SimRefs {
    pub(crate) fn new(git_dir: Option<&Path>) -> Result<Self, RefError> {
        let storage = match git_dir {
            Some(git_dir) => {
                Storage::Disk(Box::new(LocalRefs::for_simulation(git_dir)?), git_dir.into())
            }
            None => Storage::Memory(RefCell::default()),
        };
        Ok(Self {
            storage,
            next: Cell::new(None),
            locally: Cell::new(false),
            protected: RefCell::default(),
            missing: RefCell::default(),
            kept: RefCell::default(),
            reflogs: RefCell::default(),
            published: RefCell::default(),
        })
    }

    pub(super) fn reopen(&mut self) -> Result<(), RefError> {
        if let Storage::Disk(refs, git_dir) = &mut self.storage {
            **refs = LocalRefs::for_simulation(git_dir)?;
        }
        Ok(())
    }

    /// A user's force-push. On disk it is an ordinary libgit2 ref update, as another program's is.
    pub(crate) fn force(
        &self,
        repository: &Repository,
        name: &str,
        tip: CommitId,
    ) -> Result<(), PortError> {
        match &self.storage {
            Storage::Memory(refs) => drop(refs.borrow_mut().insert(name.into(), tip)),
            Storage::Disk(..) => drop(repository.reference(name, tip.oid(), true, "push")?),
        }
        Ok(())
    }

    /// A user's deletion of a ref.
    pub(crate) fn delete(&self, repository: &Repository, name: &str) -> Result<(), PortError> {
        match &self.storage {
            Storage::Memory(refs) => drop(refs.borrow_mut().remove(name)),
            Storage::Disk(..) => repository.find_reference(name)?.delete()?,
        }
        Ok(())
    }

    pub(crate) fn has_abandoned_locks(&self) -> Result<bool, RefError> {
        match &self.storage {
            Storage::Memory(_) => Ok(false),
            Storage::Disk(refs, _) => Ok(!refs.abandoned_locks()?.is_empty()),
        }
    }

    fn read_current(&self, updates: &[RefUpdate]) -> Result<Vec<Option<CommitId>>, RefError> {
        self.read(&updates.iter().map(|update| update.name.clone()).collect::<Vec<_>>())
    }

    fn apply(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let refs = match &self.storage {
            Storage::Disk(refs, _) => return refs.transact(updates, reason),
            Storage::Memory(refs) => refs,
        };
        if let Some(stale) = Transacted::if_stale(updates, &self.read_current(updates)?) {
            return Ok(stale);
        }
        for RefUpdate { name, target, .. } in updates {
            if let Target::Set(target) = *target
                && self.missing.borrow().contains(&target)
            {
                return Err(RefError::MissingCommit { name: name.clone(), target });
            }
        }
        for RefUpdate { name, target, .. } in updates {
            match *target {
                Target::Keep => None,
                Target::Set(target) => refs.borrow_mut().insert(name.clone(), target),
                Target::Delete => refs.borrow_mut().remove(name),
            };
        }
        Ok(Transacted::Applied)
    }

    /// Applies updates as a host with branch rules does: leases first, then the rules.
    fn apply_by_rules(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let protected = self.protected.borrow();
        if updates.iter().any(|update| protected.contains(&update.name)) {
            self.recover()?;
            let actual = self.read_current(updates)?;
            let mut changing =
                updates.iter().zip(&actual).filter(|(update, actual)| changes(update, **actual));
            if changing.any(|(update, _)| protected.contains(&update.name)) {
                return Ok(Transacted::if_stale(updates, &actual)
                    .unwrap_or(Transacted::Refused("protected".into())));
            }
        }
        self.apply(updates, reason)
    }

    fn changing(&self, updates: &[RefUpdate]) -> Result<Vec<RefUpdate>, RefError> {
        let pairs = updates.iter().zip(self.read_current(updates)?);
        Ok(pairs
            .filter(|(update, actual)| changes(update, *actual))
            .map(|(update, _)| update.clone())
            .collect())
    }

    /// Runs a transaction into another program's lock, which must still be there afterwards.
    fn against_lock(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let name = self
            .changing(updates)?
            .into_iter()
            .next()
            .map(|update| update.name)
            .unwrap_or_default();
        let Storage::Disk(refs, git_dir) = &self.storage else {
            return Err(RefError::Locked(name.into()));
        };
        let lock = git_dir.join(format!("{name}.lock"));
        let result = fs::write(&lock, "").map(|()| refs.transact(updates, reason));
        match (result, fs::remove_file(&lock)) {
            (Ok(result), Ok(())) => result,
            // No request expects this answer, so the replay reports a divergence.
            (Err(cause), _) | (_, Err(cause)) => {
                Ok(Transacted::Refused(format!("the foreign lock did not last: {cause}")))
            }
        }
    }
}

impl OwnRefs for SimRefs {
    fn published_tips(&self, _trunk: &str) -> Result<Vec<CommitId>, RefError> {
        Ok(self.published.borrow().clone())
    }
}

impl Refs for SimRefs {
    fn reflog(&self, name: &str) -> Result<Reflog, RefError> {
        Ok(self.reflogs.borrow().get(name).cloned().unwrap_or_default())
    }

    fn keep(&self, commits: &[CommitId], _reason: &str) -> Result<(), RefError> {
        self.kept.borrow_mut().extend(commits);
        Ok(())
    }

    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        match &self.storage {
            Storage::Memory(refs) => {
                Ok(names.iter().map(|name| refs.borrow().get(name).copied()).collect())
            }
            Storage::Disk(refs, _) => refs.read(names),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        match &self.storage {
            Storage::Memory(refs) => {
                let refs = refs.borrow();
                let under = refs
                    .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
                    .take_while(|(name, _)| name.starts_with(prefix));
                Ok(under.map(|(name, &tip)| (name.clone(), tip)).collect())
            }
            Storage::Disk(refs, _) => refs.list(prefix),
        }
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        match (self.next.take(), &self.storage) {
            (None, _) if self.locally.get() => {
                let local = |one: &RefUpdate| RefUpdate { name: local_ref(&one.name), ..*one };
                self.apply(&updates.iter().map(local).collect::<Vec<_>>(), reason)
            }
            (None, _) => self.apply_by_rules(updates, reason),
            (Some(Interference::Refuse), _) => Ok(Transacted::Refused("refused".into())),
            (Some(Interference::Lenient), _) => {
                self.apply_by_rules(&self.changing(updates)?, reason)
            }
            (Some(Interference::Lock), _) => self.against_lock(updates, reason),
            (Some(Interference::Tear(branches, outcome)), _) => {
                let mut some = self.changing(updates)?;
                some.retain(|update| {
                    if update.name.starts_with("refs/heads/") {
                        branches.contains(&update.name)
                    } else {
                        outcome
                    }
                });
                self.apply(&some, reason).and(Err(RefError::Interrupted))
            }
            (Some(Interference::Kill(point)), Storage::Disk(refs, _)) => {
                refs.interrupt_at(point);
                refs.transact(updates, reason)
            }
            (Some(Interference::Kill(point)), Storage::Memory(_)) => self
                .apply(if point.is_committed() { updates } else { &[] }, reason)
                .and(Err(RefError::Interrupted)),
        }
    }

    fn recover(&self) -> Result<(), RefError> {
        match &self.storage {
            Storage::Memory(_) => Ok(()),
            Storage::Disk(refs, _) => refs.recover(),
        }
    }
}
