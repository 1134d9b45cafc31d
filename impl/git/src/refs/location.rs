//! Finds a repository's folders, whatever its ref storage.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::RefError;
use super::disk::AtPath;
use super::head::Head;

/// Where a repository is. Every path is absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    git_dir: PathBuf,
    common_dir: PathBuf,
    work_tree: Option<PathBuf>,
    reftable: bool,
}

impl Location {
    /// The repository that holds `path`: a git directory, or anywhere in a work tree.
    /// `GIT_CEILING_DIRECTORIES` bounds the search. A SHA-256 repository is refused.
    pub fn discover(path: impl AsRef<Path>) -> Result<Self, RefError> {
        let path = path.as_ref();
        let not_found = || RefError::NotARepository(path.to_owned());
        let start = fs::canonicalize(path).if_present(path)?.ok_or_else(not_found)?;
        let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let ceilings: Vec<_> =
            std::env::split_paths(&ceilings).flat_map(fs::canonicalize).collect();
        let is_ceiling = |folder: &Path| folder != start && ceilings.iter().any(|c| c == folder);
        for folder in start.ancestors().take_while(|folder| !is_ceiling(folder)) {
            let dot_git = folder.join(".git");
            if dot_git.is_file() {
                // A broken link must not lead on to a repository further up.
                let git_dir = read_path(&dot_git, "gitdir: ")?.ok_or_else(not_found)?;
                return Self::at(&git_dir, Some(folder))?.ok_or_else(not_found);
            }
            for (git_dir, work_tree) in [(dot_git.as_path(), Some(folder)), (folder, None)] {
                if let Some(found) = Self::at(git_dir, work_tree)? {
                    return Ok(found);
                }
            }
        }
        Err(not_found())
    }

    /// The repository whose git directory this is, if it is one.
    pub(super) fn at(git_dir: &Path, found_in: Option<&Path>) -> Result<Option<Self>, RefError> {
        if fs::symlink_metadata(git_dir.join("HEAD")).is_err() {
            return Ok(None);
        }
        let git_dir = fs::canonicalize(git_dir).at(git_dir)?;
        let common_dir = match read_path(&git_dir.join("commondir"), "")? {
            Some(common_dir) => fs::canonicalize(&common_dir).at(&common_dir)?,
            None => git_dir.clone(),
        };
        if !common_dir.join("objects").is_dir() || !common_dir.join("refs").is_dir() {
            return Ok(None);
        }
        let mut config = git2::Config::open(&common_dir.join("config"))?;
        if config.get_bool("extensions.worktreeConfig").unwrap_or(false) {
            config.add_file(&git_dir.join("config.worktree"), git2::ConfigLevel::App, false)?;
        }
        let reftable = uses_reftable(&config, &common_dir)?;
        let found_in = found_in.map(Path::to_owned);
        let parent = |path: &Path| path.parent().map(Path::to_owned);
        let work_tree = if git_dir != common_dir {
            found_in.or(read_path(&git_dir.join("gitdir"), "")?.as_deref().and_then(parent))
        } else if config.get_bool("core.bare").unwrap_or(false) {
            None
        } else if let Ok(configured) = config.get_path("core.worktree") {
            Some(git_dir.join(configured))
        } else {
            found_in.or(parent(&git_dir).filter(|_| git_dir.ends_with(".git")))
        };
        let work_tree = work_tree.map(|path| fs::canonicalize(&path).unwrap_or(path));
        Ok(Some(Self { git_dir, common_dir, work_tree, reftable }))
    }

    /// The folder with this work tree's `HEAD` and index.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The folder with the objects, refs and configuration that all work trees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The top of the work tree. A bare repository has none.
    pub fn work_tree(&self) -> Option<&Path> {
        self.work_tree.as_deref()
    }

    /// The full name of the branch that `HEAD` is on, born or not. A detached `HEAD` has none.
    pub fn current_branch(&self) -> Result<Option<String>, RefError> {
        Head::of(self, self.git_dir.clone()).branch()
    }

    pub(super) fn without_work_tree(self) -> Self {
        Self { work_tree: None, ..self }
    }

    /// Whether refs are stored in reftables, in which case libgit2 cannot open the repository.
    pub fn is_reftable(&self) -> bool {
        self.reftable
    }
}

fn uses_reftable(config: &git2::Config, common_dir: &Path) -> Result<bool, RefError> {
    let unsupported = |what: String| {
        Err(RefError::Unsupported(format!("the repository at {} {what}", common_dir.display())))
    };
    for key in ["extensions.objectFormat", "extensions.compatObjectFormat"] {
        match config.get_string(key).as_deref() {
            Ok("sha1") | Err(_) => {}
            Ok("sha256") => return unsupported("uses SHA-256; only SHA-1 is supported".into()),
            Ok(other) => return unsupported(format!("uses the unknown object format `{other}`")),
        }
    }
    if let Ok(version @ 2..) = config.get_i32("core.repositoryFormatVersion") {
        return unsupported(format!("has the unknown format version {version}"));
    }
    match config.get_string("extensions.refStorage").as_deref() {
        Ok("files") | Err(_) => Ok(false),
        Ok("reftable") => Ok(true),
        Ok(other) => unsupported(format!("uses the unknown ref storage `{other}`")),
    }
}

/// The path that a file such as `.git` or `commondir` holds after `prefix`.
fn read_path(file: &Path, prefix: &str) -> Result<Option<PathBuf>, RefError> {
    let Some(content) = fs::read(file).if_present(file)? else { return Ok(None) };
    let line = content.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
    let path = line.strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes);
    Ok(path.zip(file.parent()).map(|(path, folder)| folder.join(path)))
}
