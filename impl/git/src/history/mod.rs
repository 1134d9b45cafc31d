//! Reads and writes commits. It never reads or moves a ref.

mod arrange;
mod chronology;
mod commit;
mod diff;
mod distance;
mod dropped;
mod error;
mod footprints;
mod foreign;
mod graph;
mod landed;
mod likeness;
mod line_counts;
mod loose;
mod merge;
mod messages;
mod objects;
mod outline;
mod pack;
mod parcel;
mod remainder;
mod replay;
mod resets;
mod restack;
mod reverts;
mod rewritten;
mod settings;
mod signing;
mod squashed;
mod stage;
mod superseded;
mod taking_in;
mod tree;
mod trespass;
mod trunks;
mod twins;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;

use git2::{Odb, Repository};

use crate::refs::Location;
use crate::{CommitId, Reflog, ToOid, commit_id};
pub use arrange::Branch;
pub use distance::Distance;
use error::Result;
pub use error::{HistoryError, Limit};
use footprints::Footprints;
use foreign::Causes;
pub use foreign::Foreign;
pub use likeness::Likeness;
use objects::{Objects, Remembered};
pub use outline::Summary;
pub(crate) use parcel::{Parcel, Storing};
pub(crate) use resets::Loss;
use settings::Settings;
pub use stackwright_node::{Cause, ConflictKind, Dropped, Reason};

/// One repository's commits. Every call blocks.
pub struct History {
    repository: Repository,
    /// Where durable packs go. A simulation has none, and writes through `repository`.
    location: Option<Location>,
    settings: Settings,
    remembered: Remembered,
    footprints: Footprints,
    /// The tips that were last rebased, and what was found of their commits. Naming those that were
    /// dropped would otherwise search the trunk again.
    last_rebase: Cell<(Vec<CommitId>, Causes)>,
}

/// What a stack goes on, with the evidence of which other commits are or were the trunk's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trunk {
    /// The commit to build on: the local branch's tip, or a remote's.
    pub tip: CommitId,
    /// The local trunk branch's reflog. Its first tip is where that branch is now.
    pub reflog: Reflog,
    /// Every tip that the trunk has or had on a remote, newest first. The first is where it is now.
    pub published: Vec<CommitId>,
}

fn tips_of(trunk: &Trunk, layers: &[Layer]) -> Vec<CommitId> {
    [trunk.tip].into_iter().chain(layers.iter().map(|layer| layer.tip)).collect()
}

impl Trunk {
    /// A trunk of which nothing else is known.
    pub fn at(tip: CommitId) -> Self {
        Self { tip, reflog: Reflog::default(), published: Vec::new() }
    }
}

/// One branch of a stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    /// Where the branch points.
    pub tip: CommitId,
    /// Where it has been.
    pub reflog: Reflog,
}

/// How a change joins its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Its commits are replayed one by one.
    Rebase,
    /// A two-parent commit joins it, even where a fast-forward would do.
    Merge,
    /// One new commit holds all of it.
    Squash,
}

/// One change of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member<'a> {
    /// The change's last commit.
    pub head: CommitId,
    /// Its branch, for merge and squash messages.
    pub name: &'a str,
    /// What these reach is not its own work.
    pub starts: &'a [CommitId],
    /// The indices of the earlier members that it cannot land without.
    pub needs: &'a [usize],
}

/// Why a layer or member needs a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// Its position among the layers or members.
    pub index: usize,
    /// The commit that does not apply.
    pub commit: CommitId,
    /// The contested paths, sorted. Bytes that are not UTF-8 are replaced.
    pub files: Vec<String>,
    /// What the layer was being put on. It is stored, though no ref may reach it.
    pub onto: CommitId,
    /// The layer's own commits start after this one, as in `git rebase --onto ONTO UPSTREAM`.
    pub upstream: Option<CommitId>,
    /// What went wrong.
    pub kind: ConflictKind,
}

/// The layers' new tips, bottom first, or why there are none.
type Rebased = Result<Vec<CommitId>, Conflict>;

impl History {
    /// Opens the repository that holds `path`: a git directory, or anywhere in a work tree.
    pub fn open(path: &Path) -> Result<Self> {
        Self::at(&Location::discover(path)?)
    }

