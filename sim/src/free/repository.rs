//! A real repository, in memory or on disk, and the commits that people make in it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use git2::{FileMode, ObjectType, Odb, OdbLookupFlags, RepositoryInitOptions, Signature, Time};
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, RefError, Refs};
use stackwright_git::{Libgit2, OwnRefs, Reflog, ToOid, commit_id};
use stackwright_node::{CommitId, PortError, RefUpdate, Transacted, branch_ref};

use super::script::{Edit, TRUNK};

const SHARED: &str = "shared";
const BROKEN: &str = "broken-";
const FIX: &str = "fix-";

/// The refs. On disk the shipped code moves them. Their reflogs are the same in either tier.
pub(super) struct Storage {
    disk: Option<LocalRefs>,
    memory: RefCell<BTreeMap<String, CommitId>>,
    /// Every tip of each branch, oldest first.
    tips: RefCell<BTreeMap<String, Vec<CommitId>>>,
    pub(super) kept: RefCell<BTreeSet<CommitId>>,
}

impl OwnRefs for Storage {}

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
            if let Some(new) =
                new.filter(|&new| old != Some(new) && name.starts_with("refs/heads/"))
            {
                self.tips.borrow_mut().entry(name.clone()).or_default().push(new);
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
        Ok(Reflog::of(tips.get(name).into_iter().flatten().rev().map(|&tip| (tip, &[][..]))))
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
    pub(super) fn new(git_dir: Option<&Path>) -> Result<Self, PortError> {
        let objects = match git_dir {
            Some(git_dir) => {
                let mut options = RepositoryInitOptions::new();
                git2::Repository::init_opts(
                    git_dir,
                    options.bare(true).external_template(false).initial_head(TRUNK),
                )?
            }
            None => {
                let odb = Odb::new()?;
                odb.add_new_mempack_backend(1)?;
                git2::Repository::from_odb(odb)?
            }
        };
        let disk = git_dir.map(LocalRefs::for_simulation).transpose()?;
        let (memory, tips, kept) = Default::default();
        let storage = Storage { disk, memory, tips, kept };
        Ok(Self { git: Libgit2::new(History::for_simulation(objects)?, storage, None) })
    }

    fn objects(&self) -> &git2::Repository {
        self.git.history.repository()
    }

    pub(super) fn tip(&self, branch: &str) -> Option<CommitId> {
        self.git.refs.read(&[branch_ref(branch)]).expect("the refs can be read")[0]
    }

    /// The tip that a branch had so many moves ago.
    pub(super) fn earlier_tip(&self, branch: &str, back: u8) -> Option<CommitId> {
        self.git.refs.tips.borrow().get(&branch_ref(branch))?.iter().rev().nth(back.into()).copied()
    }

    pub(super) fn refs(&self) -> Vec<(String, CommitId)> {
        self.git.refs.list("refs/").expect("the refs can be read")
    }

    /// Copies what a commit reaches into another repository, as a push or a fetch does.
    pub(super) fn send(&self, commit: CommitId, to: &Self) -> Result<(), git2::Error> {
        let (source, target) = (self.objects().odb()?, to.objects().odb()?);
        let mut pending = vec![commit.oid()];
        while let Some(id) = pending.pop() {
            if target.exists_ext(id, OdbLookupFlags::NO_REFRESH) {
                continue;
            }
            let object = source.read(id)?;
            target.write(object.kind(), object.data())?;
            if object.kind() == ObjectType::Commit {
                let commit = self.objects().find_commit(id)?;
                pending.extend(commit.parent_ids().chain([commit.tree_id()]));
            } else if object.kind() == ObjectType::Tree {
                pending.extend(self.objects().find_tree(id)?.iter().map(|entry| entry.id()));
            }
        }
        Ok(())
    }

    /// Commits a file named for the commit, with `parent`'s other files. An amendment keeps its
    /// predecessor's name and date, and differs in `revision`.
    pub(super) fn commit(
        &self,
        parent: Option<CommitId>,
        name: &str,
        edit: Edit,
        date: i64,
        revision: u32,
    ) -> Result<CommitId, git2::Error> {
        let objects = self.objects();
        let parent = parent.map(|id| objects.find_commit(id.oid())).transpose()?;
        let mut tree =
            objects.treebuilder(parent.as_ref().map(git2::Commit::tree).transpose()?.as_ref())?;
        let blob = objects.blob(format!("{name} {revision}\n").as_bytes())?;
        let prefix = match edit {
            Edit::Broken => BROKEN,
            Edit::Fix => FIX,
            Edit::Plain | Edit::Shared => "",
        };
        tree.insert(format!("{prefix}{}", name.replace('/', "-")), blob, FileMode::Blob.into())?;
        if edit == Edit::Shared {
            tree.insert(SHARED, blob, FileMode::Blob.into())?;
        }
        let author = Signature::new("Simulated user", "user@example.invalid", &Time::new(date, 0))?;
        let tree = objects.find_tree(tree.write()?)?;
        objects.commit(None, &author, &author, name, &tree, &Vec::from_iter(&parent)).map(commit_id)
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

    pub(super) fn files(&self, commit: CommitId) -> BTreeSet<String> {
        let tree = self.find(commit).tree().expect("a commit's tree is stored");
        tree.iter().map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned()).collect()
    }

    /// Whether a commit deserves to pass the check.
    pub(super) fn is_green(&self, commit: CommitId) -> bool {
        let files = self.files(commit);
        let has = |prefix| files.iter().any(|file| file.starts_with(prefix));
        has(FIX) || !has(BROKEN)
    }

    /// Asks libgit2 itself, and none of the code that is being judged.
    pub(super) fn contains(&self, tip: CommitId, commit: CommitId) -> bool {
        tip == commit
            || self.objects().graph_descendant_of(tip.oid(), commit.oid()).unwrap_or(false)
    }

    pub(super) fn blob(&self, commit: CommitId, file: &str) -> Option<git2::Oid> {
        Some(self.find(commit).tree().expect("a commit's tree is stored").get_name(file)?.id())
    }
}
