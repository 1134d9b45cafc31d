//! The bare repository behind the fake GitHub.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use stackwright_fake_github::Repository;
use stackwright_git::{ToOid, commit_id};
use stackwright_node::CommitId;

#[derive(Clone)]
pub(super) struct Origin(PathBuf);

impl Origin {
    pub(super) fn create(path: PathBuf) -> Self {
        git2::Repository::init_bare(&path).unwrap().set_head("refs/heads/main").unwrap();
        Self(path)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    fn open(&self) -> git2::Repository {
        git2::Repository::open_bare(&self.0).unwrap()
    }
}

impl Repository for Origin {
    fn branches(&self) -> BTreeMap<String, CommitId> {
        let branch = |found: Result<git2::Reference<'_>, _>| {
            let found: git2::Reference<'_> = found.unwrap();
            (found.shorthand().unwrap().to_owned(), commit_id(found.target().unwrap()))
        };
        self.open().references_glob("refs/heads/*").unwrap().map(branch).collect()
    }

    fn set(&self, name: &str, commit: Option<CommitId>) {
        let git = self.open();
        match commit {
            Some(commit) => drop(git.reference(name, commit.oid(), true, "").unwrap()),
            None => git.find_reference(name).unwrap().delete().unwrap(),
        }
    }

    fn ahead(&self, tip: CommitId, other: CommitId) -> Option<usize> {
        Some(self.open().graph_ahead_behind(tip.oid(), other.oid()).ok()?.0)
    }
}
