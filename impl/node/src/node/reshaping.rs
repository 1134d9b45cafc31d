//! Asking for more than a plain restack: a tree, a move, a sync, or a push that creates branches.
//!
//! Every new tip is worked out first. The job is then a restack that is given them, so it has the
//! guarantees of one. In its row, [`CommitId::ZERO`] stands for a branch that does not exist.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stackwright_core::restack::{LocalTip, Rewrite};
use stackwright_core::{Plan, Position};

use super::fetching::Fetched;
use super::restacking::Prepared;
use super::{Node, Platform, Refusal};
use crate::tracking::{Seen, note_trunk};
use crate::{
    Arranged, Arrangement, Arranging, Clock, CommitId, Deleted, Forge, Git, JobSpec, Obstacle,
    Place, Placed, Reshaped, Resolution, Side, Upstream, Verb, branch_ref,
};

const ABSENT: CommitId = CommitId::ZERO;

/// What a person has asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reshape {
    /// The command. A sync takes in the remotes' work, and deletes the layers that have landed.
    pub verb: Verb,
    /// The trunk's name here.
    pub trunk: String,
    /// Where the trunk comes from, if not from here.
    pub source: Option<Upstream>,
    /// Each comes after the one that it goes on.
    pub layers: Vec<ReshapeLayer>,
    /// The remote to publish on.
    pub remote: Option<String>,
}

/// One branch of a [`Reshape`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReshapeLayer {
    /// Its name here.
    pub branch: String,
    /// What it sits on, and what it is to sit on.
    pub place: Place,
    /// Its copy on a remote, for a sync or a push.
    pub upstream: Option<Upstream>,
    /// Whether git's settings say that it follows that copy, and so has been pushed.
    pub follows: bool,
    /// It is not deleted even if it has landed, as when another work tree has it checked out.
    pub is_kept: bool,
}

/// What a [`Reshape`] comes to.
#[derive(Clone, Debug)]
pub struct Reshaping {
    /// The trunk's commit that it builds on.
    pub onto: CommitId,
    /// The local trunk has commits that its source lacks, and the source has others.
    pub has_trunk_diverged: bool,
    /// The job. There is none if nothing has to move.
    pub job: Option<Prepared>,
}

/// A branch before and after, here and on the remote.
#[derive(Clone)]
struct Moving {
    branch: String,
    placed: Placed,
    here: (CommitId, CommitId),
    there: (CommitId, CommitId),
}

impl Reshape {
    /// Puts a layer, and all above it, on another or on the trunk. The rest stay, and come first.
    /// `None` if the parent would move with it.
    pub fn moving(mut self, lowest: usize, parent: Option<usize>) -> Option<Self> {
        let layers = &mut self.layers;
        let line = |top| std::iter::successors(Some(top), |&at: &usize| layers[at].place.was_on);
        let moves = Vec::from_iter((0..layers.len()).map(|top| line(top).any(|at| at == lowest)));
        if parent.is_some_and(|at| moves[at]) {
            return None;
        }
        layers[lowest].place.goes_on = parent;
        let mut order = Vec::from_iter(0..layers.len());
        order.sort_by_key(|&at| moves[at]);
        let renumbered = |old| order.iter().position(|&at| Some(at) == old);
        let layer = |&at: &usize| {
            let Place { was_on, goes_on, .. } = layers[at].place;
            let place = Place {
                was_on: renumbered(was_on),
                goes_on: renumbered(goes_on),
                stays: !moves[at],
            };
            ReshapeLayer { place, ..layers[at].clone() }
        };
        Some(Self { layers: order.iter().map(layer).collect(), ..self })
    }

    /// The branch that a layer goes on.
    pub fn parent(&self, index: usize) -> &str {
        self.layers[index].place.goes_on.map_or(&self.trunk, |at| &self.layers[at].branch)
    }
}

