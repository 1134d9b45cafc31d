//! What a transaction needs to know about the objects that refs point at.

use std::collections::BTreeSet;
use std::path::Path;

use git2::{ErrorCode, ObjectType, Odb};
use stackwright_node::inline;

use super::{RefError, RefUpdate, Target};
use crate::{CommitId, ToOid};

/// An object database, opened for one transaction so that it knows no pack that is gone.
pub(super) struct Objects(Odb<'static>);

impl Objects {
    pub(super) fn open(common_dir: &Path) -> Result<Self, RefError> {
        let folder = common_dir.join("objects");
        let not_utf8 =
            || RefError::Unsupported(format!("{} is not UTF-8", inline(folder.display())));
        let odb = Odb::new()?;
        odb.add_disk_alternate(folder.to_str().ok_or_else(not_utf8)?)?;
        Ok(Self(odb))
    }

    fn kind(&self, id: CommitId) -> Result<Option<ObjectType>, RefError> {
        match self.0.read_header(id.oid()) {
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
            let tag = self.0.read(peeled.oid())?;
            let hex = tag.data().strip_prefix(b"object ").and_then(|rest| rest.get(..40));
            peeled = String::from_utf8_lossy(hex.unwrap_or_default()).parse()?;
        }
        Ok(Some(peeled).filter(|peeled| *peeled != id))
    }
}
