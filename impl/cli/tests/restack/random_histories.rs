//! `restack-keeps-changes` on random histories: each layer's own work is still in that layer, or is
//! already beneath it, and the layer gains nothing else.

use serde_json::Value;

use crate::histories::{RandomHistory, apply, for_each_seed};

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Restacked,
    UpToDate,
    Stopped,
}

#[test]
fn a_restack_keeps_each_layer_s_own_work_and_names_what_it_drops() {
    let outcomes = for_each_seed(0..24, |history| restack_and_judge(history));
    let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    let (restacked, stopped) = (count(Outcome::Restacked), count(Outcome::Stopped));
    println!("of {} that passed, {restacked} restacked and {stopped} stopped", outcomes.len());

    assert!(restacked * 3 >= outcomes.len() * 2, "too few histories were restacked");
}

fn restack_and_judge(history: &RandomHistory) -> Result<Outcome, String> {
    let names =
        Vec::from_iter(history.branches.iter().map(|branch| branch.name.as_str())).join(" ");
    let tips = || Vec::from_iter(history.tip(&names).lines().map(str::to_owned));
    let is_remote = history.below(2) == 0;
    // The remote refuses a layer that is merely behind it, as one is after a reset.
    if is_remote {
        history.git(&format!("push -qf origin {names}"));
    }
    let trunk = if is_remote { history.remote_trunk() } else { history.tip("main") };
    let words = format!("restack main {names} {}", if is_remote { "--remote origin" } else { "" });
    let old = tips();
    let mut command = history.command(env!("CARGO_BIN_EXE_stackwright"));
    let output = command.args(words.split_whitespace()).arg("--json").output().unwrap();
    let document: Value =
        serde_json::from_slice(&output.stdout).map_err(|_| format!("{output:?}"))?;
    let run = Run { history, is_remote, trunk, old, new: tips(), document };
    run.judge().map_err(|why| format!("`{words}`: {why}\n{}", run.document))
}

struct Run<'a> {
    history: &'a RandomHistory,
    is_remote: bool,
    trunk: String,
    old: Vec<String>,
    new: Vec<String>,
    document: Value,
}

fn require(holds: bool, why: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(why()) }
}

impl Run<'_> {
    fn judge(&self) -> Result<Outcome, String> {
        if !self.document["failure"].is_null() {
            println!(
                "stopped after {:?}: {}",
                self.history.story, self.document["failure"]["message"]
            );
            let code = self.document["failure"]["code"].as_str();
            let is_clean = code == Some("conflict") && self.old == self.new;
            return require(is_clean, || "it failed".into()).map(|()| Outcome::Stopped);
        }
        self.judge_content()?;
        (0..self.old.len()).try_for_each(|at| self.judge_commits(at))?;
        Ok(if self.old == self.new { Outcome::UpToDate } else { Outcome::Restacked })
    }

    /// Each layer's tree is the trunk's, with the pending work of the layers up to it.
    fn judge_content(&self) -> Result<(), String> {
        let history = self.history;
        let (mut expected, mut beneath) = (history.content(&self.trunk), &self.trunk);
        for ((branch, old), new) in history.branches.iter().zip(&self.old).zip(&self.new) {
            let name = &branch.name;
            require(history.reaches(new, beneath), || format!("{name} is not on its parent"))?;
            // A layer that stays where it was may be ahead, with what the trunk's other copy has.
            let held = history.git(&format!("rev-list {beneath}..{new}"));
            for commit in history.trunk_commits.iter().filter(|commit| held.contains(&commit.id)) {
                let is_on_other_copy = match self.is_remote {
                    true => !commit.was_published && history.reaches("main", &commit.id),
                    false => history.reaches("origin/main", &commit.id),
                };
                require(old == new && is_on_other_copy, || format!("{name} holds {}", commit.id))?;
                apply(&mut expected, &commit.edits);
            }
            branch.apply(&mut expected, |work| {
                !work.landed_in.as_ref().is_some_and(|it| history.reaches(&self.trunk, it))
            });
            let found = history.content(new);
            require(found == expected, || {
                let lacks = expected.iter().filter(|(key, value)| found.get(*key) != Some(value));
                let gains = found.iter().filter(|(key, value)| expected.get(*key) != Some(value));
                format!(
                    "{name} lacks {:?} and has {:?}",
                    Vec::from_iter(lacks),
                    Vec::from_iter(gains)
                )
            })?;
            beneath = new;
        }
        Ok(())
    }

    /// The layer's new commits are copies of exactly those old ones that are not named as dropped.
    fn judge_commits(&self, at: usize) -> Result<(), String> {
        let name = &self.history.branches[at].name;
        let commits = |tips: &[String]| {
            let range = format!("{} --not {} {}", tips[at], self.trunk, tips[..at].join(" "));
            let log = self.history.git(&format!("log --format=%H:%at:%s {range}"));
            let parts = log.lines().filter_map(|line| line.split_once(':'));
            Vec::from_iter(parts.map(|(id, rest)| (id.to_owned(), rest.to_owned())))
        };
        let named = self.document["dropped"].as_array().ok_or("there is no `dropped`")?;
        let named = Vec::from_iter(named.iter().filter(|commit| commit["branch"] == **name));
        if self.old[at] == self.new[at] {
            return require(named.is_empty(), || {
                format!("{name} did not move, so it lost nothing")
            });
        }
        let mut kept = commits(&self.old);
        let before = kept.len();
        kept.retain(|(id, _)| !named.iter().any(|commit| commit["commit"] == **id));
        require(kept.len() + named.len() == before, || format!("{name} never had what it names"))?;
        let [kept, copies] = [kept, commits(&self.new)].map(|commits| {
            let mut described = Vec::from_iter(commits.into_iter().map(|(_, rest)| rest));
            described.sort();
            described
        });
        require(kept == copies, || format!("{name} should have {kept:?}, and has {copies:?}"))
    }
}
