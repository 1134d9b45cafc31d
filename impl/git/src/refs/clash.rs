//! Refs that cannot both exist, because one's name is a folder in the other's.

use std::collections::BTreeSet;
use std::path::Path;

use super::intent::Change;
use super::packed::Packed;
use super::{RefError, disk, name};

/// Why one of the changes cannot create its ref. Empty folders in a new ref's place are removed.
/// `unlockable` holds the refs that a file kept from being locked.
pub(super) fn find(
    common_dir: &Path,
    changes: &[Change],
    packed: &Packed,
    unlockable: &BTreeSet<String>,
) -> Result<Option<String>, RefError> {
    let created = changes.iter().filter(|change| change.old.is_none());
    let created: BTreeSet<&str> = created.map(|change| change.name.as_str()).collect();
    let clash = |name: &str, other: &str| {
        Ok(Some(format!("{name} cannot be created while {other} exists")))
    };
    let mut free_folders = BTreeSet::new();
    for name in &created {
        for folder in name::folders(name).filter(|folder| free_folders.insert(*folder)) {
            let is_loose = common_dir.join(folder).is_file();
            if is_loose || created.contains(folder) || packed.get(folder)?.is_some() {
                return clash(name, folder);
            }
        }
        if unlockable.contains(*name) {
            return clash(name, "a ref named like one of its folders");
        }
        if let Some((below, _)) = packed.list(&format!("{name}/"))?.first() {
            return clash(name, below);
        }
        let path = common_dir.join(name);
        if path.is_dir() {
            disk::remove_empty_tree(&path);
            let mut files = BTreeSet::new();
            disk::walk(&path, &mut |file| {
                files.insert(file);
                Ok(())
            })?;
            if let Some(file) = files.first() {
                let below = file.strip_prefix(common_dir).unwrap_or(file);
                return clash(name, &below.to_string_lossy());
            }
        }
    }
    Ok(None)
}
