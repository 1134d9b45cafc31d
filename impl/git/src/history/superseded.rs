//! Finds the old versions of a lower layer's commits that upper layers still hold.
//!
//! Dropping a wrong commit loses work, so each needs evidence of its own: something took its place,
//! or a `git rebase` of the lower layer left it out. One that a reset gave away stays in the upper
//! layer, whatever became of its neighbours.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use git2::Oid;

use super::chronology::{Identity, all_made_after, made_on};
use super::commit::Commit;
use super::error::Result;
use super::graph::{Graph, Marks, reaches};
use super::likeness::{as_made_by, has_change, overlap, same_change, share_a_file};
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use super::{Layer, diff, twins};
use crate::{Action, Move, ToOid};

/// One move of a branch that left commits behind for good.
pub(super) struct Loss {
    step: Move,
    from: Oid,
    /// Where the branch went next, if a commit or an amendment took it there.
    next: Option<Oid>,
    /// Parents first.
    pub(super) lost: Vec<Rc<Commit>>,
}

/// The evidence that a lost commit was replaced.
#[derive(Clone, Copy)]
enum Fate {
    /// This commit took its place.
    Became(Oid),
    /// A rebase left it out, or its change is in the layer under no commit of its own.
    Gone,
}

/// `head` has the moves of `HEAD`.
pub(super) fn find(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    head: &[Move],
) -> Result<HashSet<Oid>> {
    if is_undisturbed(stack) {
        return Ok(HashSet::new());
    }
    let losses = losses(objects, stack)?;
    let holders = (stack.commits.iter().enumerate())
        .flat_map(|(index, commits)| commits.iter().map(move |commit| (commit.id, index)))
        .collect();
    let mut made = Vec::new();
    for layer in stack.layers {
        let ids = made_on(objects, layer).into_iter();
        made.push(ids.map(|id| Identity::of(objects, id)).collect::<Result<_>>()?);
    }
    let inquiry = Inquiry { stack, head, losses: &losses, holders, made };
    let mut superseded = HashSet::new();
    for lower in 0..stack.layers.len() - 1 {
        superseded.extend(inquiry.replaced_by(objects, lower)?);
    }
    twins::add(objects, stack, &losses, &mut superseded)?;
    Ok(superseded)
}

/// Whether each layer holds the one below, and no tip that the one below has left.
fn is_undisturbed(stack: &Stack<'_>) -> bool {
    stack.layers.iter().enumerate().rev().skip(1).all(|(index, layer): (usize, &Layer)| {
        let is_above = |tip: Oid| {
            stack.graph.has(tip, layer_mark(index + 1)) && !stack.graph.has(tip, layer_mark(index))
        };
        stack.graph.marks(layer.tip.oid()) & layer_mark(index + 1) != 0
            && !layer.reflog.tips.iter().any(|tip| is_above(tip.oid()))
    })
}

/// For each layer, the moves in its reflog that lost commits which trunk does not have, newest first.
fn losses(objects: &mut Objects<'_>, stack: &Stack<'_>) -> Result<Vec<Vec<Loss>>> {
    const REFLOG: Marks = 2;
    let reflogs = Vec::from_iter(stack.layers.iter().map(|it| it.reflog.leading_to(it.tip)));
    let stored: HashSet<Oid> = reflogs
        .iter()
        .flatten()
        .map(|step| step.to.oid())
        .filter(|&id| objects.exists(id))
        .collect();
    let tips = reflogs.iter().flatten().map(|step| step.to.oid()).filter(|id| stored.contains(id));
    let tips: Vec<_> = tips.map(|tip| (tip, REFLOG)).chain([(stack.trunk, TRUNK)]).collect();
    let graph = Graph::walk(objects, &tips)?;
    let losses_of = |moves: &Vec<Move>| {
        let (mut seen, mut losses, mut next) = (HashSet::new(), Vec::new(), None);
        for &step in moves {
            graph.range_after(step.to.oid(), TRUNK, &mut seen);
            if let Some(from) = step.from.map(|from| from.oid()) {
                let lost = graph.range_after(from, TRUNK, &mut seen);
                // Where the new tip has been collected, nothing shows what the move did.
                if !lost.is_empty() && stored.contains(&step.to.oid()) {
                    losses.push(Loss { step, from, next, lost });
                }
            }
            let is_made = step.action.makes_a_commit();
            next = Some(step.to.oid()).filter(|id| is_made && stored.contains(id));
        }
        losses
    };
    Ok(reflogs.iter().map(losses_of).collect())
}

struct Inquiry<'a> {
    stack: &'a Stack<'a>,
    head: &'a [Move],
    losses: &'a [Vec<Loss>],
    /// The lowest layer that reaches each commit.
    holders: HashMap<Oid, usize>,
    /// For each layer, the commits that were made on its branch.
    made: Vec<HashSet<Identity>>,
}

