//! What a transaction needs to know about the objects that refs point at.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use git2::{ErrorCode, ObjectType, Odb, Oid, Repository, Tree};
use stackwright_node::inline;

use super::{RefError, RefUpdate, Target};
use crate::{CommitId, ToOid};

/// Keeps an object database from one transaction to the next, because opening one opens its packs.
#[derive(Default)]
pub(super) struct Database(Mutex<Option<Opened>>);

struct Opened {
    repository: Repository,
    /// The files that `objects/pack` has held since.
    packs: BTreeSet<OsString>,
}

impl Database {
    /// libgit2 finds new packs by itself, but goes on reading one that is gone.
    pub(super) fn objects(&self, common_dir: &Path) -> Result<Objects<'_>, RefError> {
        let folder = common_dir.join("objects");
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let packs = packs_in(&folder);
        let repository = match kept.filter(|kept| kept.packs.is_subset(&packs)) {
            Some(kept) => kept.repository,
            None => open(&folder)?,
        };
        Ok(Objects { home: self, opened: Some(Opened { repository, packs }) })
    }
}

fn packs_in(objects: &Path) -> BTreeSet<OsString> {
    let files = fs::read_dir(objects.join("pack")).into_iter().flatten().flatten();
    files.map(|file| file.file_name()).collect()
}

fn open(folder: &Path) -> Result<Repository, RefError> {
    let not_utf8 = || RefError::Unsupported(format!("{} is not UTF-8", inline(folder.display())));
    let odb = Odb::new()?;
    odb.add_disk_alternate(folder.to_str().ok_or_else(not_utf8)?)?;
    Ok(Repository::from_odb(odb)?)
}

/// The object database for one transaction. It knows no pack that was gone by then.
pub(super) struct Objects<'a> {
    home: &'a Database,
    /// Taken only on drop.
    opened: Option<Opened>,
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        // libgit2 never looks for packs again if their folder was missing at first.
        let opened = self.opened.take().filter(|opened| !opened.packs.is_empty());
        *self.home.0.lock().unwrap_or_else(PoisonError::into_inner) = opened;
    }
}

impl Objects<'_> {
    pub(super) fn repository(&self) -> &Repository {
        &self.opened.as_ref().expect("it is open until it is dropped").repository
    }

    pub(super) fn tree_of(&self, commit: CommitId) -> Result<Tree<'_>, git2::Error> {
        self.repository().find_commit(commit.oid())?.tree()
    }

    pub(super) fn has_tree(&self, commit: CommitId, tree: Oid) -> bool {
        self.repository().find_commit(commit.oid()).is_ok_and(|it| it.tree_id() == tree)
    }

    fn kind(&self, id: CommitId) -> Result<Option<ObjectType>, RefError> {
        match self.repository().odb()?.read_header(id.oid()) {
            Ok((_, kind)) => Ok(Some(kind)),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn require_targets(&self, updates: &[RefUpdate]) -> Result<(), RefError> {
        let mut seen = BTreeSet::new();
        for RefUpdate { name, target, .. } in updates {
            if let Target::Set(target) = *target
                && seen.insert(target)
            {
                self.require_commit(name, target)?;
            }
        }
        Ok(())
    }

    pub(super) fn require_commit(&self, name: &str, target: CommitId) -> Result<(), RefError> {
        match self.kind(target)? {
            Some(ObjectType::Commit) => Ok(()),
            _ => Err(RefError::MissingCommit { name: name.to_owned(), target }),
        }
    }

    /// What `id` finally refers to, if it is an annotated tag.
    pub(super) fn peel(&self, id: CommitId) -> Result<Option<CommitId>, RefError> {
        let mut peeled = id;
        while self.kind(peeled)? == Some(ObjectType::Tag) {
            let odb = self.repository().odb()?;
            let tag = odb.read(peeled.oid())?;
            let hex = tag.data().strip_prefix(b"object ").and_then(|rest| rest.get(..40));
            peeled = String::from_utf8_lossy(hex.unwrap_or_default()).parse()?;
        }
        Ok(Some(peeled).filter(|peeled| *peeled != id))
    }
}
