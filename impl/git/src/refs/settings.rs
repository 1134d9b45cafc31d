//! The parts of git's configuration that bear on writing refs.

use super::disk::Disk;
use super::{Config, Location, RefError, Sharing, name};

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
        let own_file;
        let config = if simulated {
            own_file = Config::of_file(&location.common_dir().join("config"))?;
            &own_file
        } else {
            location.config()?
        };
        const LOGGING: &str = "core.logallrefupdates";
        let logging = match config.text(LOGGING) {
            Some(value) if value.eq_ignore_ascii_case("always") => Logging::Always,
            _ if config.flag(LOGGING)?.unwrap_or(location.work_tree().is_some()) => {
                Logging::Branches
            }
            _ => Logging::Never,
        };
        let variable = |name: &str| std::env::var(name).ok().filter(|_| !simulated);
        let identity = |field: &str| {
            variable(&format!("GIT_COMMITTER_{}", field.to_uppercase()))
                .or_else(|| config.text(&format!("committer.{field}")).map(str::to_owned))
                .or_else(|| config.text(&format!("user.{field}")).map(str::to_owned))
        };
        let name = identity("name").or_else(|| variable("USER"));
        let email = identity("email").or_else(|| variable("EMAIL"));
        let [name, email] = [name, email].map(|text| {
            text.as_deref().unwrap_or("unknown").replace(['<', '>', '\n'], "").trim().to_owned()
        });
        let disk = Disk { durable: !simulated, sharing: Sharing::configured(config)? };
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