    /// Opens a repository under its work tree's configuration. New objects are synced to disk
    /// before the call that made them returns.
    pub fn at(location: &Location) -> Result<Self> {
        let objects = location.common_dir().join("objects");
        let settings = Settings::of_user(location)?;
        // Both switches hold for the whole process. git too leaves hashing what it reads to `fsck`,
        // and relies on zlib's checksum. Each call has its own cache, far smaller than libgit2's.
        git2::opts::strict_hash_verification(false);
        git2::opts::enable_caching(false);
        // libgit2 never looks for packs again if their folder was missing at first.
        let _present_or_read_only = settings.sharing.create_dir_all(objects.join("pack"));
        // libgit2 refuses to open a reftable repository, but reads its objects well.
        let odb = Odb::new()?;
        odb.add_disk_alternate(
            objects
                .to_str()
                .ok_or_else(|| HistoryError::PathNotUtf8(location.common_dir().into()))?,
        )?;
        Ok(Self {
            repository: Repository::from_odb(odb)?,
            location: Some(location.clone()),
            settings,
            remembered: Remembered::default(),
            footprints: Footprints::default(),
            last_rebase: Cell::default(),
        })
    }

    /// Works in `repository`, on disk or in memory, with a fixed committer and no configuration.
    /// It never syncs, reads the clock, or starts a thread or process.
    pub fn for_simulation(repository: Repository) -> Result<Self> {
        Ok(Self {
            repository,
            location: None,
            settings: Settings::fixed(),
            remembered: Remembered::default(),
            footprints: Footprints::default(),
            last_rebase: Cell::default(),
        })
    }

    /// The libgit2 handle. After [`History::open`] it can only read objects.
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The user as `Name <address>`, unless git knows nobody.
    pub fn committer(&self) -> Option<&[u8]> {
        self.settings.known_committer()
    }

    /// Puts each layer on the one below, and the first on `trunk`. Returns the new tips, bottom
    /// first. `seconds` is the committer time.
    ///
    /// A layer's own commits are those that neither trunk nor a lower layer reaches, less the
    /// [foreign](History::foreign) ones. One that already sits on the right parent keeps its id.
    /// One that becomes empty is dropped, and one that began empty is kept.
    pub fn restack(
        &self,
        trunk: &Trunk,
        layers: &[Layer],
        seconds: i64,
    ) -> Result<Result<Vec<CommitId>, Conflict>> {
        let (outcome, parcel) = self.rebase(trunk, layers, seconds)?;
        parcel.iter().try_for_each(Parcel::store).map(|()| outcome)
    }

    /// The same, with the new commits yet to be stored.
    pub(crate) fn rebase(
        &self,
        trunk: &Trunk,
        layers: &[Layer],
        seconds: i64,
    ) -> Result<(Rebased, Option<Parcel>)> {
        let mut objects = Objects::new(self)?;
        let (outcome, causes) = restack::restack(&mut objects, trunk, layers, seconds, None)?;
        self.last_rebase.set((tips_of(trunk, layers), causes));
        let parcel = match &outcome {
            Ok(tips) => objects.hand_over(tips.iter().map(|tip| tip.oid()))?,
            Err(conflict) => objects.hand_over([conflict.onto.oid()])?,
        };
        Ok((outcome, parcel))
    }

    /// What [`History::restack`] would give, without signing the new commits or storing the tips.
    pub fn preview(
        &self,
        trunk: &Trunk,
        layers: &[Layer],
        seconds: i64,
    ) -> Result<Result<Vec<CommitId>, Conflict>> {
        let mut objects = Objects::new(self)?;
        objects.signer = None;
        Ok(restack::restack(&mut objects, trunk, layers, seconds, Some(&self.footprints))?.0)
    }

    /// Every commit in a layer, not reached by the trunk or a lower layer, that is not that layer's
    /// own pending work: bottom layer first, and parents first. [`History::restack`] leaves these
    /// out of each layer that it moves, and stops at an unclear one.
    pub fn foreign(&self, trunk: &Trunk, layers: &[Layer]) -> Result<Vec<Foreign>> {
        let objects = &mut Objects::frequent(self)?;
        let (stack, _) = restack::Stack::read(objects, trunk.tip.oid(), layers)?;
        foreign::list(objects, trunk, &stack, &self.footprints)
    }

