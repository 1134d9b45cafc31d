//! Accepts a store as it now is, after a loss.

use std::fs;
use std::path::{Path, PathBuf};

use stackwright_node::JobId;

use super::marker::Marker;
use super::opening::{Contents, Opening};
use super::repository::sync_folder;
use super::{Repository, random_id};
use crate::address::Address;
use crate::error::Result;
use crate::migrate::migrate;
use crate::sql::sqlite_files::files;
use crate::sql::{Connection, Sqlite};
use crate::{Loss, SqlStore, StoreError};

/// A store that its repository has accepted.
#[derive(Debug)]
pub struct Adoption {
    /// The store.
    pub store: SqlStore,
    /// The store, in words.
    pub name: String,
    /// What had become of it, if anything had.
    pub loss: Option<Loss>,
    /// Where the remains of a SQLite store now are.
    pub set_aside: Vec<PathBuf>,
    /// The highest number of a job in any other store that the repository has used.
    pub last_job_elsewhere: JobId,
}

/// Renames a store's files to names that are free, and that SQLite still takes as one store.
fn set_aside(path: &Path) -> Result<Vec<PathBuf>> {
    let mut number = 1;
    let aside = loop {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".damaged-{number}"));
        let aside = files(Path::new(&name));
        if aside.iter().all(|file| file.symlink_metadata().is_err()) {
            break aside;
        }
        number += 1;
    };
    let mut moved = Vec::new();
    for (from, to) in files(path).into_iter().zip(aside).filter(|(from, _)| from.exists()) {
        fs::rename(&from, &to).map_err(|error| StoreError::of_file(&from, &error))?;
        moved.push(to);
    }
    if !moved.is_empty() {
        path.parent().map_or(Ok(()), sync_folder)?;
    }
    Ok(moved)
}

fn examine(opening: &Opening<'_>) -> Result<(Box<dyn Connection>, Contents)> {
    let mut connection = opening.connect(true)?.expect("a missing store is created");
    if let Address::File(path) = &opening.address {
        Sqlite::open(path)?.verify()?;
    }
    let contents = Contents::of(&mut *connection)?;
    Ok((connection, contents))
}

impl SqlStore {
    /// Makes the store at `url` the repository's own as it now is, or a new one if nothing of it
    /// can be used. Nothing is deleted. The store of another repository that is still there is
    /// refused.
    pub fn adopt(repository: &Repository<'_>, url: Option<&str>) -> Result<Adoption, StoreError> {
        let mut opening = Opening::new(repository, url)?;
        let former = opening.mark.clone();
        let (mut connection, loss, set_aside) = match (examine(&opening), &opening.address) {
            (Ok((connection, contents)), _) => (connection, opening.loss(&contents), Vec::new()),
            (Err(StoreError::Lost { loss, .. }), Address::File(path)) => {
                let moved = set_aside(path)?;
                opening.mark = None;
                (examine(&opening)?.0, Some(loss), moved)
            }
            (Err(error), Address::File(_) | Address::Server(_)) => return Err(error),
        };
        migrate(&mut *connection)?;
        let identity = opening.claim(&mut *connection, |found, ours| {
            let Some(found) = found else { return Ok((random_id()?, ours)) };
            let owner = match opening.rightful_owner(&found) {
                Err(StoreError::OtherRepository { .. })
                    if opening.is_inside() || !repository.is_apart_from(&found.owner) =>
                {
                    ours
                }
                owner => owner?,
            };
            // It will give out numbers a second time, so it must not pass for what it was.
            let is_older = matches!(loss, Some(Loss::Older(_)));
            Ok((if is_older { random_id()? } else { found.mark.store }, owner))
        })?;
        let is_this = |id: &String| {
            *id == identity.mark.store || former.as_ref().is_some_and(|mark| mark.store == *id)
        };
        let others = Marker::all(repository.common_dir)?.into_iter();
        let others = others.filter(|mark| !is_this(&mark.store));
        let last_job_elsewhere = JobId(others.map(|mark| mark.numbers.job).max().unwrap_or(0));
        let name = opening.name.clone();
        let store = opening.finish(connection, identity);
        Ok(Adoption { store, name, loss, set_aside, last_job_elsewhere })
    }
}
