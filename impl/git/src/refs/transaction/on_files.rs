//! A transaction on loose and packed refs, from its first lock to its last write.

use std::collections::{BTreeMap, BTreeSet};

use super::Transaction;
use crate::refs::followers::Enlisted;
use crate::refs::intent::{Change, Intent};
use crate::refs::loose::{self, Resolved};
use crate::refs::packed::Packed;
use crate::refs::{FaultPoint, RefError, RefUpdate, Target, Transacted, clash, name, reflog};

/// A transaction that writes more refs than this, all of them private, writes only `packed-refs`.
///
/// It then costs the same few files and syncs for any number of refs. It needs no lock per ref,
/// because our writers exclude each other and whoever packs refs needs `packed-refs.lock`. The
/// price is that libgit2, packing at the same instant, can undo it whole, which the next lease on
/// one of its refs reveals. A transaction that moves a branch is never exposed to that.
const MAX_LOOSE_PRIVATE_REFS: usize = 8;

fn is_bulk(updates: &[RefUpdate]) -> bool {
    let mut written = updates.iter().filter(|update| update.target != Target::Keep);
    written.clone().count() > MAX_LOOSE_PRIVATE_REFS && written.all(|u| name::is_private(&u.name))
}

impl Transaction<'_> {
    pub(super) fn apply_to_files(
        &mut self,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, RefError> {
        let (common_dir, bulk) = (self.location.common_dir(), is_bulk(updates));
        let mut unlockable = BTreeSet::new();
        let mut refs = Vec::with_capacity(updates.len());
        for update in updates {
            refs.push(loose::resolve(common_dir, &update.name, |name| {
                let needs_lock = !(bulk && name::is_private(name));
                if needs_lock && !self.owner.lock(&common_dir.join(name))? {
                    unlockable.insert(name.to_owned());
                }
                Ok(())
            })?);
        }
        name::check_distinct(refs.iter().map(|found| found.name.as_str()))?;
        // git also takes this lock after those of the refs, so neither waits for the other in vain.
        if updates.iter().any(|update| update.target != Target::Keep) {
            self.owner.lock(&common_dir.join("packed-refs"))?;
        }
        let packed = Packed::read(common_dir)?;
        let values = refs.iter().map(|found| found.value(&packed));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        if let Some(stale) = Transacted::if_stale(updates, &values) {
            return Ok(stale);
        }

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
        let objects = self.database.objects(common_dir)?;
        objects.require_targets(updates)?;
        if let Some(clash) = clash::find(common_dir, &changes, &packed, &unlockable)? {
            return Ok(Transacted::Refused(clash));
        }
        let Enlisted { followers, checkouts } =
            match self.work_trees.enlist(&mut self.owner, &objects, &changes)? {
                Ok(enlisted) => enlisted,
                Err(refusal) => return Ok(Transacted::Refused(refusal)),
            };
        if let Some(refusal) = self.ask_hook(&changes)? {
            return Ok(Transacted::Refused(refusal));
        }
        self.pass(FaultPoint::Locked)?;

        let intent = Intent::new(reflog::entry(self.settings, reason)?, changes, followers);
        let is_public = intent.changes.iter().any(|change| !name::is_private(&change.name));
        if is_public || !bulk {
            self.owner.write_intent(&intent)?;
        }
        // After a power cut, only reflogs and work trees need the intent.
        if is_public {
            self.owner.sync_intent()?;
        }
        self.pass(FaultPoint::IntentWritten)?;
        self.swap.pack_old_values(&loose, &packed, &objects)?;
        self.pass(FaultPoint::OldValuesPacked)?;
        self.swap.delete_loose(&loose)?;
        self.pass(FaultPoint::LooseDeleted)?;
        let set = intent.changes.iter().filter_map(|c| Some((c.name.as_str(), c.new?)));
        let files = Vec::from_iter(set.filter(|_| is_public || !bulk));
        self.swap.stage_new_values(&intent.changes, &packed, &files)?;
        self.pass(FaultPoint::NewValuesStaged)?;
        self.swap.install_packed()?;
        self.pass(FaultPoint::Committed)?;

        if is_public || !bulk {
            self.swap.install_loose(&files)?;
        } else {
            self.prune_folders(loose.keys().map(String::as_str));
        }
        self.pass(FaultPoint::LooseRewritten)?;
        self.log(&intent, intent.changes.iter(), intent.followers.iter(), false)?;
        self.follow(&checkouts)?;
        self.pass(FaultPoint::Finished)?;
        Ok(Transacted::Applied)
    }
}
