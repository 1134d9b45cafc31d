//! Works out which branch was built on which, from commits and reflogs alone.
//!
//! A branch *claims* each commit that is, or once was, its tip. One branch sits on another if its
//! first-parent line holds a commit to which the other has the stronger claim.

use std::collections::{HashMap, HashSet};

use stackwright_node::{CommitId, branch_ref};

use crate::history::{Cause, History, Layer, Likeness, Summary, Trunk};
use crate::refs::{RefError, Refs};
use crate::{Action, Move, Reflog};

/// How strong a branch's claim to a commit is, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// The branch was created there, and has grown since.
    StartedAt,
    /// The branch moved there, and has grown since.
    GrewFrom,
    /// The branch was created there, and now holds a new version of that work.
    StartedAtAndRewrote,
    /// It is the branch's tip.
    Tip,
    /// The branch moved there, and now holds a new version of that work.
    Rewrote,
}

/// Where one branch's line meets another branch.
#[derive(Clone, Copy, Debug)]
pub struct Footing {
    /// The other branch.
    pub on: usize,
    /// How many commits of the line are at or beneath the meeting point.
    pub height: usize,
    /// The other branch's claim to that commit.
    pub claim: Claim,
    /// The line's own branch's claim to it.
    pub own_claim: Option<Claim>,
}

impl Footing {
    /// Decides between two branches that each hold a former tip of the other.
    fn outranks(&self, reverse: &Self) -> bool {
        match (self.claim, reverse.claim) {
            // A parent that takes its remote's commits back in holds its child's first tip again.
            (Claim::Rewrote, Claim::StartedAtAndRewrote) => true,
            (Claim::StartedAtAndRewrote, Claim::Rewrote) => false,
            _ => self.height > reverse.height,
        }
    }
}

/// A branch, and where it has been.
pub struct Branch {
    /// Its name.
    pub name: String,
    /// Where it is.
    pub tip: CommitId,
    /// Its first-parent line above the trunk, oldest first.
    pub line: Vec<CommitId>,
    /// Its reflog without the present tip, newest first.
    pub(crate) reflog: Reflog,
    /// It was pushed to, or checked out from, a remote at these commits.
    shared_at: Vec<CommitId>,
    /// Two such branches are related only as far as commits and reflogs show. Comparing their
    /// files too would take a search of all that the trunk has gained since.
    pub is_dormant: bool,
}

/// Some branches, and the commits that they have above a trunk.
pub struct Lineage<'a> {
    history: &'a History,
    trunk: CommitId,
    /// What the branches reach and the trunk does not.
    pub commits: HashMap<CommitId, Summary>,
    /// The branches, in the order given.
    pub branches: Vec<Branch>,
    /// Wins ties.
    current: Option<usize>,
    /// The branches that are or were at each commit.
    pub(crate) visitors: HashMap<CommitId, Vec<usize>>,
}

