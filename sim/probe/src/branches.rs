//! Reads branches in a form that can be compared between runs whose commit ids differ.

use std::collections::{BTreeMap, HashMap};

use crate::Error;
use crate::git::Git;

/// Each local branch's commit.
#[derive(Debug, PartialEq, Eq)]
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
        let list = ["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"];
        let lines = git.feed(&list, "")?.text().unwrap_or_default();
        let pairs = lines.lines().filter_map(|line| line.split_once(' '));
        Ok(Self(pairs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect()))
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
