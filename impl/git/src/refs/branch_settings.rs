//! A deleted branch loses its settings, as with `git branch --delete`, or the next of its name
//! would inherit them.

use std::fs;
use std::path::{Path, PathBuf};

use super::disk::AtPath;
use super::intent::Change;
use super::owner::Owner;
use super::staging::Staging;
use super::{Config, Location, RefError, name};

const CONFIG: &str = "config";

/// git locks and replaces the file that a link leads to.
pub(super) fn file(common_dir: &Path) -> PathBuf {
    let path = common_dir.join(CONFIG);
    path.canonicalize().unwrap_or(path)
}

/// git edits a staged copy, so that the only lock which a kill can leave is provably ours.
pub(super) fn remove<'c>(
    location: &Location,
    owner: &mut Owner,
    staging: &Staging,
    changes: impl Iterator<Item = &'c Change>,
) -> Result<(), RefError> {
    let deleted = changes.filter(|it| it.new.is_none() && name::is_branch(&it.name));
    let mut sections =
        Vec::from_iter(deleted.map(|it| format!("branch.{}", name::short(&it.name))));
    if sections.is_empty() {
        return Ok(());
    }
    let path = file(location.common_dir());
    let config = Config::of_file(&path)?;
    let found = Vec::from_iter(config.keys().filter_map(|key| Some(key.rsplit_once('.')?.0)));
    sections.retain(|it| found.contains(&it.as_str()));
    if sections.is_empty() {
        return Ok(());
    }
    owner.lock(&path)?;
    let staged = staging.path(CONFIG);
    staging.disk.with_folders(&staged, || fs::copy(&path, &staged)).at(&path)?;
    for section in sections {
        let mut command = location.git(&["config", "--file"]);
        // It fails for a section that only an included file has.
        staging.run(command.arg(&staged).args(["--remove-section", &section]), b"")?;
    }
    fs::File::open(&staged).and_then(|file| staging.disk.sync(&file)).at(&staged)?;
    staging.disk.replace(&staged, &path)
}
