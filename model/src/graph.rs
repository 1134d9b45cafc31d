//! Abstract commits. Like git's they are named by what they are, so the name of a commit does not
//! depend on the order in which a search came upon it, and a state needs no table of them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use serde::{Serialize, Serializer};

use crate::Branch;
use crate::content::{Change, Files, Fitness};
use crate::world::JobNumber;

/// The id of an abstract commit, or of a marker: the fresh object in a ticket or an outcome ref.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Commit(u32);

const MARKER: u32 = 1 << 31;

impl Commit {
    /// The commit that every branch descends from.
    pub const ROOT: Self = Self(0);

    pub(crate) fn marker(job: JobNumber, count: u16) -> Self {
        Self(MARKER | u32::from(job.0) << 16 | u32::from(count))
    }

    /// Whether this is a marker, which has no parents and no content.
    pub fn is_marker(self) -> bool {
        self.0 & MARKER != 0
    }

    /// The commit that serialises as this text.
    pub fn from_token(token: &str) -> Option<Self> {
        token.strip_prefix('#')?.parse().ok().map(Self)
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

impl Serialize for Commit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:?}"))
    }
}

/// Who committed. It stands for the committer's date, which makes a copy differ from its original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stamp {
    /// A person.
    User,
    /// A job, while staging.
    Stage(JobNumber),
    /// A restack, in its rewrite with this number.
    Rewrite(JobNumber, u8),
}

/// What a commit's message says it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The root.
    Root,
    /// One change.
    Change(Change),
    /// A branch, squashed, and how many commits the message lists. A person's lists none, nor does
    /// that of a lone commit.
    Squash(Branch, u16),
    /// A merge of this branch at this commit, which is the second parent.
    Merge(Branch, Commit),
}

/// Everything that makes a commit what it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The first parent. The root is its own.
    pub parent: Commit,
    /// What it is.
    pub origin: Origin,
    /// The changes that it is a copy or a squash of. A merge has none.
    pub parts: Vec<Change>,
    /// Its tree.
    pub files: Files,
    /// Who committed it.
    pub stamp: Stamp,
}

/// A commit, with what follows from its definition.
#[derive(Debug)]
pub struct Node {
    /// What it is.
    pub definition: Definition,

    /// What the checks do on it.
    pub fitness: Fitness,
}

impl Node {
    /// Its parents, first parent first.
    pub fn parents(&self) -> impl DoubleEndedIterator<Item = Commit> + use<> {
        let (first, second) = match self.definition.origin {
            Origin::Root => (None, None),
            Origin::Change(_) | Origin::Squash(..) => (Some(self.definition.parent), None),
            Origin::Merge(_, head) => (Some(self.definition.parent), Some(head)),
        };
        first.into_iter().chain(second)
    }
}

/// Every commit made so far, by any state of a search.
#[derive(Debug)]
pub struct Graph(RwLock<Table>);

#[derive(Debug)]
struct Table {
    nodes: Vec<Arc<Node>>,
    ids: HashMap<Definition, Commit>,
}

impl Graph {
    pub(crate) fn new() -> Self {
        let definition = Definition {
            parent: Commit::ROOT,
            origin: Origin::Root,
            parts: Vec::new(),
            files: Files::new(),
            stamp: Stamp::User,
        };
        let root = Node { definition, fitness: Fitness::Green };
        Self(RwLock::new(Table { nodes: vec![Arc::new(root)], ids: HashMap::default() }))
    }

    /// The commit with this id, which must not be a marker's.
    pub fn node(&self, commit: Commit) -> Arc<Node> {
        self.0.read().nodes[commit.0 as usize].clone()
    }

    pub(crate) fn commit(&self, definition: Definition) -> Commit {
        if let Some(&known) = self.0.read().ids.get(&definition) {
            return known;
        }
        let fitness = Fitness::of(&definition.files);
        let Table { nodes, ids } = &mut *self.0.write();
        *ids.entry(definition.clone()).or_insert_with(|| {
            nodes.push(Arc::new(Node { definition, fitness }));
            Commit(nodes.len() as u32 - 1)
        })
    }

    pub(crate) fn author(&self, parent: Commit, change: Change) -> Commit {
        let beneath = &self.node(parent).definition;
        let files = change.applied_to(&beneath.files, &self.files(beneath.parent));
        let (origin, parts) = (Origin::Change(change), vec![change]);
        self.commit(Definition { parent, origin, parts, files, stamp: Stamp::User })
    }

    /// A commit's tree.
    pub fn files(&self, commit: Commit) -> Files {
        self.node(commit).definition.files.clone()
    }

    /// The changes that these commits are copies or squashes of.
    pub(crate) fn parts(&self, commits: &[Commit]) -> Vec<Change> {
        let table = self.0.read();
        commits
            .iter()
            .flat_map(|it| &table.nodes[it.0 as usize].definition.parts)
            .copied()
            .collect()
    }

    /// What `tip` reaches and none of `hidden` does: parents first, first parents foremost.
    pub(crate) fn range(&self, tip: Commit, hidden: &[Commit]) -> Vec<Commit> {
        let table = self.0.read();
        let parents = |commit: Commit| table.nodes[commit.0 as usize].parents();
        let (mut seen, mut pending) = (HashSet::default(), hidden.to_vec());
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(parents(next));
            }
        }
        let (mut ordered, mut pending) = (Vec::new(), vec![(tip, false)]);
        while let Some((next, has_parents)) = pending.pop() {
            if has_parents {
                ordered.push(next);
            } else if seen.insert(next) {
                pending.push((next, true));
                pending.extend(parents(next).rev().map(|parent| (parent, false)));
            }
        }
        ordered
    }

    /// The commits that a range is built on. An empty one starts at its `tip`.
    pub(crate) fn boundary(&self, range: &[Commit], tip: Commit) -> Vec<Commit> {
        let parents = range.iter().flat_map(|&commit| self.node(commit).parents());
        let mut starts = Vec::new();
        for commit in parents.chain([tip]).filter(|commit| !range.contains(commit)) {
            starts.extend((!starts.contains(&commit)).then_some(commit));
        }
        starts
    }

    /// Whether `tip` is `commit` or descends from it.
    pub fn contains(&self, tip: Commit, commit: Commit) -> bool {
        let table = self.0.read();
        let mut pending = smallvec::SmallVec::<[Commit; 4]>::from_slice(&[tip]);
        while let Some(next) = pending.pop() {
            if next == commit {
                return true;
            }
            // A parent is made before its child, so it has a lower id.
            if next > commit {
                pending.extend(table.nodes[next.0 as usize].parents());
            }
        }
        false
    }

    /// These commits and all their ancestors, each after its parents.
    pub fn reachable(&self, tips: impl IntoIterator<Item = Commit>) -> BTreeSet<Commit> {
        let table = self.0.read();
        let mut pending: Vec<_> = tips.into_iter().collect();
        let mut seen = BTreeSet::new();
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(table.nodes[next.0 as usize].parents());
            }
        }
        seen
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Commit> + use<> {
        (0..self.0.read().nodes.len() as u32).map(Commit)
    }
}