    /// The commits that the layers have no copy of once they are at `new_tips`, bottom layer first.
    /// With no tips, those of a [preview](History::preview), and none if that conflicts.
    pub fn dropped(
        &self,
        trunk: &Trunk,
        layers: &[Layer],
        new_tips: Option<&[CommitId]>,
    ) -> Result<Vec<Dropped>> {
        let objects = &mut Objects::new(self)?;
        objects.signer = None;
        let (rebased, causes) = self.last_rebase.take();
        let (new_tips, causes) = match new_tips {
            Some(tips) => (tips.to_vec(), (rebased == tips_of(trunk, layers)).then_some(causes)),
            None => {
                let (outcome, causes) = restack::restack(objects, trunk, layers, 0, None)?;
                (outcome.unwrap_or_default(), Some(causes))
            }
        };
        dropped::list(objects, trunk, layers, &new_tips, causes)
    }

    /// Each commit that a restack onto `trunk` rewrote, with its copy, oldest first. The tips are
    /// the layers', bottom first. A commit that was dropped or kept its id is left out.
    pub fn rewritten(
        &self,
        trunk: CommitId,
        old_tips: &[CommitId],
        new_tips: &[CommitId],
    ) -> Result<Vec<(CommitId, CommitId)>> {
        rewritten::pairs(&mut Objects::new(self)?, trunk.oid(), old_tips, new_tips)
    }

    /// The first line of a commit's message.
    pub fn subject(&self, commit: CommitId) -> Result<String> {
        foreign::subject(&mut Objects::new(self)?, commit.oid())
    }

    /// The commits that some of `tips` reach and none of `hidden` does.
    pub fn outline(
        &self,
        hidden: &[CommitId],
        tips: &[CommitId],
    ) -> Result<HashMap<CommitId, Summary>> {
        outline::outline(&mut Objects::new(self)?, hidden, tips)
    }

    /// The commits on the first-parent lines of `tips` that none of `hidden` reaches, newest first.
    pub fn lines(&self, hidden: &[CommitId], tips: &[CommitId]) -> Result<Vec<CommitId>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let mut walk = self.repository().revwalk()?;
        walk.simplify_first_parent()?;
        tips.iter().try_for_each(|tip| walk.push(tip.oid()))?;
        hidden.iter().try_for_each(|tip| walk.hide(tip.oid()))?;
        walk.map(|id| Ok(commit_id(id?))).collect()
    }

    /// Builds one commit per prefix of a batch: entry `i` is `base` plus members `0..=i`. A member
    /// that adds nothing repeats the entry before it. One that clashes only with earlier members,
    /// or needs one that does, is left out and has `None`. Unless commits are signed, the same
    /// arguments give the same ids.
    pub fn stage(
        &self,
        base: CommitId,
        members: &[Member<'_>],
        method: Method,
        seconds: i64,
    ) -> Result<Result<Vec<Option<CommitId>>, Conflict>> {
        let mut objects = Objects::frequent(self)?;
        let outcome = stage::stage(&mut objects, base.oid(), members, method, seconds)?;
        objects.persist(outcome.iter().flatten().flatten().map(|tip| tip.oid()))?;
        Ok(outcome)
    }

    /// Whether `tip` is `commit` or descends from it. False if `commit` is not stored here.
    pub fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool> {
        let mut objects = Objects::frequent(self)?;
        Ok(objects.exists(commit.oid()) && graph::reaches(&mut objects, tip.oid(), commit.oid())?)
    }

    /// Writes an unsigned commit with no files, a fixed identity and `text` as message.
    pub fn write_marker(
        &self,
        text: &str,
        parent: Option<CommitId>,
        seconds: i64,
    ) -> Result<CommitId> {
        let mut objects = Objects::for_marker(self)?;
        let id = commit::write_marker(&mut objects, text, parent.map(|id| id.oid()), seconds)?;
        objects.persist([id])?;
        Ok(commit_id(id))
    }

    /// Markers with no parent, which are yet to be stored.
    pub(crate) fn markers(
        &self,
        texts: impl Iterator<Item = String>,
        seconds: i64,
    ) -> Result<(Vec<CommitId>, Option<Parcel>)> {
        let mut objects = Objects::for_marker(self)?;
        let ids = texts
            .map(|text| commit::write_marker(&mut objects, &text, None, seconds))
            .collect::<Result<Vec<_>>>()?;
        Ok((ids.iter().copied().map(commit_id).collect(), objects.hand_over(ids)?))
    }

    /// The text given to [`History::write_marker`].
    pub fn read_marker(&self, id: CommitId) -> Result<String> {
        commit::read_marker(&mut Objects::new(self)?, id.oid())
    }
}
