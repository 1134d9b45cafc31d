//! Asking for a restack, here or on a remote.
//!
//! On a remote, a layer is rewritten from its local branch if there is one, so that unpushed and
//! amended commits are published too. The job's row records those branches, which follow the publish.

use stackwright_core::restack::{LocalTip, Restack, Rewrite};
use stackwright_core::{Host, Job, Plan, Position};

use super::admission::require_all;
use super::{Node, Platform, Refusal};
use crate::perform::{read_stack, tops};
use crate::tracking::note_trunk;
use crate::{
    Clock, CommitId, Course, Forge, Git, JobId, JobSpec, Layout, Lease, Marker, RefUpdate, Side,
    StoredJob, Target, Upstream, Verb, branch_ref, branch_refs,
};

/// A stack as it is now.
#[derive(Clone, Debug)]
pub struct Survey {
    /// Its branches.
    pub plan: Plan,
    /// The remote that holds them, if they are not the node's own.
    pub remote: Option<String>,
    /// Their tips there, the trunk's first.
    pub old: Vec<CommitId>,
    /// The same, with each local branch's tip in place of the remote's.
    pub starts: Vec<CommitId>,
    local: Vec<LocalTip<CommitId>>,
}

/// Who asks for a restack.
#[derive(Clone, Copy, Debug)]
pub enum Asker<'a> {
    /// Someone at the command line, who is refused at once where that is possible, and gets no job
    /// for a stack that is up to date.
    Person {
        /// Whether the `pre-rebase` hook is asked.
        verify: bool,
    },
    /// The holder of this token, who gets a job to watch.
    Token(&'a str),
}

/// A restack that nothing stands in the way of, and that is yet to be admitted.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// What it is admitted with.
    pub spec: JobSpec,
    /// Its first row.
    pub row: Restack<CommitId>,
    /// The rebase that its job is to repeat, if this node is about to run it.
    pub(super) rehearsed: Option<Rewrite<CommitId>>,
}

impl<P: Platform> Node<P> {
    /// The unfinished restack, on this remote or else here, whose plan `is_wanted`.
    pub async fn unfinished_restack(
        &self,
        remote: Option<&str>,
        is_wanted: impl Fn(&Plan) -> bool,
    ) -> Result<Option<StoredJob>, Refusal> {
        let is_same = |job: &StoredJob| {
            job.restack().is_some()
                && job.spec.undoes.is_none()
                && job.spec.reshaped.is_none()
                && job.spec.remote.as_deref() == remote
                && is_wanted(&job.spec.plan)
        };
        self.admitted_before(is_same).await
    }

    /// The unfinished job that this command admitted, if it was more than a plain restack.
    pub async fn unfinished_reshape(&self, verb: Verb) -> Result<Option<StoredJob>, Refusal> {
        let is_same = |job: &StoredJob| {
            job.spec.undoes.is_none()
                && job.spec.reshaped.as_ref().is_some_and(|it| it.verb == verb)
        };
        self.admitted_before(is_same).await
    }

    /// Reads a stack's tips, where it is to be restacked.
    pub async fn survey(&self, plan: Plan, remote: Option<&str>) -> Result<Survey, Refusal> {
        let git = &self.ports.git;
        let tips = read_stack(git, &plan, remote, self.config.host).await?;
        let old = require_all(plan.branches(), tips, remote)?;
        let (mut starts, mut local) = (old.clone(), Vec::new());
        if remote.is_some() {
            for (position, from) in self.local_tips(&plan).await? {
                starts[position.index()] = from;
                local.push(LocalTip { position, from, to: None });
            }
        }
        Ok(Survey { plan, remote: remote.map(str::to_owned), old, starts, local })
    }

    /// The layers that have a local branch, with its tip.
    pub(super) async fn local_tips(
        &self,
        plan: &Plan,
    ) -> Result<Vec<(Position, CommitId)>, Refusal> {
        let names = branch_refs(plan.heads());
        let tips = self.ports.git.read(Side::Private, &names).await?;
        let layers = Position::number([None].into_iter().chain(tips));
        Ok(layers.filter_map(|(position, tip)| Some((position, tip?))).collect())
    }

    /// Refuses a stack whose remote has work that a local branch lacks.
    pub async fn check_local_branches(&self, survey: &Survey) -> Result<(), Refusal> {
        let Survey { plan, remote: Some(remote), old, starts, .. } = survey else { return Ok(()) };
        let mut branches = Vec::new();
        for ((branch, &theirs), &ours) in plan.branches().iter().zip(old).zip(starts) {
            if ours == theirs {
                continue;
            }
            if self.supersedes(branch, ours, theirs).await? {
                let copy = Upstream { remote: remote.clone(), branch: branch.clone() };
                self.check_copy((plan.base(), old[0]), (branch, ours), (&copy, theirs)).await?;
            } else {
                branches.push(branch.clone());
            }
        }
        if branches.is_empty() {
            return Ok(());
        }
        Err(Refusal::Behind { remote: remote.clone(), branches })
    }

    /// Refuses to put a branch in place of a copy that it supersedes, if nobody may have meant that.
    pub(super) async fn check_copy(
        &self,
        trunk: (&str, CommitId),
        layer @ (branch, ours): (&str, CommitId),
        copy @ (upstream, tip): (&Upstream, CommitId),
    ) -> Result<(), Refusal> {
        if ours != tip {
            let theirs = self.theirs(branch, copy, &self.unfinished().await?).await?;
            if self.ports.git.reverses(trunk, layer, &theirs).await? {
                return Err(Refusal::Diverged { branch: branch.into(), copy: upstream.clone() });
            }
        }
        Ok(())
    }

