//! Infers that a folder was renamed from where its files went, by the rules of git's `ort` strategy.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;

use super::similarity::Renames;
use crate::history::diff::Changes;
use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree::{self, folders_above, split_path};

/// Folders that one side removed while the other side added files to them.
#[derive(Default)]
pub(super) struct Vacated<'a>(BTreeSet<&'a [u8]>);

/// Where folders went. `None` stands for a folder whose files went to several places equally.
pub(super) type Destinations<'a> = BTreeMap<&'a [u8], Option<&'a [u8]>>;

pub(super) fn added_paths(changes: &Changes) -> impl Iterator<Item = &[u8]> {
    changes.iter().filter(|(_, change)| change.old.is_none()).map(|(path, _)| path.as_slice())
}

impl<'a> Vacated<'a> {
    pub(super) fn find(
        objects: &mut Objects<'_>,
        base: Oid,
        side: Oid,
        other_changes: &'a Changes,
    ) -> Result<Self> {
        let receiving: BTreeSet<_> =
            added_paths(other_changes).filter_map(|path| folders_above(path).next()).collect();
        let mut vacated = BTreeSet::new();
        for folder in receiving {
            if tree::look_up(objects, side, folder, true)?.is_none()
                && tree::look_up(objects, base, folder, true)?.is_some()
            {
                vacated.insert(folder);
            }
        }
        Ok(Self(vacated))
    }

    pub(super) fn holds(&self, path: &[u8]) -> bool {
        folders_above(path).any(|folder| self.0.contains(folder))
    }

    /// Each renamed file votes for its folder, and for those above that moved along with it.
    pub(super) fn destinations<'b>(&self, renames: &Renames<'b>) -> Destinations<'b> {
        let mut votes: BTreeMap<&[u8], BTreeMap<&[u8], usize>> = BTreeMap::new();
        for (&old_file, &new_file) in renames {
            let (mut old, mut new) = (old_file, new_file);
            while self.holds(old) {
                let ((old_folder, old_name), (new_folder, new_name)) =
                    (split_path(old), split_path(new));
                let is_file = old == old_file;
                if !is_file && old_name != new_name {
                    break;
                }
                if is_file || self.0.contains(old_folder) {
                    *votes.entry(old_folder).or_default().entry(new_folder).or_default() += 1;
                }
                (old, new) = (old_folder, new_folder);
            }
        }
        votes.into_iter().map(|(folder, votes)| (folder, winner(&votes))).collect()
    }
}

fn winner<'a>(votes: &BTreeMap<&'a [u8], usize>) -> Option<&'a [u8]> {
    let most = votes.values().max()?;
    let mut leaders = votes.iter().filter(|&(_, count)| count == most);
    leaders.next().filter(|_| leaders.next().is_none()).map(|(&folder, _)| folder)
}
