//! Opens a store for a repository, unless it is lost or belongs to another.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::guard::Guard;
use super::marker::Marker;
use super::repository::sync_folder;
use super::{Identity, Mark, Owner, Repository, random_id};
use crate::address::Address;
use crate::error::Result;
use crate::migrate::{FIRST_WITH_IDENTITY, migrate, version};
use crate::sql::sqlite_files::{Snapshot, describe, files};
use crate::sql::{Access, Connection, Postgres, Sqlite, Transaction};
use crate::{Loss, Obstacle, SqlStore, StoreError};

/// A file up to this size is checked whole on opening, which takes a few milliseconds. In a larger
/// one, damage is found when it is read.
const CHECKED_WHOLE: u64 = 1 << 20;

/// One repository's attempt to open one store.
pub(super) struct Opening<'a> {
    pub(super) repository: &'a Repository<'a>,
    pub(super) address: Address,
    pub(super) name: String,
    pub(super) marker: Marker,
    /// Read before the store is, so that another process's progress cannot look like a loss.
    pub(super) mark: Option<Mark>,
}

/// What a database holds.
pub(super) enum Contents {
    Nothing,
    /// A store that no repository has opened since stores have had ids.
    Unclaimed,
    Claimed(Identity),
}

/// A path with no links in as much of it as exists.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => path.to_owned(),
    })
}

impl Contents {
    pub(super) fn of(connection: &mut dyn Connection) -> Result<Self> {
        let mut sql = Transaction::begin(connection, Access::Read)?;
        Ok(match version(&mut sql)? {
            0 => Self::Nothing,
            1..FIRST_WITH_IDENTITY => Self::Unclaimed,
            _ => Identity::read(sql.connection())?.map_or(Self::Unclaimed, Self::Claimed),
        })
    }
}

impl<'a> Opening<'a> {
    pub(super) fn new(repository: &'a Repository<'a>, url: Option<&str>) -> Result<Self> {
        let own = || Ok(Address::File(SqlStore::default_path(repository.common_dir)));
        let (address, name, marker) = match url.map_or_else(own, Address::parse)? {
            Address::File(path) => {
                let path =
                    std::path::absolute(&path).map_err(|it| StoreError::of_file(&path, &it))?;
                // The place stays the same when the repository moves, or a link loses its target.
                let place = match (url, path.parent(), path.file_name()) {
                    (Some(_), Some(folder), Some(name)) => resolve(folder).join(name),
                    _ => path.clone(),
                };
                let place = place.strip_prefix(repository.common_dir).unwrap_or(&place);
                let marker = Marker::of(repository.common_dir, place.as_os_str().as_bytes());
                let path = resolve(&path);
                (Address::File(path.clone()), describe(&path), marker)
            }
            Address::Server(server) => {
                let name = server.describe();
                let marker = Marker::of(repository.common_dir, server.place().as_bytes());
                (Address::Server(server), name, marker)
            }
        };

        Ok(Self { repository, address, name, mark: marker.read()?, marker })
    }

    fn lost(&self, loss: Loss) -> StoreError {
        StoreError::Lost { store: self.name.clone(), loss }
    }

    /// Connects, and creates no file unless `create` is on and none has been lost.
    pub(super) fn connect(&self, create: bool) -> Result<Option<Box<dyn Connection>>> {
        let connection = self.open(create);
        self.repository.mend_own_files(self.marker.path());
        if let Address::File(path) = &self.address
            && path.starts_with(self.repository.common_dir)
        {
            files(path).iter().for_each(|file| self.repository.mend(file));
        }
        connection
    }

    fn open(&self, create: bool) -> Result<Option<Box<dyn Connection>>> {
        let path = match &self.address {
            Address::Server(server) => return Ok(Some(Box::new(Postgres::another(server)))),
            Address::File(path) => path,
        };
        let found = Snapshot::take(path)?;
        match found.absence() {
            Some(loss) if self.mark.is_some() || found.log_size() > 0 => {
                return Err(self.lost(loss));
            }
            Some(_) if !create => return Ok(None),
            Some(_) => self.create_file(path)?,
            None if found.ends_within_a_page() => {
                let why = "it was cut short, or is not a database";
                return Err(self.lost(Loss::Damaged(why.to_owned())));
            }

            None => {}
        }
        let connection = Sqlite::open(path)?;
        if found.size() + found.log_size() <= CHECKED_WHOLE {
            connection.verify()?;
        }
        Ok(Some(Box::new(connection)))
    }

