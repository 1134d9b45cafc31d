//! A repository's folders and settings, whatever its ref storage.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use stackwright_node::inline;

use super::ahead::Ahead;
use super::disk::AtPath;
use super::head::Head;
use super::objects::{Database, Objects};
use super::{Config, Hook, RefError, Sharing, program};

/// Where a repository is. Every path is absolute.
#[derive(Clone)]
pub struct Location {
    git_dir: PathBuf,
    common_dir: PathBuf,
    work_tree: Option<PathBuf>,
    reftable: bool,
    /// Whether git must be told where the repository is.
    named: bool,
    config: Arc<LazyConfig>,
    pub(super) ahead: Arc<Ahead>,
    database: Arc<Database>,
}

#[derive(Default)]
struct LazyConfig {
    value: OnceLock<Config>,
    /// The git that has been asked. Whoever holds the lock is the only reader.
    reading: Mutex<Option<Child>>,
}

impl std::fmt::Debug for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Location").field(&self.git_dir).field(&self.work_tree).finish()
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        (&self.git_dir, &self.work_tree) == (&other.git_dir, &other.work_tree)
    }
}

impl Eq for Location {}

impl Location {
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
        Ok(Some(Self {
            git_dir,
            common_dir,
            work_tree,
            reftable,
            named: false,
            config: Arc::default(),
            ahead: Arc::default(),
            database: Arc::default(),
        }))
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

    /// git's configuration for this work tree. It is read once, for this value and its clones.
    pub fn config(&self) -> Result<&Config, RefError> {
        let mut reading = self.config.reading.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(config) = self.config.value.get() {
            return Ok(config);
        }
        let config = Config::read(reading.take().map_or_else(|| Config::ask(self), Ok)?)?;
        Ok(self.config.value.get_or_init(|| config))
    }

    pub(super) fn start_reading_config(&self) {
        let mut reading = self.config.reading.lock().unwrap_or_else(PoisonError::into_inner);
        if self.config.value.get().is_none() && reading.is_none() {
            *reading = Config::ask(self).ok();
        }
    }

    pub(super) fn objects(&self) -> Result<Objects<'_>, RefError> {
        self.database.objects(&self.common_dir)
    }

    /// What `core.sharedRepository` asks of new files in the git directory.
    pub fn sharing(&self) -> Result<Sharing, RefError> {
        Sharing::configured(self.config()?)
    }

    /// `git ARGS` at the top of this work tree, with no input and with untranslated messages.
    pub fn git(&self, args: &[&str]) -> Command {
        let mut command = self.command("git");
        // Some outcomes are told apart by their messages.
        command.env("LANGUAGE", "C").args(args);
        command
    }

    /// A program at the top of this work tree, with no input. Any git that it runs works here.
    pub(crate) fn command(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        program::forget_repository(command.current_dir(self.top()));
        if self.named {
            command.env("GIT_DIR", &self.git_dir);
            command.envs(self.work_tree.iter().map(|top| ("GIT_WORK_TREE", top)));
        }
        command.stdin(Stdio::null());
        command
    }

    /// The hook of this name, if git would run one.
    pub fn hook(&self, name: &str) -> Result<Option<Hook>, RefError> {
        Hook::find(self, name)
    }

    /// The top of the work tree, or else the git directory.
    pub(super) fn top(&self) -> &Path {
        self.work_tree().unwrap_or(&self.git_dir)
    }

    pub(super) fn by_name(self) -> Self {
        Self { named: true, ..self }
    }

    pub(super) fn is_named(&self) -> bool {
        self.named
    }

    /// Another git directory of this repository, without its work tree.
    pub(super) fn of_git_dir(&self, git_dir: &Path) -> Self {
        let (git_dir, (config, ahead)) = (git_dir.to_owned(), Default::default());
        Self { git_dir, work_tree: None, named: true, config, ahead, ..self.clone() }
    }

    /// Whether refs are stored in reftables, in which case libgit2 cannot open the repository.
    pub fn is_reftable(&self) -> bool {
        self.reftable
    }
}

fn uses_reftable(config: &git2::Config, common_dir: &Path) -> Result<bool, RefError> {
    let unsupported = |what: String| {
        Err(RefError::Unsupported(format!(
            "the repository at {} {what}",
            inline(common_dir.display())
        )))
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
pub(super) fn read_path(file: &Path, prefix: &str) -> Result<Option<PathBuf>, RefError> {
    let Some(content) = fs::read(file).if_present(file)? else { return Ok(None) };
    let line = content.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
    let path = line.strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes);
    Ok(path.zip(file.parent()).map(|(path, folder)| folder.join(path)))
}
