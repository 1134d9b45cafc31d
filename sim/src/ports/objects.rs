//! Makes a simulation's repositories, and copies objects between them.

use std::collections::BTreeSet;
use std::path::Path;

use git2::{ObjectType, Odb, Oid, Repository, RepositoryInitOptions};
use stackwright_git::ToOid;
use stackwright_node::CommitId;

pub(crate) fn in_memory() -> Result<Repository, git2::Error> {
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(1)?;
    Repository::from_odb(odb)
}

pub(crate) fn init(git_dir: &Path, trunk: &str) -> Result<Repository, git2::Error> {
    let mut options = RepositoryInitOptions::new();
    Repository::init_opts(git_dir, options.bare(true).external_template(false).initial_head(trunk))
}

/// Copies what these objects reach. Whatever `to` has already, it has whole.
pub(crate) fn copy(
    from: &Repository,
    to: &Repository,
    tips: impl IntoIterator<Item = CommitId>,
) -> Result<(), git2::Error> {
    let (source, target) = (from.odb()?, to.odb()?);
    let mut pending: Vec<Oid> = tips.into_iter().map(|tip| tip.oid()).collect();
    let mut seen = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if !seen.insert(id) || target.exists_ext(id, git2::OdbLookupFlags::NO_REFRESH) {
            continue;
        }
        let object = source.read(id)?;
        target.write(object.kind(), object.data())?;
        match object.kind() {
            ObjectType::Commit => {
                let commit = from.find_commit(id)?;
                pending.extend(commit.parent_ids().chain([commit.tree_id()]));
            }
            ObjectType::Tree => pending.extend(from.find_tree(id)?.iter().map(|entry| entry.id())),
            _ => {}
        }
    }
    Ok(())
}
