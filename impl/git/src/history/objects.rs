//! One call's view of the object database: new objects stay in memory until a result needs them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use git2::{ErrorCode, ObjectType, Odb, Oid};

use super::commit::Commit;
use super::error::{HistoryError, Result};
use super::loose::Flush;
use super::parcel::Parcel;
use super::settings::{self, Settings};
use super::signing::Signer;
use super::{History, loose, tree};
use crate::refs::Location;

/// How many bytes are cached, and how many may wait to be stored.
const MEMORY_BUDGET: usize = 32 << 20;

/// An object's kind and content.
pub(super) type Object = (ObjectType, Arc<[u8]>);

/// How many commits are remembered from one call to the next, at about 150 bytes each.
const REMEMBERED_COMMITS: usize = 100_000;

/// Stored commits that earlier calls have read. An id names the same content for ever.
#[derive(Default)]
pub(super) struct Remembered(RefCell<HashMap<Oid, Commit>>);

impl Remembered {
    fn get_or(&self, id: Oid, read: impl FnOnce() -> Result<Commit>) -> Result<Commit> {
        if let Some(commit) = self.0.borrow().get(&id) {
            return Ok(commit.clone());
        }
        let (commit, mut commits) = (read()?, self.0.borrow_mut());
        if commits.len() == REMEMBERED_COMMITS {
            commits.clear();
        }
        commits.insert(id, commit.clone());
        Ok(commit)
    }
}

pub(super) struct Objects<'a> {
    history: &'a History,
    odb: Odb<'a>,
    /// Signs new commits.
    pub(super) signer: Option<&'a Signer>,
    /// The tree that a commit is to give on another tree, where a person has said.
    pub(super) resolutions: HashMap<(Oid, Oid), Oid>,
    /// The sum of the hashes of each file's lines, where it has been needed.
    pub(super) line_sums: HashMap<Oid, i64>,
    /// Commits whose parents a shallow clone left out.
    shallow: HashSet<Oid>,
    commits: HashMap<Oid, Rc<Commit>>,
    cached: HashMap<Oid, Object>,
    cached_bytes: usize,
    sizes: HashMap<Oid, Option<i64>>,
    unsaved: HashMap<Oid, Object>,
    bytes_since_save: usize,
    /// Up to this many objects are stored loose, and more as a pack.
    loose_limit: usize,
    flush: Flush,
    remembered: Option<&'a Remembered>,
}

impl<'a> Objects<'a> {
    pub(super) fn new(history: &'a History) -> Result<Self> {
        Ok(Self {
            history,
            odb: history.repository.odb()?,
            signer: history.settings.signer.as_ref(),
            resolutions: HashMap::default(),
            line_sums: HashMap::default(),
            shallow: shallow_commits(history)?,
            commits: HashMap::default(),
            cached: HashMap::default(),
            cached_bytes: 0,
            sizes: HashMap::default(),
            unsaved: HashMap::default(),
            bytes_since_save: 0,
            loose_limit: loose::FEW,
            flush: Flush::EachFolder,
            // A command walks the same commits in several calls. A simulation must see at once
            // that one has been collected.
            remembered: history.location.as_ref().map(|_| &history.remembered),
        })
    }

    /// For a call that is made again and again, whose packs would pile up, and which walks the
    /// commits that the last one did.
    pub(super) fn frequent(history: &'a History) -> Result<Self> {
        let remembered = Some(&history.remembered);
        Ok(Self { loose_limit: loose::LIMIT, flush: Flush::Now, remembered, ..Self::new(history)? })
    }

    /// For a marker, which means nothing until a ref holds it.
    pub(super) fn for_marker(history: &'a History) -> Result<Self> {
        Ok(Self { flush: Flush::WithItsRef, ..Self::frequent(history)? })
    }

