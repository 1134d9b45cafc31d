//! The files in which version 0.1.0 kept what now belongs to the store or the cache folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use stackwright_git::refs::Location;
use stackwright_node::Check;

use crate::disk::{children, remove};
use crate::error::{AtPath, Result};
use crate::ledger::{Ledger, read_json};

/// The check that each job was admitted with, by the job's nonce.
pub fn released_bindings(location: &Location) -> Result<BTreeMap<u64, Check>> {
    let folder = Ledger::of(location).root.join("jobs");
    let mut bindings = BTreeMap::new();
    for path in children(&folder)? {
        let digits = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
        if let Some(nonce) = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            bindings.extend(read_json(&path)?.map(|check| (nonce, check)));
        }
    }
    Ok(bindings)
}

/// Deletes those files, once the store holds the bindings, and takes the command out of its logs.
pub fn remove_released_files(location: &Location) -> Result<()> {
    let ledger = Ledger::of(location);
    let root = &ledger.root;
    if root.join("checkouts").exists() {
        let checks = released_bindings(location)?;
        let commands: BTreeSet<_> = checks.values().map(|check| &*check.command).collect();
        for folder in [children(&root.join("runs"))?, vec![root.join("failures")]].concat() {
            for log in children(&folder)?.iter().filter(|it| it.extension() == Some("log".as_ref()))
            {
                if let Some(output) = without_heading(&fs::read(log).at(log)?, &commands) {
                    ledger.replace(log, output)?;
                }
            }
        }
    }
    ["checkouts", "bases", "jobs"].iter().try_for_each(|name| remove(&root.join(name)))
}

/// A command can have several lines, so where it is not known, nothing is kept.
fn without_heading<'a>(log: &'a [u8], commands: &BTreeSet<&str>) -> Option<&'a [u8]> {
    let rest =
        log.strip_prefix(b"stackwright: attempt ")?.splitn(2, |byte| *byte == b'\n').last()?;
    let mut longest_first = commands.iter().rev();
    let output = longest_first.find_map(|it| rest.strip_prefix(format!("$ {it}\n").as_bytes()));
    Some(output.unwrap_or_default())
}
