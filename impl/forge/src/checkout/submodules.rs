//! Finds a repository that has each submodule's commit: the user's own, or else a copy that is
//! fetched once and kept beside the checkout.

use std::fs;
use std::path::{Component, Path, PathBuf};

use stackwright_node::{CommitId, inline};

use super::files::{Files, ensure_folder};
use super::settings::Settings;
use super::source::{Git, Source};
use super::{Base, Result, Trouble, git_dir};
use crate::disk::hashed;

/// Fills the folder of each submodule. Gives the settings that mark them as initialised.
pub(super) fn fill(
    git: &Git<'_>,
    source: &Source,
    settings: &Settings,
    files: &Files,
    commit: CommitId,
    base: Option<Base<'_>>,
) -> Result<Settings> {
    let (submodules, mut initialised) = (files.submodules(), Settings::default());
    let declared = if !submodules.is_empty() && files.has(".gitmodules") {
        let blob = format!("--blob={commit}:.gitmodules");
        Settings::parse(&git.output(&["config", "--no-includes", "--null", "--list", &blob])?)
    } else {
        Settings::default()
    };
    let parent = Parent { git, source, settings, declared: &declared, base };
    for (path, commit) in submodules {
        let (tree, shown) = (git.tree.join(path), inline(path.display()));
        // Where names that differ in case are one file, a link could stand in for a folder above.
        let strays =
            |real: PathBuf| !real.starts_with(git.tree) || real.iter().any(|it| it == ".git");
        if tree.parent().is_some_and(|above| fs::canonicalize(above).is_ok_and(strays)) {
            return Err(Trouble(format!("the submodule {shown} is behind a link")));
        }
        ensure_folder(&tree)?;
        let Some(name) = parent.name_of(path) else {
            Files::default().remove_all_else(&tree)?;
            continue;
        };
        let within = |Trouble(words)| Trouble(format!("in the submodule {shown}: {words}"));
        let source = parent.find(name, commit).map_err(within)?;
        git.checkout.fill(&source, &tree, commit, None).map_err(within)?;
        initialised.add(format!("submodule.{name}.url"), source.git_dir.to_string_lossy());
        initialised.add(format!("submodule.{name}.active"), "true");
    }
    Ok(initialised)
}

struct Parent<'a> {
    git: &'a Git<'a>,
    source: &'a Source,
    settings: &'a Settings,
    /// What `.gitmodules` says.
    declared: &'a Settings,
    base: Option<Base<'a>>,
}

/// Who says that a submodule is at some address.
#[derive(Clone, Copy, PartialEq)]
enum Chosen {
    ByUser,
    /// The commit, which names a place on the host that the user cloned from.
    NearOrigin,
    ByCommit,
}

