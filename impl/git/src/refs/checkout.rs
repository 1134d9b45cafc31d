//! Takes one work tree's index and files from one commit to another.
//!
//! Unless the change is plain, `git read-tree` does the writing, so filters, line endings and sparse
//! checkouts are git's own. It works on a staged copy of the index, whose lock is of no concern to anyone after a kill.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use stackwright_node::inline;

use super::direct::{Direct, Version};
use super::disk::{self, AtPath};
use super::intent::Change;
use super::objects::Objects;
use super::pristine::{self, Pristine};
use super::staging::Staging;
use super::tree_diff::{self, Difference};
use super::{Location, RefError, loose, name, program};

/// git knows this tree without storing it. An unborn branch has it checked out.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// A refusal lists this many files and counts the rest.
const FILES_NAMED: usize = 10;

/// A kill, a full disk or `ulimit -f` cuts a write short only at a multiple of this many bytes.
const BLOCK: u64 = 512;

const STATUS: [&str; 6] = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=no",
    "--ignore-submodules=all",
];

fn refusal(work_tree: &Location, branch: &str, why: &str) -> Option<String> {
    let (branch, root) = (name::short(branch), inline(work_tree.top().display()));
    Some(format!("`{branch}` is checked out in the work tree {root}, {why}"))
}

