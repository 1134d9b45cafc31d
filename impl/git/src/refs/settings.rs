//! The parts of git's configuration that bear on writing refs.

use git2::{Config, ConfigLevel, Repository, RepositoryOpenFlags};

use super::disk::{Disk, Sharing};
use super::{Location, RefError, name};

/// The value of `core.logAllRefUpdates`.
#[derive(Clone, Copy)]
enum Logging {
    Never,
    Branches,
    Always,
}

pub(super) struct Settings {
    pub(super) disk: Disk,
    /// A simulation never syncs, waits, reads the clock or depends on who runs it.
    pub(super) simulated: bool,
    logging: Logging,
    committer: String,
}

impl Settings {
    pub(super) fn read(location: &Location, simulated: bool) -> Result<Self, RefError> {
        let config = if simulated {
            Config::open(&location.common_dir().join("config"))?
        } else {
            users_config(location)?
        };
        let logging = match config.get_bool("core.logAllRefUpdates") {
            Ok(true) => Logging::Branches,
            Ok(false) => Logging::Never,
            Err(_) => match config.get_string("core.logAllRefUpdates") {
                Ok(value) if value.eq_ignore_ascii_case("always") => Logging::Always,
                _ if location.work_tree().is_some() => Logging::Branches,
                _ => Logging::Never,
            },
        };
        let variable = |name: &str| std::env::var(name).ok().filter(|_| !simulated);
        let identity = |field: &str| {
            variable(&format!("GIT_COMMITTER_{}", field.to_uppercase()))
                .or_else(|| config.get_string(&format!("committer.{field}")).ok())
                .or_else(|| config.get_string(&format!("user.{field}")).ok())
        };
        let name = identity("name").or_else(|| variable("USER"));
        let email = identity("email").or_else(|| variable("EMAIL"));
        let [name, email] = [name, email].map(|text| {
            text.as_deref().unwrap_or("unknown").replace(['<', '>', '\n'], "").trim().to_owned()
        });
        let disk = Disk { durable: !simulated, sharing: sharing(&config) };
        Ok(Self { disk, simulated, logging, committer: format!("{name} <{email}>") })
    }

    /// Whether git starts a reflog for this ref. One that exists is always appended to.
    pub(super) fn starts_reflog(&self, name: &str) -> bool {
        match self.logging {
            Logging::Never => false,
            Logging::Always => true,
            Logging::Branches => {
                name == "HEAD"
                    || name::is_branch(name)
                    || name.starts_with("refs/remotes/")
                    || name.starts_with("refs/notes/")
            }
        }
    }

    /// Who moves refs and when, as a reflog states it.
    pub(super) fn signature(&self) -> Result<String, RefError> {
        // libgit2 offers the local time zone only as part of a signature.
        let now = || git2::Signature::now("anyone", "anywhere").map(|signed| signed.when());
        let time = if self.simulated { git2::Time::new(1, 0) } else { now()? };
        let offset = time.offset_minutes().abs();
        let (seconds, sign) = (time.seconds(), time.sign());
        Ok(format!("{} {seconds} {sign}{:02}{:02}", self.committer, offset / 60, offset % 60))
    }
}

fn users_config(location: &Location) -> Result<Config, RefError> {
    let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::FROM_ENV;
    // Only an open repository resolves `includeIf`, but libgit2 refuses extensions that are new to it.
    match Repository::open_ext(location.git_dir(), flags, [""; 0]) {
        Ok(repository) => Ok(repository.config()?.snapshot()?),
        Err(_) => {
            let mut config = Config::open_default()?;
            config.add_file(&location.common_dir().join("config"), ConfigLevel::Local, true)?;
            Ok(config)
        }
    }
}

fn sharing(config: &Config) -> Sharing {
    const KEY: &str = "core.sharedRepository";
    match config.get_string(KEY).unwrap_or_default().as_str() {
        "group" | "1" => Sharing::AtLeast(0o660),
        "all" | "world" | "everybody" | "2" => Sharing::AtLeast(0o664),
        other => match u32::from_str_radix(other, 8) {
            Ok(mode @ 0o600..) => Sharing::Exactly(mode & 0o666),
            _ if config.get_bool(KEY).unwrap_or(false) => Sharing::AtLeast(0o660),
            _ => Sharing::Umask,
        },
    }
}