impl Parent<'_> {
    /// The name of the submodule at a path, if a recursive clone would fill it.
    fn name_of(&self, path: &Path) -> Option<&str> {
        let mut keys = self.declared.iter().rev().filter(|(_, value)| Path::new(value) == path);
        let name =
            keys.find_map(|(key, _)| key.strip_prefix("submodule.")?.strip_suffix(".path"))?;
        (self.declared.get(&format!("submodule.{name}.update")) != Some("none")).then_some(name)
    }

    /// The user's git directory for a submodule.
    fn users(&self, name: &str) -> Option<PathBuf> {
        let stays_inside =
            Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        let mut folders = self.source.modules.iter().map(|modules| modules.join(name));
        folders.find(|folder| stays_inside && folder.join("HEAD").is_file())
    }

    fn find(&self, name: &str, commit: CommitId) -> Result<Source> {
        let users = self.users(name);
        let source = |git_dir: PathBuf| Source {
            modules: users.iter().map(|users| users.join("modules")).collect(),
            common_dir: git_dir.clone(),
            top: git_dir.clone(),
            git_dir,
        };
        let mut own = Settings::default();
        if let Some(users) = &users {
            let git = Git { git_dir: users, ..*self.git };
            if git.has(commit) {
                return Ok(source(users.clone()));
            }
            own = Settings::read(&git)?;
        }
        let mut trouble = Trouble(".gitmodules gives no address that can be used".into());
        for (url, chosen) in self.addresses(name) {
            let mut config = self.settings.transport(chosen != Chosen::ByCommit);
            config.extend(own.under(&["filter.", "submodule."]));
            if chosen == Chosen::ByUser {
                config.extend(own.transport(true));
            }
            config.add("remote.origin.url", &url);
            let copy = self.git.checkout.folder.join("submodules").join(hashed(&url));
            // git would take a borrowed commit to mean that all its history is here too.
            let lender = users
                .as_deref()
                .filter(|users| !users.join("shallow").exists() && !own.is_partial_clone());
            match self.fetch(&copy, &config, lender, chosen, commit) {
                Ok(()) => return Ok(source(copy)),
                Err(failed) => trouble = failed,
            }
        }
        Err(trouble)
    }

    /// The user's address comes first. The commit's may be newer.
    fn addresses(&self, name: &str) -> Vec<(String, Chosen)> {
        let key = format!("submodule.{name}.url");
        let users = self.settings.get(&key).map(|url| (self.absolute(url), Chosen::ByUser));
        let declared = self.declared.get(&key).and_then(|url| {
            if is_relative(url) {
                Some((resolve(&self.origin(), url)?, Chosen::NearOrigin))
            } else {
                Some((url.to_owned(), Chosen::ByCommit))
            }
        });
        let declared = declared.filter(|(url, _)| users.as_ref().is_none_or(|it| it.0 != *url));
        users.into_iter().chain(declared).collect()
    }

    /// With no remote, a repository is its own origin.
    fn origin(&self) -> String {
        let tracked = |base: Base<'_>| self.settings.get(&format!("branch.{}.remote", base.name));
        let remote = self.base.and_then(tracked).unwrap_or("origin");
        self.absolute(self.settings.get(&format!("remote.{remote}.url")).unwrap_or("./"))
    }

    fn absolute(&self, url: &str) -> String {
        let resolved = is_relative(url).then(|| resolve(&self.source.top.to_string_lossy(), url));
        resolved.flatten().unwrap_or_else(|| url.to_owned())
    }

    fn fetch(
        &self,
        copy: &Path,
        config: &Settings,
        lender: Option<&Path>,
        chosen: Chosen,
        commit: CommitId,
    ) -> Result<()> {
        git_dir::create(copy, config, "ref: refs/unborn", lender)?;
        let git = Git { git_dir: copy, ..*self.git };
        for refspecs in [
            &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"][..],
            &[&*commit.to_string()],
        ] {
            if git.has(commit) {
                break;
            }
            let mut fetch = git.command();
            if chosen != Chosen::ByUser {
                // As for `git submodule`: by default, a commit may not name a path on this machine.
                fetch.env("GIT_PROTOCOL_FROM_USER", "0");
            }
            fetch.args(["fetch", "--quiet", "--prune", "--no-recurse-submodules", "origin"]);
            git.run(fetch.args(refspecs))?;
        }
        Ok(())
    }
}

fn is_relative(url: &str) -> bool {
    url.starts_with("./") || url.starts_with("../")
}

/// Takes `origin` as a folder, as git-submodule(1) says. The result stays on its host.
fn resolve(origin: &str, relative: &str) -> Option<String> {
    let path_start = match (origin.split_once("://"), origin.split_once(':')) {
        (Some((scheme, rest)), _) => scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()),
        (None, Some((host, _))) if !host.contains('/') => host.len() + 1,
        (None, _) => 0,
    };
    let (host, path) = origin.split_at(path_start);
    let is_rooted = path.starts_with('/') || origin.contains("://");
    let mut parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(format!("{host}{}{}", if is_rooted { "/" } else { "" }, parts.join("/")))
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn a_relative_address_stays_on_its_origins_host() {
        for (origin, relative, expected) in [
            ("https://host/team/app.git", "../lib.git", Some("https://host/team/lib.git")),
            ("ssh://me@host:22/app/", "./lib", Some("ssh://me@host:22/app/lib")),
            ("me@host:team/app", "../../other/lib", Some("me@host:other/lib")),
            ("file:///srv/app", "../lib", Some("file:///srv/lib")),
            ("/srv/a:b/app", "../lib", Some("/srv/a:b/lib")),
            ("https://host/app", "../../elsewhere/lib", None),
        ] {
            assert_eq!(resolve(origin, relative).as_deref(), expected);
        }
    }
}
