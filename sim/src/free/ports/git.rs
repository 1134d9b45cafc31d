//! The shipped libgit2 code, and a remote that objects are really fetched from and pushed to.

use stackwright_core::{Member, Method, Millis, Plan, Position};
use stackwright_git::refs::Refs;
use stackwright_node::{
    Arranged, Arrangement, Built, CommitId, Git, JobId, Known, Lease, LongLived, Marker, OUTCOMES,
    Obstacle, PRIVATE, Placement, PortError, Prefixes, RESERVED, RefUpdate, Side, Target, Theirs,
    Transacted, branch_ref,
};

use crate::free::NodeFlaw;
use crate::free::judge::Sender;
use crate::free::process::Link;
use crate::free::reshaping::upstream;
use crate::free::script::{Call, Place, TRUNK};
use crate::free::world::at_once;

/// Makes a call on the shipped port of the process's own repository.
macro_rules! locally {
    ($link:expr, $what:literal, |$git:ident| $call:expr) => {
        $link
            .call(Call::Commits, $what, move |at| {
                let $git = &at.world.repository(Place::Local).git;
                at_once($call)
            })
            .await
    };
}

/// The job that a reflog's message names.
fn job_in(reason: &str) -> Option<JobId> {
    reason.rsplit(' ').next()?.parse().ok().map(JobId)
}

impl Link {
    fn place_of(&self, side: Side<'_>) -> Place {
        match side {
            Side::Private => Place::Local,
            Side::Public => self.0.world.trace.setting.host(),
            Side::Remote(_) => Place::Remote,
        }
    }

    async fn rebase(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
        rehearsal: Option<Vec<Marker>>,
    ) -> Result<Built, PortError> {
        let (plan, tips) = (plan.clone(), tips.to_vec());
        self.call(Call::Commits, "rebase", move |at| {
            let git = &at.world.repository(Place::Local).git;
            let built = match &rehearsal {
                Some(markers) => at_once(git.rehearse(&plan, &tips, markers, when)),
                None => at_once(git.restack(&plan, &tips, when)),
            }?;
            built
                .iter()
                .for_each(|new| at.world.judge.borrow_mut().restacked(at.world, &plan, &tips, new));
            Ok(built)
        })
        .await
    }

    async fn send(
        &self,
        side: Side<'_>,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, PortError> {
        let (place, sent) = (self.place_of(side), updates.to_vec());
        let job = job_in(reason);
        let reason =
            if self.has(NodeFlaw::UndoUnmarked) { "stackwright" } else { reason }.to_owned();
        let moves_branch =
            |it: &RefUpdate| it.name.starts_with("refs/heads/") && !it.name.starts_with(RESERVED);
        let (call, what) = match (side, updates.iter().any(moves_branch)) {
            (Side::Private, true) => (Call::UpdateLocal, "move the local branches"),
            (Side::Private, false) => (Call::UpdateLocal, "update private refs"),
            (Side::Public | Side::Remote(_), true) => (Call::UpdateHost, "move branches"),
            (Side::Public | Side::Remote(_), false) => (Call::UpdateHost, "update an outcome ref"),
        };
        self.show(|judge, world, _| judge.sends(world, updates));
        let outcome = self
            .call(call, what, move |at| {
                at.world.transact(
                    place,
                    &sent,
                    &reason,
                    Some(&Sender { job, ..at.sender }),
                    at.fault,
                )
            })
            .await?;
        if let Transacted::Refused(_) = outcome {
            self.show(|judge, _, id| judge.was_refused(id, call));
        }
        if let (Call::UpdateHost, Transacted::Stale(failed)) = (call, &outcome) {
            let moves = updates.iter().enumerate().filter(|(_, it)| moves_branch(it));
            let is_exact = moves.into_iter().all(|(index, update)| {
                let listed = failed.iter().find(|(at, _)| *at == index).map(|&(_, actual)| actual);
                listed == (update.target != Target::Keep).then(|| update.target.applied_to(None))
            });
            self.note(|pass| pass.was_inexact = !is_exact);
        }
        Ok(outcome)
    }
}

