//! Finds the stack's commits that reached trunk as copies: cherry-picked, rebased or squashed.
//!
//! A run of commits has landed if making its change on a trunk commit's parent gives that trunk
//! commit's version of each file. Trunk may have edited the same lines since.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use git2::Oid;

use super::chronology::Identity;
use super::commit::Commit;
use super::diff::{self, Change, Changes, Paths};
use super::error::Result;
use super::footprints::{self, Footprints};
use super::graph::Marks;
use super::likeness::{as_made_by, growth_of, has_change, same_patch};
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use super::{reverts, squashed};

/// A revert is compared with this many pending commits that change its files, at a merge each.
const FURTHEST_REVERT: usize = 100;

/// A commit of the stack.
struct Own<'a> {
    commit: &'a Commit,
    layer: Marks,
    /// The layers that hold it.
    marks: Marks,
    changes: Changes,
}

/// A trunk commit that touches some of the stack's files.
struct Arrival {
    commit: Rc<Commit>,
    marks: Marks,
    /// Its changes to those files, less the ones already matched: a change that the stack makes
    /// twice has not landed twice.
    unmatched: Changes,
}

/// Consecutive commits that landed together.
struct Run<'a> {
    commits: &'a [Own<'a>],
    /// `None` if they cancel out.
    landing: Option<Landing>,
    /// The arrival's place, if one commit landed as one commit, with nothing else.
    cherry_pick: Option<usize>,
}

impl Run<'_> {
    fn changing(&self) -> impl Iterator<Item = Oid> {
        self.commits.iter().filter(|own| !own.changes.is_empty()).map(|own| own.commit.id)
    }
}

/// Where a run landed.
#[derive(Clone, Copy)]
struct Landing {
    /// The arrival's place.
    position: usize,
    /// The trunk's trees before the run's change and after it, without the arrival's other changes.
    trees: (Oid, Oid),
}

/// For each file, the places of the commits that change it and have not landed.
type Pending<'a> = HashMap<&'a [u8], Vec<usize>>;

/// For each file, the last of the stack's commits that changes it.
type LastChanges<'a> = HashMap<&'a [u8], Oid>;

struct Trunk {
    /// Its files now.
    tree: Oid,
    arrivals: Vec<Arrival>,
    /// The arrivals that touch each path, oldest first.
    by_path: HashMap<Vec<u8>, Vec<usize>>,
}

