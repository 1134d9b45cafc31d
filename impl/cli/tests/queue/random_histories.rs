//! `lands-what-was-queued` on random histories: the base changes by exactly the own work of the
//! entries that are recorded as merged.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::histories::{Branch, Edits, RandomHistory, apply, for_each_seed};
use crate::project::text;

#[test]
fn the_base_gains_exactly_the_own_work_of_what_is_called_merged() {
    let outcomes = for_each_seed(40..64, land_and_judge);
    let landed = outcomes.iter().filter(|&&has_landed| has_landed).count();
    assert!(landed * 3 >= outcomes.len() * 2, "only {landed} histories landed anything");
}

fn run(history: &RandomHistory, words: &str) -> Value {
    let mut command = history.command(env!("CARGO_BIN_EXE_stackwright"));
    let output = command.args(words.split_whitespace()).arg("--json").output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{words}: {output:?}"))
}

/// Queues the stack's lower layers in any order, and may take one out again. Gives those that merged.
fn queue(history: &RandomHistory, mut names: Vec<&str>, method: &str) -> Vec<String> {
    for at in 1..names.len() {
        names.swap(at, history.below(at + 1));
    }
    // A child that is refused by itself is taken once its parent is there.
    for some in names.chunks(1 + history.below(names.len())).chain([&names[..]]) {
        run(history, &format!("queue add {}", some.join(" ")));
    }
    if history.below(4) == 0 {
        run(history, &format!("queue remove {}", names[0]));
    }
    let batch = 1 + history.below(3);
    run(history, &format!("queue run --until-empty --no-check --method {method} --batch {batch}"));
    let entries = run(history, "queue list");
    let merged = entries.as_array().unwrap().iter().filter(|entry| entry["state"] == "merged");
    merged.map(|entry| text(&entry["branch"]).to_owned()).collect()
}

/// Says whether anything landed.
fn land_and_judge(history: &mut RandomHistory) -> Result<bool, String> {
    if history.below(3) == 0 {
        history.land_trim_and_merge();
    }
    let history = &*history;
    let layers = &history.branches
        [..=history.below(2 * history.branches.len()).min(history.branches.len() - 1)];
    let names = Vec::from_iter(layers.iter().map(|branch| branch.name.as_str()));
    let (base, method) = (history.tip("main"), ["rebase", "merge", "squash"][history.below(3)]);
    let heads = Vec::from_iter(names.iter().map(|name| history.tip(name)));
    let merged = if history.below(4) > 0 {
        queue(history, names, method)
    } else {
        let (all, last) = (names.join(" "), names[names.len() - 1]);
        let outcome = run(
            history,
            &format!("merge main {all} --through {last} --no-check --method {method}"),
        );
        outcome["merged"].as_array().into_iter().flatten().map(|it| text(it).to_owned()).collect()
    };

    // What only the remote's trunk has comes along. Any other commit of the trunk was taken off it.
    let (mut expected, new) =
        (history.content(&base), history.git(&format!("rev-list {base}..main")));
    let landed = layers.iter().zip(&heads).filter(|(it, _)| merged.contains(&it.name));
    for commit in history.trunk_commits.iter().filter(|it| !history.reaches(&base, &it.id)) {
        let is_held = landed.clone().any(|(_, head)| history.reaches(head, &commit.id));
        if is_held && history.reaches("origin/main", &commit.id) {
            apply(&mut expected, &commit.edits);
        } else if new.contains(&commit.id) {
            return Err(format!("{method} brought the trunk's own {} back", commit.id));
        }
    }
    for branch in layers.iter().filter(|it| merged.contains(&it.name)) {
        branch.apply(&mut expected, |work| {
            !work.landed_in.as_ref().is_some_and(|it| history.reaches(&base, it))
        });
    }
    let found = history.content("main");
    if found != expected {
        return Err(format!(
            "{merged:?} merged by {method}: main should have {expected:?}, and has {found:?}"
        ));
    }
    Ok(!new.is_empty())
}

impl RandomHistory {
    /// Squashes the bottom branch into the local trunk, which then removes one of its keys. The branch
    /// merges the trunk in, and git leaves it that key.
    fn land_trim_and_merge(&mut self) -> Option<()> {
        let Branch { name, work, plain, .. } = self.branches[0].clone();
        let edits = Vec::from_iter(work.iter().flat_map(|work| &work.edits));
        let is_distinct = BTreeSet::from_iter(edits.iter().map(|it| it.0)).len() == edits.len();
        let only_adds = edits.iter().all(|it| it.1.is_some());
        (plain == work.len() && edits.len() > 1 && is_distinct && only_adds).then_some(())?;
        // A layer above that deletes the key and restores it could mean either.
        let key = edits[self.below(edits.len())].0.clone();
        let mut above = self.branches[1..].iter().flat_map(|branch| &branch.work);
        above.all(|work| !work.edits.contains_key(&key)).then_some(())?;
        self.reaches("main", &format!("{name}~{plain}")).then_some(())?;
        self.attempt(&format!("merge -q --squash {name}"), "reset -q --hard")?;
        self.attempt("commit -qm landed", "reset -q --hard")?;
        let landing = self.tip("main");
        self.branches[0].work.iter_mut().for_each(|work| work.landed_in = Some(landing.clone()));
        let removal = Edits::from([(key, None)]);
        self.stage(&removal);
        self.trunk_commit("", removal);
        self.git(&format!("switch -q {name}"));
        self.attempt("merge -q main", "merge --abort");
        self.git("switch -q main");
        self.story.push("land, trim and merge".into());
        Some(())
    }
}