impl<P: Platform> Node<P> {
    /// Works out every new tip, and moves no branch. With `stores` unset the job cannot be admitted,
    /// and nothing is signed or written.
    pub async fn reshape(
        &self,
        ask: &Reshape,
        resolutions: &[Resolution],
        stores: bool,
    ) -> Result<Reshaping, Refusal> {
        let (git, is_sync) = (&self.ports.git, ask.verb == Verb::Sync);
        let names = [&ask.trunk].into_iter().chain(ask.layers.iter().map(|it| &it.branch));
        let names = Vec::from_iter(names.map(|it| branch_ref(it)));
        let mut local = git.read(Side::Private, &names).await?;
        let copies = || ask.layers.iter().filter_map(|it| it.upstream.as_ref());
        let sources = || copies().chain(&ask.source);
        let all = Vec::from_iter(names.into_iter().chain(sources().map(Upstream::tracking_ref)));
        loop {
            let fetched = self.fetch(sources(), is_sync && stores).await?;
            let reshaping = self.reshape_from((&local, &fetched), ask, resolutions, stores).await?;
            // The reflogs are read after the tips. If a branch has taken in its copy's commits in
            // between, the older tip would seem to have given them up. If it has been pushed, its
            // copy's older tip would seem to be someone's edit.
            let mut now = git.read(Side::Private, &all).await?;
            let tracked = now.split_off(local.len());
            let mut seen = copies().map(|it| fetched[it]).zip(&tracked);
            if now != local || !seen.all(|(seen, now)| [seen.tip, seen.tracked].contains(now)) {
                self.check_shape(ask, [&local[1..], &now[1..]]).await?;
                local = now;
                continue;
            }
            // A sync has noted it already, unless its fetch lost a race with another.
            if let Some(source) = ask.source.as_ref().filter(|_| stores && reshaping.job.is_some())
                && let Some(tip) =
                    fetched[source].tip.filter(|&it| tracked.last() != Some(&Some(it)))
            {
                note_trunk(git, source, tip).await?;
            }
            return Ok(reshaping);
        }
    }

    /// Refuses if a layer has done more than grow. It may no longer sit where the request says.
    async fn check_shape(
        &self,
        ask: &Reshape,
        [before, now]: [&[Option<CommitId>]; 2],
    ) -> Result<(), Refusal> {
        let mut moved = Vec::new();
        for ((layer, &before), &now) in ask.layers.iter().zip(before).zip(now) {
            let fits = match before.zip(now) {
                _ if before == now => true,
                Some((before, now)) => self.ports.git.contains(now, before).await?,
                None => false,
            };
            moved.extend((!fits).then(|| layer.branch.clone()));
        }
        if moved.is_empty() { Ok(()) } else { Err(Refusal::MovedMeanwhile(moved)) }
    }

    /// `local` has the tips of the trunk and the layers.
    async fn reshape_from(
        &self,
        (local, fetched): (&[Option<CommitId>], &Fetched),
        ask: &Reshape,
        resolutions: &[Resolution],
        stores: bool,
    ) -> Result<Reshaping, Refusal> {
        let (git, is_sync) = (&self.ports.git, ask.verb == Verb::Sync);
        let (onto, trunk_follows, has_trunk_diverged) =
            self.trunk_for(ask, local[0], fetched).await?;

        let unfinished = if is_sync { self.unfinished().await? } else { Vec::new() };
        let (mut layers, mut behind) = (Vec::new(), Vec::new());
        for (layer, &here) in ask.layers.iter().zip(&local[1..]) {
            let (branch, seen) =
                (layer.branch.clone(), layer.upstream.as_ref().map(|it| (it, fetched[it])));
            let there = seen.and_then(|(_, it)| it.tip);
            let unknown =
                || Refusal::UnknownBranch { branch: branch.clone(), remote: ask.remote.clone() };
            let (tip, mut theirs) = (here.or(there).ok_or_else(unknown)?, None);
            if let (Some((upstream, _)), Some(there), false) = (seen, there, layer.place.stays) {
                if is_sync {
                    theirs = Some(self.theirs(&branch, (upstream, there), &unfinished).await?);
                } else if self.supersedes(&branch, tip, there).await? {
                    self.check_copy((&ask.trunk, onto), (&branch, tip), (upstream, there)).await?;
                } else {
                    behind.push(branch.clone());
                }
            }
            let deleted = match seen.filter(|(_, it)| it.tip.is_none()) {
                Some((_, Seen { tracked: Some(tip), .. })) => Some(Deleted::At(tip)),
                Some(_) if layer.follows || self.has_published(&branch).await? => {
                    Some(Deleted::Pruned)
                }
                Some(_) | None => None,
            };
            layers.push(Arranging { branch, tip, place: layer.place, theirs, deleted });
        }
        if !behind.is_empty() {
            return Err(Refusal::Behind {
                remote: ask.remote.clone().unwrap_or_default(),
                branches: behind,
            });
        }
        let resolutions = resolutions.to_vec();
        let arrangement = Arrangement { trunk: ask.trunk.clone(), onto, layers, resolutions };
        let arranged = match git.arrange(&arrangement, self.ports.clock.now(), stores).await? {
            Ok(arranged) => arranged,
            Err(Obstacle::Conflict(clash)) => return Err(Refusal::Clash(clash)),
            Err(Obstacle::LandedInPart(index)) => {
                let trunk = ask.source.as_ref().map_or(ask.trunk.clone(), Upstream::short_name);
                let ReshapeLayer { branch, upstream, .. } = ask.layers[index].clone();
                let copy = upstream.expect("only a layer with a copy can lose it");
                return Err(Refusal::LandedInPart { branch, copy, trunk });
            }
            Err(Obstacle::Diverged(index)) => {
                let ReshapeLayer { branch, upstream, .. } = &ask.layers[index];
                // What a job has taken in is not on record until that job has ended.
                if let Some(job) =
                    unfinished.iter().find(|it| it.spec.plan.heads().contains(branch))
                {
                    return Err(Refusal::JobActive { branch: branch.clone(), job: job.id });
                }
                let copy = upstream.clone().expect("only a layer with a copy can diverge from it");
                return Err(Refusal::Diverged { branch: branch.clone(), copy });
            }
        };
        if is_sync && stores {
            self.prune(fetched).await?;
        }
        let trunk = local[0].filter(|&it| trunk_follows && it != onto);
        let job = self.job_for(ask, trunk, &arrangement, arranged, (&local[1..], fetched))?;
        Ok(Reshaping { onto, has_trunk_diverged, job })
    }

