//! Keeps the first trial that violates each property, as it was when the harm was seen.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::files::{self, Treatment};
use crate::git::Git;
use crate::remote::ORIGIN;
use crate::run::lock;
use crate::sandbox::Sandbox;
use crate::{Case, Error, Finding, Property};

pub(crate) struct Keeper {
    folder: Option<PathBuf>,
    /// Each with its trial's number. Trials end in any order, so an earlier one may yet replace it.
    kept: Mutex<BTreeMap<Property, (usize, Case, TempDir)>>,
}

impl Keeper {
    /// Tries the folder at once, so that a long probe does not end with nowhere to write.
    pub(crate) fn new(folder: Option<&Path>) -> Result<Self, Error> {
        if let Some(folder) = folder {
            files::make_directory(folder)?;
            TempDir::new_in(folder).map_err(Error::at(folder))?;
        }
        Ok(Self { folder: folder.map(Path::to_owned), kept: Mutex::default() })
    }

    pub(crate) fn offer(&self, number: usize, case: &Case, sandbox: &Sandbox) -> Result<(), Error> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let mut kept = lock(&self.kept);
        if kept.get(&case.property).is_some_and(|(earlier, ..)| *earlier < number) {
            return Ok(());
        }
        let copy = TempDir::new_in(folder).map_err(Error::at(folder))?;
        files::copy(sandbox.directory(), copy.path(), &|_| Treatment::Copy)?;
        if sandbox.is_remote() {
            let (repository, origin) = (copy.path().join("repo"), format!("../{ORIGIN}"));
            // The command may have left the settings locked, and the rest is worth keeping still.
            Git::in_copy(&repository).feed(&["config", "remote.origin.url", &origin], "")?;
        }
        kept.insert(case.property, (number, case.clone(), copy));
        Ok(())
    }

    /// Gives each kept trial its name, and tells its finding. Nothing that is there is replaced.
    pub(crate) fn finish(self, findings: &mut [Finding]) -> Result<(), Error> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for (_, case, copy) in std::mem::take(&mut *lock(&self.kept)).into_values() {
            let Some(finding) = findings.iter_mut().find(|it| it.case == case) else { continue };
            let (name, mut number) = (case.file_name(), 1);
            let mut path = folder.join(&name);
            while path.symlink_metadata().is_ok() {
                number += 1;
                path = folder.join(format!("{name}.{number}"));
            }
            fs::rename(copy.keep(), &path).map_err(Error::at(&path))?;
            finding.kept = Some(path);
        }
        Ok(())
    }
}
