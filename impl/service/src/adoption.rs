//! Accepts a store after a loss, and clears away the refs of the jobs that were lost with it.

use std::collections::BTreeSet;

use stackwright_git::refs::{LocalRefs, Location, Refs};
use stackwright_node::{
    CommitId, Layout, Lease, OUTCOMES, PRIVATE, PortError, RefUpdate, STAGING, Store, Target,
    Transacted, staging_in_use,
};
use stackwright_store::{Adoption, SqlStore};

use crate::Config;
use crate::store::as_repository;

const REASON: &str = "stackwright: store adopt";

type Listing = Vec<(String, CommitId)>;

/// What [`adopt_store`] did.
pub struct Adopted {
    /// What became of the store.
    pub adoption: Adoption,
    /// The lost jobs' refs that were removed, and the commits that they were at.
    pub removed: Listing,
    /// Those that stay, each with the reason.
    pub left: Vec<(String, String)>,
}

/// Accepts the configuration's store as it now is. Running it again finishes one that was cut short.
pub async fn adopt_store(config: &Config) -> Result<Adopted, PortError> {
    let location = Location::from_environment(config.folder())?;
    let url = config.store_url();
    let adoption = as_repository(&location, config.forge_address(), |it| SqlStore::adopt(it, url))?;

    let local = LocalRefs::at(&location)?;
    local.recover()?;
    let hosted = config.hosted.as_ref().map(|hosted| hosted.forge.refs(&location));
    let public = hosted.as_ref().map_or(&local as &dyn Refs, |hosted| hosted);
    // A job's row comes before its refs, so whatever is listed first has its job in the store by now.
    let (private, outcomes, staging) =
        (local.list(PRIVATE)?, public.list(OUTCOMES)?, public.list(STAGING)?);
    let owners: BTreeSet<_> = private
        .iter()
        .chain(&outcomes)
        .chain(&staging)
        .filter_map(|it| Layout::owner(&it.0))
        .collect();
    let pinned: BTreeSet<_> = private.iter().filter_map(|(name, _)| Layout::owner(name)).collect();
    let (mut lost, mut doubtful) = (BTreeSet::new(), BTreeSet::new());
    for owner @ (id, key) in owners {
        if adoption.store.load(id).await?.is_some_and(|job| Layout::of(&job).key() == key) {
            continue;
        }
        // A clone that pushes here keeps its jobs in its own store, and its pins to itself.
        let is_ours = id > adoption.last_job_elsewhere && pinned.contains(&owner);
        if is_ours { &mut lost } else { &mut doubtful }.insert(owner);
    }
    let in_use = staging_in_use(&adoption.store).await?;

    let mut done = Adopted { adoption, removed: Vec::new(), left: Vec::new() };
    // A batch's staging branch does not name its job.
    let another_store_is_busy = doubtful.iter().any(|owner| pinned.contains(owner));
    // The pins go last, because they are what shows the others to be ours.
    for (refs, listing) in [(public, &staging), (public, &outcomes), (&local, &private)] {
        let mut doomed = Vec::new();
        for (name, commit) in listing.iter().filter(|(name, _)| !in_use.contains(name)) {
            let (is_lost, is_doubtful) = match Layout::owner(name) {
                Some(owner) => (lost.contains(&owner), doubtful.contains(&owner)),
                None => (name.starts_with(STAGING) && !another_store_is_busy, true),
            };
            if is_lost {
                doomed.push((name.clone(), *commit));
            } else if is_doubtful {
                done.left.push((name.clone(), "its job may be in another store".to_owned()));
            }
        }
        done.remove(refs, &local, doomed)?;
    }
    Ok(done)
}

impl Adopted {
    fn remove(
        &mut self,
        refs: &dyn Refs,
        local: &LocalRefs,
        doomed: Listing,
    ) -> Result<(), PortError> {
        if doomed.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = doomed.iter().map(|(name, _)| name.clone()).collect();
        // Reading a forge's ref fetches its commit.
        let commits: BTreeSet<_> = refs.read(&names)?.into_iter().flatten().collect();
        local.keep(&Vec::from_iter(commits), REASON)?;
        let delete = |(name, commit): &(String, CommitId)| RefUpdate {
            name: name.clone(),
            lease: Lease::At(*commit),
            target: Target::Delete,
        };
        let why = match refs.transact(&doomed.iter().map(delete).collect::<Vec<_>>(), REASON)? {
            Transacted::Applied => {
                self.removed.extend(doomed);
                return Ok(());
            }
            Transacted::Stale(_) => "another process is moving these refs".to_owned(),
            Transacted::Refused(why) => why,
        };
        self.left.extend(names.into_iter().map(|name| (name, why.clone())));
        Ok(())
    }
}