    /// SQLite gives the files beside this one its mode.
    fn create_file(&self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let new_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
        (self.repository.create_dir_all)(folder).map_err(|it| StoreError::of_file(folder, &it))?;
        match File::create_new(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(StoreError::of_file(path, &error));
            }
            created => drop(created),
        }
        self.repository.mend(path);
        // SQLite syncs the file's own folder, and those in the git directory are synced with the id.
        let outside = |folder: &&Path| !folder.starts_with(self.repository.common_dir);
        folder.ancestors().skip(1).take(new_folders).filter(outside).try_for_each(sync_folder)
    }

    /// What has happened to the store since the repository last used it.
    pub(super) fn loss(&self, contents: &Contents) -> Option<Loss> {
        let mark = self.mark.as_ref()?;
        match contents {
            Contents::Nothing => Some(Loss::Empty),
            Contents::Unclaimed => Some(Loss::Older("it is from before it had an id".to_owned())),
            Contents::Claimed(found) => mark.loss(&found.mark),
        }
    }

    pub(super) fn is_inside(&self) -> bool {
        matches!(&self.address, Address::File(path) if self.repository.holds(path))
    }

    /// The owner that the store must record from now on, unless it is another repository's.
    pub(super) fn rightful_owner(&self, found: &Identity) -> Result<Owner> {
        let theirs = &found.owner;
        let ours = self.repository.as_owner(self.repository.id()?.unwrap_or_default());
        let is_known = self.mark.as_ref().is_some_and(|mark| mark.store == found.mark.store);
        let is_ours = if theirs.forge.is_empty() {
            // A copy of a repository has its id, and may have a copy of its store.
            let is_copy = !self.is_inside() && self.repository.is_apart_from(theirs);
            // Or the store is all that was restored.
            let is_back_home = self.is_inside() && ours.path == theirs.path;
            ours.id == theirs.id && !is_copy || is_back_home
        } else if ours.forge.is_empty() {
            // A command in a mirror has no configuration to name the forge.
            if is_known || ours.id == theirs.id {
                return Ok(theirs.clone());
            }
            false
        } else if ours.forge.eq_ignore_ascii_case(&theirs.forge) {
            return Ok(theirs.clone());
        } else {
            false
        };
        if is_ours {
            return Ok(ours);
        }
        let (theirs, ours) = (theirs.describe(), ours.describe());
        Err(StoreError::OtherRepository { store: self.name.clone(), theirs, ours })
    }

    /// Records the owner and then the marker. `choose` gives the store's id and its owner, from
    /// what the store holds once nobody else can write.
    pub(super) fn claim(
        &self,
        connection: &mut dyn Connection,
        choose: impl FnOnce(Option<Identity>, Owner) -> Result<(String, Owner)>,
    ) -> Result<Identity> {
        let ours = self.repository.as_owner(self.repository.lasting_id()?);
        let mut sql = Transaction::begin(connection, Access::Exclusive)?;
        let (store, owner) = choose(Identity::read(sql.connection())?, ours)?;
        let identity = Identity::write(sql.connection(), &store, &owner)?;
        sql.commit()?;
        self.marker.write(self.repository, &identity.mark)?;
        Ok(identity)
    }

    pub(super) fn finish(self, connection: Box<dyn Connection>, identity: Identity) -> SqlStore {
        SqlStore::over(Guard::new(connection, self.name, self.marker, identity))
    }
}

impl SqlStore {
    /// Fails as [`open_for`](Self::open_for) would, but creates, migrates and claims nothing. Gives the
    /// store's name for people, and its file if it is one.
    pub fn examine(
        repository: &Repository<'_>,
        url: Option<&str>,
    ) -> Result<(String, Option<PathBuf>), StoreError> {
        let opening = Opening::new(repository, url)?;
        if let Some(mut connection) = opening.open(false)? {
            let contents = Contents::of(&mut *connection)?;
            if let Some(loss) = opening.loss(&contents) {
                return Err(opening.lost(loss));
            }
            if let Contents::Claimed(found) = contents {
                opening.rightful_owner(&found)?;
            }
        }
        let file = match opening.address {
            Address::File(path) => Some(path),
            Address::Server(_) => None,
        };
        Ok((opening.name, file))
    }
    /// Opens the store at `url`, or else the repository's own file. `None` if there has never been
    /// one and `create` is off.
    ///
    /// A store that is lost, or another repository's, is refused and left as it is. Each later
    /// call checks that it is still the same store.
    pub fn open_for(
        repository: &Repository<'_>,
        url: Option<&str>,
        create: bool,
    ) -> Result<Option<Self>, StoreError> {
        let opening = Opening::new(repository, url)?;
        let Some(mut connection) = opening.connect(create)? else { return Ok(None) };
        let contents = Contents::of(&mut *connection)?;
        if let Some(loss) = opening.loss(&contents) {
            return Err(opening.lost(loss));
        }
        let known = match contents {
            Contents::Nothing if !create => return Ok(None),
            Contents::Nothing | Contents::Unclaimed => None,
            Contents::Claimed(found) => Some((opening.rightful_owner(&found)?, found)),
        };
        migrate(&mut *connection)?;
        let known = match known {
            Some((owner, found)) if owner == found.owner && opening.mark.is_some() => {
                return Ok(Some(opening.finish(connection, found)));
            }
            known => known,
        };
        let claimed = opening.claim(&mut *connection, |found, ours| match (found, &known) {
            (None, _) => Ok((random_id()?, ours)),
            (Some(found), Some((owner, judged))) if found.owner == judged.owner => {
                Ok((found.mark.store, if owner.id.is_empty() { ours } else { owner.clone() }))
            }
            (Some(found), _) => Ok((found.mark.store.clone(), opening.rightful_owner(&found)?)),
        });
        let identity = match (claimed, known) {
            // Whoever may only read can do so, and leaves the records to the next who may write.
            (
                Err(StoreError::Refused(Obstacle::ReadOnly | Obstacle::Permission, _)),
                Some((_, found)),
            ) => found,
            (claimed, _) => claimed?,
        };
        Ok(Some(opening.finish(connection, identity)))
    }
}