    /// The commit to build on, whether the local trunk is to move there, and whether it has diverged.
    async fn trunk_for(
        &self,
        ask: &Reshape,
        local: Option<CommitId>,
        fetched: &Fetched,
    ) -> Result<(CommitId, bool, bool), Refusal> {
        let git = &self.ports.git;
        let Some(source) = &ask.source else {
            let tracking = [format!("refs/remotes/{}", ask.trunk)];
            let tip = local.or(git.read(Side::Private, &tracking).await?[0]);
            let unknown = || Refusal::UnknownBranch { branch: ask.trunk.clone(), remote: None };
            return Ok((tip.ok_or_else(unknown)?, false, false));
        };
        let (branch, remote) = (source.branch.clone(), Some(source.remote.clone()));
        let theirs = fetched[source].tip.ok_or(Refusal::UnknownBranch { branch, remote })?;
        let Some(ours) = local.filter(|_| ask.verb == Verb::Sync) else {
            return Ok((theirs, false, false));
        };
        // What the remote's trunk once had and has lost was purged, and is nobody's pending work.
        if git.contains(theirs, ours).await? || git.has_held(&source.tracking_ref(), ours).await? {
            return Ok((theirs, true, false));
        }
        let is_ahead = git.contains(ours, theirs).await?;
        Ok((if is_ahead && ask.remote.is_none() { ours } else { theirs }, false, !is_ahead))
    }

