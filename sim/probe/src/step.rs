//! Decides which changes to files are steps that change a ref.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What a process is about to do. Paths are absolute, with symbolic links resolved.
#[derive(Debug)]
pub(crate) enum Change {
    /// Opening a file for writing.
    Open {
        path: PathBuf,
        creates: bool,
        truncates: bool,
    },
    Write(PathBuf),
    Remove(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
        overwrites: bool,
    },
    /// `from` is absent for a symbolic link.
    Link {
        from: Option<PathBuf>,
        to: PathBuf,
    },
    /// Making a directory, or setting a mode, an owner or a time.
    Other(PathBuf),
    /// Opening a file for reading alone. `process` is its name under `/proc`.
    Read {
        path: PathBuf,
        process: String,
    },
    /// Running a program. `directory` is a link to where it runs.
    Start {
        words: Vec<OsString>,
        directory: PathBuf,
    },
}

impl Change {
    /// The files that it may alter.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let (first, second) = match self {
            Self::Open { path, .. }
            | Self::Write(path)
            | Self::Remove(path)
            | Self::Other(path) => (Some(path), None),
            Self::Rename { from, to, .. } => (Some(to), Some(from)),
            Self::Link { from, to } => (Some(to), from.as_ref()),
            Self::Read { .. } | Self::Start { .. } => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// The step in words, if this is one. A call that is bound to fail changes nothing, and nor
    /// does filling a lock file, which no reader looks into.
    pub(crate) fn as_step(&self, git_dir: &Path) -> Option<String> {
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        let name = |path| ref_file(path, git_dir);
        let step = |verb: &str, path| name(path).map(|name| format!("{verb} {name}"));
        match self {
            Self::Open { path, creates, truncates } => {
                let name = name(path)?;
                let (applies, verb) =
                    if exists(path) { (truncates, "truncate") } else { (creates, "create") };
                applies.then(|| format!("{verb} {name}"))
            }
            Self::Write(path) => step("write", path).filter(|step| !step.ends_with(".lock")),
            Self::Remove(path) => step("remove", path).filter(|_| exists(path) && !path.is_dir()),
            Self::Link { to, .. } => step("create", to).filter(|_| !exists(to)),
            Self::Rename { to, overwrites: false, .. } if exists(to) => None,
            Self::Rename { from, to, .. } => {
                step("replace", to).or_else(|| step("remove", from)).filter(|_| exists(from))
            }
            Self::Other(_) | Self::Read { .. } | Self::Start { .. } => None,
        }
    }

    /// Whether it may learn where a branch is. A loose ref outranks a packed one.
    pub(crate) fn reads(&self, branch: &str, git_dir: &Path) -> bool {
        let Self::Read { path, .. } = self else { return false };
        let Ok(name) = path.strip_prefix(git_dir) else { return false };
        let loose = Path::new("refs/heads").join(branch);
        name == loose
            || name == Path::new("reftable/tables.list")
            || name == Path::new("packed-refs") && !git_dir.join(loose).exists()
    }
}

/// The file's name within the git directory, if it holds refs or locks a file that does.
fn ref_file(path: &Path, git_dir: &Path) -> Option<String> {
    let name = path.strip_prefix(git_dir).ok()?.to_string_lossy();
    let in_work_tree = name.strip_prefix("worktrees/").and_then(|rest| rest.split_once('/'));
    let file = in_work_tree.map_or(&*name, |(_, file)| file);
    let file = file.strip_suffix(".lock").unwrap_or(file);
    // A reftable's tables count for nothing until `tables.list` names them.
    let holds_refs = matches!(file, "HEAD" | "packed-refs" | "reftable/tables.list" | "refs")
        || file.starts_with("refs/")
        || (file.starts_with("reftable/") && file.ends_with(".ref"));
    holds_refs.then(|| name.to_string())
}
