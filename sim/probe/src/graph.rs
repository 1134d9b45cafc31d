//! The commits that a trial's history names, read once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use stackwright_judge::Commits;

use crate::Error;
use crate::git::{Answer, Git};

/// A commit's place in the graph.
pub(crate) type Id = usize;

/// A folder counts as one file, since the probe's own files are all at the top.
type Files = BTreeMap<String, usize>;

#[derive(Default)]
pub(crate) struct Graph {
    places: HashMap<String, Id>,
    nodes: Vec<Node>,
}

struct Node {
    id: String,
    tree: String,
    parents: Vec<String>,
    subject: String,
    files: Files,
}

impl Graph {
    /// The `tips`, what they reach that the `hidden` do not, and the parents of those. A commit that
    /// git cannot read is left out.
    pub(crate) fn read(git: Git, tips: &[&str], hidden: &[&str]) -> Result<Self, Error> {
        let wanted = tips.iter().map(|id| format!("{id}\n"));
        let range = String::from_iter(wanted.chain(hidden.iter().map(|id| format!("^{id}\n"))));
        let list = ["rev-list", "--ignore-missing", "--parents", "--stdin"];
        let lines = git.feed(&list, &range)?.text().unwrap_or_default();
        let ids = BTreeSet::from_iter(lines.split_whitespace().chain(tips.iter().copied()));
        let names = String::from_iter(ids.iter().map(|id| format!("{id}\n{id}^{{tree}}\n")));
        let Answer::Done(batch) = git.feed(&["cat-file", "--batch"], &names)? else {
            return Ok(Self::default());
        };

        let (mut graph, mut rest, mut blobs) = (Self::default(), &batch[..], HashMap::new());
        for id in ids {
            let (Some(commit), Some(tree)) = (next_object(&mut rest), next_object(&mut rest))
            else {
                continue;
            };
            let commit = String::from_utf8_lossy(commit);
            let (header, message) = commit.split_once("\n\n").unwrap_or((&commit, ""));
            let field = |name| header.lines().filter_map(move |it| it.strip_prefix(name));
            let number = |(name, content)| {
                let next = blobs.len();
                (name, *blobs.entry(content).or_insert(next))
            };
            graph.places.insert(id.to_owned(), graph.nodes.len());
            graph.nodes.push(Node {
                id: id.to_owned(),
                tree: field("tree ").collect(),
                parents: field("parent ").map(str::to_owned).collect(),
                subject: message.lines().next().unwrap_or_default().to_owned(),
                files: entries(tree, id.len() / 2).map(number).collect(),
            });
        }
        Ok(graph)
    }

    pub(crate) fn find(&self, id: &str) -> Option<Id> {
        self.places.get(id).copied()
    }

    pub(crate) fn id(&self, commit: Id) -> &str {
        &self.nodes[commit].id
    }

    pub(crate) fn tree(&self, commit: Id) -> &str {
        &self.nodes[commit].tree
    }

    pub(crate) fn subject(&self, commit: Id) -> &str {
        &self.nodes[commit].subject
    }

    pub(crate) fn contains(&self, tip: Id, commit: Id) -> bool {
        self.ancestry([tip]).contains(&commit)
    }

    /// What the tips reach, parents first.
    pub(crate) fn ancestry(&self, tips: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let (mut order, mut is_met) = (Vec::new(), vec![false; self.nodes.len()]);
        for tip in tips {
            let mut stack = vec![(tip, false)];
            while let Some((commit, is_ready)) = stack.pop() {
                if is_ready {
                    order.push(commit);
                } else if !std::mem::replace(&mut is_met[commit], true) {
                    stack.push((commit, true));
                    stack.extend(self.parents(commit).into_iter().rev().map(|it| (it, false)));
                }
            }
        }
        order
    }

    /// Each file that differs, and whether it is there before and after.
    pub(crate) fn edits(&self, old: Id, new: Id) -> impl Iterator<Item = (&str, [bool; 2])> {
        let [old, new] = [old, new].map(|commit| &self.nodes[commit].files);
        let names = BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter();
        let differing = names.filter(|&name| old.get(name) != new.get(name));
        differing.map(move |name| (name.as_str(), [old, new].map(|it| it.contains_key(name))))
    }

    /// How two commits' files differ, in a few words.
    pub(crate) fn difference(&self, old: Id, new: Id) -> String {
        const SHOWN: usize = 5;
        let mut words = Vec::from_iter(self.edits(old, new).map(|(name, has)| match has {
            [false, _] => format!("adds {name}"),
            [true, false] => format!("deletes {name}"),
            [true, true] => format!("edits {name}"),
        }));
        if words.len() > SHOWN {
            let more = words.split_off(SHOWN).len();
            words.push(format!("and {more} more"));
        }
        if words.is_empty() { "the same files".to_owned() } else { words.join(", ") }
    }
}

impl Commits for Graph {
    type Id = Id;
    type Blob = usize;

    fn parents(&self, commit: Id) -> Vec<Id> {
        self.nodes[commit].parents.iter().filter_map(|id| self.find(id)).collect()
    }

    fn files(&self, commit: Id) -> Files {
        self.nodes[commit].files.clone()
    }
}

/// Takes one answer of `git cat-file --batch`. `None` if the object is missing.
fn next_object<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (header, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
    *rest = body;
    let size = str::from_utf8(header).ok()?.split_whitespace().nth(2)?.parse().ok()?;
    let (object, after) = body.split_at_checked(size)?;
    *rest = after.get(1..)?;
    Some(object)
}

/// The name of each entry of a tree object, with its id.
fn entries(mut tree: &[u8], id_bytes: usize) -> impl Iterator<Item = (String, &[u8])> {
    std::iter::from_fn(move || {
        let (label, rest) = tree.split_at(tree.iter().position(|&byte| byte == 0)?);
        let (id, rest) = rest[1..].split_at_checked(id_bytes)?;
        tree = rest;
        let name = label.splitn(2, |&byte| byte == b' ').nth(1)?;
        Some((String::from_utf8_lossy(name).into_owned(), id))
    })
}
