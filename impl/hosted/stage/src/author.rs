//! A developer's clone, in which commits are made and the forge's branches are examined.

use std::cell::RefCell;
use std::path::Path;
use std::process::Command;

use git2::{Repository, Signature};
use stackwright_git::{ToOid, commit_id};
use stackwright_node::CommitId;

/// The git program, deaf to the user's configuration.
pub fn git(git_dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.env("no_proxy", "127.0.0.1").arg("--git-dir").arg(git_dir);
    git
}

pub fn run(git: &mut Command) -> String {
    let output = git.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub struct Author {
    repository: Repository,
    /// The forge's repository, with credentials that may do anything.
    pub origin: String,
    commits: RefCell<Vec<CommitId>>,
}

impl Author {
    pub fn new(folder: &Path, origin: String) -> Self {
        let repository = Repository::init_bare(folder.join("author.git")).unwrap();
        Self { repository, origin, commits: RefCell::default() }
    }

    /// A commit that writes one file, and that is like no other.
    pub fn commit(&self, parent: Option<CommitId>, file: &str) -> CommitId {
        let text = format!("{file} {}\n", self.commits.borrow().len());
        self.write(parent, file, &text)
    }

    pub fn has_written(&self, commit: CommitId) -> bool {
        self.commits.borrow().contains(&commit)
    }

    pub fn write(&self, parent: Option<CommitId>, file: &str, text: &str) -> CommitId {
        let git = &self.repository;
        let parent = parent.map(|parent| git.find_commit(parent.oid()).unwrap());
        let mut tree =
            git.treebuilder(parent.as_ref().map(|c| c.tree().unwrap()).as_ref()).unwrap();

        tree.insert(file, git.blob(text.as_bytes()).unwrap(), 0o100_644).unwrap();
        let tree = git.find_tree(tree.write().unwrap()).unwrap();
        let author = Signature::now("Author", "author@example.com").unwrap();
        let parents = Vec::from_iter(&parent);
        let commit = commit_id(git.commit(None, &author, &author, text, &tree, &parents).unwrap());
        self.commits.borrow_mut().push(commit);
        commit
    }

    /// The command that forces each branch to its commit.
    pub fn push_command(&self, url: &str, branches: &[(&str, CommitId)]) -> Command {
        let refspecs = branches.iter().map(|(name, commit)| format!("+{commit}:refs/heads/{name}"));
        let mut push = git(self.repository.path());
        push.args(["push", url]).args(refspecs);
        push
    }

    pub fn push(&self, url: &str, branches: &[(&str, CommitId)]) {
        run(&mut self.push_command(url, branches));
    }

    /// The name of every ref on the forge.
    pub fn refs(&self) -> Vec<String> {
        let listing = run(git(self.repository.path()).args(["ls-remote", "--refs", &self.origin]));
        listing.lines().map(|line| line[41..].to_owned()).collect()
    }

    /// Where a branch is on the forge.
    pub fn tip(&self, branch: &str) -> Option<CommitId> {
        let fetch =
            ["fetch", "--prune", "--no-auto-gc", &self.origin, "+refs/heads/*:refs/heads/*"];
        // A branch that is deleted during a fetch fails it.
        super::wait_until("a fetch succeeds", || {
            git(self.repository.path()).args(fetch).output().unwrap().status.success()
        });
        self.repository.refname_to_id(&format!("refs/heads/{branch}")).ok().map(commit_id)
    }

    /// The files in a commit, sorted. `None` if no branch of the forge has it any more.
    pub fn files(&self, commit: CommitId) -> Option<Vec<String>> {
        if self.repository.find_commit(commit.oid()).is_err() {
            self.tip("main");
        }
        let tree = self.repository.find_commit(commit.oid()).ok()?.tree().unwrap();
        Some(tree.iter().map(|entry| entry.name().unwrap().to_owned()).collect())
    }

    /// The number of parents of a commit and of each first parent before it, newest first.
    pub fn shape(&self, commit: CommitId) -> Vec<usize> {
        let first = self.repository.find_commit(commit.oid()).ok();
        let line = std::iter::successors(first, |commit| commit.parent(0).ok());
        line.map(|commit| commit.parent_count()).collect()
    }
}
