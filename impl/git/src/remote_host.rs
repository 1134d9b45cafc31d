//! A remote as the host of a job's public refs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use stackwright_node::{CommitId, Lease, OUTCOMES, RefUpdate, Target, Transacted};

use crate::refs::{RefError, Refs, RemoteRefs};

/// A remote as the host of a job's public refs. Reading a ref fetches its commit.
///
/// If the server refuses or hides an outcome ref, it is kept under [`Remote::RESERVED`] instead.
/// Callers always use its usual name, and any worker finds it in either place.
pub struct Remote {
    refs: RemoteRefs,
    /// Where outcome refs were last seen, which spares a round trip for each transaction.
    places: RefCell<BTreeMap<String, String>>,
}

/// The other name of an outcome ref, or of a folder of them.
fn among_branches(name: &str) -> Option<String> {
    name.strip_prefix(OUTCOMES).map(|rest| format!("{}v1/outcomes/{rest}", Remote::RESERVED))
}

impl Remote {
    /// The branches under this prefix are Stackwright's own. Exclude them from CI and pruning.
    pub const RESERVED: &str = "refs/heads/_stackwright/";

    /// Nothing is sent.
    pub fn new(refs: RemoteRefs) -> Self {
        Self { refs, places: RefCell::default() }
    }

    /// Reads refs with one call of `read`, looking for each outcome ref in both places.
    fn find(
        &self,
        names: &[String],
        read: impl Fn(&RemoteRefs, &[String]) -> Result<Vec<Option<CommitId>>, RefError>,
    ) -> Result<Vec<Option<CommitId>>, RefError> {
        let mut asked = names.to_vec();
        asked.extend(names.iter().filter_map(|name| among_branches(name)));
        let mut values = read(&self.refs, &asked)?;
        let mut others = values.split_off(names.len()).into_iter();
        let mut places = self.places.borrow_mut();
        for (name, value) in names.iter().zip(&mut values) {
            let Some(other) = among_branches(name) else { continue };
            match (*value, others.next().flatten()) {
                (Some(_), _) => places.insert(name.clone(), name.clone()),
                (None, Some(found)) => {
                    *value = Some(found);
                    places.insert(name.clone(), other)
                }
                (None, None) => places.remove(name),
            };
        }
        Ok(values)
    }

    /// Sends updates, with `unplaced` naming each outcome ref that exists in neither place.
    fn send(
        &self,
        updates: &[RefUpdate],
        reason: &str,
        unplaced: fn(&str) -> Option<String>,
    ) -> Result<Transacted, RefError> {
        let mut places = self.places.borrow_mut();
        let place = |update: &RefUpdate| {
            let name = places.get(&update.name).cloned().or_else(|| unplaced(&update.name));
            RefUpdate { name: name.unwrap_or_else(|| update.name.clone()), ..*update }
        };
        let placed: Vec<_> = updates.iter().map(place).collect();
        // Only a transaction that was applied shows where its refs are now.
        for update in updates {
            places.remove(&update.name);
        }
        let outcome = self.refs.transact(&placed, reason)?;
        for (update, placed) in updates.iter().zip(placed) {
            let exists = outcome == Transacted::Applied && matches!(update.target, Target::Set(_));
            if exists && update.name.starts_with(OUTCOMES) {
                places.insert(update.name.clone(), placed.name);
            }
        }
        Ok(outcome)
    }
}

impl Refs for Remote {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        self.find(names, RemoteRefs::fetch)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        let Some(other) = among_branches(prefix) else { return self.refs.list(prefix) };
        let mut found = BTreeMap::new();
        for (place, value) in self.refs.list("refs/")? {
            if let Some(rest) = place.strip_prefix(prefix).or_else(|| place.strip_prefix(&other)) {
                let name = format!("{prefix}{rest}");
                self.places.borrow_mut().insert(name.clone(), place);
                found.insert(name, value);
            }
        }
        Ok(found.into_iter().collect())
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let is_unplaced =
            |name: &String| name.starts_with(OUTCOMES) && !self.places.borrow().contains_key(name);
        let names = updates.iter().map(|update| update.name.clone());
        self.find(&names.filter(is_unplaced).collect::<Vec<_>>(), RemoteRefs::read)?;

        let [only] = updates else { return self.send(updates, reason, |_| None) };
        let is_new = is_unplaced(&only.name);
        let outcome = self.send(updates, reason, |_| None)?;
        match (&outcome, only.lease, only.target) {
            (Transacted::Refused(_), _, Target::Set(_)) if is_new => {
                self.send(updates, reason, among_branches)
            }
            // A server that forbids forced pushes refuses a seal too. Deleting the ref under the
            // same lease also fails every late request, and the branches then decide.
            (Transacted::Refused(_), Lease::At(_), Target::Set(_))
                if only.name.starts_with(OUTCOMES) =>
            {
                let deletion = RefUpdate { target: Target::Delete, ..only.clone() };
                self.transact(&[deletion], reason).map(|_| outcome)
            }
            _ => Ok(outcome),
        }
    }

    fn recover(&self) -> Result<(), RefError> {
        self.refs.recover()
    }
}