    /// `trunk` is the local trunk's tip, if it is to move.
    fn job_for(
        &self,
        ask: &Reshape,
        trunk: Option<CommitId>,
        Arrangement { onto, layers, .. }: &Arrangement,
        Arranged { tips, landed, emptied, mut dropped }: Arranged,
        (local, fetched): (&[Option<CommitId>], &Fetched),
    ) -> Result<Option<Prepared>, Refusal> {
        let (mut all, mut numbers) = (Vec::new(), BTreeMap::new());
        let is_deleted =
            |at: usize| ask.verb == Verb::Sync && landed[at] && !ask.layers[at].is_kept;
        for (index, layer) in ask.layers.iter().enumerate() {
            if layer.place.stays {
                continue;
            }
            let published = layer.upstream.as_ref().filter(|_| ask.remote.is_some());
            let (new, old) = (tips[index], published.and_then(|it| fetched[it].tip));
            // Pushing a branch that has landed would reopen nothing, and deleting it closes the pull
            // requests that target it.
            let is_left = published.is_none()
                || emptied[index] && old.is_none()
                || landed[index] && ask.verb == Verb::Sync;
            let old = old.unwrap_or(ABSENT);
            let mut beneath =
                std::iter::successors(layer.place.goes_on, |&at| ask.layers[at].place.goes_on);
            let parent = beneath.find(|&at| !is_deleted(at));
            numbers.insert(index, all.len());
            all.push(Moving {
                branch: layer.branch.clone(),
                placed: Placed {
                    parent: parent.map_or(&ask.trunk, |at| &ask.layers[at].branch).clone(),
                    base: layer.place.goes_on.map_or(*onto, |at| tips[at]),
                    name_there: published.map(|it| it.branch.clone()),
                    taken: layers[index].theirs.as_ref().map(|it| it.tip),
                },
                here: match local[index] {
                    Some(tip) => (tip, if is_deleted(index) { ABSENT } else { new }),
                    None => (ABSENT, ABSENT),
                },
                there: (old, if is_left { old } else { new }),
            });
        }
        dropped.iter_mut().for_each(|it| it.index = numbers[&it.index]);

        let remote = ask.remote.clone().filter(|_| all.iter().any(|it| it.there.0 != it.there.1));
        let (mut row, mut base) = (self.restack_row(remote.as_deref()), ask.trunk.clone());
        if remote.is_some() {
            let trunk = trunk.map(|tip| (tip, *onto));
            let tips =
                Position::number([trunk].into_iter().chain(all.iter().map(|it| Some(it.here))));
            let follows = |(position, tips): (_, Option<(_, _)>)| {
                tips.filter(|it| it.0 != ABSENT).map(|(from, to)| LocalTip {
                    position,
                    from,
                    to: Some(to),
                })
            };
            row.local = tips.filter_map(follows).collect();
        } else if let (Some(tip), Some(source)) = (trunk, &ask.source) {
            // A restack never moves its base, so the trunk is one more branch on its source.
            base = source.short_name();
            let placed =
                Placed { parent: base.clone(), base: *onto, name_there: None, taken: None };
            all.push(Moving {
                branch: ask.trunk.clone(),
                placed,
                here: (tip, *onto),
                there: (tip, tip),
            });
        } else if all.iter().all(|it| it.here.0 == it.here.1) {
            return Ok(None);
        }
        let moves = all.iter().map(|it| if remote.is_some() { it.there } else { it.here });
        let (old, new) = [(*onto, *onto)].into_iter().chain(moves).unzip();
        row.given = Some(Rewrite { old, new });
        let (names, layers): (Vec<_>, _) = all.into_iter().map(|it| (it.branch, it.placed)).unzip();
        let reshaped =
            Some(Reshaped { verb: ask.verb, trunk: ask.trunk.clone(), layers, dropped }.into());
        let plan = Plan::try_from([vec![base], names].concat())?;
        let spec = JobSpec { remote, reshaped, ..self.spec(plan, "") };
        Ok(Some(Prepared { spec, row, rehearsed: None }))
    }

    /// Refuses the job if a work tree could not follow it, or the `pre-rebase` hook objects.
    /// Otherwise keeps its commits, which no ref has yet.
    pub async fn approve(
        &self,
        Prepared { spec, row, .. }: &Prepared,
        verify: bool,
    ) -> Result<(), Refusal> {
        let (Some(given), Some(reshaped)) = (&row.given, &spec.reshaped) else { return Ok(()) };
        let here = row.as_followed(given);
        self.check_work_trees(&spec.plan, &here).await?;
        for ((branch, placed), layer) in
            spec.plan.heads().iter().zip(&reshaped.layers).zip(here.layers())
        {
            if verify && *branch != reshaped.trunk && layer.new != ABSENT {
                let plan = Plan::stack(vec![placed.parent.clone(), branch.clone()])?;
                let (old, new) = (vec![placed.base, layer.old], vec![placed.base, layer.new]);
                let words = self.ports.forge.before_rewrite(&plan, &Rewrite { old, new }).await?;
                words.map_or(Ok(()), |words| Err(Refusal::Hook(words)))?;
            }
        }
        let mut kept = [&here.old[..], &here.new, &given.new].concat();
        kept.retain(|&it| it != ABSENT);
        kept.sort_unstable();
        kept.dedup();
        Ok(self.ports.git.keep(&kept, "stackwright: restack").await?)
    }
}