impl Git for Link {
    async fn read(
        &self,
        side: Side<'_>,
        names: &[String],
    ) -> Result<Vec<Option<CommitId>>, PortError> {
        let (place, names) = (self.place_of(side), names.to_vec());
        // Intake reads the base, and then the branch that it is about to queue.
        let listed =
            names.get(1).filter(|_| self.has(NodeFlaw::StaleIntake) && self.0.is_taking_in.take());
        let listed = self
            .0
            .listed
            .borrow()
            .iter()
            .find(|it| Some(&branch_ref(&it.branch)) == listed)
            .map(|it| it.head);
        self.call(Call::ReadRefs, "read refs", move |at| {
            let repository = at.world.repository(place);
            let mut tips = repository.git.refs.read(&names)?;
            listed.into_iter().for_each(|head| tips[1] = Some(head));
            for &tip in tips.iter().flatten().filter(|_| place == Place::Remote) {
                repository.send(tip, at.world.repository(Place::Local))?;
            }
            Ok(tips)
        })
        .await
    }

    async fn list(
        &self,
        side: Side<'_>,
        prefix: &str,
    ) -> Result<Vec<(String, CommitId)>, PortError> {
        if prefix == PRIVATE && self.has(NodeFlaw::PinsUnswept) {
            return Ok(Vec::new());
        }
        let (place, prefix) = (self.place_of(side), prefix.to_owned());
        let mut refs = self
            .call(Call::ReadRefs, "list refs", move |at| {
                Ok(at.world.repository(place).git.refs.list(&prefix)?)
            })
            .await?;
        refs.retain(|(name, _)| {
            !(name.starts_with(RESERVED) && self.has(NodeFlaw::OutcomeUnlisted))
        });
        Ok(refs)
    }

    async fn transact(
        &self,
        side: Side<'_>,
        updates: &[RefUpdate],
        reason: &str,
    ) -> Result<Transacted, PortError> {
        if self.has(NodeFlaw::StagingUnswept) && reason.ends_with("tidy") {
            return Ok(Transacted::Applied);
        }
        let is_trunks = |it: &RefUpdate| it.name == upstream(TRUNK).tracking_ref();
        if self.has(NodeFlaw::TrunkUnnoted) && updates.iter().all(is_trunks) {
            return Ok(Transacted::Applied);
        }
        if self.has(NodeFlaw::FollowOneByOne) && side == Side::Private {
            for branch in updates.iter().filter(|it| it.name.starts_with("refs/heads/")) {
                self.send(side, std::slice::from_ref(branch), reason).await?;
            }
        }
        let outcome = self.send(side, updates, reason).await?;
        if let (Transacted::Refused(_), [only @ RefUpdate { lease: Lease::At(_), .. }]) =
            (&outcome, updates)
            && only.name.starts_with(OUTCOMES)
            && self.has(NodeFlaw::SealBecomesDelete)
        {
            self.send(side, &[RefUpdate { target: Target::Delete, ..only.clone() }], reason)
                .await?;
        }
        Ok(outcome)
    }

    async fn recover(&self) -> Result<(), PortError> {
        locally!(self, "release locks", |git| git.recover())
    }

    async fn restack(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        when: Millis,
    ) -> Result<Built, PortError> {
        self.rebase(plan, tips, when, None).await
    }

    async fn rehearse(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        markers: &[Marker],
        when: Millis,
    ) -> Result<Built, PortError> {
        self.rebase(plan, tips, when, Some(markers.to_vec())).await
    }

    async fn arrange(
        &self,
        arrangement: &Arrangement,
        when: Millis,
        stores: bool,
    ) -> Result<Result<Arranged, Obstacle>, PortError> {
        let mut asked = arrangement.clone();
        for layer in &mut asked.layers {
            layer.theirs.take_if(|_| self.has(NodeFlaw::NothingTakenIn));
            if self.has(NodeFlaw::ParentComesAlong) {
                layer.place.was_on = layer.place.goes_on;
            }
        }
        let mut outcome =
            locally!(self, "rebuild branches", |git| git.arrange(&asked, when, stores))?;
        if let (Ok(arranged), true) = (&mut outcome, self.has(NodeFlaw::GoneMeansLanded)) {
            arranged.landed.iter_mut().zip(&arrangement.layers).for_each(|(it, layer)| {
                *it |= layer.deleted == Some(stackwright_node::Deleted::At(layer.tip))
            });
        }
        Ok(outcome)
    }

