//! git's configuration for one work tree.
//!
//! git itself reads it, so `config.worktree`, conditional includes and `GIT_CONFIG_*` variables
//! count exactly as they do for git, also in repositories that libgit2 cannot open.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use super::{Location, RefError, program};

/// The attributes under which git can change a file that has no carriage return.
pub(crate) const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

/// Every setting. A key's section and variable are in lower case, and its subsection is as written.
#[derive(Default)]
pub struct Config(BTreeMap<String, Vec<String>>);

impl Config {
    /// Starts git, whose answer is for [`read`](Self::read).
    pub(super) fn ask(location: &Location) -> Result<Child, RefError> {
        let mut command = location.git(&["config", "--null", "--list"]);
        // This variable redirects `git config` and no other command.
        command.env_remove("GIT_CONFIG").stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map_err(RefError::GitUnavailable)
    }

    pub(super) fn read(git: Child) -> Result<Self, RefError> {
        let output = git.wait_with_output().map_err(RefError::GitUnavailable)?;
        if !output.status.success() {
            return Err(RefError::Config(program::words(&output)));
        }
        let mut config = Self::default();
        for item in String::from_utf8_lossy(&output.stdout).split_terminator('\0') {
            let (key, value) = item.split_once('\n').unzip();
            config.add(key.unwrap_or(item), value);
        }
        Ok(config)
    }

    /// One file's settings, read without starting a process.
    pub(crate) fn of_file(path: &Path) -> Result<Self, RefError> {
        let mut config = Self::default();
        git2::Config::open(path)?.entries(None)?.for_each(|entry| {
            let value = entry.has_value().then(|| String::from_utf8_lossy(entry.value_bytes()));
            config.add(&String::from_utf8_lossy(entry.name_bytes()), value.as_deref());
        })?;
        Ok(config)
    }

    fn add(&mut self, key: &str, value: Option<&str>) {
        // A key with no value is a true boolean.
        self.0.entry(key.to_owned()).or_default().push(value.unwrap_or("true").to_owned());
    }

    /// Every key that has a value, sorted.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Every value of `key`, in the order in which git reads them.
    pub fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// The last value of `key`, which is the one that counts.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.all(key).last().map(String::as_str)
    }

    /// The last value of `key`, as a boolean.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, RefError> {
        let invalid = |value| {
            RefError::Config(format!("{key} is `{value}`, which is neither true nor false"))
        };
        self.text(key)
            .map(|value| git2::Config::parse_bool(value).map_err(|_| invalid(value)))
            .transpose()
    }

    /// Where the user's own attributes are.
    pub(crate) fn attributes_file(&self) -> PathBuf {
        self.text("core.attributesfile").map(expand_home).unwrap_or_else(|| {
            let folder = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
            folder.map_or_else(|| expand_home("~/.config"), PathBuf::from).join("git/attributes")
        })
    }
}

/// A configured path, in which `~/` stands for the home folder.
pub(crate) fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(env::home_dir()?.join(rest)))
        .unwrap_or_else(|| path.into())
}

// Settings can hold credentials.
impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config").finish_non_exhaustive()
    }
}
