//! What people do to a stack and its trunk, and what each deed means for a branch's own work.

use std::collections::BTreeSet;

use super::{Branch, Edits, RandomHistory, TrunkCommit, Work};

/// Does something with the branch at this position, which is checked out. `None` if it cannot.
type Deed = fn(&mut RandomHistory, usize) -> Option<()>;

const DEEDS: [(&str, Deed); 18] = [
    ("commit", RandomHistory::commit),
    ("amend", RandomHistory::amend),
    ("split", RandomHistory::split),
    ("give up", RandomHistory::give_up),
    ("squash", RandomHistory::squash),
    ("fixup", RandomHistory::fixup),
    ("drop", RandomHistory::drop_last),
    ("revert", RandomHistory::revert),
    ("rebase", RandomHistory::rebase),
    ("merge the trunk", RandomHistory::merge_trunk),
    ("land", RandomHistory::land),
    ("land and revert", RandomHistory::land_and_revert),
    ("commit on main", RandomHistory::commit_on_trunk),
    ("amend main", RandomHistory::amend_trunk),
    ("a colleague pushes", RandomHistory::colleague_pushes),
    ("purge", RandomHistory::purge),
    ("pull", RandomHistory::pull),
    ("push", RandomHistory::push),
];

impl RandomHistory {
    pub(super) fn live(&mut self) {
        self.trunk_commit("", Edits::new());
        self.trunk_commit("", Edits::new());
        self.push(0);
        if self.below(4) == 0 {
            self.trunk_commit("", Edits::new());
        }
        for at in 0..2 + self.below(2) {
            let name = self.fresh("branch");
            self.git(&format!("switch -qc {name}"));
            self.branches.push(Branch::new(name, Vec::new()));
            for _ in 0..=self.below(3) {
                self.commit(at);
            }
        }
        let names = Vec::from_iter(self.branches.iter().map(|branch| branch.name.as_str()));
        self.git(&format!("push -q origin {}", names.join(" ")));
        let mut left = 3 + self.below(9);
        while left > 0 {
            let ((name, deed), at) =
                (DEEDS[self.below(DEEDS.len())], self.below(self.branches.len()));
            self.git(&format!("switch -q {}", self.branches[at].name));
            if deed(self, at).is_some() {
                self.story.push(format!("{name} (from {})", self.branches[at].name));
                left -= 1;
            }
        }
        self.git("switch -q main");
    }

    /// Runs a command that may conflict, and then gives up with `undo`.
    pub(crate) fn attempt(&self, words: &str, undo: &str) -> Option<()> {
        let outcome = self.try_git(words).ok();
        if outcome.is_none() {
            let _nothing_was_begun = self.try_git(undo);
        }
        outcome.map(drop)
    }

    fn add_work(&mut self, at: usize, subject: String, edits: Edits) {
        self.branches[at].work.push(Work { subject, edits, landed_in: None });
        self.branches[at].plain += 1;
    }

    /// Takes the last piece of work off a branch's record, if `plain` commits can be rewritten.
    fn take_work(&mut self, at: usize, plain: usize) -> Option<Work> {
        let branch = Some(&mut self.branches[at]).filter(|branch| branch.plain >= plain)?;
        branch.plain -= 1;
        branch.work.pop()
    }

    /// Adds keys, or edits or deletes one that this branch or a lower one made.
    fn commit(&mut self, at: usize) -> Option<()> {
        let mut edits = self.additions();
        let from = if self.below(4) == 0 { 0 } else { at };
        let work = self.branches[from..=at].iter().flat_map(|branch| &branch.work);
        let keys = Vec::from_iter(work.flat_map(|work| work.edits.keys().cloned()));
        if !keys.is_empty() && self.below(3) == 0 {
            let key = keys[self.below(keys.len())].clone();
            if self.content("HEAD").contains_key(&key) {
                edits = Edits::from([(key, (self.below(3) > 0).then(|| self.fresh("value")))]);
            }
        }
        let subject = if self.below(4) == 0 { "wip".to_owned() } else { self.fresh("work") };
        self.stage(&edits);
        self.git(&format!("commit -qm {subject}"));
        self.add_work(at, subject, edits);
        Some(())
    }

    /// Stages a new value for one of the keys of `work`, or more keys.
    fn revise(&mut self, work: &mut Work) {
        let edits = match work.edits.iter().find(|(_, value)| value.is_some()) {
            Some((key, _)) if self.below(2) == 0 => {
                Edits::from([(key.clone(), Some(self.fresh("value")))])
            }
            Some(_) | None => self.additions(),
        };
        self.stage(&edits);
        work.edits.extend(edits);
    }

    fn amend(&mut self, at: usize) -> Option<()> {
        let mut work = self.take_work(at, 1)?;
        if work.edits.len() > 1 && self.below(2) == 0 {
            let (key, _) = work.edits.pop_last()?;
            let before = self.content("HEAD~").remove(&key);
            self.stage(&Edits::from([(key, before)]));
        } else {
            self.revise(&mut work);
        }
        if self.below(3) == 0 {
            work.subject = self.fresh("reworded");
            self.git(&format!("commit -q --amend -m {}", work.subject));
        } else {
            self.git("commit -q --amend --no-edit");
        }
        self.add_work(at, work.subject, work.edits);
        Some(())
    }

