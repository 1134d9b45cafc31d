//! Keeps the mirror able to fetch only what is new, and of a size with the repository.
//!
//! git tells a server what it has by its refs, so the mirror has one for each tip that it has fetched.

use std::collections::BTreeSet;

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use stackwright_git::refs::{LocalRefs, Location, RefError, Refs};
use stackwright_node::{CommitId, Lease, PortError, RefUpdate, STAGING, Target};

use crate::api::Api;
use crate::refs::with_remote;

const FETCHED: &str = "refs/stackwright/v1/fetched/";
const REASON: &str = "stackwright: fetch";

/// A branch's name could be too long here, or a folder in another's.
fn local_name(name: &str) -> String {
    format!("{FETCHED}{}", HEXLOWER.encode(&digest(&SHA256, name.as_bytes()).as_ref()[..16]))
}

pub(crate) fn remember(
    mirror: &Location,
    names: &[String],
    tips: &[Option<CommitId>],
) -> Result<(), RefError> {
    let is_theirs =
        |name: &str| !name.starts_with(STAGING) && !name.starts_with("refs/stackwright/");
    let (refs, mut updates) = (LocalRefs::at(mirror)?, Vec::<RefUpdate>::new());
    for (name, tip) in names.iter().zip(tips).filter(|(name, _)| is_theirs(name)) {
        let (name, target) = (local_name(name), tip.map_or(Target::Delete, Target::Set));
        if !updates.iter().any(|it| it.name == name) {
            updates.push(RefUpdate { name, lease: Lease::Any, target });
        }
    }
    match refs.transact(&updates, REASON) {
        // `git gc` has the refs for the moment, and the next read does as well.
        Ok(_) | Err(RefError::Locked(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Forgets every tip but those of the branches that the forge still has, and lets git pack and prune.
pub(crate) fn maintain(api: &Api, mirror: &Location) -> Result<(), PortError> {
    let refs = LocalRefs::at(mirror)?;
    let fetched = refs.list(FETCHED)?;
    if fetched.is_empty() {
        return Ok(());
    }
    let branches = with_remote(api, mirror, |remote| remote.list("refs/heads/"))?;
    let live = BTreeSet::from_iter(branches.iter().map(|(name, _)| local_name(name)));
    let gone = fetched.into_iter().filter(|(name, _)| !live.contains(name));
    let delete = |(name, _)| RefUpdate { name, lease: Lease::Any, target: Target::Delete };
    refs.transact(&Vec::from_iter(gone.map(delete)), REASON)?;
    // It works in the background, and only once there is enough to pack.
    let mut collect = mirror.git(&["gc", "--auto", "--quiet"]);
    collect.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).status()?;
    Ok(())
}
