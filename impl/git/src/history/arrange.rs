//! Rebuilds a tree of branches in a new shape. A layer's own commits are found in the stack that it
//! was built in, and are replayed wherever it is going.

use std::collections::HashMap;
use std::rc::Rc;

use git2::Oid;
use stackwright_node::{Arranged, Clash, Deleted, Obstacle, Place, Resolution};

use super::commit::Commit;
use super::error::Result;
use super::objects::Objects;
use super::replay::replay;
use super::restack::Examined;
use super::{Cause, Conflict, ConflictKind, Dropped, History, Layer, Reason, Trunk};
use super::{dropped, graph, remainder, taking_in, trespass};
use crate::{ToOid, commit_id};

/// One branch to rebuild.
#[derive(Clone, Debug)]
pub struct Branch {
    /// The local branch.
    pub ours: Layer,
    /// What it sits on, and what it is to sit on.
    pub place: Place,
    /// Its copy on a remote, if that has work to take in.
    pub theirs: Option<Layer>,
    /// The last tip of that copy whose work the local branch has had. It is the trunk's if there is none.
    pub agreed: Option<Layer>,
    /// If it has been pushed, and the remote has deleted it.
    pub deleted: Option<Deleted>,
    /// Whether its copy holds a tip that an undo has taken it off.
    pub is_redone: bool,
}

impl Branch {
    /// Whether its copy was deleted at the tip that it still has.
    pub(crate) fn is_gone(&self) -> bool {
        self.deleted == Some(Deleted::At(self.ours.tip))
    }
}

impl History {
    /// Rebuilds `branches`, each of which comes after the one that it goes on. Unless `stores` is
    /// set, no commit is signed or written.
    pub fn arrange(
        &self,
        trunk: &Trunk,
        branches: &[Branch],
        resolutions: &[Resolution],
        (seconds, stores): (i64, bool),
    ) -> Result<Result<Arranged, Obstacle>> {
        let objects = &mut Objects::new(self)?;
        for Resolution { commit, on, result } in resolutions {
            let (on, result) = (objects.commit(on.oid())?.tree, objects.commit(result.oid())?.tree);
            objects.resolutions.insert((commit.oid(), on), result);
        }
        // Nobody is asked to sign the layers beneath one that conflicts.
        let signer = objects.signer.take().filter(|_| stores);
        let mut outcome = arrange(objects, trunk, branches, seconds)?;
        if signer.is_some() && outcome.is_ok() {
            objects.signer = signer;
            outcome = arrange(objects, trunk, branches, seconds)?;
        }
        match &outcome {
            Ok(Arranged { tips, .. }) if stores => objects.persist(tips.iter().map(ToOid::oid))?,
            Err(Obstacle::Conflict(clash)) if stores => objects.persist([clash.on.oid()])?,
            Ok(_) | Err(_) => {}
        }
        Ok(outcome)
    }
}

/// The branches from the lowest up to this one, by one of their two parents.
pub(super) fn line(top: usize, parent: impl Fn(usize) -> Option<usize>) -> Vec<usize> {
    let mut line = Vec::from_iter(std::iter::successors(Some(top), |&at| parent(at)));
    line.reverse();
    line
}

/// One stack that branches were built in, as it is here, on the remote, and when the two last agreed.
struct Versions {
    members: Vec<usize>,
    ours: Vec<Layer>,
    /// Both are empty if no member has work to take in.
    theirs: Vec<Layer>,
    agreed: Vec<Layer>,
}

/// Each stack that ends in a branch on which no other was built.
fn old_stacks(branches: &[Branch]) -> Vec<Versions> {
    let is_top = |&at: &usize| branches.iter().all(|it| it.place.was_on != Some(at));
    let versions = |top| {
        let members = line(top, |at| branches[at].place.was_on);
        let has_news = members.iter().any(|&at| branches[at].theirs.is_some());
        let layers = |of: fn(&Branch) -> Option<&Layer>, is_wanted: bool| {
            let all = members.iter().map(|&at| &branches[at]).filter(|_| is_wanted);
            all.map(|it| of(it).unwrap_or(&it.ours).clone()).collect()
        };
        Versions {
            ours: layers(|_| None, true),
            theirs: layers(|it| it.theirs.as_ref().or(it.agreed.as_ref()), has_news),
            agreed: layers(|it| it.agreed.as_ref(), has_news),
            members,
        }
    };
    (0..branches.len()).filter(is_top).map(versions).collect()
}