impl<'a> Lineage<'a> {
    /// `commits` holds all that `tips` reach and the trunk does not.
    pub fn new(
        (history, refs): (&'a History, &dyn Refs),
        trunk: CommitId,
        commits: HashMap<CommitId, Summary>,
        tips: Vec<(String, CommitId)>,
        current: Option<&str>,
    ) -> Result<Self, RefError> {
        let mut remote_tips: HashMap<String, Vec<CommitId>> = HashMap::new();
        for (name, tip) in refs.list("refs/remotes/")? {
            let branch = name.splitn(4, '/').nth(3).unwrap_or_default();
            remote_tips.entry(branch.to_owned()).or_default().push(tip);
        }
        let (mut branches, mut visitors) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        let reflogs =
            refs.reflogs(&Vec::from_iter(tips.iter().map(|(name, _)| branch_ref(name))))?;
        for (index, ((name, tip), mut reflog)) in tips.into_iter().zip(reflogs).enumerate() {
            let first_parent = |id: &CommitId| commits.get(id)?.parents.first().copied();
            let line = std::iter::successors(Some(tip), first_parent);
            let mut line: Vec<_> = line.take_while(|id| commits.contains_key(id)).collect();
            line.reverse();
            reflog.tips.retain(|&former| former != tip);
            for &commit in reflog.tips.iter().chain([&tip]) {
                visitors.entry(commit).or_default().push(index);
            }
            let shared_at = remote_tips.remove(&name).unwrap_or_default();
            branches.push(Branch { name, tip, line, reflog, shared_at, is_dormant: false });
        }
        let current = branches.iter().position(|branch| Some(branch.name.as_str()) == current);
        Ok(Self { history, trunk, commits, branches, current, visitors })
    }

    /// Takes tips that branches are known to have had, newest first, for those that have no reflog.
    pub(crate) fn remember<'n>(&mut self, tips: impl Iterator<Item = (&'n str, CommitId)>) {
        let mut former = HashMap::<_, Vec<_>>::new();
        tips.for_each(|(name, tip)| former.entry(name).or_default().push((tip, &[][..])));
        for (index, branch) in
            self.branches.iter_mut().enumerate().filter(|(_, it)| !it.has_moved())
        {
            branch.reflog = Reflog::of(former.remove(branch.name.as_str()).unwrap_or_default());
            branch.reflog.tips.retain(|&tip| tip != branch.tip);
            branch
                .reflog
                .tips
                .iter()
                .for_each(|&tip| self.visitors.entry(tip).or_default().push(index));
        }
    }

    /// For each branch, every branch that it sits on.
    pub fn footings(&self) -> Vec<Vec<Footing>> {
        let mut unlogged: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, branch) in self.branches.iter().enumerate() {
            if let Some(tip) = self.commits.get(&branch.tip).filter(|_| !branch.has_moved()) {
                unlogged.entry((&tip.author[..], &tip.subject[..])).or_default().push(index);
            }
        }
        let all: Vec<_> = (0..self.branches.len()).map(|at| self.meetings(at, &unlogged)).collect();
        let is_higher = |upper: usize, footing: &Footing| {
            all[footing.on].get(&upper).is_none_or(|reverse| footing.outranks(reverse))
        };
        let decided = |(upper, met): (usize, &HashMap<usize, Footing>)| {
            met.values().copied().filter(|footing| is_higher(upper, footing)).collect()
        };
        all.iter().enumerate().map(decided).collect()
    }

    /// Orders the branches that have equal claims to a commit: the greatest owns it.
    pub fn seniority(&self, index: usize) -> impl Ord {
        let branch = &self.branches[index];
        let shortest_then_first = std::cmp::Reverse((branch.line.len(), index));
        (branch.has_moved(), self.current == Some(index), shortest_then_first)
    }

    /// The highest commit of a branch's line that each other branch has the stronger claim to.
    fn meetings(
        &self,
        upper: usize,
        unlogged: &HashMap<(&[u8], &[u8]), Vec<usize>>,
    ) -> HashMap<usize, Footing> {
        let line = &self.branches[upper].line;
        let mut met = HashMap::new();
        for height in (1..=line.len()).rev() {
            let (id, beneath) = (line[height - 1], &line[..height]);
            let commit = &self.commits[&id];
            let own_claim = self.claim(upper, beneath, true);
            let visitors = self.visitors.get(&id).into_iter().flatten();
            let twins = unlogged.get(&(&commit.author[..], &commit.subject[..]));
            for &on in visitors.chain(twins.into_iter().flatten()) {
                if on == upper || met.contains_key(&on) {
                    continue;
                }
                let by_files = !(self.branches[upper].is_dormant && self.branches[on].is_dormant);
                let twin = || by_files.then(|| self.twin(on, beneath)).flatten();
                let Some(claim) = self.claim(on, beneath, by_files).or_else(twin) else {
                    continue;
                };
                let wins = match (claim, own_claim) {
                    (Claim::Tip, Some(Claim::Tip)) => self.seniority(on) > self.seniority(upper),
                    (Claim::StartedAt, None) => !self.made(upper, id),
                    _ => Some(claim) > own_claim,
                };
                if wins {
                    met.insert(on, Footing { on, height, claim, own_claim });
                }
            }
        }
        for footing in self.footings_beneath_amendment(upper) {
            met.entry(footing.on).or_insert(footing);
        }
        met
    }

    /// A branch that has amended its parent's tip holds no tip of that parent's. It still sits on it,
    /// if the parent has rewritten the commits beneath.
    fn footings_beneath_amendment(&self, upper: usize) -> Vec<Footing> {
        let Branch { line, reflog, .. } = &self.branches[upper];
        let (mut originals, mut footings) = (HashMap::new(), Vec::new());
        for step in reflog.moves.iter().rev().filter(|it| it.action == Action::Amend) {
            let original = step.from.map(|from| originals.get(&from).copied().unwrap_or(from));
            originals.extend(original.map(|it| (step.to, it)));
        }
        for (height, id) in line.iter().enumerate().skip(1) {
            let Some(&original) = originals.get(id) else { continue };
            let arrival = |of: &Reflog| of.moves.iter().rfind(|it| it.to == original).copied();
            let Some(ours) = arrival(reflog).filter(|it| !it.action.makes_a_commit()) else {
                continue;
            };
            for &on in self.visitors.get(&original).into_iter().flatten() {
                let was_first = |it: Move| it.action.makes_a_commit() || it.seconds < ours.seconds;
                if arrival(&self.branches[on].reflog).is_some_and(was_first)
                    && self.replaced(&self.branches[on], line[height - 1])
                {
                    footings.push(Footing { on, height, claim: Claim::Rewrote, own_claim: None });
                }
            }
        }
        footings
    }

    /// A branch's claim to the last commit of `line`. `by_files` is whether files may be compared.
    fn claim(&self, index: usize, line: &[CommitId], by_files: bool) -> Option<Claim> {
        let (branch, &id) = (&self.branches[index], line.last()?);
        if branch.tip == id {
            return Some(Claim::Tip);
        }
        if !branch.reflog.tips.contains(&id) {
            return None;
        }
        let started = branch.reflog.tips.last() == Some(&id) && !branch.shared_at.contains(&id);
        let has_new_version = || {
            self.is_same_work(&branch.line, line)
                || by_files && (branch.was_emptied_from(id) || self.replaced(branch, id))
        };
        match (branch.line.get(line.len() - 1) == Some(&id), started) {
            (true, true) => Some(Claim::StartedAt),
            (true, false) => Some(Claim::GrewFrom),
            // Otherwise the name was reused for other work.
            (false, _) if !has_new_version() => None,
            (false, true) if by_files && self.has_moved_off(index, line) => None,
            (false, true) => Some(Claim::StartedAtAndRewrote),
            (false, false) => Some(Claim::Rewrote),
        }
    }

    /// Whether a branch was created on another, at the end of `line`, and has none of that one's work left.
    fn has_moved_off(&self, index: usize, line: &[CommitId]) -> bool {
        let (branch, start) = (&self.branches[index], line[line.len() - 1]);
        let visitors = |id| self.visitors.get(id).map_or(&[][..], Vec::as_slice);
        let first = branch.reflog.moves.last();
        let created = first.and_then(|it| it.seconds);
        let is_parent = |&at: &usize| at != index && self.branches[at].was_at(start, created);
        if first.is_some_and(|it| it.action.makes_a_commit())
            || !visitors(&start).iter().any(is_parent)
        {
            return false;
        }
        // That work begins where a third branch has been.
        let is_third = |at: &usize| !visitors(&start).contains(at);
        let beneath = line.iter().rposition(|id| visitors(id).iter().any(is_third));
        let work = &line[beneath.map_or(0, |it| it + 1)..];
        let name = |id| (&self.commits[id].author, &self.commits[id].subject);
        let kept = HashSet::<_>::from_iter(branch.line.iter().map(name));
        !work.iter().any(|id| kept.contains(&name(id)))
            && matches!(self.history.has_none_of(branch.tip, work[0], start), Ok(true))
    }

    /// With no reflog to go by, a later version of a commit, as a tip, claims the earlier one.
    fn twin(&self, index: usize, line: &[CommitId]) -> Option<Claim> {
        let branch = &self.branches[index];
        let (new, old) = (self.commits.get(&branch.tip)?, self.commits.get(line.last()?)?);
        let is_later = new.seconds >= old.seconds && branch.line.len() <= line.len();
        // A script gives different commits one author, second and subject.
        let is_same_work = || {
            !matches!(self.history.likeness(line[line.len() - 1], branch.tip), Ok(Likeness::None))
        };
        (!branch.has_moved() && is_later && is_same_work()).then_some(Claim::StartedAtAndRewrote)
    }

    /// Whether two lines have an author's date or a subject in common. Amending keeps the one, and
    /// doing a commit again usually keeps the other.
    fn is_same_work(&self, one: &[CommitId], other: &[CommitId]) -> bool {
        let marks = |id| [&self.commits[id].author, &self.commits[id].subject];
        let known: HashSet<_> = one.iter().flat_map(marks).collect();
        other.iter().flat_map(marks).any(|mark| known.contains(mark))
    }

    /// Whether a restack would see a commit beneath this former tip as one that the branch has
    /// replaced. That holds after a squash under a new name too, and after the branch has landed.
    fn replaced(&self, branch: &Branch, former: CommitId) -> bool {
        let layers = [
            Layer { tip: branch.tip, reflog: branch.reflog.clone() },
            Layer { tip: former, reflog: Reflog::default() },
        ];
        let foreign = self.history.foreign(&Trunk::at(self.trunk), &layers);
        foreign.is_ok_and(|all| all.iter().any(|it| matches!(it.cause, Cause::Replaced { .. })))
    }

    /// Whether a commit joined a branch after the branch was created.
    fn made(&self, index: usize, commit: CommitId) -> bool {
        // A first tip that has been collected shows nothing.
        let lacks = |&first| matches!(self.history.contains(first, commit), Ok(false));
        self.branches[index].reflog.tips.last().is_some_and(lacks)
    }
}

impl Branch {
    /// Whether it is still where it was created, and on no remote.
    pub fn is_new(&self) -> bool {
        !self.has_moved() && self.shared_at.is_empty()
    }

    /// Whether it may have been at a commit in this second.
    fn was_at(&self, commit: CommitId, seconds: Option<i64>) -> bool {
        let moves = || self.reflog.moves.iter();
        moves().any(|it| it.to == commit && it.seconds <= seconds)
            && (self.tip == commit
                || moves().any(|it| it.from == Some(commit) && it.seconds >= seconds))
    }

    /// Whether a rebase took it off a commit, and the trunk has all that is left to compare that with.
    fn was_emptied_from(&self, commit: CommitId) -> bool {
        let mut moves = self.reflog.moves.iter();
        self.line.is_empty()
            && moves.any(|it| it.from == Some(commit) && it.action == Action::Rebase)
    }

    fn has_moved(&self) -> bool {
        !self.reflog.tips.is_empty()
    }
}
