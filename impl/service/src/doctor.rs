//! Checks a set-up, and changes nothing.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use stackwright_git::refs::Location;
use stackwright_hosted::{Finding, HostedForge};
use stackwright_node::{Checking, PortError};
use stackwright_store::SqlStore;

use crate::problems::Source;
use crate::serve::{NO_CHECK, Shared, is_repository};
use crate::store::as_repository;
use crate::{Config, log};

/// Less than the time for which a problem is shown.
const LOOK_EVERY: Duration = Duration::from_secs(60);

/// Checks all that `serve` needs under this configuration.
pub fn examine(config: &Config) -> Vec<Finding> {
    let folder = config.folder();
    let (mut findings, location) = match &config.hosted {
        Some(hosted) => {
            let (outcome, location) = mirror(folder);
            let mut findings = hosted.forge.examine(config.policy.method);
            findings.push(Finding::new("mirror", outcome));
            (findings, location)
        }
        None => match Location::from_environment(folder) {
            Ok(location) => {
                let found = writable(location.common_dir(), "the repository");
                let check = Finding::new("check", check(config, &location));
                (vec![Finding::new("repository", found), check], Some(location))
            }
            Err(error) => {
                let advice = format!("{error}; run this in one, or set `repository` or `[forge]`");
                return vec![Finding::new("repository", Err(advice))];
            }
        },
    };
    findings.push(Finding::new("store", store(config, folder, location.as_ref())));
    findings
}

/// Whether a folder, or the nearest one above it that exists, can be written to.
fn writable(folder: &Path, what: &str) -> Result<String, String> {
    let whole = std::path::absolute(folder).map_err(|error| error.to_string())?;
    let existing = whole.ancestors().find(|it| it.exists()).unwrap_or(&whole);
    let may_write = rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_ok();
    match (existing.is_dir() && may_write, existing == whole) {
        (true, true) => Ok(format!("{what} is at {}", whole.display())),
        (true, false) => Ok(format!("{what} will be created in {}", whole.display())),
        (false, _) => Err(format!(
            "{} is no folder that this user may write to; change that, or put {what} elsewhere",
            existing.display()
        )),
    }
}

fn mirror(folder: &Path) -> (Result<String, String>, Option<Location>) {
    if !is_repository(folder) {
        return (writable(folder, "the mirror"), None);
    }
    match Location::kept_at(folder) {
        Ok(location) => (writable(location.common_dir(), "the mirror"), Some(location)),
        Err(error) => {
            (Err(format!("{error}; mend it, or set `repository` to another folder")), None)
        }
    }
}

fn check(config: &Config, location: &Location) -> Result<String, String> {
    match config.checking(location).map_err(|error| error.to_string())? {
        Some(Checking::Command(_)) => Ok("a check is set".into()),
        Some(Checking::Waived) | None => Err(NO_CHECK.into()),
    }
}

fn store(config: &Config, folder: &Path, location: Option<&Location>) -> Result<String, String> {
    let (url, forge) = (config.store_url(), config.forge_address());
    let found = match location {
        Some(location) => as_repository(location, forge, |it| SqlStore::examine(it, url)),
        None => {
            let common_dir = &std::path::absolute(folder).map_err(|error| error.to_string())?;
            let (create_dir_all, share) = (&|_: &Path| Ok(()), &|_: &Path| Ok(()));
            SqlStore::examine(
                &stackwright_store::Repository { common_dir, forge, create_dir_all, share },
                url,
            )
        }
    };
    let (name, file) = found.map_err(|error| {
        format!("{error}; see `store` in the configuration, and `stackwright store --help`")
    })?;
    match file.as_deref().and_then(Path::parent).map(|folder| writable(folder, "the store")) {
        Some(Err(why)) => Err(why),
        Some(Ok(_)) | None => Ok(format!("{name} can be used")),
    }
}

/// Logs and shows what is wrong with the forge's set-up, until nothing is. The service has opened
/// its store and its mirror by now, and must outlast a forge that is down.
pub(crate) fn watch(forge: &HostedForge, shared: &Shared) {
    let mut known = Vec::new();
    while !shared.poller.is_stopped() {
        let mut failures = forge.examine(shared.policy.method);
        failures.retain(|finding| !finding.ok);
        (0..known.len()).for_each(|index| shared.problems.clear(Source::SetUp(index)));
        for (index, Finding { name, message, .. }) in failures.iter().enumerate() {
            shared.problems.note(Source::SetUp(index), &PortError::new(message.clone()));
            if !known.contains(message) {
                log::warn("doctor", json!({ "name": name, "message": message }));
            }
        }
        known = failures.into_iter().map(|finding| finding.message).collect();
        if known.is_empty() {
            return;
        }
        shared.poller.sleep(LOOK_EVERY);
    }
}
