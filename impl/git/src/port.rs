//! The `Git` port on a real repository.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};

use stackwright_core::{Conflict, Member, Method, Millis, Plan, Position};
use stackwright_node::{
    Arranged, Arrangement, Built, CommitId, Course, Git, Known, LongLived, Marker, Obstacle,
    Placement, PortError, Prefixes, RefUpdate, Side, Successors, Theirs, Transacted, branch_ref,
};

use crate::history::{self, Cause, History, Layer, Trunk};
use crate::refs::{RefError, Refs};
use crate::rehearsal::Rehearsal;
use crate::{Action, OwnRefs, placement, published};

/// The [`Git`] port on a real repository, whose own refs are in an `R`.
pub struct Libgit2<R> {
    /// Its commits.
    pub history: History,
    /// Its own refs.
    pub refs: R,
    host: Option<Box<dyn Refs + Send>>,
    /// The named remotes that have been opened.
    remotes: RefCell<BTreeMap<String, Box<dyn Refs + Send>>>,
    /// Each branch that has been read on a named remote, with that remote and the tip it had there.
    sighted: RefCell<BTreeMap<String, (String, CommitId)>>,
    rehearsal: RefCell<Rehearsal>,
}

impl<R: OwnRefs> Libgit2<R> {
    /// `host` has the public refs, if they are elsewhere. Reading one must also fetch its commit.
    pub fn new(history: History, refs: R, host: Option<Box<dyn Refs + Send>>) -> Self {
        Self {
            history,
            refs,
            host,
            remotes: RefCell::default(),
            sighted: RefCell::default(),
            rehearsal: RefCell::default(),
        }
    }

    /// The trunk of this name at `tip`, with what this repository knows of its other tips. The name
    /// may be a remote-tracking branch's, such as `origin/main`.
    pub fn trunk(&self, name: &str, tip: CommitId) -> Result<Trunk, PortError> {
        let local_tip = |branch: &str| self.tip_of(branch_ref(branch));
        let mut trunk = Trunk { published: self.refs.published_tips(name)?, ..Trunk::at(tip) };
        let (mut branch, mut local) = (name, local_tip(name)?);
        if let Some((_, rest)) = name.split_once('/')
            && local.is_none()
            && trunk.published.contains(&tip)
        {
            (branch, local) = (rest, local_tip(rest)?);
        }
        if let Some(local) = local {
            trunk.reflog = self.refs.reflog(&branch_ref(branch))?;
            // A bare repository keeps no reflogs.
            if trunk.reflog.tips.first() != Some(&local) {
                trunk.reflog.tips.insert(0, local);
            }
        }
        if let Some(now) = self.published_now(name, &mut trunk, local)? {
            trunk.published.retain(|&other| other != now);
            trunk.published.insert(0, now);
        }
        if trunk.reflog.has(Action::Reset) || trunk.reflog.has(Action::Rebase) {
            trunk.reflog.head = self.refs.head_moves()?;
        }
        Ok(trunk)
    }

    /// Where the trunk is published now, if that is not the first of its published tips. Adds the
    /// tips that it had on a remote which is being restacked on.
    fn published_now(
        &self,
        name: &str,
        trunk: &mut Trunk,
        local: Option<CommitId>,
    ) -> Result<Option<CommitId>, PortError> {
        let first = trunk.published.first().copied();
        let holds = |tip, commit| matches!(self.history.contains(tip, commit), Ok(true));
        let sighted = self.sighted.borrow();
        let sighted = sighted.get(&branch_ref(name));
        let Some((remote, _)) = sighted.filter(|it| it.1 == trunk.tip || local != Some(trunk.tip))
        else {
            let Some(first) = first else { return Ok(None) };
            // A fork may have been fetched since its upstream was.
            let fork = self.tip_of(format!("refs/remotes/origin/{name}"))?;
            return Ok(fork.filter(|&fork| fork != first && holds(fork, first)));
        };
        // Reading a remote updates no tracking ref, so those may hold what it has since purged.
        // But a fork has not purged what its upstream is ahead by.
        let tracked = published::tracked(&self.refs, [format!("{remote}/{name}")])?;
        let is_upstream_ahead = !tracked.is_empty()
            && first.is_some_and(|first| !tracked.contains(&first) && holds(first, trunk.tip));
        let known = HashSet::<_>::from_iter(trunk.published.iter().copied());
        let at = trunk.published.len().min(1);
        trunk.published.splice(at..at, tracked.into_iter().filter(|tip| !known.contains(tip)));
        Ok((!is_upstream_ahead).then_some(trunk.tip))
    }

