//! Runs git in the repository that a checkout takes its files from.

use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use stackwright_git::refs::Location;
use stackwright_node::CommitId;

use super::settings::Settings;
use super::{Checkout, Result, Trouble};
use crate::check::hide_secrets;
use crate::error::AtPath;
use crate::group::Exit;
use crate::log::last_words;

/// A large tree can take far longer to write than a check takes to run.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// Settings that suit the user's work tree, and would make ours differ from a fresh clone or let
/// it touch theirs.
const OVERRIDES: [&str; 15] = [
    "core.checkStat=default",
    "core.fileMode=true",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.symlinks=true",
    "core.trustCtime=true",
    "core.untrackedCache=false",
    "gc.auto=0",
    "index.skipHash=false",
    "index.sparse=false",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

/// Variables that do the same.
const FORGOTTEN: [&str; 4] =
    ["GIT_ATTR_SOURCE", "GIT_CONFIG", "GIT_LFS_SKIP_DOWNLOAD_ERRORS", "GIT_LFS_SKIP_SMUDGE"];

/// The user's repository, one of their submodules, or our own copy of a submodule.
pub(super) struct Source {
    pub(super) git_dir: PathBuf,
    pub(super) common_dir: PathBuf,
    /// The folders in which the user may have the git directories of its submodules.
    pub(super) modules: Vec<PathBuf>,
    /// What a relative path to one of its remotes starts from.
    pub(super) top: PathBuf,
}

impl Source {
    pub(super) fn of(location: &Location) -> Self {
        let (git_dir, common_dir) = (location.git_dir(), location.common_dir());
        Self {
            git_dir: git_dir.to_owned(),
            common_dir: common_dir.to_owned(),
            modules: vec![git_dir.join("modules"), common_dir.join("modules")],
            top: location.work_tree().unwrap_or(git_dir).to_owned(),
        }
    }

    pub(super) fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.common_dir.join(name);
        Ok(fs::read(&path).if_present(&path)?)
    }
}

/// git, with a source's git directory and our work tree.
#[derive(Clone, Copy)]
pub(super) struct Git<'a> {
    pub(super) checkout: &'a Checkout<'a>,
    pub(super) git_dir: &'a Path,
    pub(super) tree: &'a Path,
}

impl Git<'_> {
    /// It keeps the variables with which git reaches a remote. A filter can be a change's own code,
    /// so it gets none of Stackwright's secrets.
    pub(super) fn command(&self) -> Command {
        let mut git = self.checkout.location.git(&[]);
        hide_secrets(self.checkout.check, &mut git);
        for variable in FORGOTTEN {
            git.env_remove(variable);
        }
        git.current_dir(self.tree).env("GIT_DIR", self.git_dir).env("GIT_WORK_TREE", self.tree);
        git.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_TERMINAL_PROMPT", "0");
        git.args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]));
        git
    }

    pub(super) fn output(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.run(self.command().args(args))
    }

    /// The standard output of a command that must succeed.
    pub(super) fn run(&self, git: &mut Command) -> Result<Vec<u8>> {
        let Checkout { group, folder, .. } = self.checkout;
        // A pipe would stay open for as long as an ssh master lives.
        let scratch = || tempfile::tempfile_in(folder).at(folder);
        let (mut stdout, stderr) = (scratch()?, scratch()?);
        git.stdout(stdout.try_clone().at(folder)?).stderr(stderr.try_clone().at(folder)?);
        match group.run(git, TIMEOUT).at("git")? {
            Exit::Finished(status) if status.success() => {
                let mut output = Vec::new();
                stdout.rewind().and_then(|()| stdout.read_to_end(&mut output)).at(folder)?;
                Ok(output)
            }
            Exit::Finished(status) => Err(Trouble(last_words(&stderr, status))),
            Exit::TimedOut => Err(Trouble("git did not finish within an hour".into())),
            Exit::Abandoned => Err(Trouble("git was stopped".into())),
        }
    }

    pub(super) fn has(&self, commit: CommitId) -> bool {
        self.output(&["cat-file", "-e", &commit.to_string()]).is_ok()
    }

    pub(super) fn write_files(
        &self,
        commit: CommitId,
        index: &Path,
        conversion: &Settings,
    ) -> Result<()> {
        let mut git = self.command();
        for (key, value) in conversion.under(&["filter.lfs.", "lfs."]).iter() {
            git.arg("-c").arg(format!("{key}={value}"));
        }
        git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", &commit.to_string()]);
        self.run(git.env("GIT_INDEX_FILE", index)).map(drop)
    }
}
