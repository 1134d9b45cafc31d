//! The files in which version 0.1.0 kept what now belongs to the store or the cache folder.

use std::collections::BTreeMap;
use std::fs;

use stackwright_git::refs::Location;
use stackwright_node::Check;

use crate::error::{AtPath, Result};
use crate::ledger::{Ledger, read_json};

/// The check that each job was admitted with, by the job's nonce.
pub fn released_bindings(location: &Location) -> Result<BTreeMap<u64, Check>> {
    let folder = Ledger::of(location.common_dir()).root.join("jobs");
    let mut bindings = BTreeMap::new();
    for entry in fs::read_dir(&folder).if_present(&folder)?.into_iter().flatten() {
        let path = entry.at(&folder)?.path();
        let digits = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
        if let Some(nonce) = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            bindings.extend(read_json(&path)?.map(|check| (nonce, check)));
        }
    }
    Ok(bindings)
}

/// Deletes those files, once the store holds the bindings.
pub fn remove_released_files(location: &Location) -> Result<()> {
    let root = Ledger::of(location.common_dir()).root;
    for folder in ["jobs", "bases", "checkouts"].map(|name| root.join(name)) {
        fs::remove_dir_all(&folder).if_present(&folder)?;
    }
    Ok(())
}
