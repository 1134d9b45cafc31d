//! The parts of the user's git configuration that shape new commits.

use std::path::Path;
use std::process::Output;
use std::{env, fs, io};

use super::commit::decode;
use super::error::{HistoryError, Result};
use super::merge::{Drivers, LineMerger};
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

pub(super) struct Settings {
    /// `Name <address>` in UTF-8, or git's reason for having none.
    committer: Result<Vec<u8>, String>,
    /// Whether a committer that git does not know is an error.
    needs_committer: bool,
    pub(super) sharing: Sharing,
    pub(super) signer: Option<Signer>,
    /// The text of `core.attributesFile`.
    pub(super) user_attributes: Vec<u8>,
    /// The text of `info/attributes`.
    pub(super) repository_attributes: Vec<u8>,
    pub(super) drivers: Drivers,
    pub(super) lines: LineMerger,
    pub(super) renormalize: bool,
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
            user_attributes: Vec::new(),
            repository_attributes: Vec::new(),
            drivers: Drivers::default(),
            lines: LineMerger::default(),
            renormalize: false,
            partial_clone: false,
            has_real_dates: false,
            find_renames: true,
            rename_limit: 7000,
            folder_renames: FolderRenames::Conflict,
        }
    }

    pub(super) fn of_user(location: &Location) -> Result<Self> {
        let config = location.config()?;
        let defaults = Self::fixed();
        let promisor = |key: &str| key.starts_with("remote.") && key.ends_with(".promisor");
        let renames =
            if config.text("merge.renames").is_some() { "merge.renames" } else { "diff.renames" };
        let limit = config.text("merge.renamelimit").or(config.text("diff.renamelimit"));
        let limit = limit
            .map(git2::Config::parse_i32)
            .transpose()?
            .and_then(|limit| usize::try_from(limit).ok());
        // Besides a boolean, the value may be `copies`, which merges read as true.
        let no_renames = matches!(config.flag(renames), Ok(Some(false)));
        let algorithm = config.text("diff.algorithm").filter(|&name| name != "histogram");
        // Before git 2.50, merges ignore these two settings.
        let obeyed = (no_renames || algorithm.is_some()) && git_release(location)? >= (2, 50);
        Ok(Self {
            committer: committer(location, config)?,
            needs_committer: config.flag("user.useconfigonly")? == Some(true),
            sharing: location.sharing()?,
            signer: Signer::configured(config)?,
            // git goes on without this file when it cannot be read, as under another user's home.
            user_attributes: fs::read(config.attributes_file()).unwrap_or_default(),
            repository_attributes: read_if_present(&location.common_dir().join("info/attributes"))?,
            drivers: Drivers::configured(config),
            lines: LineMerger::new(
                algorithm.filter(|_| obeyed),
                config.text("merge.conflictstyle"),
            )?,
            renormalize: config.flag("merge.renormalize")? == Some(true),
            partial_clone: config.text("extensions.partialclone").is_some()
                || config.keys().any(promisor),
            has_real_dates: true,
            find_renames: !(no_renames && obeyed),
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

fn committer(location: &Location, config: &Config) -> Result<Result<Vec<u8>, String>> {
    if let Some(stated) = stated_committer(config) {
        return Ok(Ok(stated.into_bytes()));
    }
    let output = git(location, &["var", "GIT_COMMITTER_IDENT"])?;
    let end =
        output.stdout.iter().rposition(|&byte| byte == b'>').filter(|_| output.status.success());
    let Some(identity) = end.map(|end| &output.stdout[..=end]) else {
        return Ok(Err(complaint(&output)));
    };
    let encoding = config.text("i18n.commitencoding").filter(|_| str::from_utf8(identity).is_err());
    let decoded = encoding.and_then(|encoding| decode(identity, encoding.as_bytes()));
    Ok(Ok(decoded.unwrap_or_else(|| identity.to_vec())))
}

/// The committer, if both parts are given and git would use them as they stand. It spares a process.
fn stated_committer(config: &Config) -> Option<String> {
    let part = |variable: &str, key: &str| {
        let configured = |section| config.text(&format!("{section}.{key}"));
        let text = match env::var_os(variable) {
            Some(text) => text.into_string().ok()?,
            None => configured("committer").or(configured("user"))?.to_owned(),
        };
        // git trims punctuation from the ends, and takes these characters out anywhere.
        let is_plain = text.starts_with(char::is_alphanumeric)
            && text.ends_with(char::is_alphanumeric)
            && !text.contains(['<', '>', '\n', char::REPLACEMENT_CHARACTER]);
        is_plain.then_some(text)
    };
    let (name, address) =
        (part("GIT_COMMITTER_NAME", "name")?, part("GIT_COMMITTER_EMAIL", "email")?);
    Some(format!("{name} <{address}>"))
}

/// The first two numbers of the `git` program's version.
fn git_release(location: &Location) -> Result<(u32, u32)> {
    let output = git(location, &["version"])?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split([' ', '.']).filter_map(|word| word.parse().ok());
    Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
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