    pub(super) fn settings(&self) -> &'a Settings {
        &self.history.settings
    }

    /// Where programs run. A simulation has no such place.
    pub(super) fn location(&self) -> Option<&'a Location> {
        self.history.location.as_ref()
    }

    pub(super) fn exists(&self, id: Oid) -> bool {
        self.odb.exists(id)
    }

    /// An object's size, if it is in the database.
    pub(super) fn stored_size(&mut self, id: Oid) -> Option<i64> {
        *self.sizes.entry(id).or_insert_with(|| self.odb.read_header(id).ok()?.0.try_into().ok())
    }

    pub(super) fn is_shallow(&self, commit: Oid) -> bool {
        self.shallow.contains(&commit)
    }

    pub(super) fn commit(&mut self, id: Oid) -> Result<Rc<Commit>> {
        if let Some(commit) = self.commits.get(&id) {
            return Ok(commit.clone());
        }
        let commit = Rc::new(match self.remembered.filter(|_| !self.unsaved.contains_key(&id)) {
            Some(remembered) => remembered.get_or(id, || self.parse(id))?,
            None => self.parse(id)?,
        });
        self.commits.insert(id, commit.clone());
        Ok(commit)
    }

    fn parse(&mut self, id: Oid) -> Result<Commit> {
        Commit::parse(id, &self.read(id, ObjectType::Commit)?)
    }

    pub(super) fn read(&mut self, id: Oid, expected: ObjectType) -> Result<Arc<[u8]>> {
        let (kind, data) = match self.unsaved.get(&id).or_else(|| self.cached.get(&id)) {
            Some(object) => object.clone(),
            None => self.load(id)?,
        };
        if kind == expected {
            Ok(data)
        } else {
            Err(HistoryError::Malformed { id, expected: expected.str() })
        }
    }

    fn load(&mut self, id: Oid) -> Result<Object> {
        let object: Object =
            self.fetching(id, |odb| odb.read(id).map(|found| (found.kind(), found.data().into())))?;
        if self.cached_bytes > MEMORY_BUDGET {
            self.cached.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += object.1.len();
        self.cached.insert(id, object.clone());
        Ok(object)
    }

    /// Runs `look_up`, after having git fetch the object if a partial clone left it out.
    fn fetching<T>(
        &self,
        id: Oid,
        look_up: impl Fn(&Odb<'a>) -> Result<T, git2::Error>,
    ) -> Result<T> {
        match look_up(&self.odb) {
            Err(error) if error.code() == ErrorCode::NotFound => {}
            found => return Ok(found?),
        }
        let Some(location) =
            self.history.location.as_ref().filter(|_| self.settings().partial_clone)
        else {
            return Err(HistoryError::Missing(id));
        };
        let fetch = settings::git(location, &["cat-file", "-t", &id.to_string()])?;
        if !fetch.status.success() {
            return Err(HistoryError::NotFetched { id, reason: settings::complaint(&fetch) });
        }
        Ok(look_up(&self.odb)?)
    }

    pub(super) fn write(&mut self, kind: ObjectType, data: &[u8]) -> Result<Oid> {
        let id = Oid::hash_object(kind, data)?;
        self.bytes_since_save += data.len();
        self.unsaved.insert(id, (kind, data.into()));
        Ok(id)
    }

    /// Stores what `tips` need if much is waiting, so that a long job runs in bounded memory.
    pub(super) fn relieve(&mut self, tips: impl IntoIterator<Item = Oid>) -> Result<()> {
        if self.bytes_since_save > MEMORY_BUDGET { self.persist(tips) } else { Ok(()) }
    }

    /// Stores the new objects that `tips` reach. Those of trial merges are left behind.
    ///
    /// An object is stored even if the database has it: that copy may be unsynced, or unreachable
    /// and about to be pruned.
    pub(super) fn persist(&mut self, tips: impl IntoIterator<Item = Oid>) -> Result<()> {
        self.hand_over(tips)?.map_or(Ok(()), |parcel| parcel.store())
    }

    /// What [`persist`](Self::persist) has to put on disk. A simulation's objects are stored at once.
    pub(super) fn hand_over(
        &mut self,
        tips: impl IntoIterator<Item = Oid>,
    ) -> Result<Option<Parcel>> {
        let mut wanted: Vec<Oid> = tips.into_iter().collect();
        let mut reached = Vec::new();
        while let Some(id) = wanted.pop() {
            let Some((kind, data)) = self.unsaved.remove(&id) else { continue };
            if kind == ObjectType::Commit {
                let commit = Commit::parse(id, &data)?;
                wanted.extend(&commit.parents);
                wanted.push(commit.tree);
            } else if kind == ObjectType::Tree {
                for row in tree::rows(id, &data)? {
                    wanted.push(row.entry()?.id);
                }
            }
            reached.push((id, (kind, data)));
        }
        self.bytes_since_save = 0;
        let Some(location) = &self.history.location else {
            for (_, (kind, data)) in &reached {
                self.odb.write(*kind, data)?;
            }
            return Ok(None);
        };
        Ok((!reached.is_empty()).then(|| Parcel {
            folder: location.common_dir().join("objects"),
            loose: (reached.len() <= self.loose_limit).then_some(self.flush),
            objects: reached,
            sharing: self.settings().sharing,
        }))
    }
}

/// Read for each call, because a fetch can deepen the clone at any time.
fn shallow_commits(history: &History) -> Result<HashSet<Oid>> {
    let Some(location) = &history.location else { return Ok(HashSet::default()) };
    let list = settings::read_if_present(&location.common_dir().join("shallow"))?;
    String::from_utf8_lossy(&list).split_whitespace().map(|id| Ok(id.parse()?)).collect()
}