    /// Where one of its own refs is. Text that is no ref's name names none.
    fn tip_of(&self, name: String) -> Result<Option<CommitId>, RefError> {
        match self.refs.read(&[name]) {
            Err(RefError::InvalidName(_)) => Ok(None),
            tips => Ok(tips?.pop().flatten()),
        }
    }

    /// A stack's trunk, and its layers with their reflogs. `tips` starts with the trunk's.
    fn layers(&self, plan: &Plan, tips: &[CommitId]) -> Result<(Trunk, Vec<Layer>), PortError> {
        let (&trunk, tips) =
            tips.split_first().ok_or_else(|| PortError::new("a stack needs a trunk"))?;
        let layer = |(branch, &tip): (&String, _)| {
            Ok(Layer { tip, reflog: self.refs.reflog(&branch_ref(branch))? })
        };
        let layers: Vec<_> =
            plan.heads().iter().zip(tips).map(layer).collect::<Result<_, PortError>>()?;
        let mut trunk = self.trunk(plan.base(), trunk)?;
        let is_cut = |it: &Layer| it.reflog.has(Action::Reset) || it.reflog.has(Action::Rebase);
        if trunk.reflog.head.is_empty() && layers.iter().rev().skip(1).any(is_cut) {
            trunk.reflog.head = self.refs.head_moves()?;
        }
        Ok((trunk, layers))
    }

