//! Makes a folder hold what a fresh clone of a commit would.
//!
//! git writes the files with the user's git directory, so their filters, keys, LFS objects and
//! promisor remotes all count. The folder then gets a git directory of its own that borrows their
//! objects. It is no work tree of theirs, and git commands in a check cannot move their branches.

mod files;
mod git_dir;
mod settings;
mod source;
mod submodules;

use std::fs;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use stackwright_git::refs::Location;
use stackwright_node::{Check, CommitId};

use crate::ForgeError;
use crate::disk::{hashed, remove};
use crate::error::AtPath;
use crate::group::Group;
use files::Files;
use git_dir::GitDir;
use settings::Settings;
use source::{Git, Source};

/// Why there is no checkout, in git's words or the system's.
pub(crate) struct Trouble(pub(crate) String);

impl From<ForgeError> for Trouble {
    fn from(error: ForgeError) -> Self {
        Self(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Trouble>;

/// The branch that a commit is to land on.
#[derive(Clone, Copy)]
pub(crate) struct Base<'a> {
    pub(crate) name: &'a str,
    pub(crate) tip: Option<CommitId>,
}

pub(crate) struct Checkout<'a> {
    pub(crate) location: &'a Location,
    pub(crate) check: &'a Check,
    pub(crate) group: &'a Group<'a>,
    /// Holds the tree, and beside it what a check must not be able to change by accident.
    pub(crate) folder: &'a Path,
}

impl Checkout<'_> {
    pub(crate) fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// Makes the tree hold exactly this commit. Whatever the last check did is undone.
    pub(crate) fn reset(&self, commit: CommitId, base: Base<'_>) -> Result<()> {
        let fill = || self.fill(&Source::of(self.location), &self.tree(), commit, Some(base));
        let was_used = self.folder.exists();
        match fill() {
            // What the last check or a killed git left behind may be the cause.
            Err(_) if was_used && !self.group.is_abandoned() => {
                remove(self.folder)?;
                fill()
            }
            filled => filled,
        }
    }

    /// Does it for one repository, and then for each of its submodules.
    fn fill(
        &self,
        source: &Source,
        tree: &Path,
        commit: CommitId,
        base: Option<Base<'_>>,
    ) -> Result<()> {
        files::ensure_folder(tree)?;
        let git = Git { checkout: self, git_dir: &source.git_dir, tree };
        let (settings, tags, files) = std::thread::scope(|scope| {
            let settings = scope.spawn(|| Settings::read(&git));
            let tags = scope.spawn(|| git_dir::tags(&git));
            let files = Files::list(&git, commit);
            let settings = settings.join().unwrap_or_else(|panic| resume_unwind(panic));
            (settings, tags.join().unwrap_or_else(|panic| resume_unwind(panic)), files)
        });
        let (settings, tags, files) = (settings?, tags?, files?);
        let conversion = settings.conversion();
        let attributes = source.read("info/attributes")?;

        // git rewrites a file when its blob changes, but not when the way to convert it does. So an
        // index is good for one such way, and is named for it.
        let recipe = [
            source.git_dir.as_os_str().as_encoded_bytes(),
            conversion.to_string().as_bytes(),
            &settings.user_attributes(),
            attributes.as_deref().unwrap_or_default(),
            &files.attributes,
        ]
        .join(&0);
        let indexes = self.folder.join("indexes").join(hashed(tree.as_os_str().as_encoded_bytes()));
        let index = indexes.join(hashed(recipe));
        if index.exists() {
            files.remove_all_else(tree)?;
        } else {
            remove(&indexes)?;
            fs::create_dir_all(&indexes).at(&indexes)?;
            Files::default().remove_all_else(tree)?;
        }
        git.write_files(commit, &index, &conversion)?;

        let submodules = submodules::fill(&git, source, &settings, &files, commit, base)?;
        let git_dir = GitDir { source, settings: &settings, commit, base, tags: &tags };
        git_dir.write(&tree.join(".git"), &index, submodules)
    }
}