/// The commits that have landed, each with whether the trunk has since undone it. `others` are not
/// the layers' own, and so were in no squash of one.
pub(super) fn find(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    others: &HashSet<Oid>,
    footprints: Option<&Footprints>,
) -> Result<HashMap<Oid, bool>> {
    let everyone = (0..stack.layers.len()).fold(TRUNK, |all, index| all | layer_mark(index));
    let mut news: Vec<_> =
        stack.graph.select(|marks| marks & TRUNK != 0 && marks != everyone).cloned().collect();
    news.retain(|commit| commit.parents.len() == 1 && !objects.is_shallow(commit.id));
    if news.is_empty() {
        return Ok(HashMap::new());
    }
    news.reverse();
    let mut own = Vec::new();
    for (index, commits) in stack.commits.iter().enumerate() {
        for commit in
            commits.iter().filter(|commit| !commit.is_merge() && !others.contains(&commit.id))
        {
            own.push(Own {
                commit,
                layer: layer_mark(index),
                marks: stack.graph.marks(commit.id),
                changes: diff::of_commit(objects, commit, None)?,
            });
        }
    }
    let now = objects.commit(stack.trunk)?.tree;
    let mut trunk = Trunk { tree: now, arrivals: Vec::new(), by_path: HashMap::new() };
    let paths = Paths::new(own.iter().flat_map(|own| own.changes.keys()).map(Vec::as_slice));
    let files = own.iter().flat_map(|own| own.changes.keys());
    let mut hashes = Vec::from_iter(files.map(|path| footprints::hash(path)));
    hashes.sort_unstable();
    let footprints = footprints.filter(|known| known.pay_off());
    for commit in &news {
        if footprints.is_some_and(|known| !known.may_touch(objects, commit, &hashes)) {
            continue;
        }
        let unmatched = diff::of_commit(objects, commit, Some(&paths))?;
        trunk.add(Arrival {
            commit: commit.clone(),
            marks: stack.graph.marks(commit.id),
            unmatched,
        });
    }

    let (mut runs, mut next, mut after_landed) = (Vec::new(), 0, false);
    let (mut pending, mut is_landed_so_far) = (Pending::new(), true);
    let last_changes = LastChanges::from_iter(
        own.iter().flat_map(|own| own.changes.keys().map(|path| (&path[..], own.commit.id))),
    );
    while next < own.len() {
        // A squash starts where a branch did, or where its last landing ended.
        let starts_layer = next == 0 || own[next - 1].layer != own[next].layer;
        let candidates =
            if starts_layer || after_landed { &own[next..] } else { &own[next..=next] };
        is_landed_so_far = starts_layer || is_landed_so_far && after_landed;
        let layer_has_landings = is_landed_so_far && !starts_layer;
        let run = match trunk.match_run(objects, candidates, &last_changes, layer_has_landings)? {
            Some(run) if trunk.only_looks_landed(objects, &run, &own, &pending)? => None,
            run => run,
        };
        after_landed = run.is_some();
        for path in own[next].changes.keys().filter(|_| !after_landed) {
            pending.entry(path).or_default().push(next);
        }
        next += run.as_ref().map_or(1, |run| run.commits.len());
        runs.extend(run);
    }
    let mut landed = trunk.still_landed(objects, &runs)?;
    for (index, commits) in stack.commits.iter().enumerate().rev() {
        let is_pending = |id: &Oid| !landed.contains_key(id) && !others.contains(id);
        let pending =
            own.iter().filter(|it| it.layer == layer_mark(index) && is_pending(&it.commit.id));
        let renamed =
            pending.flat_map(|own| own.changes.keys()).any(|path| trunk.has_removed(path));
        if renamed || commits.iter().any(|commit| commit.is_merge() && is_pending(&commit.id)) {
            let arrivals = Vec::from_iter(trunk.arrivals.iter().map(|it| it.commit.clone()));
            let news = if renamed { &news } else { &arrivals };
            let squashed = squashed::find(objects, stack, index, news, renamed)?;
            landed.extend(
                squashed.into_iter().filter(|id| !others.contains(id)).map(|id| (id, false)),
            );
        }
    }
    // An empty commit leaves no trace in a squash, so it has landed if all that follows it has.
    for layer in own.chunk_by(|one, next| one.layer == next.layer) {
        let is_pending =
            |own: &Own<'_>| !own.changes.is_empty() && !landed.contains_key(&own.commit.id);
        if !layer.iter().any(is_pending)
            && let Some(last) = layer.iter().rposition(|own| !own.changes.is_empty())
        {
            for own in &layer[..last] {
                landed.entry(own.commit.id).or_insert(false);
            }
        }
    }
    Ok(landed)
}

/// Whether the change from `before` to `after` was written, in the commit `own`, after a trunk commit
/// that makes it, and the tree `trunk` has it no longer.
pub(super) fn is_coincidence(
    objects: &mut Objects<'_>,
    trunk: Oid,
    (own, arrival): (&Commit, &Commit),
    (before, after): (Oid, Oid),
) -> Result<bool> {
    let written = Identity::of(objects, own.id)?.seconds();
    Ok(written.is_some_and(|it| it > arrival.seconds)
        && !has_change(objects, trunk, before, after)?)
}

/// Whether a change takes its lines back to how they were before one of the `pending` commits, and
/// as the trunk has them now. Dropped for its copy on the trunk, it would let that work return.
fn reverts_any<'a>(
    objects: &mut Objects<'_>,
    trunk: Oid,
    (before, after): (Oid, Oid),
    pending: impl Iterator<Item = &'a Commit>,
) -> Result<bool> {
    for earlier in pending {
        let tree = earlier.parent_tree(objects)?;
        if has_change(objects, tree, before, after)? {
            return has_change(objects, trunk, before, after);
        }
    }
    Ok(false)
}

impl Trunk {
    fn add(&mut self, arrival: Arrival) {
        if arrival.unmatched.is_empty() {
            return;
        }
        for path in arrival.unmatched.keys() {
            self.by_path.entry(path.clone()).or_default().push(self.arrivals.len());
        }
        self.arrivals.push(arrival);
    }

    /// Whether the trunk has deleted this file, or renamed it.
    fn has_removed(&self, path: &[u8]) -> bool {
        let mut arrivals = self.by_path.get(path).into_iter().flatten();
        arrivals.any(|&at| self.arrivals[at].unmatched.get(path).is_some_and(|it| it.new.is_none()))
    }