    /// What a restack of these tips would give, with no commit stored or signed.
    pub fn preview(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Result<Vec<CommitId>, history::Conflict>, PortError> {
        let (trunk, layers) = self.layers(plan, tips)?;
        let outcome = self.history.preview(&trunk, &layers, seconds(when))?;
        Ok(outcome.map(|new| [trunk.tip].into_iter().chain(new).collect()))
    }

    /// The commits in these tips that are not their layer's own pending work.
    pub fn foreign(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<Vec<history::Foreign>, PortError> {
        let (trunk, layers) = self.layers(plan, tips)?;
        Ok(self.history.foreign(&trunk, &layers)?)
    }

    /// The commits that a restack of the tips `old` dropped in giving `new`, or else would drop.
    pub fn dropped(
        &self,
        plan: &Plan,
        old: &[CommitId],
        new: Option<&[CommitId]>,
    ) -> Result<Vec<history::Dropped>, PortError> {
        let (trunk, layers) = self.layers(plan, old)?;
        Ok(self.history.dropped(&trunk, &layers, new.and_then(|tips| tips.get(1..)))?)
    }

    /// Its commits and its own refs.
    pub fn local(&self) -> (&History, &R) {
        (&self.history, &self.refs)
    }

    fn note_sightings(&self, side: Side<'_>, names: &[String], tips: &[Option<CommitId>]) {
        let Side::Remote(remote) = side else { return };
        for (name, tip) in names.iter().zip(tips) {
            if let Some(tip) = tip.filter(|_| !name.contains("stackwright/")) {
                self.sighted.borrow_mut().insert(name.clone(), (remote.to_owned(), tip));
            }
        }
    }

    fn on<T>(
        &self,
        side: Side<'_>,
        call: impl FnOnce(&dyn Refs) -> Result<T, RefError>,
    ) -> Result<T, RefError> {
        match (side, &self.host) {
            (Side::Remote(name), _) => {
                let mut remotes = self.remotes.borrow_mut();
                let remote = match remotes.entry(name.to_owned()) {
                    Entry::Occupied(open) => open.into_mut(),
                    Entry::Vacant(place) => place.insert(self.refs.remote(name)?),
                };
                call(remote.as_ref())
            }
            (Side::Public, Some(host)) => call(host.as_ref()),
            (Side::Public, None) | (Side::Private, _) => call(&self.refs),
        }
    }
}

fn seconds(when: Millis) -> i64 {
    (when / 1000).cast_signed()
}

fn built(onto: CommitId, result: Result<Vec<CommitId>, history::Conflict>) -> Built {
    match result {
        Ok(commits) => Ok(std::iter::once(onto).chain(commits).collect()),
        Err(history::Conflict { index, commit, files, .. }) => Err(Conflict {
            position: Position((index + 1).try_into().unwrap_or(u8::MAX)),
            commit,
            files,
        }),
    }
}

impl<R: OwnRefs> Git for Libgit2<R> {
    async fn read(
        &self,
        side: Side<'_>,
        names: &[String],
    ) -> Result<Vec<Option<CommitId>>, PortError> {
        let mut valid = names.to_vec();
        loop {
            match self.on(side, |refs| refs.read(&valid)) {
                Err(RefError::InvalidName(name)) if valid.contains(&name) => {
                    valid.retain(|other| *other != name)
                }
                Ok(tips) if valid.len() < names.len() => {
                    let tips: BTreeMap<_, _> = valid.iter().zip(tips).collect();
                    return Ok(names.iter().map(|name| *tips.get(name)?).collect());
                }
                answer => {
                    let tips = answer?;
                    self.note_sightings(side, names, &tips);
                    return Ok(tips);
                }
            }
        }
    }

    async fn list(
        &self,
        side: Side<'_>,
        prefix: &str,
    ) -> Result<Vec<(String, CommitId)>, PortError> {
        Ok(self.on(side, |refs| refs.list(prefix))?)
    }

    async fn transact(
        &self,
        side: Side<'_>,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, PortError> {
        Ok(self.on(side, |refs| refs.transact(updates, reason))?)
    }

    async fn transact_and_switch(
        &self,
        updates: &[RefUpdate],
        successors: &Successors,
        reason: &str,
    ) -> Result<Transacted, PortError> {
        Ok(self.refs.transact_and_switch(updates, successors, reason)?)
    }

    async fn recover(&self) -> Result<(), PortError> {
        Ok(self.refs.recover()?)
    }

    async fn restack(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError> {
        if let Some(built) = self.rehearsal.borrow_mut().take_restack(tips)? {
            return Ok(built);
        }
        let (trunk, layers) = self.layers(plan, tips)?;
        Ok(built(trunk.tip, self.history.restack(&trunk, &layers, seconds(when))?))
    }

    async fn arrange(
        &self,
        arrangement: &Arrangement,
        when: Millis,
        stores: bool,
    ) -> Result<Result<Arranged, Obstacle>, PortError> {
        let Arrangement { trunk, onto, layers, resolutions } = arrangement;
        let mut trunk = self.trunk(trunk, *onto)?;
        trunk.reflog.head = self.refs.head_moves()?;
        let branches = match self.branches(&trunk, layers)? {
            Ok(branches) => branches,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        Ok(self.history.arrange(&trunk, &branches, resolutions, (seconds(when), stores))?)
    }

    async fn stage(
        &self,
        plan: &Plan,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
        when: Millis,
    ) -> Result<Prefixes, PortError> {
        let index = |position| members.iter().position(|member| member.position == position);
        let ranges = Vec::from_iter(members.iter().map(|Member { range, below, .. }| {
            let starts = Vec::from_iter(range.starts.iter().chain(below).copied());
            (starts, Vec::from_iter(range.needs.iter().copied().filter_map(index)))
        }));
        let named = members.iter().zip(&ranges).map(|(member, (starts, needs))| {
            let name = plan.branch(member.position).unwrap_or_default();
            history::Member { head: member.head, name, starts, needs }
        });
        let method = match method {
            Method::Rebase => history::Method::Rebase,
            Method::Merge => history::Method::Merge,
            Method::Squash => history::Method::Squash,
        };
        let staged = self.history.stage(base, &Vec::from_iter(named), method, seconds(when))?;
        Ok(staged.map_err(|history::Conflict { index, commit, files, .. }| Conflict {
            position: members[index].position,
            commit,
            files,
        }))
    }

    async fn place(
        &self,
        (base, tip): (&str, CommitId),
        known: &[Known],
        long_lived: &LongLived,
    ) -> Result<Vec<Option<Placement>>, PortError> {
        placement::place(
            (&self.history, &self.refs),
            (base, &self.trunk(base, tip)?),
            known,
            long_lived,
        )
    }

    async fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool, PortError> {
        Ok(self.history.contains(tip, commit)?)
    }

    async fn write_marker(
        &self,
        marker: &Marker,
        parent: Option<CommitId>,
        when: Millis,
    ) -> Result<CommitId, PortError> {
        if parent.is_none()
            && let Some(made) = self.rehearsal.borrow_mut().take_marker(&marker.label)?
        {
            return Ok(made);
        }
        Ok(self.history.write_marker(&marker.text(), parent, seconds(when))?)
    }

    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError> {
        Ok(self.history.read_marker(marker)?)
    }

    async fn keep(&self, commits: &[CommitId], reason: &str) -> Result<(), PortError> {
        self.rehearsal.borrow_mut().await_commits()?;
        Ok(self.refs.keep(commits, reason)?)
    }

    async fn rehearse(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        markers: &[Marker],
        when: Millis,
    ) -> Result<Built, PortError> {
        self.rehearsal.take();
        let (trunk, layers) = self.layers(plan, tips)?;
        let (outcome, commits) = self.history.rebase(&trunk, &layers, seconds(when))?;
        let built = built(trunk.tip, outcome);
        let markers = if built.as_ref().is_ok_and(|new| new != tips) { markers } else { &[] };
        let (ids, parcel) =
            self.history.markers(markers.iter().map(Marker::text), seconds(when))?;
        let labelled = markers.iter().map(|it| it.label.clone()).zip(ids).collect();
        self.rehearsal.replace(Rehearsal::new(
            (tips.to_vec(), built.clone()),
            commits,
            labelled,
            parcel,
        ));
        Ok(built)
    }

    fn expect(&self, course: &Course) {
        if let Some(markers) = self.rehearsal.borrow().markers() {
            self.refs.expect(course.transactions(markers));
        }
    }

    async fn outdated(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<Option<(Position, CommitId)>, PortError> {
        let mut outdated = self.foreign(plan, tips)?;
        outdated.retain(|found| matches!(found.cause, Cause::Replaced { .. }));
        let position = |index: usize| Position((index + 1).try_into().unwrap_or(u8::MAX));
        Ok(outdated.first().map(|old| (position(old.index), old.commit)))
    }

    async fn has_held(&self, name: &str, commit: CommitId) -> Result<bool, PortError> {
        // A former tip may have been collected.
        let held = |&former: &CommitId| matches!(self.history.contains(former, commit), Ok(true));
        Ok(self.refs.reflog(name)?.held().iter().any(held))
    }

    async fn reverses(
        &self,
        (trunk, onto): (&str, CommitId),
        (branch, tip): (&str, CommitId),
        theirs: &Theirs,
    ) -> Result<bool, PortError> {
        let ours = Layer { tip, reflog: self.refs.reflog(&branch_ref(branch))? };
        self.would_reverse(&self.trunk(trunk, onto)?, &ours, theirs)
    }

    async fn own_names(&self, names: &[String]) -> Result<Vec<String>, PortError> {
        Ok(names.iter().map(|name| self.refs.own_name(name)).collect::<Result<_, _>>()?)
    }

    async fn objection(&self, updates: &[RefUpdate]) -> Result<Option<String>, PortError> {
        Ok(self.refs.objection(updates)?)
    }
}