    /// Moves the last commit to a new branch, just above.
    fn split(&mut self, at: usize) -> Option<()> {
        let (work, name) = (self.take_work(at, 2)?, self.fresh("split"));
        self.git(&format!("branch {name}"));
        self.git(&format!("push -q origin {name}"));
        self.git("reset -q --hard HEAD~");
        self.branches.insert(at + 1, Branch::new(name, vec![work]));
        Some(())
    }

    /// Leaves the last commit to the branch above, which was built on it.
    fn give_up(&mut self, at: usize) -> Option<()> {
        self.branches.get(at + 1).filter(|upper| self.reaches(&upper.name, "HEAD"))?;
        let work = self.take_work(at, 2)?;
        self.git("reset -q --hard HEAD~");
        self.branches[at + 1].work.insert(0, work);
        Some(())
    }

    fn squash(&mut self, at: usize) -> Option<()> {
        Some(()).filter(|()| self.branches[at].plain >= 2)?;
        let (before, after) = (self.content("HEAD~2"), self.content("HEAD"));
        Some(()).filter(|()| before != after)?;
        let (last, mut edits) = (self.take_work(at, 2)?, self.take_work(at, 1)?.edits);
        edits.extend(last.edits);
        edits.retain(|key, value| before.get(key) != value.as_ref());
        let subject = self.fresh("squashed");
        self.git("reset -q --soft HEAD~2");
        self.git(&format!("commit -qm {subject}"));
        self.add_work(at, subject, edits);
        Some(())
    }

    /// Folds a fix into the commit before the last.
    fn fixup(&mut self, at: usize) -> Option<()> {
        let last = self.take_work(at, 2)?;
        let (mut fixed, fix) = (self.take_work(at, 1)?, self.additions());
        self.stage(&fix);
        // A subject would not do, since several commits may have it.
        let (message, target) = ("../message", self.tip("HEAD~"));
        std::fs::write(self.path.join(message), format!("fixup! {target}")).unwrap();
        self.git(&format!("commit -qF {message}"));
        self.git("rebase -q -i --autosquash HEAD~3");
        fixed.edits.extend(fix);
        self.add_work(at, fixed.subject, fixed.edits);
        self.add_work(at, last.subject, last.edits);
        Some(())
    }

    fn drop_last(&mut self, at: usize) -> Option<()> {
        self.take_work(at, 2)?;
        self.git("rebase -q --onto HEAD~ HEAD");
        Some(())
    }

    fn revert(&mut self, at: usize) -> Option<()> {
        let last = self.branches[at].work.last().filter(|_| self.branches[at].plain > 0)?;
        let before = self.content("HEAD~");
        let edits =
            Edits::from_iter(last.edits.keys().map(|it| (it.clone(), before.get(it).cloned())));
        // To make a change again that it has left to the branch above is to take that change back.
        let above = self.branches.get(at + 1).and_then(|upper| upper.work.first());
        above.is_none_or(|work| work.edits != edits).then_some(())?;
        self.branches[at].restored.extend(edits.clone());
        self.git("revert HEAD");
        self.add_work(at, self.git("log -1 --format=%s"), edits);
        Some(())
    }