    /// Whether a run must stay though a trunk commit makes its change.
    fn only_looks_landed(
        &self,
        objects: &mut Objects<'_>,
        run: &Run<'_>,
        own: &[Own<'_>],
        pending: &Pending<'_>,
    ) -> Result<bool> {
        // Part of a trunk commit cannot stand for one that must come after pending work on its files.
        let follows_pending = |it: &Own<'_>| {
            let mut last = it.changes.keys().filter_map(|path| pending.get(&path[..])?.last());
            last.any(|&at| own[at].layer == it.layer)
        };
        if run.cherry_pick.is_none() && run.commits.iter().any(follows_pending) {
            return Ok(true);
        }
        let ([first, .., last] | [first @ last]) = run.commits else { return Ok(false) };
        let Some(landing) = run.landing else { return Ok(false) };
        let paths = run.commits.iter().flat_map(|it| it.changes.keys());
        let places = paths.filter_map(|it| pending.get(&it[..]));
        let mut earlier =
            BTreeSet::from_iter(places.flat_map(|it| it.iter().rev().take(FURTHEST_REVERT)));
        // What a lower layer has built on the landing comes after the run, and not beneath it.
        let arrival = &self.arrivals[landing.position];
        earlier
            .retain(|&&at| own[at].marks & last.layer != 0 || arrival.marks & own[at].layer == 0);
        if earlier.is_empty() {
            return Ok(false);
        }
        let earlier = earlier.into_iter().rev().take(FURTHEST_REVERT).map(|&at| own[at].commit);
        let (before, after) = (first.commit.parent_tree(objects)?, last.commit.tree);
        // Without the pending work beneath it, a change among repeated lines may fit in the wrong place.
        Ok(!has_change(objects, landing.trees.1, before, after)?
            || reverts_any(objects, self.tree, (before, after), earlier)?)
    }

