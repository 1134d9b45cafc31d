//! Requests that build commits behind a job's private refs.

use stackwright_core::{Answer, Member, Method, Pins, Position, Version};

use super::{Performed, Task, read_job, read_stack};
use crate::marker::TICKET;
use crate::tracking::note_trunk;
use crate::{
    Clock, CommitId, Git, JobSpec, Lease, PortError, RefUpdate, Side, Target, Transacted, Upstream,
};

/// The commits that keep a chain alive. One that the next contains needs no keeping of its own.
pub(crate) async fn tops(git: &impl Git, chain: &[CommitId]) -> Result<Vec<CommitId>, PortError> {
    let mut tops = Vec::new();
    for (index, &commit) in chain.iter().enumerate() {
        let covered = match chain.get(index + 1) {
            Some(&next) => git.contains(next, commit).await?,
            None => false,
        };
        if !covered && !tops.contains(&commit) {
            tops.push(commit);
        }
    }
    Ok(tops)
}

impl<G: Git, S, F, C: Clock> Task<'_, G, S, F, C> {
    /// The ticket's ref, then each pin's.
    fn pin_refs(&self) -> Vec<String> {
        let pins =
            Position::number(self.job.spec.plan.branches()).map(|(at, _)| self.layout.pin(at));
        std::iter::once(self.layout.ticket()).chain(pins).collect()
    }

    async fn read_pins(&self) -> Result<Option<Pins<CommitId>>, PortError> {
        let values = self.git.read(Side::Private, &self.pin_refs()).await?;
        let values: Option<Vec<_>> = values.into_iter().collect();
        let is_absent = |ticket, pin| pin == ticket && self.job.spec.reshaped.is_some();
        let pins = |(&ticket, pins): (_, &[_])| {
            let tips =
                pins.iter().map(|&pin| if is_absent(ticket, pin) { CommitId::ZERO } else { pin });
            Pins { ticket, tips: tips.collect() }
        };
        Ok(values.as_deref().and_then(<[_]>::split_first).map(pins))
    }

    /// Applies updates to private refs, and gives the answer that fits.
    async fn update(
        &self,
        updates: &[RefUpdate],
        applied: Answer<CommitId>,
        stale: Answer<CommitId>,
    ) -> Performed {
        Ok(match self.git.transact(Side::Private, updates, &self.reason()).await? {
            Transacted::Applied => applied,
            Transacted::Stale(_) => stale,
            Transacted::Refused(reason) => Answer::Refused(reason),
        })
    }

    /// Private refs that keep a chain alive while the job runs.
    async fn hold(&self, chain: &[CommitId]) -> Result<Vec<RefUpdate>, PortError> {
        let hold = |top| RefUpdate {
            name: self.layout.kept(top),
            lease: Lease::Any,
            target: Target::Set(top),
        };
        Ok(tops(self.git, chain).await?.into_iter().map(hold).collect())
    }

    async fn read_branches(&self) -> Result<Vec<Option<CommitId>>, PortError> {
        let (spec, row) = (&self.job.spec, self.job.restack().expect("only a restack has pins"));
        match &row.given {
            Some(given) => read_job(self.git, spec, given, row.host).await,
            None => read_stack(self.git, &spec.plan, spec.remote.as_deref(), row.host).await,
        }
    }

    pub(super) async fn pin(&self) -> Performed {
        let mut tips = Vec::new();
        for (position, tip) in Position::number(self.read_branches().await?) {
            let Some(tip) = tip else { return Ok(Answer::Missing(position)) };
            tips.push(tip);
        }
        if let Some(trunk) = self.remote_trunk() {
            note_trunk(self.git, &trunk, tips[0]).await?;
        }
        let ticket = self.fresh_marker(TICKET, None).await?;
        // A branch that does not exist is pinned at the ticket.
        let pins = tips.iter().map(|&tip| if self.job.spec.is_absent(tip) { ticket } else { tip });
        let values = std::iter::once(ticket).chain(pins);
        let create =
            |(name, value)| RefUpdate { name, lease: Lease::Absent, target: Target::Set(value) };
        let updates: Vec<_> = self.pin_refs().into_iter().zip(values).map(create).collect();
        self.update(&updates, Answer::Pinned(Pins { ticket, tips }), Answer::PinsExist).await
    }

    /// The trunk on a remote, if the job is to rebase on whatever tip it finds there.
    fn remote_trunk(&self) -> Option<Upstream> {
        self.job.restack().filter(|row| row.given.is_none())?;
        let JobSpec { plan, remote, .. } = &self.job.spec;
        Some(Upstream { remote: remote.clone()?, branch: plan.base().into() })
    }

    pub(super) async fn read_back(&self) -> Performed {
        let pins = self.read_pins().await?;
        Ok(Answer::ReadBack { pins, tips: self.read_branches().await? })
    }

    pub(super) async fn rewrite(
        &self,
        tips: &[CommitId],
        lease: Option<&Pins<CommitId>>,
    ) -> Performed {
        // Spares the rebase, whose commits may have been collected if the pins are gone.
        if lease.is_some() && self.read_pins().await?.as_ref() != lease {
            return Ok(Answer::PinsMoved);
        }
        let new = match self.git.restack(&self.job.spec.plan, tips, self.clock.now()).await? {
            Ok(new) => new,
            Err(conflict) => return Ok(Answer::Conflict(conflict)),
        };
        let swap = |(position, &tip): (Position, &CommitId)| RefUpdate {
            name: self.layout.pin(position),
            lease: lease
                .and_then(|pins| pins.tips.get(position.index()))
                .map_or(Lease::Any, |&at| Lease::At(at)),
            target: Target::Set(tip),
        };
        let mut updates: Vec<_> = Position::number(&new).map(swap).collect();
        // A rewrite that moves no pin spends the ticket, or its lease would hold for another.
        updates.extend(lease.map(|pins| RefUpdate {
            name: self.layout.ticket(),
            lease: Lease::At(pins.ticket),
            target: if new == tips { Target::Set(new[0]) } else { Target::Keep },
        }));
        // Once the branches move, nothing else holds the old tips until their diffs are pinned.
        let layers = tips.get(1..).unwrap_or_default();
        updates.extend(self.hold(layers).await?);
        self.update(&updates, Answer::Built(new), Answer::PinsMoved).await
    }

    pub(super) async fn stage(
        &self,
        base: CommitId,
        members: &[Member<CommitId>],
        method: Method,
    ) -> Performed {
        let mut members = members.to_vec();
        for member in &mut members {
            for (start, landing) in std::mem::take(&mut member.range.brought) {
                member
                    .range
                    .starts
                    .extend(self.git.contains(base, landing).await?.then_some(start));
            }
            let needed = [(member.head, member.grown_from), (base, member.range.landed_in)];
            for (tip, was) in needed.into_iter().filter_map(|(tip, was)| Some((tip, was?))) {
                if !self.git.contains(tip, was).await? {
                    return Ok(Answer::Rewritten(member.position));
                }
            }
        }
        // Dated by the admission, so that every retry builds the same commits.
        let spec = &self.job.spec;
        let prefixes =
            match self.git.stage(&spec.plan, base, &members, method, spec.admitted).await? {
                Ok(prefixes) => prefixes,
                Err(conflict) => return Ok(Answer::Conflict(conflict)),
            };
        let commits: Vec<_> =
            [base].into_iter().chain(prefixes.iter().flatten().copied()).collect();
        let clashing = members.iter().zip(&prefixes).filter(|(_, prefix)| prefix.is_none());
        let clashing: Vec<_> = clashing.map(|(member, _)| member.position).collect();
        // Each prefix contains those before it. The heads are needed after their branches have
        // moved: a stack merge leaves a landed layer's commits out of the next.
        let mut chain: Vec<_> = members.iter().map(|member| member.head).collect();
        chain.extend(commits.last());
        let updates = self.hold(&chain).await?;
        let built = match clashing.is_empty() {
            true => Answer::Built(commits),
            false => Answer::BuiltWithout { commits, clashing },
        };
        self.update(&updates, built, Answer::NoReply).await
    }

    pub(super) async fn pin_diffs(&self, versions: &[Version<CommitId>]) -> Performed {
        let old = versions.iter().map(|version| version.old);
        let mut chain: Vec<_> = old.chain(versions.iter().map(|version| version.new)).collect();
        chain.retain(|&tip| !self.job.spec.is_absent(tip));
        self.git.keep(&tops(self.git, &chain).await?, &self.reason()).await?;
        Ok(Answer::Done)
    }
}
