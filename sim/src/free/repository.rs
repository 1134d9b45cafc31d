//! A real repository, in memory or on disk, and the commits that people make in it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use git2::{FileMode, Oid, Signature, Time};
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, RefError, Refs};
use stackwright_git::{Libgit2, OwnRefs, Reflog, ToOid, commit_id};
use stackwright_model::Design;
use stackwright_node::{CommitId, PortError, RefUpdate, Transacted, branch_ref};

use super::reshaping::upstream;
use super::script::TRUNK;
use crate::ports::objects::{copy, in_memory, init};

/// The files in a commit.
pub(super) type Tree = BTreeMap<String, Oid>;

pub(super) const BROKEN: &str = "broken-";
pub(super) const FIX: &str = "fix-";

/// What git writes in a reflog.
pub(super) const COMMIT: &str = "commit: work";
pub(super) const AMEND: &str = "commit (amend): work";
pub(super) const REBASE: &str = "rebase (finish): returning";
pub(super) const RESET: &str = "reset: moving";
pub(super) const CREATED: &str = "branch: Created from HEAD";
pub(super) const PUSHED: &str = "update by push";

/// The refs. On disk the shipped code moves them. Their reflogs are the same in either tier.
pub(super) struct Storage {
    disk: Option<LocalRefs>,
    memory: RefCell<BTreeMap<String, CommitId>>,
    /// Every tip of each branch, oldest first, with its reflog's message.
    tips: RefCell<BTreeMap<String, Vec<(CommitId, String)>>>,
    /// How many of those a branch had when it was last deleted, which deletes its reflog.
    forgotten: RefCell<BTreeMap<String, usize>>,
    /// Every tip that the remote's trunk has had, oldest first, as if each had been fetched. A clone with
    /// remote-tracking branches has none, and knows only what it has really fetched.
    pub(super) published: RefCell<Vec<CommitId>>,
    /// The design, whose flaws may hide or distort the reflogs.
    design: Design,
    pub(super) kept: RefCell<BTreeSet<CommitId>>,
}

impl OwnRefs for Storage {
    fn published_tips(&self, _trunk: &str) -> Result<Vec<CommitId>, RefError> {
        let tracked = self.reflog(&upstream(TRUNK).tracking_ref())?.tips;
        let published = self.published.borrow();
        let tips = published.iter().rev().copied().chain(tracked);
        Ok(tips.filter(|_| self.design.reads_reflogs(true)).collect())
    }
}

impl Refs for Storage {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        match &self.disk {
            Some(disk) => disk.read(names),
            None => Ok(names.iter().map(|name| self.memory.borrow().get(name).copied()).collect()),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        let under =
            |(name, &tip): (&String, _)| name.starts_with(prefix).then(|| (name.clone(), tip));
        match &self.disk {
            Some(disk) => disk.list(prefix),
            None => Ok(self.memory.borrow().iter().filter_map(under).collect()),
        }
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let before = self.read(&Vec::from_iter(updates.iter().map(|it| it.name.clone())))?;
        let outcome = match &self.disk {
            Some(disk) => disk.transact(updates, reason)?,
            None => Transacted::if_stale(updates, &before).unwrap_or(Transacted::Applied),
        };
        for (update, old) in updates.iter().zip(before).filter(|_| outcome == Transacted::Applied) {
            let (name, new) = (update.name.clone(), update.target.applied_to(old));
            if new != old && (name.starts_with("refs/heads/") || name.starts_with("refs/remotes/"))
            {
                let mut tips = self.tips.borrow_mut();
                let tips = tips.entry(name.clone()).or_default();
                match new {
                    Some(new) => tips.push((new, reason.into())),
                    None => _ = self.forgotten.borrow_mut().insert(name.clone(), tips.len()),
                }
            }
            match new {
                Some(new) => self.memory.borrow_mut().insert(name, new),
                None => self.memory.borrow_mut().remove(&name),
            };
        }
        Ok(outcome)
    }

    fn recover(&self) -> Result<(), RefError> {
        self.disk.as_ref().map_or(Ok(()), LocalRefs::recover)
    }

    fn reflog(&self, name: &str) -> Result<Reflog, RefError> {
        let tips = self.tips.borrow();
        let is_trunk = name == branch_ref(TRUNK);
        let entries = tips
            .get(name)
            .into_iter()
            .flat_map(|tips| &tips[self.forgotten.borrow().get(name).copied().unwrap_or(0)..])
            .rev()
            .filter(|_| self.design.reads_reflogs(is_trunk));
        Ok(Reflog::of(entries.map(|(tip, message)| match message.as_str() {
            RESET if self.design.takes_resets_for_rewrites() => (*tip, REBASE.as_bytes()),
            message => (*tip, message.as_bytes()),
        })))
    }

    fn keep(&self, commits: &[CommitId], _reason: &str) -> Result<(), RefError> {
        self.kept.borrow_mut().extend(commits);
        Ok(())
    }
}

pub(super) struct Repository {
    pub(super) git: Libgit2<Storage>,
}

impl Repository {
    pub(super) fn new(git_dir: Option<&Path>, design: Design) -> Result<Self, PortError> {
        let objects = git_dir.map_or_else(in_memory, |git_dir| init(git_dir, TRUNK))?;
        let disk = git_dir.map(LocalRefs::for_simulation).transpose()?;
        let (memory, tips, forgotten, published, kept) = Default::default();
        let storage = Storage { disk, memory, tips, forgotten, published, design, kept };
        Ok(Self { git: Libgit2::new(History::for_simulation(objects)?, storage, None) })
    }