    /// As with `git push --force-if-includes`, the reflog shows that the remote's work was rewritten
    /// here, and not merely fetched.
    pub async fn supersedes(
        &self,
        branch: &str,
        ours: CommitId,
        theirs: CommitId,
    ) -> Result<bool, Refusal> {
        let (git, name) = (&self.ports.git, [branch_ref(branch)]);
        Ok(git.contains(ours, theirs).await?
            || !git.contains(theirs, ours).await?
                && (git.has_held(&name[0], theirs).await?
                    || self.last_taken(branch).await?.is_some_and(|it| it.tip == theirs))
                // If the branch has moved since, its past says nothing of this tip.
                && git.read(Side::Private, &name).await? == [Some(ours)])
    }

    /// Restacks for the holder of a token, or gives the same job if it is unfinished.
    pub async fn restack_for(&self, branches: &[String], token: &str) -> Result<JobId, Refusal> {
        let plan = Plan::stack(self.branches(branches).await?)?;
        if let Some(job) = self.unfinished_restack(None, |other| *other == plan).await? {
            return Ok(job.id);
        }
        let survey = self.survey(plan, None).await?;
        self.check_order(&survey.plan, &survey.old).await?;
        let prepared = self.prepare_restack(&survey, Asker::Token(token)).await?;
        self.admit_restack(prepared.expect("the holder of a token always gets a job")).await
    }

    /// Admits the job, which gets the commits that were prepared if it pins the same tips.
    pub async fn admit_restack(&self, prepared: Prepared) -> Result<JobId, Refusal> {
        let Prepared { spec, row, rehearsed } = prepared;
        let Some(rewrite) = rehearsed else { return self.admit(spec, Job::Restack(row)).await };
        let (git, nonce, branches) =
            (&self.ports.git, spec.nonce, branch_refs(spec.plan.branches()));
        let kept = tops(git, &rewrite.old[1..]).await?;
        let id = self.admit(spec, Job::Restack(row)).await?;
        git.expect(&Course { layout: Layout::of_restack(id, nonce), branches, rewrite, kept });
        Ok(id)
    }

    /// Rebases the stack, so that it can be refused with nothing changed and with no store. Gives
    /// `None` if it is up to date.
    pub async fn prepare_restack(
        &self,
        survey: &Survey,
        asker: Asker<'_>,
    ) -> Result<Option<Prepared>, Refusal> {
        let Survey { plan, remote, old, starts, local } = survey;
        self.check_local_branches(survey).await?;
        let (git, has_local_work) = (&self.ports.git, starts != old);
        let (requester, verify) = match asker {
            Asker::Person { verify } => ("", verify),
            Asker::Token(name) => (name, true),
        };
        let (mut row, mut rehearsed) = (self.restack_row(remote.as_deref()), None);
        row.local.clone_from(local);
        let spec = JobSpec { remote: remote.clone(), ..self.spec(plan.clone(), requester) };

        // A hosted forge has neither work trees nor hooks, and a worker of the service rebases.
        if self.config.host == Host::Atomic {
            // Only a person's job runs at once, and on this node. `git gc` may collect what waits.
            let is_next = matches!(asker, Asker::Person { .. }) && remote.is_none();
            let markers = if is_next { &Marker::for_restack(spec.nonce)[..] } else { &[] };
            match git.rehearse(plan, starts, markers, self.ports.clock.now()).await? {
                Err(conflict) if has_local_work => return Err(Refusal::Conflict(conflict)),
                // The job meets the same conflict, and is the record of it.
                Err(_) => {}
                Ok(new) => {
                    let rebase = Rewrite { old: starts.clone(), new };
                    if let Asker::Person { .. } = asker {
                        if rebase.new == *starts && !has_local_work {
                            return Ok(None);
                        }
                        self.check_work_trees(plan, &rebase).await?;
                    }
                    if verify
                        && let Some(words) = self.ports.forge.before_rewrite(plan, &rebase).await?
                    {
                        return Err(Refusal::Hook(words));
                    }
                    if has_local_work {
                        // No remote has the local tips, and no ref the new ones.
                        let kept = [&starts[1..], &rebase.new[rebase.new.len() - 1..]].concat();
                        git.keep(&kept, "stackwright: restack").await?;
                        row.given = Some(Rewrite { old: old.clone(), new: rebase.new });
                    } else if is_next {
                        rehearsed = Some(rebase);
                    }
                }
            }
        }

        // A job that rebases notes the tip that it pins, which may be newer.
        if let Some(remote) = remote {
            note_trunk(
                git,
                &Upstream { remote: remote.clone(), branch: plan.base().into() },
                old[0],
            )
            .await?;
        }
        let spec = JobSpec { admitted: self.ports.clock.now(), ..spec };
        Ok(Some(Prepared { spec, row, rehearsed }))
    }

    pub(super) fn restack_row(&self, remote: Option<&str>) -> Restack<CommitId> {
        let host = if remote.is_some() { Host::Unfenced } else { self.config.host };
        Restack::new(host, self.config.check_deadline)
    }

    /// Refuses if a branch that is to move is checked out in a work tree that could not follow it.
    pub(super) async fn check_work_trees(
        &self,
        plan: &Plan,
        rewrite: &Rewrite<CommitId>,
    ) -> Result<(), Refusal> {
        let branches = plan.branches().iter().zip(rewrite.old.iter().zip(&rewrite.new));
        let moving = branches.filter(|(_, (old, new))| old != new);
        let updates = Vec::from_iter(moving.map(|(name, (&old, &new))| RefUpdate {
            name: branch_ref(name),
            lease: Lease::At(old),
            target: Target::Set(new),
        }));
        self.ports.git.objection(&updates).await?.map_or(Ok(()), |why| Err(Refusal::WorkTree(why)))
    }
}