    /// The shortest run at the start of `commits` that landed as one commit.
    fn match_run<'a>(
        &mut self,
        objects: &mut Objects<'_>,
        commits: &'a [Own<'a>],
        last_changes: &LastChanges<'_>,
        layer_has_landings: bool,
    ) -> Result<Option<Run<'a>>> {
        let mut net: BTreeMap<&[u8], Change> = BTreeMap::new();
        for (position, last) in commits.iter().enumerate() {
            if position > 0 && last.commit.parents != [commits[position - 1].commit.id] {
                break;
            }
            for (path, change) in &last.changes {
                let old = net.remove(path.as_slice()).map_or(change.old, |earlier| earlier.old);
                if old == change.new {
                    continue;
                }
                // Every longer run has this change too, and no trunk commit does.
                if !self.by_path.contains_key(path) && last_changes[&path[..]] == last.commit.id {
                    return Ok(None);
                }
                net.insert(path, Change { old, new: change.new });
            }
            let run = &commits[..=position];
            if let Some((landing, cherry_pick)) = self.copy_of(objects, run, &net)? {
                let unmatched = &mut self.arrivals[landing.position].unmatched;
                unmatched.retain(|path, _| !net.contains_key(path.as_slice()));
                return Ok(Some(Run { commits: run, landing: Some(landing), cherry_pick }));
            }
            // The rest of a landed layer cancels out, so its squash shows no trace of it.
            let ends_layer = commits.get(position + 1).is_none_or(|next| next.layer != last.layer);
            if layer_has_landings && net.is_empty() && ends_layer && last.layer == commits[0].layer
            {
                return Ok(Some(Run { commits: run, landing: None, cherry_pick: None }));
            }
        }
        Ok(None)
    }

    /// The arrival that makes the change `net`, which is the sum of `run`, and the place of any
    /// cherry-pick of it, there or later.
    fn copy_of(
        &self,
        objects: &mut Objects<'_>,
        run: &[Own<'_>],
        net: &BTreeMap<&[u8], Change>,
    ) -> Result<Option<(Landing, Option<usize>)>> {
        let touching: Option<Vec<_>> = net.keys().map(|&path| self.by_path.get(path)).collect();
        let (Some(rarest), Some(last)) = (
            touching.and_then(|lists| lists.into_iter().min_by_key(|list| list.len())),
            run.last(),
        ) else {
            return Ok(None);
        };
        let Some(growth) = growth_of(objects, net.values()) else { return Ok(None) };
        let (base, after) = (run[0].commit.parent_tree(objects)?, last.commit.tree);
        let touched = run.iter().flat_map(|own| own.changes.keys());
        let cancelled = Vec::from_iter(touched.filter(|path| !net.contains_key(path.as_slice())));
        let (mut copy, mut is_first) = (None, true);
        for &position in rarest {
            let arrival = &self.arrivals[position];
            let theirs: Option<Vec<_>> =
                net.keys().map(|&path| arrival.unmatched.get(path)).collect();
            // A layer that holds the trunk commit makes the change again on purpose. Comparing
            // sizes spares a merge with every commit to a busy file.
            if arrival.marks & last.layer != 0
                || theirs.and_then(|theirs| growth_of(objects, theirs)) != Some(growth)
            {
                continue;
            }
            // Work that an upper layer takes back is in no commit that the lower one holds.
            if !cancelled.is_empty() && run.iter().any(|it| arrival.marks & it.layer != 0) {
                continue;
            }
            // What the run takes back has landed, and so the taking back has not.
            if cancelled.iter().any(|&path| arrival.unmatched.contains_key(path)) {
                continue;
            }
            let is_whole = run.len() == 1
                && diff::of_commit(objects, &arrival.commit, None)?.len() == net.len();
            if copy.is_some() && !is_whole {
                continue;
            }
            let Some(made) = as_made_by(objects, &arrival.commit, base, after)? else { continue };
            let pair = (run[0].commit, &*arrival.commit);
            if is_whole && is_first || !is_coincidence(objects, self.tree, pair, (base, after))? {
                let trees = (arrival.commit.parent_tree(objects)?, made);
                let copy = *copy.get_or_insert(Landing { position, trees });
                if is_whole {
                    return Ok(Some((copy, Some(position))));
                }
            }
            is_first = false;
        }
        Ok(copy.map(|landing| (landing, None)))
    }

    /// The commits of `runs`, less those that have been reverted and that `git rebase` would replay.
    fn still_landed(
        &self,
        objects: &mut Objects<'_>,
        runs: &[Run<'_>],
    ) -> Result<HashMap<Oid, bool>> {
        let (mut landed, mut changed_later) = (HashMap::new(), HashSet::new());
        let (mut undone, mut standing) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for run in runs.iter().rev() {
            let paths = || run.commits.iter().flat_map(|own| own.changes.keys());
            let mut reverted = false;
            if let Some(Landing { position, trees: trees @ (before, after) }) = run.landing {
                // A run that a later one undid only looks reverted. So that one's copy is left out.
                let places = paths().filter_map(|path| Some((path, self.by_path.get(path)?)));
                let later = places.flat_map(|(path, places)| {
                    let is_free =
                        move |at: &&usize| self.arrivals[**at].unmatched.contains_key(path);
                    places.iter().filter(|&&at| at > position).filter(is_free)
                });
                let later = BTreeSet::from_iter(later).into_iter();
                let later = later.map(|&at| &*self.arrivals[at].commit);
                reverted = !paths().any(|path| changed_later.contains(path))
                    && has_change(objects, self.tree, after, before)?
                    || reverts::was_taken_back(objects, self.tree, trees, later)?;
                let pick = run.cherry_pick.map(|at| &self.arrivals[at].commit);
                let git_drops = |pick: &Rc<_>| same_patch(objects, run.commits[0].commit, pick);
                let squash = (position, run.commits[0].layer);
                standing.entry(squash).or_default().extend((!reverted).then_some(run));
                if reverted && !pick.map_or(Ok(false), git_drops)? {
                    undone.entry(squash).or_default().push(run);
                    continue;
                }
                changed_later.extend(paths());
            }
            landed.extend(run.changing().map(|id| (id, reverted)));
        }
        // To undo a part of a layer's squash is an edit of landed work, like any other.
        for (squash, undone) in undone {
            for run in &standing[&squash] {
                if !self.was_ever_undone(objects, run)? {
                    landed.extend(undone.iter().flat_map(|it| it.changing()).map(|id| (id, false)));
                    break;
                }
            }
        }
        Ok(landed)
    }

    /// Whether the trunk has been without a run's change at any time since that landed.
    fn was_ever_undone(&self, objects: &mut Objects<'_>, run: &Run<'_>) -> Result<bool> {
        let Some(Landing { position, trees: (before, after) }) = run.landing else {
            return Ok(false);
        };
        let paths = run.commits.iter().flat_map(|own| own.changes.keys());
        let places = paths.filter_map(|path| self.by_path.get(path)).flatten();
        for &at in BTreeSet::from_iter(places.filter(|&&at| at > position)) {
            if has_change(objects, self.arrivals[at].commit.tree, after, before)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