impl Inquiry<'_> {
    /// The commits of upper layers that layer `lower` has replaced.
    fn replaced_by(&self, objects: &mut Objects<'_>, lower: usize) -> Result<Vec<Oid>> {
        // An upper layer that was rebased by hand holds copies of the lower one's commits.
        let mut copies: HashMap<Oid, Vec<(usize, &Commit)>> = HashMap::new();
        let ours: HashSet<Oid> = lost_ids(&self.losses[lower]).collect();
        for upper in lower + 1..self.stack.layers.len() {
            let originals = lost_ids(&self.losses[upper]).filter(|id| ours.contains(id));
            let mut by_identity: HashMap<Identity, Vec<Oid>> = HashMap::new();
            for id in originals {
                by_identity.entry(Identity::of(objects, id)?).or_default().push(id);
            }
            for commit in &self.stack.commits[upper] {
                if ours.contains(&commit.id) {
                    copies.entry(commit.id).or_default().push((upper, commit));
                } else if !by_identity.is_empty() {
                    let identity = Identity::of(objects, commit.id)?;
                    let is_picked = self.made[upper].contains(&identity);
                    for &id in
                        by_identity.get(&identity).filter(|_| !is_picked).into_iter().flatten()
                    {
                        let original = objects.commit(id)?;
                        if same_change(objects, &original, commit)? {
                            copies.entry(id).or_default().push((upper, commit));
                        }
                    }
                }
            }
        }
        let is_held = |loss: &Loss| loss.lost.iter().any(|commit| copies.contains_key(&commit.id));
        let Some(oldest) = self.losses[lower].iter().rposition(is_held) else {
            return Ok(Vec::new());
        };

        // For each commit that the layer has lost with nothing in its place, the lowest layer that
        // has its work. The older versions of such a commit are all that is left of it otherwise.
        let mut given_up: HashMap<Oid, Option<usize>> = HashMap::new();
        let mut replaced = Vec::new();
        for loss in &self.losses[lower][..=oldest] {
            let fates = self.fates(objects, lower, loss)?;
            for commit in &loss.lost {
                let holder = self.holders.get(&commit.id).copied();
                let heir = match fates.get(&commit.id) {
                    Some(Fate::Became(version)) => given_up.get(version).copied(),
                    Some(Fate::Gone) => None,
                    None => {
                        given_up.insert(commit.id, holder);
                        continue;
                    }
                };
                given_up.extend(heir.map(|heir| (commit.id, heir)));
                let lives_beneath =
                    |upper| heir.is_none_or(|heir| heir.is_some_and(|it| it <= upper));
                let held = copies.get(&commit.id).into_iter().flatten();
                replaced
                    .extend(held.filter(|(upper, _)| lives_beneath(*upper)).map(|(_, it)| it.id));
            }
        }
        Ok(replaced)
    }

    /// Those of the commits in `loss` that layer `lower` replaced, rather than gave away.
    fn fates(
        &self,
        objects: &mut Objects<'_>,
        lower: usize,
        loss: &Loss,
    ) -> Result<HashMap<Oid, Fate>> {
        let (action, to) = (loss.step.action, loss.step.to.oid());
        if action == Action::Amend {
            return Ok(HashMap::from([(loss.from, Fate::Became(to))]));
        }
        let newcomers = self.newcomers(objects, lower, loss)?;
        let is_split = self.is_split(objects, lower, loss)?;
        let absorbed = self.absorbed(objects, lower, loss)?;
        let landed_from = self.landed_from(objects, loss)?;

        let mut fates = HashMap::new();
        for (position, commit) in loss.lost.iter().enumerate() {
            let (identity, mut fate) = (&Identity::of(objects, commit.id)?, None);
            for new in &newcomers {
                if new.is_version_of(objects, commit, identity, loss, is_split)? {
                    fate = Some(Fate::Became(new.commit.id));
                    break;
                }
            }
            let is_made_above = self.made[lower + 1..].iter().any(|made| made.contains(identity))
                && !self.made[lower].contains(identity);
            let is_left_out = action == Action::Rebase && !is_split && !is_made_above;
            // A merge has no meaning without the commit that it was made on.
            let is_orphan =
                commit.is_merge() && fates.contains_key(&commit.parents[0]) && !is_split;
            let fate = match (fate, absorbed) {
                (None, Some((count, tip))) if position < count => Some(Fate::Became(tip)),
                (None, _) if position >= landed_from => Some(Fate::Became(to)),
                (None, _) if is_left_out || is_orphan => Some(Fate::Gone),
                (fate, _) => fate,
            };
            fates.extend(fate.map(|fate| (commit.id, fate)));
        }
        // It has gone to copies of its own commits. Those beneath were never its own to give away.
        let is_moved = |new: &&Newcomer| {
            new.is_direct
                && Some(new.commit.id) != loss.next
                && self.made[lower].contains(&new.identity)
        };
        let moved = newcomers.iter().filter(is_moved).filter_map(|it| it.copy_of);
        let moved = HashSet::<_>::from_iter(moved);
        // To go back to an earlier tip only takes back the restack that put it on them.
        let arrivals = self.stack.layers[lower].reflog.moves.iter().filter(|it| it.to.oid() == to);
        let is_new = !is_split && arrivals.count() == 1;
        let first = loss.lost.iter().position(|it| moved.contains(&it.id)).filter(|_| is_new);
        for commit in &loss.lost[..first.unwrap_or(0)] {
            let identity = Identity::of(objects, commit.id)?;
            if self.made[lower..].iter().all(|made| !made.contains(&identity)) {
                fates.entry(commit.id).or_insert(Fate::Gone);
            }
        }
        Ok(fates)
    }

    /// The commits that the layer got with the move or since.
    fn newcomers(
        &self,
        objects: &mut Objects<'_>,
        lower: usize,
        loss: &Loss,
    ) -> Result<Vec<Newcomer>> {
        const FROM: Marks = 2;
        const TO: Marks = 4;
        let to = loss.step.to.oid();
        let graph =
            Graph::walk(objects, &[(self.stack.trunk, TRUNK), (loss.from, FROM), (to, TO)])?;
        let mut direct = graph.range(to, TRUNK | FROM);
        if let Some(next) = loss.next {
            direct.push(objects.commit(next)?);
        }
        // Layers further down have a say of their own, so their commits prove nothing about this one.
        direct.retain(|it| self.holders.get(&it.id).is_none_or(|&holder| holder >= lower));
        let later = self.stack.commits[lower].iter().filter(|it| !graph.has(it.id, FROM | TO));

        // A landing takes a branch to copies that the trunk holds. Its other commits prove nothing.
        let arrived = graph.range(to, FROM);
        let arrived =
            arrived.iter().rev().take(loss.lost.len()).filter(|it| graph.has(it.id, TRUNK));

        let mut retained = HashSet::new();
        for commit in graph.select(|marks| marks == FROM | TO) {
            retained.insert(Identity::of(objects, commit.id)?.author);
        }
        let mut lost: HashMap<Identity, Vec<&Commit>> = HashMap::new();
        for commit in &loss.lost {
            lost.entry(Identity::of(objects, commit.id)?).or_default().push(commit);
        }
        let mut newcomers = Vec::new();
        for (position, commit) in direct.iter().chain(later).chain(arrived).enumerate() {
            let identity = Identity::of(objects, commit.id)?;
            let (namesakes, mut copy_of) =
                (lost.get(&identity).map_or(&[][..], Vec::as_slice), None);
            for old in namesakes {
                if copy_of.is_none() && same_change(objects, old, commit)? {
                    copy_of = Some(old.id);
                }
            }
            if copy_of.is_none() && position >= direct.len() && graph.has(commit.id, TRUNK) {
                continue;
            }
            newcomers.push(Newcomer {
                commit: commit.clone(),
                is_direct: position < direct.len(),
                may_be_retained: retained.contains(&identity.author),
                namesakes: namesakes.len(),
                copy_of,
                identity,
            });
        }
        Ok(newcomers)
    }

    /// How many of the first lost commits add up to a change that the layer made again, as a squash
    /// does, and the tip that has it.
    fn absorbed(
        &self,
        objects: &mut Objects<'_>,
        lower: usize,
        loss: &Loss,
    ) -> Result<Option<(usize, Oid)>> {
        let (mut best, before) = (None, loss.lost[0].parent_tree(objects)?);
        // A layer that has gone further back lacks what a lost revert undid, and has not made it again.
        let (to, now) = (loss.step.to.oid(), self.stack.layers[lower].tip.oid());
        let tips = [Some(to), loss.next, reaches(objects, now, to)?.then_some(now)];
        for tip in tips.into_iter().flatten() {
            let tree = objects.commit(tip)?.tree;
            let known = best.map_or(0, |(count, _)| count);
            for (position, last) in loss.lost.iter().enumerate().skip(known).rev() {
                // Past a merge, the trees differ by more than these commits.
                let is_line = !loss.lost[..=position].iter().any(|commit| commit.is_merge());
                if is_line && last.tree != before && has_change(objects, tree, before, last.tree)? {
                    best = Some((position + 1, tip));
                    break;
                }
            }
        }
        Ok(best)
    }

    /// Where the last lost commits begin, if they have landed as the squash that the layer moved to.
    /// Those before them were purged, or are a lower layer's.
    fn landed_from(&self, objects: &mut Objects<'_>, loss: &Loss) -> Result<usize> {
        let (to, last) = (loss.step.to.oid(), objects.commit(loss.from)?);
        if loss.step.action == Action::Other {
            let squash = objects.commit(to)?;
            for (position, first) in loss.lost.iter().enumerate().skip(1) {
                let before = first.parent_tree(objects)?;
                if as_made_by(objects, &squash, before, last.tree)? == Some(squash.tree) {
                    return Ok(position);
                }
            }
        }
        Ok(loss.lost.len())
    }

    /// Whether an upper layer had nothing but the lost commits at the time of the move. It was then
    /// made to take them.
    fn is_split(&self, objects: &mut Objects<'_>, lower: usize, loss: &Loss) -> Result<bool> {
        let lost: HashSet<Oid> = loss.lost.iter().map(|commit| commit.id).collect();
        for (upper, layer) in self.stack.layers.iter().enumerate().skip(lower + 1) {
            let (held, losses) = (&self.stack.commits[upper], &self.losses[upper]);
            let mut ever = held.iter().map(|commit| commit.id).chain(lost_ids(losses));
            // A tip with no reflog is one that the caller is asking about, and no branch of its own.
            let is_branch = loss.step.action == Action::Rebase || !layer.reflog.moves.is_empty();
            if !is_branch || !ever.any(|id| lost.contains(&id)) {
                continue;
            }
            let mut own = lost.clone();
            for commit in losses.iter().rev().flat_map(|loss| &loss.lost).chain(held) {
                if commit.parents.iter().any(|parent| own.contains(parent)) {
                    own.insert(commit.id);
                }
            }
            own.extend(made_on(objects, layer));
            own.retain(|id| !lost.contains(id));
            if all_made_after(objects, &own, &loss.step, self.head)? {
                return Ok(true);
            }
            // The layers above this one were built on it, and not on the lost commits.
            if held.iter().any(|commit| commit.id == loss.from) {
                break;
            }
        }
        Ok(false)
    }
}