fn listed(files: &BTreeSet<PathBuf>) -> String {
    let named = files.iter().take(FILES_NAMED).map(|file| file.to_string_lossy());
    let named = inline(named.collect::<Vec<_>>().join(", "));
    match files.len().saturating_sub(FILES_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

fn refusal_for_status(work_tree: &Location, branch: &str, status: &[u8]) -> Option<String> {
    let files = tree_diff::fields(status).filter_map(|entry| entry.get(3..)).map(tree_diff::path);
    let files = Some(files.collect::<BTreeSet<_>>()).filter(|files| !files.is_empty())?;
    refusal(work_tree, branch, &format!("which has uncommitted changes to {}", listed(&files)))
}

/// Why `branch` must not move, if its work tree has uncommitted changes. Writes nothing.
pub(super) fn uncommitted(work_tree: &Location, branch: &str) -> Result<Option<String>, RefError> {
    if let Some(held) = work_tree.pristine_commit()
        && loose::read(work_tree.common_dir(), &[branch.to_owned()])
            .is_ok_and(|tips| tips == [Some(held)])
    {
        return Ok(None);
    }
    let status = program::stdout(work_tree.git(&STATUS).env("GIT_OPTIONAL_LOCKS", "0"))?;
    Ok(refusal_for_status(work_tree, branch, &status))
}

/// The caller holds the work tree's `index.lock`.
pub(super) struct Checkout<'a> {
    work_tree: Location,
    staging: &'a Staging,
    index: PathBuf,
    change: Change,
    direct: Option<Direct>,
}

impl<'a> Checkout<'a> {
    /// `slot` tells apart the checkouts of one transaction.
    pub(super) fn start(
        work_tree: Location,
        change: Change,
        staging: &'a Staging,
        slot: usize,
    ) -> Result<Self, RefError> {
        // A link keeps the index's timestamp, by which git knows whose cached stat data to doubt.
        let index = staging.link(&work_tree.git_dir().join("index"), &format!("index-{slot}"))?;
        Ok(Self { work_tree, staging, index, change, direct: None })
    }

    /// The old and the new tree, as git is told them.
    fn trees(&self) -> [String; 2] {
        [self.change.old, self.change.new]
            .map(|id| id.map_or(EMPTY_TREE.to_owned(), |id| id.to_string()))
    }

    pub(super) fn work_tree(&self) -> &Location {
        &self.work_tree
    }

    fn command(&self, index: &Path, args: &[&str]) -> Command {
        let mut command = self.work_tree.git(args);
        command.env("GIT_INDEX_FILE", index).env("GIT_OPTIONAL_LOCKS", "1");
        command
    }

    fn git_on(&self, index: &Path, args: &[&str], input: &[u8]) -> Result<Vec<u8>, RefError> {
        let mut command = self.command(index, args);
        let output = self.staging.run(&mut command, input)?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(program::failure(&command, &output))
        }
    }

    fn git(&self, args: &[&str]) -> Result<Vec<u8>, RefError> {
        self.git_on(&self.index, args, b"")
    }

    fn differences(&self) -> Result<Vec<Difference>, RefError> {
        let args = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
        let [old, new] = self.trees();
        Ok(Difference::parse_all(&self.git(&[&args[..], &[&old, &new]].concat())?))
    }

    /// Goes from the old tree, unless it is given another.
    fn read_tree(&self, from: Option<&str>, flags: &[&str]) -> Result<(), RefError> {
        let args = ["read-tree", "-m", "-u", "--no-recurse-submodules"];
        let [old, new] = self.trees();
        self.git(&[&args, flags, &[from.unwrap_or(&old), &new]].concat()).map(drop)
    }

    /// The differences, if the work tree is provably clean and `read-tree` would accept them all.
    fn plain_differences(&mut self, objects: &Objects) -> Option<Vec<Difference>> {
        let (old, new) = (self.change.old?, self.change.new?);
        let (found, versions) = self.work_tree.expected_checkout((old, new)).unzip();
        let found = found.or_else(|| Difference::if_all_plain(objects, old, new))?;
        let changed = BTreeSet::from_iter(found.iter().map(|it| it.path.as_os_str().as_bytes()));
        let was_pristine = self.work_tree.take_fresh_look() == Some(old);
        let is_wanted = |path: &[u8]| !was_pristine || changed.contains(path);
        let index = Pristine::prove(&self.work_tree, &self.index, is_wanted)
            .filter(|it| objects.has_tree(old, it.tree))?;
        if !pristine::survives_rereading(&self.work_tree, &self.index, &found) {
            return None;
        }
        let versions = || versions.or_else(|| Version::read_all(objects, &found));
        self.direct = Direct::prepare(&self.work_tree, index, &found, versions, new);
        Some(found)
    }

    /// Why the work tree cannot follow the change, which has not happened yet.
    pub(super) fn objection(&mut self, objects: &Objects) -> Result<Option<String>, RefError> {
        let (plain, change) = (self.plain_differences(objects), &self.change);
        let refuse = |why: &str| Ok(refusal(&self.work_tree, &change.name, why));
        if change.new.is_none() {
            return refuse("so it cannot be deleted");
        }

        let needs_git = plain.is_none();
        if needs_git {
            // This also refreshes the staged index, as `read-tree` requires.
            let dirty = refusal_for_status(&self.work_tree, &change.name, &self.git(&STATUS)?);
            if dirty.is_some() {
                return Ok(dirty);
            }
        }
        let differences = plain.map_or_else(|| self.differences(), Ok)?;
        let found = tree_diff::obstructions(self.work_tree.top(), &Vec::from_iter(&differences))?;
        if !found.is_empty() {
            let files = listed(&found.into_iter().map(|(_, file)| file).collect());
            return refuse(&format!(
                "where untracked or ignored files would be overwritten: {files}"
            ));
        }
        if !needs_git {
            return Ok(None);
        }
        // Only this sees edits that `assume-unchanged` or `skip-worktree` hide from `status`.
        match self.read_tree(None, &["--dry-run"]) {
            Err(RefError::Git { message, .. }) => {
                refuse(&format!("which cannot follow: {message}"))
            }
            other => other.map(|()| None),
        }
    }

    /// Updates a work tree that had no objection.
    pub(super) fn follow(mut self, objects: &Objects) -> Result<(), RefError> {
        match self.direct.take().filter(Direct::still_applies) {
            Some(direct) => {
                direct.write(objects)?;
                self.staging.disk.sharing.apply(&self.index).at(&self.index)?;
            }
            None => self.read_tree(None, &[])?,
        }
        self.install_index()
    }

    /// Updates a work tree that a kill left anywhere between the two commits, and that its owner
    /// may have worked in since.
    ///
    /// A file is written only if it is unchanged from the old commit, missing, or cut short. Any
    /// other is either new already or somebody's edit, and neither must be touched.
    pub(super) fn resume(&self) -> Result<(), RefError> {
        let (root, [old, _]) = (self.work_tree.top(), self.trees());
        let names = |args: &[&str]| -> Result<BTreeSet<PathBuf>, RefError> {
            Ok(tree_diff::fields(&self.git(args)?).map(tree_diff::path).collect())
        };
        self.refresh()?;
        let staged = names(&["diff-index", "--cached", "--name-only", "-z", &old, "--"])?;
        let modified = names(&["diff-files", "--name-only", "-z", "--ignore-submodules=all"])?;

        let differences = self.differences()?;
        let (restaged, open): (Vec<_>, Vec<_>) =
            differences.iter().partition(|difference| staged.contains(&difference.path));
        let (mut edited, mut pending) = (Vec::new(), Vec::new());
        for difference in open {
            let is_modified = modified.contains(&difference.path);
            if (is_modified || difference.is_addition()) && self.is_cut_short(difference)? {
                disk::remove_file(&root.join(&difference.path))?;
            }
            let is_edited = is_modified && root.join(&difference.path).symlink_metadata().is_ok();
            if is_edited { &mut edited } else { &mut pending }.push(difference);
        }
        edited.extend(tree_diff::obstructions(root, &pending)?.into_iter().map(|found| found.0));

        // `read-tree` leaves a path alone if the tree that it starts from has the new entry.
        let set_entries = |index: &Path, paths: &[&Difference]| {
            let input: Vec<u8> = paths.iter().flat_map(|path| path.index_info()).collect();
            self.git_on(index, &["update-index", "-z", "--index-info"], &input)
        };
        let scratch = self.index.with_extension("start");
        self.git_on(&scratch, &["read-tree", &old], b"")?;
        set_entries(&scratch, &[restaged.as_slice(), &edited].concat())?;
        let start = self.git_on(&scratch, &["write-tree", "--missing-ok"], b"")?;
        disk::remove_file(&scratch)?;
        set_entries(&self.index, &edited)?;
        self.read_tree(Some(String::from_utf8_lossy(&start).trim()), &[])?;
        self.refresh()?;
        self.install_index()
    }

    fn refresh(&self) -> Result<(), RefError> {
        self.git(&["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"])
            .map(drop)
    }

    /// Whether the file is what a kill or a full disk leaves of one that git was writing.
    fn is_cut_short(&self, difference: &Difference) -> Result<bool, RefError> {
        let file = self.work_tree.top().join(&difference.path);
        // Through a symbolic link to a folder, the path would name some other file.
        let is_direct = || fs::canonicalize(&file).is_ok_and(|real| real == file);
        let ends_at_block =
            file.symlink_metadata().is_ok_and(|f| f.is_file() && f.len() % BLOCK == 0);
        if !(difference.becomes_regular_file() && ends_at_block && is_direct()) {
            return Ok(false);
        }
        let mut command = self.command(&self.index, &["cat-file", "--filters", "--path"]);
        let whole = program::stdout(command.arg(&difference.path).arg(&difference.new_id))?;
        let part = fs::read(&file).at(&file)?;
        Ok(part.len() < whole.len() && whole.starts_with(&part))
    }

    fn install_index(&self) -> Result<(), RefError> {
        let index = self.work_tree.git_dir().join("index");
        File::open(&self.index).and_then(|staged| staged.sync_data()).at(&self.index)?;
        self.staging.disk.replace(&self.index, &index)?;
        // The intent is cleared next, by a write that does not take the rename to disk with it.
        self.staging.disk.sync_folder(self.work_tree.git_dir())
    }
}
