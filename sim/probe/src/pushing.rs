//! Notices that a traced command pushes to another repository, which a local probe does not judge.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::git::Git;
use crate::step::Change;

/// Git's own options whose value is the next word.
const WITH_A_VALUE: [&str; 6] =
    ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];

pub(crate) struct Lookout<'a> {
    repository: &'a Path,
    git_dir: &'a Path,
    /// Runs of `git push`, less those that the copy itself has received.
    sent: isize,
    has_written_a_remote: bool,
    remotes: Option<Vec<PathBuf>>,
}

impl<'a> Lookout<'a> {
    pub(crate) fn new(repository: &'a Path, git_dir: &'a Path) -> Self {
        Self { repository, git_dir, sent: 0, has_written_a_remote: false, remotes: None }
    }

    pub(crate) fn has_seen_a_push(&self) -> bool {
        self.sent > 0 || self.has_written_a_remote
    }

    pub(crate) fn see(&mut self, change: &Change) -> Result<(), Error> {
        if let Change::Start { words, directory } = change {
            let is_the_copy = |target: &OsString| {
                let target = directory.join(target).canonicalize();
                target.is_ok_and(|it| it == self.repository || it == self.git_dir)
            };
            match git_command(words) {
                Some("push" | "send-pack") => self.sent += 1,
                Some("receive-pack") if words.last().is_some_and(is_the_copy) => self.sent -= 1,
                _ => {}
            }
        }
        // A library pushes to a path by writing the files itself.
        let is_foreign_ref = |path: &&PathBuf| {
            !path.starts_with(self.git_dir)
                && path.iter().any(|part| part == "refs" || part == "reftable")
        };
        if let Some(path) = change.paths().find(is_foreign_ref) {
            if self.remotes.is_none() {
                let addresses = remotes(Git::in_copy(self.repository))?;
                let paths = addresses.iter().map(|it| it.strip_prefix("file://").unwrap_or(it));
                let paths = paths.flat_map(|path| self.repository.join(path).canonicalize());
                self.remotes = Some(paths.collect());
            }
            self.has_written_a_remote |=
                self.remotes.iter().flatten().any(|remote| path.starts_with(remote));
        }
        Ok(())
    }
}

/// The address of each remote.
pub(crate) fn remotes(git: Git) -> Result<Vec<String>, Error> {
    let query = ["config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$"];
    let entries = git.feed(&query, "")?.text().unwrap_or_default();
    Ok(entries.split('\0').filter_map(|it| Some(it.split_once('\n')?.1.to_owned())).collect())
}

/// Such as `push`, if these are the words of a git command. Git runs an alias as a command of its own.
fn git_command(words: &[OsString]) -> Option<&str> {
    let program = Path::new(words.first()?).file_name()?.to_str()?;
    if program != "git" {
        return program.strip_prefix("git-");
    }
    let mut words = words[1..].iter();
    loop {
        match words.next()?.to_str()? {
            option if WITH_A_VALUE.contains(&option) => drop(words.next()),
            option if option.starts_with('-') => {}
            command => return Some(command),
        }
    }
}