fn lost_ids(losses: &[Loss]) -> impl Iterator<Item = Oid> {
    losses.iter().flat_map(|loss| &loss.lost).map(|commit| commit.id)
}

/// A commit that a layer got when it lost others, or since.
struct Newcomer {
    commit: Rc<Commit>,
    identity: Identity,
    /// It came with the move, or with the commit that followed it.
    is_direct: bool,
    /// It has the author and date of a commit that the move kept, and so may be that one, amended.
    may_be_retained: bool,
    /// How many lost commits have its author, date and subject.
    namesakes: usize,
    /// The one of those whose very change it makes.
    copy_of: Option<Oid>,
}

impl Newcomer {
    /// Whether this took the place of `old`, which has `identity`. `is_split` is whether an upper
    /// layer was made to take the lost commits.
    fn is_version_of(
        &self,
        objects: &mut Objects<'_>,
        old: &Commit,
        identity: &Identity,
        loss: &Loss,
        is_split: bool,
    ) -> Result<bool> {
        let new = &self.commit;
        // One that was only moved took in no other commit's change.
        if let Some(original) = self.copy_of {
            return Ok(original == old.id);
        }
        // Somebody else's commit, as a reset to the remote branch brings, replaces nothing.
        if self.identity.person() != identity.person() {
            return Ok(false);
        }
        // After `git reset`, the next commit was made of what it left in the work tree.
        if self.is_direct && !is_split && takes_over(objects, new, old, loss)? {
            return Ok(true);
        }
        let came_with_move = self.is_direct && loss.next != Some(new.id);
        if self.identity == *identity && came_with_move && self.namesakes == 1 {
            return share_a_file(objects, new, old);
        }
        let is_named_alike = self.identity.subject == identity.subject
            || self.is_direct && self.identity.author == identity.author;
        let may_be_another = is_split || self.may_be_retained && !came_with_move;
        Ok(is_named_alike && !may_be_another && overlap(objects, new, old)?)
    }
}

/// Whether `new` commits again some of the work of `old`, as after `git reset --soft`: it has a file
/// as `old` or the last lost commit left it, or adds a file that `old` added.
fn takes_over(objects: &mut Objects<'_>, new: &Commit, old: &Commit, loss: &Loss) -> Result<bool> {
    let (before, last) = (old.parent_tree(objects)?, objects.commit(loss.from)?);
    let (ours, theirs) =
        (diff::of_commit(objects, new, None)?, diff::of_commit(objects, old, None)?);
    let in_the_end = diff::changes(objects, before, last.tree, None)?;
    Ok(theirs.iter().any(|(path, lost)| {
        ours.get(path).is_some_and(|again| {
            lost.new == again.new
                || in_the_end.get(path).is_some_and(|end| end.new == again.new)
                || (lost.old, again.old) == (None, None)
        })
    }))
}