fn arrange(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    branches: &[Branch],
    seconds: i64,
) -> Result<Result<Arranged, Obstacle>> {
    let (stacks, mut examined) = (old_stacks(branches), Vec::new());
    for Versions { ours, theirs, agreed, .. } in &stacks {
        let mut read = |layers| Examined::read(objects, trunk, layers);
        examined.push([read(ours)?, read(theirs)?, read(agreed)?]);
    }
    let mut homes = HashMap::new();
    for (stack, Versions { members, .. }) in stacks.iter().enumerate().rev() {
        homes.extend(members.iter().enumerate().map(|(height, &at)| (at, (stack, height))));
    }
    let sides = |index| (&examined[homes[&index].0], homes[&index].1);
    let mut wanted = Vec::new();
    for (index, branch) in branches.iter().enumerate() {
        let (sides, height) = sides(index);
        let commits = match branch.theirs {
            Some(_) => taking_in::join(objects, sides.each_ref(), height)?,
            None => Some(sides[0].own(height)),
        };
        let Some(commits) = commits else { return Ok(Err(Obstacle::Diverged(index))) };
        if let Some(deleted) = branch.deleted.filter(|_| !branch.place.stays)
            && remainder::is_left(objects, trunk.tip, (&sides[0], height), deleted)?
        {
            return Ok(Err(Obstacle::LandedInPart(index)));
        }
        wanted.push(commits);
    }
    for index in (0..branches.len()).filter(|&at| branches[at].theirs.is_some()) {
        if trespass::is_in_copy(objects, (branches, &wanted), index, sides(index))? {
            return Ok(Err(Obstacle::Diverged(index)));
        }
    }

    let mut done = Arranged::default();
    for (index, branch) in branches.iter().enumerate() {
        let (tip, (stack, height)) = (branch.ours.tip, homes[&index]);
        if branch.place.stays {
            done.tips.push(tip);
            done.landed.push(false);
            done.emptied.push(false);
            continue;
        }
        let has_had_work = branch.is_gone() || branch.ours.reflog.has_work();
        let is_merged = has_had_work && graph::reaches(objects, trunk.tip.oid(), tip.oid())?;
        let [ours, theirs, _] = &examined[stack];
        let (onto, own) =
            (branch.place.goes_on.map_or(trunk.tip, |at| done.tips[at]), &wanted[index]);
        let ids = |commits: &[Rc<Commit>]| Vec::from_iter(commits.iter().map(|it| it.id));
        let mut sides = [ours].into_iter().chain(branch.theirs.is_some().then_some(theirs));
        let source = sides.find(|it| ids(&it.own(height)) == ids(own));
        let beneath = line(index, |at| branches[at].place.goes_on);
        let outcome = match source {
            Some(source) => {
                let has_moved = |lower: usize| {
                    let at = stacks[stack].members[lower];
                    !beneath.contains(&at) || done.tips[at] != source.tip(lower)
                };
                source.put_on(objects, height, onto.oid(), has_moved, seconds)?
            }
            None => match ours.objection(objects, height, onto.oid())? {
                Some(conflict) => Err(conflict),
                None => replay(objects, onto.oid(), own, seconds)?
                    .map_err(|stop| stop.into_conflict(height, onto.oid(), own)),
            },
        };
        let new = match outcome {
            Ok(new) => new,
            Err(conflict) => return clash(objects, index, conflict, own, seconds).map(Err),
        };
        let is_untouched = source.is_some_and(|it| it.tip(height).oid() == new);
        let mut lost = match is_untouched {
            true => Vec::new(),
            false => lost(objects, (ours, height), index, own, (onto.oid(), new))?,
        };
        let is_empty = new == onto.oid();
        // Where a teammate has added to a layer before it was squashed, only its copy shows the landing.
        if is_empty && own.is_empty() && branch.theirs.is_some() && !ours.own(height).is_empty() {
            let mut there = self::lost(objects, (theirs, height), index, &[], (new, new))?;
            there.retain(|it| lost.iter().all(|known| known.commit != it.commit));
            lost.extend(there);
        }
        // A commit that a person has resolved to nothing was given up, and the trunk lacks it.
        let is_given_up = |it: &Dropped| {
            !matches!(it.reason, Reason::Foreign(_))
                && objects.resolutions.keys().any(|key| key.0 == it.commit.oid())
        };
        let has_landed = is_merged && own.is_empty()
            || have_landed(&lost, onto == trunk.tip) && !lost.iter().any(is_given_up);
        done.landed.push(is_empty && has_landed);
        done.emptied.push(is_empty && (has_had_work || !lost.is_empty()));
        done.tips.push(commit_id(new));
        done.dropped.extend(lost);
    }
    Ok(Ok(done))
}

/// The commits that a layer held or took in, and of which it has no copy between `onto` and `new`.
fn lost(
    objects: &mut Objects<'_>,
    (ours, height): (&Examined<'_>, usize),
    index: usize,
    own: &[Rc<Commit>],
    (onto, mut new): (Oid, Oid),
) -> Result<Vec<Dropped>> {
    let mut after = Vec::new();
    while new != onto {
        let commit = objects.commit(new)?;
        new = commit.parents.first().copied().unwrap_or(onto);
        after.push(commit);
    }
    after.reverse();
    let before = [&ours.foreign(height), own].concat();
    dropped::of_layer(objects, index, (&before, &after), ours.causes())
}

/// Whether the commits that a layer has lost are all on the trunk. One that has only become empty
/// may have its change in a layer beneath.
fn have_landed(lost: &[Dropped], is_on_trunk: bool) -> bool {
    let has_landed = |it: &Dropped| match it.reason {
        Reason::Foreign(Cause::Landed { reverted }) => Some(!reverted),
        Reason::Empty => Some(is_on_trunk),
        Reason::Foreign(_) | Reason::Merge => None,
    };
    lost.iter().filter_map(has_landed).min() == Some(true)
}

fn clash(
    objects: &mut Objects<'_>,
    index: usize,
    Conflict { commit, files, onto, kind, .. }: Conflict,
    own: &[Rc<Commit>],
    seconds: i64,
) -> Result<Obstacle> {
    let earlier = match kind {
        ConflictKind::Content | ConflictKind::MergeCommit => {
            own.iter().take_while(|it| it.id != commit.oid()).count()
        }
        ConflictKind::Unrelated | ConflictKind::Unclear => 0,
    };
    let on = replay(objects, onto.oid(), &own[..earlier], seconds)?.map_or(onto, commit_id);
    Ok(Obstacle::Conflict(Clash { index, commit, files, on, kind }))
}
