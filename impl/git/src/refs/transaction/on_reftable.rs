//! A transaction on reftables, in which git moves the refs and we see to the work trees.

use super::{Order, Transaction};
use crate::refs::checkout::Checkout;
use crate::refs::followers::{self, Enlisted};
use crate::refs::intent::{Change, Intent};
use crate::refs::owner::Patience;
use crate::refs::{FaultPoint, RefError, Transacted, name, program, reflog, reftable};

/// How often git is asked while other writers get in first.
const ATTEMPTS: usize = 32;

/// What git says when another writer got in first.
const RACES: [&str; 3] = ["cannot lock references", "but expected", "data concurrently modified"];

/// What git says when one ref's name is a folder in another's.
const REFUSALS: [&str; 2] = ["exists; cannot create", "at the same time"];

impl Transaction<'_> {
    pub(super) fn apply_to_reftable(
        &mut self,
        order @ Order { updates, reason, .. }: Order<'_>,
    ) -> Result<Transacted, RefError> {
        let (location, names) = (self.location, name::of(updates));
        let resolved = reftable::resolve(location, &names)?;
        name::check_distinct(resolved.iter().map(String::as_str))?;
        let mut patience = Patience::for_foreign_lock();
        let mut attempts = ATTEMPTS;
        let mut values = reftable::read(location, &names)?;
        loop {
            attempts -= 1;
            if let Some(stale) = Transacted::if_stale(updates, &values) {
                return Ok(stale);
            }
            let objects = location.objects()?;
            objects.require_targets(updates)?;
            let changes =
                updates.iter().zip(&resolved).zip(&values).map(|((update, name), &old)| {
                    let new = update.target.applied_to(old);
                    let aliases =
                        Vec::from_iter((update.name != *name).then(|| update.name.clone()));
                    Change { name: name.clone(), old, new, aliases }
                });
            let changes: Vec<_> = changes.filter(|change| change.old != change.new).collect();
            if changes.is_empty() {
                return Ok(Transacted::Applied);
            }
            let Enlisted { followers, mut checkouts } = match self.work_trees.enlist(
                &mut self.owner,
                &changes,
                order.successors(&values),
            )? {
                Ok(enlisted) => enlisted,
                Err(refusal) => return Ok(Transacted::Refused(refusal)),
            };
            if let Some(refusal) = followers::objection(&mut checkouts, &objects)? {
                return Ok(Transacted::Refused(refusal));
            }
            // git writes the reflog of `HEAD` only for the work tree that it runs in.
            let place = checkouts.first().map_or(location, Checkout::work_tree);
            reftable::await_lock(place, &mut patience)?;
            if let Some(refusal) = self.ask_hook(&changes)? {
                return Ok(Transacted::Refused(refusal));
            }
            let intent = Intent::new(String::new(), changes, followers);
            self.owner.write_intent(&intent)?;
            self.owner.sync_intent()?;
            self.pass(FaultPoint::IntentWritten)?;

            let (mut command, input) =
                reftable::update_ref(place, updates, &values, &reflog::one_line(reason));
            let output = self.swap.staging.run(&mut command, input.as_bytes())?;
            if output.status.success() {
                self.pass(FaultPoint::Committed)?;
                self.follow(&intent, checkouts, &objects)?;
                return Ok(Transacted::Applied);
            }
            let (before, words) = (values, program::words(&output));
            values = reftable::read(location, &names)?;
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
            let (raced, refused) = (values != before || says(&RACES), says(&REFUSALS));
            match output.status.code() {
                Some(_) if refused => return Ok(Transacted::Refused(words)),
                Some(_) if raced && attempts > 0 => self.recover()?,
                Some(_) | None => return Err(program::failure(&command, &output)),
            }
        }
    }
}
