//! What happened in a trial: who moved which branch, and which files got which result.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use stackwright_judge::has_work;

use crate::Error;
use crate::branches::Tips;
use crate::git::Git;
use crate::graph::Graph;
use crate::queue::BASE;

#[derive(Clone)]
pub(crate) enum Event {
    /// Something that the command did, or that became of it, in words.
    Told(String),
    /// With a name for its kind.
    Fault(&'static str, String),
    Moved {
        branch: String,
        from: Option<String>,
        to: Option<String>,
        by: Mover,
    },
    Checked {
        step: usize,
        commit: String,
        tree: String,
        outcome: Outcome,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mover {
    Command,
    Someone,
}

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It passed.
    Passed,
    /// It failed, as the commit deserves.
    Failed,
    /// It failed, and would pass if it ran again.
    Flaked,
    /// It was killed, and gave no result.
    Died,
}

#[derive(Clone)]
pub(crate) struct History {
    pub(crate) start: Tips,
    /// As they were last seen.
    pub(crate) tips: Tips,
    pub(crate) events: Vec<Event>,
    /// The reflog of a local queue's base, and how many of its lines have been taken in.
    reflog: Option<(PathBuf, usize)>,
}

impl History {
    pub(crate) fn new(git: Git, reflog: Option<PathBuf>) -> Result<Self, Error> {
        let start = Tips::read(git)?;
        let lines = |path: &PathBuf| fs::read_to_string(path).unwrap_or_default().lines().count();
        let reflog = reflog.map(|path| (path.clone(), lines(&path)));
        Ok(Self { tips: start.clone(), start, events: Vec::new(), reflog })
    }

    /// Puts down to `by` whatever has moved since the last look.
    pub(crate) fn look(&mut self, git: Git, by: Mover) -> Result<(), Error> {
        let now = Tips::read(git)?;
        let between = now.get(BASE).map(|tip| self.logged_on_the_way_to(tip)).unwrap_or_default();
        let names = BTreeSet::from_iter(self.tips.iter().chain(now.iter()).map(|(name, _)| name));
        for branch in names {
            let between = between.iter().filter(|_| branch == BASE).map(|id| Some(id.as_str()));
            let mut from = self.tips.get(branch);
            for to in between.chain([now.get(branch)]) {
                if to != from {
                    let (branch, [from, to]) =
                        (branch.into(), [from, to].map(|it| it.map(Into::into)));
                    self.events.push(Event::Moved { branch, from, to, by });
                }
                from = to;
            }
        }
        self.tips = now;
        Ok(())
    }

    /// The tips that the base has had between two looks. Git logs a move before it makes it, so
    /// only the lines count that lead to where it is.
    fn logged_on_the_way_to(&mut self, tip: &str) -> Vec<String> {
        let Some((path, taken)) = &mut self.reflog else { return Vec::new() };
        let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let lines = Vec::from_iter(text.lines().enumerate().skip(*taken));
        let (mut tips, mut next) = (Vec::new(), tip);
        for (number, line) in lines.into_iter().rev() {
            if let [old, new, ..] = Vec::from_iter(line.splitn(3, ' '))[..]
                && new == next
            {
                *taken = (*taken).max(number + 1);
                tips.insert(0, new.to_owned());
                next = old;
            }
        }
        tips
    }

    /// Each branch that someone has pushed to, with the commit.
    pub(crate) fn pushes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.events.iter().filter_map(|event| match event {
            Event::Moved { branch, to: Some(to), by: Mover::Someone, .. } => {
                Some((&**branch, &**to))
            }
            _ => None,
        })
    }

    /// The place of the command's last move of this branch, or of any.
    pub(crate) fn last_move(&self, of: Option<&str>) -> Option<usize> {
        self.events.iter().rposition(|event| {
            matches!(event, Event::Moved { branch, by: Mover::Command, .. }
                if of.is_none_or(|it| it == branch))
        })
    }

    /// Every commit that the events name, in order.
    pub(crate) fn commits(&self) -> impl Iterator<Item = &str> {
        let named = self.events.iter().flat_map(|event| match event {
            Event::Moved { from, to, .. } => [from.as_deref(), to.as_deref()],
            Event::Checked { commit, .. } => [Some(commit.as_str()), None],
            Event::Told(_) | Event::Fault(..) => [None, None],
        });
        named.flatten()
    }

    /// `no-lost-push`: a branch with a push whose work is neither on it nor on the trunk. With
    /// `reaching_is_enough`, a commit that is there is not lost even if its work was undone.
    pub(crate) fn lost_push(
        &self,
        graph: &Graph,
        reaching_is_enough: impl Fn(&str) -> bool,
    ) -> Option<&str> {
        let is_kept = |branch: &str, pushed: &str| {
            let homes = [Some(branch), self.start.trunk()].into_iter().flatten();
            let mut tips = homes.filter_map(|home| graph.find(self.tips.get(home)?));
            graph.find(pushed).is_some_and(|pushed| {
                tips.any(|tip| {
                    has_work(graph, tip, pushed)
                        || reaching_is_enough(branch) && graph.contains(tip, pushed)
                })
            })
        };
        self.pushes().find(|(branch, pushed)| !is_kept(branch, pushed)).map(|(branch, _)| branch)
    }
}
