//! A transaction on loose and packed refs, from its first lock to its last write.

use std::collections::{BTreeMap, BTreeSet};

use super::{Order, Transaction};
use crate::beside;
use crate::refs::followers::{self, Enlisted};
use crate::refs::intent::{Change, Intent};
use crate::refs::loose::{self, Resolved};
use crate::refs::packed::Packed;
use crate::refs::swap::{self, is_packed_only};
use crate::refs::{FaultPoint, RefError, Target, Transacted, clash, name, reflog};

impl Transaction<'_> {
    pub(super) fn apply_to_files(
        &mut self,
        order @ Order { updates, reason, .. }: Order<'_>,
    ) -> Result<Transacted, RefError> {
        let (common_dir, packed_only) = (self.location.common_dir(), is_packed_only(updates));
        let mut unlockable = BTreeSet::new();
        let mut refs = Vec::with_capacity(updates.len());
        for update in updates {
            refs.push(loose::resolve(common_dir, &update.name, |name| {
                let needs_lock = !(packed_only && name::is_private(name));
                if needs_lock && !self.owner.lock(&common_dir.join(name))? {
                    unlockable.insert(name.to_owned());
                }
                Ok(())
            })?);
        }
        name::check_distinct(refs.iter().map(|found| found.name.as_str()))?;
        // git also takes this lock after those of the refs, so neither waits for the other in vain.
        if updates.iter().any(|update| update.target != Target::Keep) {
            self.owner.lock(&Packed::path(common_dir))?;
        }
        let packed = Packed::read(common_dir)?;
        let values = refs.iter().map(|found| found.value(&packed));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        if let Some(stale) = Transacted::if_stale(updates, &values) {
            return Ok(stale);
        }

        let successors = order.successors(&values);
        let (mut changes, mut loose) = (Vec::new(), BTreeMap::new());
        for ((update, found), old) in updates.iter().zip(refs).zip(values) {
            let new = update.target.applied_to(old);
            if new != old {
                let Resolved { name, aliases, loose: in_file } = found;
                loose.extend(in_file.map(|id| (name.clone(), id)));
                changes.push(Change { name, old, new, aliases });
            }
        }
        if changes.is_empty() {
            return Ok(Transacted::Applied);
        }
        let objects = self.location.objects()?;
        objects.require_targets(updates)?;
        if let Some(clash) = clash::find(common_dir, &changes, &packed, &unlockable)? {
            return Ok(Transacted::Refused(clash));
        }
        let Enlisted { followers, mut checkouts } =
            match self.work_trees.enlist(&mut self.owner, &changes, successors)? {
                Ok(enlisted) => enlisted,
                Err(refusal) => return Ok(Transacted::Refused(refusal)),
            };
        self.pass(FaultPoint::Locked)?;

        let intent = Intent::new(reflog::entry(self.settings, reason)?, changes, followers);
        if !packed_only {
            self.owner.write_intent(&intent)?;
        }
        self.pass(FaultPoint::IntentWritten)?;
        let set = intent.changes.iter().filter_map(|c| Some((c.name.as_str(), c.new?)));
        let files = Vec::from_iter(set.filter(|_| !packed_only));
        let with_old_values = swap::with_old_values(&loose, &packed, |id| objects.peel(id))?;
        let (owner, swap, interrupt) = (&self.owner, self.swap, self.interrupt);
        let mut drafts = swap.staging.drafter.next();
        let drafted = with_old_values.as_deref().and_then(|content| drafts.take(content));
        // None of this changes a ref's value, so a refusal may still follow.
        let uncover = || {
            if let Some(content) = with_old_values {
                swap.pack_old_values(
                    &drafted.map_or_else(|| swap.stage_old_values(&content), Ok)?,
                )?;
            }
            FaultPoint::OldValuesPacked.pass(interrupt)?;
            swap.delete_loose(&loose)?;
            // A loose file that came back after a power cut would hide its ref's new value.
            if !packed_only || intent.changes.iter().any(|change| change.new.is_some()) {
                swap.sync_folders_of(&loose)?;
            }
            FaultPoint::LooseDeleted.pass(interrupt)
        };
        let mut stage = || {
            let staged = swap.stage_new_values(&intent.changes, &packed, &files, &mut drafts)?;
            // After a power cut, only reflogs and work trees need the intent.
            if intent.changes.iter().any(|change| !name::is_private(&change.name)) {
                owner.sync_intent()?;
            }
            followers::objection(&mut checkouts, &objects).map(|refusal| (staged, refusal))
        };
        // Each mostly waits for the disk. A simulation starts no thread.
        let (uncovered, staged) = match packed_only || self.settings.simulated {
            true => (Ok(uncover()?), stage()),
            false => beside::both(uncover, stage),
        };
        uncovered?;
        let (staged, refusal) = staged?;
        self.pass(FaultPoint::NewValuesStaged)?;
        if let Some(refusal) = refusal {
            return Ok(Transacted::Refused(refusal));
        }
        if let Some(refusal) = self.ask_hook(&intent.changes)? {
            return Ok(Transacted::Refused(refusal));
        }
        self.swap.install_packed(&staged.packed)?;
        if !packed_only {
            self.settings.disk.sync_folder(common_dir)?;
        }
        self.pass(FaultPoint::Committed)?;

        if packed_only {
            self.prune_folders(loose.keys().map(String::as_str));
        } else {
            self.swap.install_loose(&files, &staged.loose)?;
        }
        self.pass(FaultPoint::LooseRewritten)?;
        self.log(&intent, intent.changes.iter(), intent.followers.iter(), false)?;
        self.follow(&intent, checkouts, &objects)?;
        self.pass(FaultPoint::Finished)?;
        Ok(Transacted::Applied)
    }
}
