//! What people, and garbage collection, do to the repository and the forge.

use stackwright_core::{Position, PullState};

use super::{JobNumber, Refusal, Turn, require};
use crate::Branch;
use crate::content::{Change, Edit, LINES};
use crate::graph::Commit;

impl Turn<'_> {
    /// Moves a branch, and tells the history of every job but the one that did it.
    pub(super) fn move_branch(&mut self, branch: Branch, tip: Commit, mover: Option<JobNumber>) {
        let head = &mut self.world.repository.edit().heads[branch.index()];
        head.tip = tip;
        if !head.history.contains(&tip) {
            head.history.push(tip);
        }
        let others = self.world.active_jobs().filter(|(number, _)| Some(*number) != mover);
        let position = |plan| {
            Position::number(plan).find(|(_, own)| *own == &branch).map(|(position, _)| position)
        };
        let concerned: Vec<_> =
            others.filter_map(|(number, job)| Some((number, position(&job.plan)?))).collect();
        for (number, position) in concerned {
            self.judge(number, |history, evidence, _| history.pushed(position, evidence));
        }
    }

    /// Notes that these commits and their ancestors have been written, perhaps for a second time.
    pub(super) fn revive(&mut self, commits: &[Commit]) {
        if !self.world.repository.collected.is_empty() {
            let alive = self.setting.graph.reachable(commits.iter().copied());
            self.world.repository.edit().collected.retain(|commit| !alive.contains(commit));
        }
    }

    pub(super) fn is_collected(&self, commit: Commit) -> bool {
        self.world.repository.collected.contains(&commit)
    }

    pub(super) fn force(&mut self, branch: Branch, tip: Commit) -> Result<(), Refusal> {
        require(!self.world.repository.locked, "a killed transaction's locks keep pushes out")?;
        require(tip != self.world.tip(branch), "the branch is there already")?;
        // People push from clones of their own, which still have what the host collected.
        self.revive(&[tip]);
        self.move_branch(branch, tip, None);
        Ok(())
    }

    /// The commit that a person would write next on a branch.
    pub(super) fn author(
        &self,
        branch: Branch,
        parent: Commit,
        change: impl FnOnce(u16) -> Change,
    ) -> Result<Commit, Refusal> {
        let written = self.world.repository.heads[branch.index()].written;
        require(written < 1000, "the limit is 1,000 commits on a branch")?;
        let change = change(written);
        require(
            !matches!(change.edit, Edit::Line(line) if line >= LINES),
            "the shared file has no such line",
        )?;
        Ok(self.setting.graph.author(parent, change))
    }

    pub(super) fn write(
        &mut self,
        branch: Branch,
        parent: Commit,
        change: impl FnOnce(u16) -> Change,
    ) -> Result<(), Refusal> {
        self.force(branch, self.author(branch, parent, change)?)?;
        self.world.repository.edit().heads[branch.index()].written += 1;
        Ok(())
    }

    pub(super) fn push(&mut self, branch: Branch, edit: Edit) -> Result<(), Refusal> {
        self.write(branch, self.world.tip(branch), |number| Change {
            branch,
            number,
            revision: 0,
            edit,
        })
    }

    /// The target of a branch's pull request, which must be open.
    fn open_target(&self, branch: Branch) -> Result<Branch, Refusal> {
        let pull = self.world.forge.pulls[branch.index()];
        pull.target.filter(|_| pull.state == PullState::Open).ok_or("it has no open pull request")
    }

    pub(super) fn close(&mut self, branch: Branch, state: PullState) -> Result<(), Refusal> {
        self.open_target(branch)?;
        self.world.forge.edit().pulls[branch.index()].state = state;
        Ok(())
    }

    pub(super) fn retarget(&mut self, branch: Branch, onto: Branch) -> Result<(), Refusal> {
        let target = self.open_target(branch)?;
        require(onto != branch && onto != target, "it cannot be moved to that branch")?;
        self.world.forge.edit().pulls[branch.index()].target = Some(onto);
        Ok(())
    }

    pub(super) fn reorder(&mut self, upper: Branch) -> Result<(), Refusal> {
        let pulls = &self.world.forge.pulls;
        let open = |branch: &Branch| pulls[branch.index()].state == PullState::Open;
        let lower = pulls[upper.index()]
            .target
            .filter(|lower| open(lower) && open(&upper))
            .ok_or("both must be open")?;
        let beneath = pulls[lower.index()]
            .target
            .filter(|&beneath| beneath != upper)
            .ok_or("no layer is beneath it")?;
        let pulls = &mut self.world.forge.edit().pulls;
        pulls[upper.index()].target = Some(beneath);
        pulls[lower.index()].target = Some(upper);
        Ok(())
    }

    pub(super) fn protect(&mut self, branch: Branch) -> Result<(), Refusal> {
        require(!self.world.forge.pulls[branch.index()].protected, "it is protected already")?;
        self.world.forge.edit().pulls[branch.index()].protected = true;
        Ok(())
    }

    pub(super) fn revoke(&mut self) -> Result<(), Refusal> {
        require(self.world.forge.authorized, "access is revoked already")?;
        self.world.forge.edit().authorized = false;
        Ok(())
    }

    pub(super) fn collect(&mut self) -> Result<(), Refusal> {
        require(
            !self.world.repository.locked,
            "a killed transaction's locks keep garbage collection out",
        )?;
        let heads =
            self.world.repository.heads.iter().flat_map(|head| {
                head.staging.values().copied().chain(head.local).chain([head.tip])
            });
        let heads = heads.chain(self.setting.scenario.all().flat_map(|it| self.world.reflog(it)));
        let private = self.world.jobs().flat_map(|(_, job)| {
            let own = &*job.refs;
            own.pins
                .iter()
                .flat_map(|pins| &pins.tips)
                .chain(&own.staging)
                .chain(&own.kept)
                .chain(&own.diffs)
        });
        let alive = self
            .setting
            .graph
            .reachable(heads.chain(private.copied()).chain(self.world.local_starts()));
        self.world.repository.edit().collected =
            self.setting.graph.all().filter(|commit| !alive.contains(commit)).collect();
        Ok(())
    }
}
