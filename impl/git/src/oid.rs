//! Converts between the node's commit ids and libgit2's.

use git2::Oid;
use stackwright_node::CommitId;

/// The commit that libgit2 names so.
pub fn commit_id(oid: Oid) -> CommitId {
    CommitId::from_bytes(oid.as_bytes().try_into().expect("only SHA-1 repositories are opened"))
}

/// What libgit2 has an id for.
pub trait ToOid {
    /// That id.
    fn oid(&self) -> Oid;
}

impl ToOid for CommitId {
    fn oid(&self) -> Oid {
        Oid::from_bytes(self.as_bytes()).expect("a SHA-1 has 20 bytes")
    }
}
