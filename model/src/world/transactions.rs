//! Transactions on public refs, on an atomic host and on an unfenced one.

use stackwright_core::{Answer, Host, Lease, Move, Purpose, Raced, Stale, Transaction};

use super::{JobNumber, Refusal, Setting, Turn, World, require};
use crate::Branch;
use crate::action::InjectedFault;
use crate::graph::Commit;
use crate::judge::Moved;

pub(super) fn holds(lease: Lease<Commit>, actual: Option<Commit>) -> bool {
    match lease {
        Lease::Any => true,
        Lease::Absent => actual.is_none(),
        Lease::At(expected) => actual == Some(expected),
    }
}

impl World {
    /// The leases that fail, if any does. A lenient host does not look at a branch that would not change.
    fn stale(
        &self,
        job: JobNumber,
        transaction: &Transaction<Commit>,
        lenient: bool,
    ) -> Option<Stale<Commit>> {
        let job = self.job(job);
        let raced = |one: &Move<Commit>| {
            let actual = Some(self.tip(job.plan[one.position.index()]));
            let skipped = lenient && (!one.changes() || actual == Some(one.to));
            (!skipped && !holds(one.lease, actual))
                .then_some(Raced { position: one.position, actual })
        };
        let branches: Vec<_> = transaction.moves.iter().filter_map(raced).collect();
        let outcome =
            transaction.outcome.map(|update| (update.lease, job.refs.outcome(update.round)));
        let outcome =
            outcome.filter(|&(lease, actual)| !holds(lease, actual.map(|outcome| outcome.object)));
        (!branches.is_empty() || outcome.is_some()).then(|| Stale {
            branches,
            outcome: outcome.and_then(|(_, actual)| actual).map(|outcome| outcome.mark),
        })
    }

    /// The branches that a transaction would move.
    fn moving(
        &self,
        job: JobNumber,
        transaction: &Transaction<Commit>,
    ) -> Vec<(Branch, Moved<Commit>)> {
        let plan = &self.job(job).plan;
        let moves = transaction.moves.iter().filter(|one| one.changes()).map(|one| {
            let branch = plan[one.position.index()];
            (branch, Moved { position: one.position, from: self.tip(branch), to: one.to })
        });
        moves.filter(|(_, moved)| moved.from != moved.to).collect()
    }

    fn refuses(&self, moving: &[(Branch, Moved<Commit>)]) -> bool {
        moving.iter().any(|(branch, _)| self.forge.pulls[branch.index()].protected)
    }

    /// Whether leniency would let this transaction through, and only leniency.
    pub fn needs_leniency(
        &self,
        setting: &Setting,
        job: JobNumber,
        transaction: &Transaction<Commit>,
    ) -> bool {
        setting.scenario.host == Host::Unfenced
            && self.stale(job, transaction, false).is_some()
            && self.stale(job, transaction, true).is_none()
    }

    /// The branches that the transaction moves, if it would be applied and so can be cut short.
    pub fn interruptible(
        &self,
        setting: &Setting,
        job: JobNumber,
        transaction: &Transaction<Commit>,
    ) -> Option<Vec<Branch>> {
        if self.stale(job, transaction, setting.scenario.host == Host::Unfenced).is_some() {
            return None;
        }
        let moving = self.moving(job, transaction);
        let collected =
            moving.iter().any(|(_, moved)| self.repository.collected.contains(&moved.to));
        let several = moving.len() + usize::from(transaction.outcome.is_some()) > 1;
        (several && !collected && !self.refuses(&moving))
            .then(|| moving.iter().map(|&(branch, _)| branch).collect())
    }
}

impl Turn<'_> {
    pub(super) fn transact(
        &mut self,
        job: JobNumber,
        transaction: &Transaction<Commit>,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> Result<Answer<Commit>, Refusal> {
        let atomic = self.setting.scenario.host == Host::Atomic;
        let interruptible = || {
            self.world
                .interruptible(self.setting, job, transaction)
                .ok_or("the transaction would not be applied")
        };
        let mut moving = self.world.moving(job, transaction);
        let mut outcome = transaction.outcome;
        match hitch {
            Some(InjectedFault::Lenient) => require(
                self.world.needs_leniency(self.setting, job, transaction),
                "leniency would make no difference",
            )?,
            Some(InjectedFault::Locked) => require(
                !moving.is_empty() && !self.world.repository.locked,
                "no branch is left to lock",
            )?,
            Some(InjectedFault::Killed { committed, .. }) => {
                require(atomic, "a worker dies inside a transaction only on an atomic host")?;
                interruptible()?;
                if !committed {
                    (moving, outcome) = (Vec::new(), None);
                }
            }
            Some(InjectedFault::Tear { moved, outcome: marked }) => {
                require(!atomic, "an atomic host does not tear")?;
                let all = interruptible()?;
                require(
                    moved.iter().all(|branch| all.contains(branch))
                        && (outcome.is_some() || !marked),
                    "the transaction does not move those refs",
                )?;
                moving.retain(|(branch, _)| moved.contains(branch));
                let whole = moving.len() == all.len() && *marked == outcome.is_some();
                require(
                    !whole && (*marked || !moving.is_empty()),
                    "a tear moves some refs and not all",
                )?;
                outcome = outcome.filter(|_| *marked);
            }
            Some(InjectedFault::StoreDown | InjectedFault::RateLimit | InjectedFault::Refused)
            | None => {}
        }

        self.recover();
        if hitch == Some(&InjectedFault::Locked) {
            return Ok(Answer::NoReply);
        }
        if let Some(stale) =
            hitch.is_none().then(|| self.world.stale(job, transaction, false)).flatten()
        {
            return Ok(Answer::Stale(stale));
        }
        if self.world.refuses(&moving) {
            // Liveness assumes that faults stop. A tear stays unresolved while a rule keeps it so.
            if matches!(transaction.purpose, Purpose::Repair | Purpose::Restore) {
                self.world.forge.edit().pulls.iter_mut().for_each(|pull| pull.protected = false);
            }
            return Ok(Answer::Refused("protected".into()));
        }
        if moving.iter().any(|(_, moved)| self.is_collected(moved.to)) {
            return Ok(Answer::NoReply);
        }

        for &(branch, moved) in &moving {
            self.move_branch(branch, moved.to, Some(job));
        }
        if let Some(update) = outcome {
            self.world.refs_mut(job).set_outcome(job, update.round, update.mark);
        }
        let torn = matches!(hitch, Some(InjectedFault::Tear { .. }));
        if torn || !moving.is_empty() {
            let (row, moves): (_, Vec<_>) = (
                self.world.job(job).record.row.clone(),
                moving.iter().map(|&(_, moved)| moved).collect(),
            );
            self.judge(job, |history, evidence, findings| {
                history.moved(&row, &moves, torn, evidence, findings)
            });
            self.note_landed_entries(job);
        }
        let killed = matches!(hitch, Some(InjectedFault::Killed { .. }));
        if killed {
            self.world.repository.edit().locked = true;
        }
        Ok(if torn || killed { Answer::NoReply } else { Answer::Done })
    }
}