    fn either_trunk(&self) -> &'static str {
        ["main", "origin/main"][self.below(2)]
    }

    /// Moves a branch's own commits onto what is beneath it.
    fn rebase(&mut self, at: usize) -> Option<()> {
        let Branch { work, plain, .. } = &self.branches[at];
        let count = Some(*plain).filter(|&plain| plain == work.len())?;
        let onto = at.checked_sub(1).map_or(self.either_trunk(), |it| &self.branches[it].name);
        self.attempt(
            &format!("rebase -q --empty=stop --onto {onto} HEAD~{count}"),
            "rebase --abort",
        )
    }

    fn merge_trunk(&mut self, at: usize) -> Option<()> {
        let trunk = Some(self.either_trunk()).filter(|trunk| !self.reaches("HEAD", trunk))?;
        // git's merge undoes the removal of a key that has landed as a copy.
        let work = || self.branches[..=at].iter().flat_map(|branch| &branch.work);
        let mut edits = work().filter(|it| it.landed_in.is_none()).flat_map(|it| &it.edits);
        let has_landed =
            |key| work().any(|it| it.landed_in.is_some() && it.edits.contains_key(key));
        edits.all(|(key, value)| value.is_some() || !has_landed(key)).then_some(())?;
        self.attempt(&format!("merge -q --no-ff {trunk}"), "merge --abort")?;
        self.branches[at].plain = 0;
        Some(())
    }

    /// Lands the bottom branch on the local trunk.
    fn land(&mut self, _: usize) -> Option<()> {
        let Branch { name, work, plain, .. } = self.branches[0].clone();
        work.iter().all(|work| work.landed_in.is_none()).then_some(())?;
        self.git("switch -q main");
        let way = match self.below(3) {
            0 => {
                self.attempt(&format!("merge -q --squash {name}"), "reset -q --hard")?;
                self.attempt("commit -qm landed", "reset -q --hard")?;
                "by squash"
            }
            1 if plain == work.len() => {
                self.attempt(
                    &format!("cherry-pick {name}~{plain}..{name}"),
                    "cherry-pick --abort",
                )?;
                "by cherry-pick"
            }
            _ => {
                self.attempt(&format!("merge -q --no-ff {name}"), "merge --abort")?;
                "by merge"
            }
        };
        self.story.push(format!("{way}:"));
        let landing = self.tip("main");
        self.branches[0].work.iter_mut().for_each(|work| work.landed_in = Some(landing.clone()));
        self.branches[0].plain = 0;
        if self.below(2) == 0 {
            self.push(0);
        }
        Some(())
    }

    /// Squashes the bottom branch into the local trunk and reverts that, so its work is pending again.
    /// The trunk may then give one of its keys another value.
    fn land_and_revert(&mut self, _: usize) -> Option<()> {
        let Branch { name, work, plain, .. } = self.branches[0].clone();
        let keys = Vec::from_iter(work.iter().flat_map(|work| work.edits.keys()));
        // A squash that amounts to one commit is a cherry-pick, which a revert does not bring back.
        let is_distinct = BTreeSet::from_iter(&keys).len() == keys.len();
        let only_adds = work.iter().flat_map(|work| work.edits.values()).all(Option::is_some);
        (plain == work.len() && plain > 1 && is_distinct && only_adds).then_some(())?;
        self.git("switch -q main");
        self.attempt(&format!("merge -q --squash {name}"), "reset -q --hard")?;
        self.attempt("commit -qm landed", "reset -q --hard")?;
        self.git("revert HEAD");
        self.branches[0].plain = 0;
        if self.below(2) == 0 {
            let key = keys[self.below(keys.len())].clone();
            let rival = Edits::from([(key, Some(self.fresh("value")))]);
            self.stage(&rival);
            self.trunk_commit("", rival);
        }
        Some(())
    }

    /// Commits new keys where `HEAD` is. `edits` are those that the commit has already.
    pub(crate) fn trunk_commit(&mut self, flags: &str, mut edits: Edits) {
        let (more, subject) = (self.additions(), self.fresh("trunk"));
        self.stage(&more);
        edits.extend(more);
        self.git(&format!("commit -q {flags} -m {subject}"));
        self.trunk_commits.push(TrunkCommit { id: self.tip("HEAD"), edits, was_published: false });
    }

    fn commit_on_trunk(&mut self, _: usize) -> Option<()> {
        self.git("switch -q main");
        self.trunk_commit("", Edits::new());
        Some(())
    }

    /// The commit at `revision`, if it was made on the trunk and is not the root.
    fn trunk_commit_at(&self, revision: &str) -> Option<TrunkCommit> {
        let id = self.tip(revision);
        self.trunk_commits[1..].iter().find(|commit| commit.id == id).cloned()
    }

    /// Takes a key out of the local trunk's last commit, which has not been pushed.
    fn amend_trunk(&mut self, _: usize) -> Option<()> {
        let mut edits = self.trunk_commit_at("main").filter(|it| !it.was_published)?.edits;
        self.git("switch -q main");
        self.stage(&Edits::from([(edits.pop_last()?.0, None)]));
        self.trunk_commit("--amend", edits);
        Some(())
    }

    /// The remote's trunk, which the remote-tracking branch may not know of.
    pub(crate) fn remote_trunk(&self) -> String {
        self.git("-C ../origin.git rev-parse main")
    }

    /// Moves the remote's trunk as someone else would. A push to a path updates no tracking ref.
    fn move_remote_trunk(&self, to: &str) {
        self.git(&format!("push -qf ../origin.git {to}:refs/heads/main"));
        if self.below(2) == 0 {
            self.git("fetch -q");
        }
    }

    fn colleague_pushes(&mut self, _: usize) -> Option<()> {
        self.git(&format!("switch -q --detach {}", self.remote_trunk()));
        self.trunk_commit("", Edits::new());
        self.trunk_commits.last_mut()?.was_published = true;
        self.move_remote_trunk("HEAD");
        Some(())
    }

    fn purge(&mut self, _: usize) -> Option<()> {
        let purged = self.trunk_commit_at(&self.remote_trunk())?;
        self.move_remote_trunk(&format!("{}~", purged.id));
        Some(())
    }

    /// Takes the remote's trunk, by a reset unless the local one has work of its own.
    fn pull(&mut self, _: usize) -> Option<()> {
        self.git("switch -q main");
        self.git("fetch -q");
        let main = self.tip("main");
        if self.trunk_commits.iter().any(|commit| commit.id == main && commit.was_published) {
            self.git("reset -q --hard origin/main");
            return Some(());
        }
        self.attempt("merge -q origin/main", "merge --abort")
    }

    fn push(&mut self, _: usize) -> Option<()> {
        self.try_git("push -qu origin main").ok()?;
        let pushed = self.git("rev-list main");
        self.trunk_commits.iter_mut().for_each(|it| it.was_published |= pushed.contains(&it.id));
        Some(())
    }
}
