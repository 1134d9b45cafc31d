//! The parts of the user's git configuration that shape new commits.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::{env, fs, io, thread};

use super::error::{HistoryError, Result};
use super::signing::Signer;
use crate::refs::{Config, Location, RefError, Sharing};

/// Writes markers and simulated commits, and stands in where git knows no committer.
pub(super) const FIXED_IDENTITY: &[u8] = b"Stackwright <stackwright@localhost>";

/// What happens to a file added to a folder that the other side renamed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FolderRenames {
    Ignore,
    Conflict,
    Follow,
}

/// What chooses a file's merge driver, besides the attributes files in the tree.
#[derive(Default)]
pub(super) struct Drivers {
    /// The text of `core.attributesFile`.
    pub(super) user_attributes: Vec<u8>,
    /// The text of `info/attributes`.
    pub(super) repository_attributes: Vec<u8>,
    pub(super) default: Option<String>,
    /// The names of the drivers that the user defined.
    pub(super) custom: Vec<String>,
}

impl Drivers {
    fn configured(config: &Config, git_dir: &Path) -> Result<Self> {
        let user_file = config.text("core.attributesfile").map(expand_home).unwrap_or_else(|| {
            let folder = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
            folder.map_or_else(|| expand_home("~/.config"), PathBuf::from).join("git/attributes")
        });
        let custom =
            config.keys().filter_map(|key| key.strip_prefix("merge.")?.strip_suffix(".driver"));
        Ok(Self {
            // git goes on without this file when it cannot be read, as under another user's home.
            user_attributes: fs::read(user_file).unwrap_or_default(),
            repository_attributes: read_if_present(&git_dir.join("info/attributes"))?,
            default: config.text("merge.default").map(str::to_owned),
            custom: custom.map(str::to_owned).collect(),
        })
    }
}

pub(super) struct Settings {
    /// `Name <address>`, or git's reason for having none.
    committer: Result<Vec<u8>, String>,
    /// Whether a committer that git does not know is an error.
    needs_committer: bool,
    pub(super) sharing: Sharing,
    pub(super) signer: Option<Signer>,
    pub(super) drivers: Drivers,
    pub(super) partial_clone: bool,
    /// Whether a later committer time means a later commit. A simulation's dates are made up.
    pub(super) has_real_dates: bool,
    pub(super) find_renames: bool,
    /// Similar files are sought among at most the square of this many pairs.
    pub(super) rename_limit: usize,
    pub(super) folder_renames: FolderRenames,
}

impl Settings {
    /// git's defaults.
    pub(super) fn fixed() -> Self {
        Self {
            committer: Ok(FIXED_IDENTITY.to_vec()),
            needs_committer: false,
            sharing: Sharing::Umask,
            signer: None,
            drivers: Drivers::default(),
            partial_clone: false,
            has_real_dates: false,
            find_renames: true,
            rename_limit: 7000,
            folder_renames: FolderRenames::Conflict,
        }
    }

    pub(super) fn of_user(location: &Location) -> Result<Self> {
        let (config, committer) = thread::scope(|scope| {
            let committer = scope.spawn(|| committer(location));
            (location.config(), committer.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let config = config?;
        let defaults = Self::fixed();
        let promisor = |key: &str| key.starts_with("remote.") && key.ends_with(".promisor");
        let renames =
            if config.text("merge.renames").is_some() { "merge.renames" } else { "diff.renames" };
        let limit = config.text("merge.renamelimit").or(config.text("diff.renamelimit"));
        let limit = limit
            .map(git2::Config::parse_i32)
            .transpose()?
            .and_then(|limit| usize::try_from(limit).ok());
        Ok(Self {
            committer: committer?,
            needs_committer: config.flag("user.useconfigonly")? == Some(true),
            sharing: location.sharing()?,
            signer: Signer::configured(config)?,
            drivers: Drivers::configured(config, location.common_dir())?,
            partial_clone: config.text("extensions.partialclone").is_some()
                || config.keys().any(promisor),
            has_real_dates: true,
            // Besides a boolean, the value may be `copies`, which merges read as true.
            find_renames: !matches!(config.flag(renames), Ok(Some(false))),
            rename_limit: limit.filter(|&limit| limit > 0).unwrap_or(defaults.rename_limit),
            // git reads `conflict`, and any word it does not know, as the default.
            folder_renames: match config.flag("merge.directoryrenames") {
                Ok(Some(true)) => FolderRenames::Follow,
                Ok(Some(false)) => FolderRenames::Ignore,
                Ok(None) | Err(_) => defaults.folder_renames,
            },
        })
    }

    pub(super) fn committer(&self) -> Result<&[u8]> {
        match &self.committer {
            Ok(known) => Ok(known),
            Err(reason) if self.needs_committer => Err(HistoryError::Config(reason.clone())),
            Err(_) => Ok(FIXED_IDENTITY),
        }
    }

    pub(super) fn known_committer(&self) -> Option<&[u8]> {
        self.committer.as_deref().ok()
    }
}

fn committer(location: &Location) -> Result<Result<Vec<u8>, String>> {
    let output = git(location, &["var", "GIT_COMMITTER_IDENT"])?;
    let end =
        output.stdout.iter().rposition(|&byte| byte == b'>').filter(|_| output.status.success());
    Ok(end.map(|end| output.stdout[..=end].to_vec()).ok_or_else(|| complaint(&output)))
}

/// A configured path, in which `~/` stands for the home folder.
pub(super) fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(env::home_dir()?.join(rest)))
        .unwrap_or_else(|| path.into())
}

/// A file's content, or nothing if there is no such file.
pub(super) fn read_if_present(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(HistoryError::io(path)),
    }
}

pub(super) fn git(location: &Location, arguments: &[&str]) -> Result<Output> {
    Ok(location.git(arguments).output().map_err(RefError::GitUnavailable)?)
}

/// Why a program failed, in its own words if it gave any.
pub(super) fn complaint(output: &Output) -> String {
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => output.status.to_string(),
        said => said.to_owned(),
    }
}
