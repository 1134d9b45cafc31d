//! Reads branches in a form that can be compared between runs whose commit ids differ.

use std::collections::{BTreeMap, HashMap};

use crate::Error;
use crate::git::Git;

/// Each branch's commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tips(BTreeMap<String, String>);

/// The history that a run added. Equal shapes have the same trees, joined in the same way, so a
/// layer that sits on a twin of the layer below has a different shape from one that sits on it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    tips: Vec<Option<Commit>>,
    /// The tree and the parents of each new commit.
    added: Vec<(String, Vec<Commit>)>,
}

#[derive(Debug, PartialEq, Eq)]
enum Commit {
    Old(String),
    /// Numbered in the order in which a walk from the tips meets them.
    New(usize),
}

impl Tips {
    /// A repository whose refs git can no longer read has no branches.
    pub(crate) fn read(git: Git) -> Result<Self, Error> {
        Self::under(git, "refs/heads/")
    }

    /// The branches that a remote had when it was last fetched.
    pub(crate) fn last_fetched(git: Git, remote: &str) -> Result<Self, Error> {
        let mut tips = Self::under(git, &format!("refs/remotes/{remote}/"))?;
        tips.0.remove("HEAD");
        Ok(tips)
    }

    fn under(git: Git, prefix: &str) -> Result<Self, Error> {
        let list = ["for-each-ref", "--format=%(refname) %(objectname)", prefix];
        let lines = git.feed(&list, "")?.text().unwrap_or_default();
        let pairs = lines.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once(' '));
        Ok(pairs.collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, id)| (name.as_str(), id.as_str()))
    }

    /// The branch that the others are taken to be meant for.
    pub(crate) fn trunk(&self) -> Option<&'static str> {
        ["main", "master", "trunk", "develop"].into_iter().find(|name| self.0.contains_key(*name))
    }

    pub(crate) fn get(&self, branch: &str) -> Option<&str> {
        self.0.get(branch).map(String::as_str)
    }

    /// The branches of `start` that have moved or gone. New ones, such as backups, do not count.
    pub(crate) fn moved_since(&self, start: &Self) -> Vec<String> {
        let moved = start.0.iter().filter(|(name, id)| self.0.get(*name) != Some(id));
        moved.map(|(name, _)| name.clone()).collect()
    }

    /// `None` if a branch leads to a commit that git cannot read.
    pub(crate) fn shape_since(&self, start: &Self, git: Git) -> Result<Option<Shape>, Error> {
        let tips: Vec<_> = start.0.keys().map(|name| self.get(name)).collect();
        let wanted = tips.iter().flatten().map(|id| format!("{id}\n"));
        let range: String = wanted.chain(start.0.values().map(|id| format!("^{id}\n"))).collect();
        let list = ["rev-list", "--format=%H %T %P", "--stdin"];
        let Some(lines) = git.feed(&list, &range)?.text() else { return Ok(None) };
        let lines = lines.lines().filter(|line| !line.starts_with("commit "));
        let unmet = lines.filter_map(|line| line.split_once(' ')).collect();

        let mut walk = Walk { unmet, numbers: HashMap::new(), met: Vec::new() };
        let tips = tips.iter().map(|tip| tip.map(|id| walk.meet(id))).collect();
        let mut added = Vec::new();
        while let Some(&line) = walk.met.get(added.len()) {
            let (tree, parents) = line.split_once(' ').unwrap_or((line, ""));
            let parents = parents.split_whitespace().map(|id| walk.meet(id)).collect();
            added.push((tree.to_owned(), parents));
        }
        Ok(Some(Shape { tips, added }))
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Tips {
    /// Of two with one name, the later counts.
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, id)| (name.to_owned(), id.to_owned())).collect())
    }
}

/// Holds each new commit as its tree and parents, on one line.
struct Walk<'a> {
    unmet: HashMap<&'a str, &'a str>,
    numbers: HashMap<&'a str, usize>,
    met: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    fn meet(&mut self, id: &'a str) -> Commit {
        if let Some(line) = self.unmet.remove(id) {
            self.numbers.insert(id, self.met.len());
            self.met.push(line);
        }
        self.numbers.get(id).map_or_else(|| Commit::Old(id.to_owned()), |&n| Commit::New(n))
    }
}
