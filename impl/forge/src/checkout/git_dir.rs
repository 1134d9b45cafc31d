//! The git directory that a check finds, laid out as gitrepository-layout(5) says.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use stackwright_node::CommitId;

use super::settings::Settings;
use super::source::{Git, Source};
use super::{Base, Result};
use crate::error::AtPath;

/// The index has none of these features, whatever the user's global settings say.
const SWITCHED_OFF: [&str; 6] =
    ["bare", "fsmonitor", "ignoreStat", "sparseCheckout", "splitIndex", "untrackedCache"];

/// Lets the source fetch what it lacks from its own remote, and pass it on. The check's
/// configuration then needs none of the user's credentials.
const FETCH_THROUGH: &str = "GIT_NO_LAZY_FETCH=0 git -c uploadpack.allowFilter=true \
                             -c uploadpack.allowAnySHA1InWant=true -c maintenance.auto=false \
                             upload-pack";

/// Every tag, as lines of `packed-refs`.
pub(super) fn tags(git: &Git<'_>) -> Result<Vec<u8>> {
    git.output(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"])
}

/// A clone of the source, with `HEAD` detached at the commit.
pub(super) struct GitDir<'a> {
    pub(super) source: &'a Source,
    pub(super) settings: &'a Settings,
    pub(super) commit: CommitId,
    pub(super) base: Option<Base<'a>>,
    pub(super) tags: &'a [u8],
}

impl GitDir<'_> {
    pub(super) fn write(&self, folder: &Path, index: &Path, submodules: Settings) -> Result<()> {
        let mut config = self.config();
        config.extend(submodules);
        create(folder, &config, &self.commit.to_string(), Some(&self.source.common_dir))?;
        let mut refs = Vec::new();
        if let Some(Base { name, tip: Some(tip) }) = self.base {
            refs.extend(
                format!("{tip} refs/heads/{name}\n{tip} refs/remotes/origin/{name}\n").bytes(),
            );
            let head = format!("ref: refs/remotes/origin/{name}\n");
            put(folder, "refs/remotes/origin/HEAD", head.as_bytes())?;
        }
        refs.extend(self.tags);
        put(folder, "packed-refs", &refs)?;
        for name in ["shallow", "info/attributes"] {
            if let Some(content) = self.source.read(name)? {
                put(folder, name, &content)?;
            }
        }
        // A copy, because a check could mark files in it as unchanged.
        fs::copy(index, folder.join("index")).at(index)?;
        Ok(())
    }

    fn config(&self) -> Settings {
        let mut config = Settings::default();
        config.add("core.repositoryFormatVersion", "0");
        SWITCHED_OFF.iter().for_each(|name| config.add(format!("core.{name}"), "false"));
        config.add("remote.origin.url", self.source.common_dir.to_string_lossy());
        config.add("remote.origin.pushurl", "/dev/null/a-check-cannot-push");
        config.add("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
        if self.settings.is_partial_clone() {
            config.add("remote.origin.promisor", "true");
            config.add("remote.origin.partialCloneFilter", "blob:none");
            config.add("remote.origin.uploadPack", FETCH_THROUGH);
        }
        for (key, value) in self.settings.conversion().iter() {
            config.add(key, self.with_source(key, value).unwrap_or_else(|| value.to_owned()));
        }
        config
    }

    /// A filter's command that runs in the source, where one such as git-crypt has its keys.
    /// git-lfs needs no help: it finds the source's objects through `alternates`.
    fn with_source(&self, key: &str, command: &str) -> Option<String> {
        let (filter, role) = key.strip_prefix("filter.")?.rsplit_once('.')?;
        if filter == "lfs" || command.is_empty() {
            return None;
        }
        let git_dir = self.source.git_dir.to_string_lossy();
        let git_dir = shlex::try_quote(&git_dir).ok()?;
        let git_dir = match role {
            "clean" | "smudge" => git_dir.replace('%', "%%"),
            "process" => git_dir.into_owned(),
            _ => return None,
        };
        let index = r#"GIT_INDEX_FILE="$PWD/.git/index""#;
        Some(format!(r#"export GIT_DIR={git_dir} GIT_WORK_TREE="$PWD" {index}; {command}"#))
    }
}

/// A repository with no refs, which may borrow the objects of another.
pub(super) fn create(
    folder: &Path,
    config: &Settings,
    head: &str,
    lender: Option<&Path>,
) -> Result<()> {
    for name in ["objects/info", "refs"] {
        fs::create_dir_all(folder.join(name)).at(folder)?;
    }
    if let Some(lender) = lender {
        put(folder, "objects/info/alternates", lender.join("objects").as_os_str().as_bytes())?;
    }
    put(folder, "config", config.to_string().as_bytes())?;
    put(folder, "HEAD", format!("{head}\n").as_bytes())
}

fn put(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    let path = folder.join(name);
    if let Some((parent, _)) = name.rsplit_once('/') {
        fs::create_dir_all(folder.join(parent)).at(&path)?;
    }
    Ok(fs::write(&path, content).at(&path)?)
}