    fn objects(&self) -> &git2::Repository {
        self.git.history.repository()
    }

    pub(super) fn tip(&self, branch: &str) -> Option<CommitId> {
        self.read(branch_ref(branch))
    }

    pub(super) fn read(&self, name: String) -> Option<CommitId> {
        self.git.refs.read(&[name]).expect("the refs can be read")[0]
    }

    /// The tip that a branch had so many moves ago.
    pub(super) fn earlier_tip(&self, branch: &str, back: u8) -> Option<CommitId> {
        self.git
            .refs
            .tips
            .borrow()
            .get(&branch_ref(branch))?
            .iter()
            .rev()
            .nth(back.into())
            .map(|it| it.0)
    }

    pub(super) fn refs(&self) -> Vec<(String, CommitId)> {
        self.git.refs.list("refs/").expect("the refs can be read")
    }

    /// Copies what a commit reaches into another repository, as a push or a fetch does.
    pub(super) fn send(&self, commit: CommitId, to: &Self) -> Result<(), git2::Error> {
        copy(self.objects(), to.objects(), [commit])
    }

    pub(super) fn write_blob(&self, text: &str) -> Result<Oid, git2::Error> {
        self.objects().blob(text.as_bytes())
    }

    pub(super) fn write(
        &self,
        parents: &[CommitId],
        files: &Tree,
        message: &str,
        date: i64,
    ) -> Result<CommitId, git2::Error> {
        let (objects, mut tree) = (self.objects(), self.objects().treebuilder(None)?);
        for (name, &blob) in files {
            tree.insert(name, blob, FileMode::Blob.into())?;
        }
        let author = Signature::new("Simulated user", "user@example.invalid", &Time::new(date, 0))?;
        let (tree, parents) = (
            objects.find_tree(tree.write()?)?,
            Vec::from_iter(parents.iter().map(|&it| self.find(it))),
        );
        objects
            .commit(None, &author, &author, message, &tree, &Vec::from_iter(&parents))
            .map(commit_id)
    }

    fn find(&self, commit: CommitId) -> git2::Commit<'_> {
        self.objects().find_commit(commit.oid()).expect("a ref's commit is stored")
    }

    /// A commit's subject, its author's date and its parents.
    pub(super) fn describe(&self, commit: CommitId) -> (String, i64, Vec<CommitId>) {
        let commit = self.find(commit);
        let subject =
            String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned();
        (subject, commit.author().when().seconds(), commit.parent_ids().map(commit_id).collect())
    }

    pub(super) fn committed_at(&self, commit: CommitId) -> i64 {
        self.find(commit).time().seconds()
    }

    pub(super) fn message(&self, commit: CommitId) -> String {
        String::from_utf8_lossy(self.find(commit).message_bytes()).into_owned()
    }

    pub(super) fn tree(&self, commit: CommitId) -> Tree {
        let tree = self.find(commit).tree().expect("a commit's tree is stored");
        tree.iter()
            .map(|it| (String::from_utf8_lossy(it.name_bytes()).into_owned(), it.id()))
            .collect()
    }

    /// What `tip` reaches and none of `hidden` does, parents first.
    pub(super) fn range(&self, tip: CommitId, hidden: &[CommitId]) -> Vec<CommitId> {
        let (mut seen, mut range) = (BTreeSet::new(), Vec::new());
        hidden.iter().for_each(|&tip| self.visit(tip, &mut seen, &mut Vec::new()));
        self.visit(tip, &mut seen, &mut range);
        range
    }

    fn visit(&self, commit: CommitId, seen: &mut BTreeSet<CommitId>, order: &mut Vec<CommitId>) {
        if seen.insert(commit) {
            self.find(commit)
                .parent_ids()
                .for_each(|parent| self.visit(commit_id(parent), seen, order));
            order.push(commit);
        }
    }

    /// The last commits that both `one` and a merge of `others` would hold.
    pub(super) fn merge_bases(
        &self,
        one: CommitId,
        others: &[CommitId],
    ) -> Result<Vec<CommitId>, git2::Error> {
        let all = Vec::from_iter([one].iter().chain(others).map(ToOid::oid));
        Ok(self.objects().merge_bases_many(&all)?.iter().copied().map(commit_id).collect())
    }

    /// Whether a commit deserves to pass the check.
    pub(super) fn is_green(&self, commit: CommitId) -> bool {
        let files = self.tree(commit);
        let has = |prefix| files.keys().any(|file| file.starts_with(prefix));
        has(FIX) || !has(BROKEN)
    }

    /// Asks libgit2 itself, and none of the code that is being judged.
    pub(super) fn contains(&self, tip: CommitId, commit: CommitId) -> bool {
        tip == commit
            || self.objects().graph_descendant_of(tip.oid(), commit.oid()).unwrap_or(false)
    }
}

impl stackwright_judge::Commits for Repository {
    type Id = CommitId;
    type Blob = Oid;

    fn parents(&self, commit: CommitId) -> Vec<CommitId> {
        self.find(commit).parent_ids().map(commit_id).collect()
    }

    fn files(&self, commit: CommitId) -> Tree {
        self.tree(commit)
    }
}