    async fn stage(
        &self,
        plan: &Plan,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
        when: Millis,
    ) -> Result<Prefixes, PortError> {
        let (plan, members) = (plan.clone(), members.to_vec());
        locally!(self, "build a batch", |git| git.stage(&plan, base, &members, method, when))
    }

    async fn place(
        &self,
        (base, tip): (&str, CommitId),
        known: &[Known],
        long_lived: &LongLived,
    ) -> Result<Vec<Option<Placement>>, PortError> {
        let (base, known, long_lived) = (base.to_owned(), known.to_vec(), long_lived.clone());
        self.call(Call::Commits, "work out ranges", move |at| {
            at.world.judge.borrow_mut().offered(at.world, tip, &known);
            at_once(at.world.repository(Place::Local).git.place((&base, tip), &known, &long_lived))
        })
        .await
    }

    async fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool, PortError> {
        locally!(self, "walk history", |git| git.contains(tip, commit))
    }

    async fn write_marker(
        &self,
        marker: &Marker,
        parent: Option<CommitId>,
        when: Millis,
    ) -> Result<CommitId, PortError> {
        let marker = marker.clone();
        locally!(self, "write a marker", |git| git.write_marker(&marker, parent, when))
    }

    async fn read_marker(&self, marker: CommitId) -> Result<String, PortError> {
        locally!(self, "read a marker", |git| git.read_marker(marker))
    }

    async fn keep(&self, commits: &[CommitId], reason: &str) -> Result<(), PortError> {
        if let Some(job) = job_in(reason) {
            self.show(|judge, world, _| judge.keeps(world, job));
        }
        let commits = if self.has(NodeFlaw::KeepsNothing) { Vec::new() } else { commits.to_vec() };
        locally!(self, "keep commits", |git| git.keep(&commits, "simulated"))
    }

    async fn outdated(
        &self,
        plan: &Plan,
        tips: &[CommitId],
    ) -> Result<Option<(Position, CommitId)>, PortError> {
        let (plan, tips) = (plan.clone(), tips.to_vec());
        locally!(self, "walk history", |git| git.outdated(&plan, &tips))
    }

    async fn has_held(&self, name: &str, commit: CommitId) -> Result<bool, PortError> {
        let name = name.to_owned();
        Ok(locally!(self, "read a reflog", |git| git.has_held(&name, commit))?
            || self.has(NodeFlaw::NoReflogCheck))
    }

    async fn reverses(
        &self,
        (trunk, onto): (&str, CommitId),
        (branch, tip): (&str, CommitId),
        theirs: &Theirs,
    ) -> Result<bool, PortError> {
        let (trunk, branch, theirs) = (trunk.to_owned(), branch.to_owned(), theirs.clone());
        locally!(self, "read a reflog", |git| git.reverses((&trunk, onto), (&branch, tip), &theirs))
    }

    async fn own_names(&self, names: &[String]) -> Result<Vec<String>, PortError> {
        let names = names.to_vec();
        locally!(self, "follow aliases", |git| git.own_names(&names))
    }

    /// A local branch that is protected stands for one with uncommitted changes in its work tree.
    async fn objection(&self, updates: &[RefUpdate]) -> Result<Option<String>, PortError> {
        let names = Vec::from_iter(updates.iter().map(|update| update.name.clone()));
        self.call(Call::Commits, "look at work trees", move |at| {
            let protected = at.world.protected.borrow();
            let is_dirty = |name: &String| {
                protected
                    .get(&(Place::Local, name.clone()))
                    .is_some_and(|&until| at.world.now() < until)
            };
            Ok(names
                .into_iter()
                .find(is_dirty)
                .map(|name| format!("{name} has uncommitted changes")))
        })
        .await
    }
}
