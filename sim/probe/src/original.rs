//! Makes a self-contained copy of the user's repository, which it only reads.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::branches::Tips;
use crate::config::Config;
use crate::files::{self, Treatment};
use crate::git::Git;
use crate::{Error, remote};

pub(crate) struct Original {
    directory: PathBuf,
    /// Differs from `common_dir` in a linked work tree.
    git_dir: PathBuf,
    common_dir: PathBuf,
    work_tree: Option<PathBuf>,
    alternates: Vec<PathBuf>,
}

impl Original {
    pub(crate) fn find(path: &Path) -> Result<Self, Error> {
        let refusal = |reason| Error::NotARepository { path: path.to_owned(), reason };
        fs::read_dir(path).map_err(|cause| refusal(cause.to_string()))?;
        let git = Git::in_original(path);
        let git_dir = git.path(&["rev-parse", "--git-dir"]).map_err(|error| match error {
            Error::Git { reason, .. } => refusal(reason),
            other => other,
        })?;
        let has_files = git.text(&["rev-parse", "--is-inside-work-tree"])? == "true";
        let work_tree =
            has_files.then(|| git.path(&["rev-parse", "--show-toplevel"])).transpose()?;
        let counts = git.bytes(&["-c", "core.quotePath=false", "count-objects", "-v"])?;
        let alternates = paths(&counts, b'\n', b"alternate: ");
        Ok(Self {
            directory: work_tree.clone().unwrap_or_else(|| git_dir.clone()),
            common_dir: git.path(&["rev-parse", "--git-common-dir"])?,
            alternates: alternates
                .map(|path| path.canonicalize().map_err(Error::at(path)))
                .collect::<Result<_, _>>()?,
            git_dir,
            work_tree,
        })
    }

    /// Every directory that belongs to the original, its other work trees included.
    pub(crate) fn directories(&self) -> Result<Vec<PathBuf>, Error> {
        let list = Git::in_original(&self.directory).bytes(&["worktree", "list", "--porcelain"])?;
        let work_trees = paths(&list, b'\n', b"worktree ").flat_map(Path::canonicalize);
        let own = [self.directory.clone(), self.common_dir.clone()];
        Ok(work_trees.chain(own).chain(self.alternates.iter().cloned()).collect())
    }

    /// Fills the empty directory `to`. Stand-ins for remotes go beside it.
    pub(crate) fn copy_to(&self, to: &Path) -> Result<(), Error> {
        let git_dir = if self.work_tree.is_some() { to.join(".git") } else { to.to_owned() };
        let left_out = ["objects", "worktrees", "modules", "config", "config.worktree", "index"];
        copy_except(&self.common_dir, &git_dir, &left_out)?;
        // Git touches an object that it would have written, so even a hard link or an alternate
        // would let it change the original.
        for objects in self.alternates.iter().chain([&self.common_dir.join("objects")]) {
            let target = git_dir.join("objects");
            files::copy(objects, &target, &|path| match path.strip_prefix(objects) {
                Ok(name) if describes_its_store(name) || target.join(name).is_file() => {
                    Treatment::Skip
                }
                _ => Treatment::Detach,
            })?;
        }

        let mut config = Config::read(Git::in_original(&self.directory))?;
        config.add("core.bare", if self.work_tree.is_some() { "false" } else { "true" });
        let remotes = config.remotes.clone();
        for (number, remote) in remotes.iter().enumerate() {
            config.add(&format!("remote.{remote}.url"), &stand_in(number));
        }
        let config_file = git_dir.join("config");
        fs::write(&config_file, config.to_text()).map_err(Error::at(&config_file))?;

        if self.git_dir != self.common_dir {
            self.copy_head(Git::in_copy(to))?;
        }
        if let Some(work_tree) = &self.work_tree {
            self.copy_work_tree(work_tree, to)?;
        }
        let mut remotes = remotes.iter().enumerate();
        remotes.try_for_each(|(number, name)| {
            let fetched = Tips::last_fetched(Git::in_copy(to), name)?;
            remote::create(to, &git_dir, &stand_in(number), &fetched)
        })
    }

    fn copy_head(&self, copy: Git) -> Result<(), Error> {
        let git = Git::in_original(&self.directory);
        match git.feed(&["symbolic-ref", "--quiet", "HEAD"], "")?.text() {
            Some(branch) => copy.text(&["symbolic-ref", "HEAD", &branch]),
            None => {
                copy.text(&["update-ref", "--no-deref", "HEAD", &git.text(&["rev-parse", "@"])?])
            }
        }
        .map(drop)
    }

    /// Ignored files are left out, since build output would make every copy slow.
    fn copy_work_tree(&self, from: &Path, to: &Path) -> Result<(), Error> {
        let git_dir = to.join(".git");
        files::copy(&self.git_dir, &git_dir, &|path| match path.strip_prefix(&self.git_dir) {
            Ok(name) if belongs_to_the_index(name) => Treatment::Detach,
            _ => Treatment::Skip,
        })?;
        // Reading a split index touches its shared half, so the copy's index is the one to read.
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let list = Git::in_original(from).with_git_dir(&git_dir).bytes(&listing)?;
        // A conflicted file is listed once for each side.
        for name in paths(&list, 0, b"").collect::<BTreeSet<_>>() {
            let (source, target) = (from.join(name), to.join(name));
            if name.starts_with(".jj")
                || name.ancestors().skip(1).any(|up| to.join(up).is_symlink())
            {
                continue;
            }
            target.parent().map(files::make_directory).transpose()?;
            // A listed directory is a submodule or another repository. It is left empty.
            let treat =
                |path: &Path| if path == source { Treatment::Copy } else { Treatment::Skip };
            files::copy(&source, &target, &treat)?;
        }
        // jj keeps its state in a directory that tells git to ignore it.
        copy_except(&from.join(".jj"), &to.join(".jj"), &[])
    }
}

fn copy_except(from: &Path, to: &Path, names: &[&str]) -> Result<(), Error> {
    let skipped: Vec<_> = names.iter().map(|name| from.join(name)).collect();
    let is_skipped = |path: &Path| skipped.iter().any(|skipped| skipped == path);
    files::copy(from, to, &|path| {
        if is_skipped(path) { Treatment::Skip } else { Treatment::Detach }
    })
}

/// Given a name within the git directory. The directories that lead to such files belong too.
fn belongs_to_the_index(name: &Path) -> bool {
    let name = name.as_os_str().as_bytes();
    matches!(name, b"" | b"index" | b"info" | b"info/sparse-checkout")
        || name.starts_with(b"sharedindex.")
}

/// Lists of alternates and caches, which do not hold once several stores are poured into one.
fn describes_its_store(name: &Path) -> bool {
    name.starts_with("info") || name.as_os_str().as_bytes().starts_with(b"pack/multi-pack-index")
}

fn paths<'a>(list: &'a [u8], end: u8, prefix: &'a [u8]) -> impl Iterator<Item = &'a Path> {
    let names = list.split(move |&byte| byte == end).filter_map(move |it| it.strip_prefix(prefix));
    names.filter(|name| !name.is_empty()).map(|name| Path::new(OsStr::from_bytes(name)))
}

/// Relative, so that each copy of the copy finds its own.
fn stand_in(number: usize) -> String {
    format!("../remote-{number}.git")
}
