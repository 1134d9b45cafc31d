//! What the `Git` port needs of the repository that it works in, beyond reading and moving refs.

use stackwright_node::{CommitId, Lease, RefUpdate, Successors, Target, Transacted};

use crate::refs::{LocalRefs, Order, RefError, Refs, RemoteRefs};
use crate::{Move, canonical_branch, published};

/// The refs of the repository that a node works in.
pub trait OwnRefs: Refs {
    /// The refs of one of its remotes. Reading one also fetches its commit.
    fn remote(&self, name: &str) -> Result<Box<dyn Refs + Send>, RefError> {
        Err(RefError::UnknownRemote(name.to_owned()))
    }

    /// The branch that a name stands for.
    fn own_name(&self, name: &str) -> Result<String, RefError> {
        Ok(name.to_owned())
    }

    /// Why a work tree could not follow these updates, which are about to be asked for.
    fn objection(&self, _updates: &[RefUpdate]) -> Result<Option<String>, RefError> {
        Ok(None)
    }

    /// Gets ready for the transactions that are likely to come next.
    fn expect(&self, _transactions: Vec<Vec<RefUpdate>>) {}

    /// Every tip that this trunk has or had on a remote, as far as is known here, newest first.
    fn published_tips(&self, _trunk: &str) -> Result<Vec<CommitId>, RefError> {
        Ok(Vec::new())
    }

    /// The moves of `HEAD`, newest first.
    fn head_moves(&self) -> Result<Vec<Move>, RefError> {
        Ok(Vec::new())
    }

    /// A transaction in which a work tree may leave a branch that is deleted.
    fn transact_and_switch(
        &self,
        updates: &[RefUpdate],
        _successors: &Successors,
        reason: &str,
    ) -> Result<Transacted, RefError> {
        self.transact(updates, reason)
    }
}

impl OwnRefs for LocalRefs {
    fn remote(&self, name: &str) -> Result<Box<dyn Refs + Send>, RefError> {
        Ok(Box::new(Fetching(RemoteRefs::new(self.location(), name)?)))
    }

    fn own_name(&self, name: &str) -> Result<String, RefError> {
        match canonical_branch(self, name) {
            Err(RefError::InvalidName(_)) => Ok(name.to_owned()),
            found => found,
        }
    }

    fn objection(&self, updates: &[RefUpdate]) -> Result<Option<String>, RefError> {
        let objection =
            self.check_work_trees(&Vec::from_iter(updates.iter().map(|it| it.name.clone())))?;
        if objection.is_none() {
            self.expect_checkout(updates)?;
        }
        Ok(objection)
    }

    fn expect(&self, transactions: Vec<Vec<RefUpdate>>) {
        self.start_drafting(transactions);
    }

    fn published_tips(&self, trunk: &str) -> Result<Vec<CommitId>, RefError> {
        published::tips(self, trunk)
    }

    fn head_moves(&self) -> Result<Vec<Move>, RefError> {
        Ok(self.head_reflog()?.moves)
    }

    fn transact_and_switch(
        &self,
        updates: &[RefUpdate],
        successors: &Successors,
        reason: &str,
    ) -> Result<Transacted, RefError> {
        // A successor must not move while a work tree goes to it.
        let others =
            successors.branches.iter().filter(|&name| updates.iter().all(|it| it.name != *name));
        let hold = |name: &String| RefUpdate {
            name: name.clone(),
            lease: Lease::Any,
            target: Target::Keep,
        };
        let updates = Vec::from_iter(updates.iter().cloned().chain(others.map(hold)));
        self.run(Order { updates: &updates, successors: Some(successors), reason })
    }
}

/// A remote whose commits are fetched as its refs are read.
struct Fetching(RemoteRefs);

impl Refs for Fetching {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        self.0.fetch(names)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        self.0.list(prefix)
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        self.0.transact(updates, reason)
    }

    fn recover(&self) -> Result<(), RefError> {
        self.0.recover()
    }
}
