//! The commits that people write. Each message names the work in it, and copies keep the message.

use std::collections::BTreeSet;

use git2::Oid;
use stackwright_node::{CommitId, PortError};

use super::repository::{BROKEN, FIX, Repository, Tree};
use super::script::Edit;
use super::teammates::merge_of;
use super::world::World;

/// When the first commit was made, in seconds.
const FIRST_COMMIT: i64 = 1_600_000_000;
pub(super) const SHARED: &str = "shared";

impl Repository {
    /// The names of the commits that this one is a version, a copy or a squash of.
    pub(super) fn names(&self, commit: CommitId) -> BTreeSet<String> {
        let message = self.message(commit);
        let lines = message.lines().map(|line| line.trim_start_matches("* "));
        lines.filter(|line| !line.is_empty() && !line.contains(' ')).map(str::to_owned).collect()
    }

    fn text(&self, blob: Oid) -> String {
        let blob =
            self.git.history.repository().find_blob(blob).expect("a tree's blobs are stored");
        String::from_utf8_lossy(blob.content()).into_owned()
    }

    /// What the shared file holds once the commit whose own file holds `blob` has rewritten it. With
    /// the same text, git could take the one file for the other, renamed.
    pub(super) fn as_shared(&self, blob: Oid) -> Oid {
        let text = format!("{SHARED} {}", self.text(blob));
        self.write_blob(&text).expect("a blob can be stored")
    }

    /// The name of the commit that gave the shared file these contents.
    pub(super) fn writer(&self, shared: Oid) -> String {
        self.text(shared).split(' ').nth(1).unwrap_or_default().into()
    }

    /// What a file holds, unless its name says it all.
    pub(super) fn gist(&self, path: &str, blob: Oid) -> String {
        let text = self.text(blob);
        match text.trim_end().rsplit_once(' ') {
            _ if path == SHARED => format!("as in {}", self.writer(blob)),
            Some((_, "0")) => String::new(),
            Some((_, revision)) => format!("amendment {revision}"),
            None => text,
        }
    }

    /// A commit's first parent's tree. The root stands for its own parent.
    pub(super) fn tree_before(&self, commit: CommitId) -> Tree {
        self.tree(self.describe(commit).2.first().copied().unwrap_or(commit))
    }
}

impl World {
    fn number(&self) -> u32 {
        self.written.replace(self.written.get() + 1)
    }

    /// The date of a commit that is made now.
    pub(super) fn date(&self) -> i64 {
        FIRST_COMMIT + i64::from(self.number())
    }

    fn write(
        &self,
        parent: Option<CommitId>,
        name: &str,
        edit: Edit,
        date: i64,
        revision: u32,
    ) -> Result<CommitId, PortError> {
        let commits = self.commits();
        let mut tree = parent.map(|parent| commits.tree(parent)).unwrap_or_default();
        let earlier = parent.map(|parent| commits.tree_before(parent)).unwrap_or_default();
        if edit == Edit::Revert && tree != earlier {
            return Ok(commits.write(parent.as_slice(), &earlier, name, date)?);
        }
        let (blob, mut file) =
            (commits.write_blob(&format!("{name} {revision}\n"))?, name.replace('/', "-"));
        match edit {
            Edit::Broken => file.insert_str(0, BROKEN),
            Edit::Fix => file.insert_str(0, FIX),
            Edit::Shared => drop(tree.insert(SHARED.into(), commits.as_shared(blob))),
            Edit::Delete => tree.retain(|file, _| earlier.contains_key(file)),
            Edit::Plain | Edit::Revert => {}
        }
        tree.insert(file, blob);
        Ok(commits.write(parent.as_slice(), &tree, name, date)?)
    }

    /// A new commit, named for its branch and numbered in the run. It adds a file of that name.
    pub(super) fn commit(
        &self,
        parent: Option<CommitId>,
        branch: &str,
        edit: Edit,
    ) -> Result<CommitId, PortError> {
        let number = self.number();
        let name = if parent.is_some() { format!("{branch}.{number}") } else { branch.to_owned() };
        self.write(parent, &name, edit, FIRST_COMMIT + i64::from(number), 0)
    }

    /// A new version of a commit that has one parent. It keeps the name and the date.
    pub(super) fn amend(&self, commit: CommitId) -> Result<Option<CommitId>, PortError> {
        let (name, date, parents) = self.commits().describe(commit);
        let ([parent], false) = (&parents[..], name.contains(' ')) else { return Ok(None) };
        self.write(Some(*parent), &name, Edit::Plain, date, self.number()).map(Some)
    }

    /// The parent of a commit that was written on this branch.
    pub(super) fn parent_if_own(&self, commit: CommitId, branch: &str) -> Option<CommitId> {
        let (name, _, parents) = self.commits().describe(commit);
        parents.first().copied().filter(|_| name.rsplit_once('.').is_some_and(|it| it.0 == branch))
    }

    /// One commit in place of a branch's last two.
    pub(super) fn squash(
        &self,
        tip: CommitId,
        branch: &str,
    ) -> Result<Option<CommitId>, PortError> {
        let Some(first) = self.parent_if_own(tip, branch) else { return Ok(None) };
        let Some(parent) = self.parent_if_own(first, branch) else { return Ok(None) };
        let commits = self.commits();
        let (tree, (name, date, _)) = (commits.tree(tip), commits.describe(first));
        let message = format!("{name} and the next\n\n* {name}\n\n* {}\n", commits.describe(tip).0);
        let squash = || commits.write(&[parent], &tree, &message, date);
        Ok((tree != commits.tree(parent)).then(squash).transpose()?)
    }

    /// A merge of the trunk into a branch, which wins any conflict.
    pub(super) fn merge_trunk(
        &self,
        tip: CommitId,
        trunk: CommitId,
    ) -> Result<Option<CommitId>, PortError> {
        let commits = self.commits();
        if commits.contains(trunk, tip) || commits.contains(tip, trunk) {
            return Ok(None);
        }
        let tree = merge_of(commits, &[trunk, tip])?;
        Ok(Some(commits.write(&[tip, trunk], &tree, "Merge the trunk", self.date())?))
    }
}
