//! What `status` says of the remote's side, of forks and of stale stacks.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::project::{Project, RESTACK};

/// A stack that is up to date and pushed, with `c` checked out, and a colleague's clone.
fn published() -> (Project, Project) {
    let project = Project::stack();
    project.run(RESTACK).exits(0);
    project.git("switch -q c");
    let colleague = project.publish().clone_as("colleague", "");
    (project, colleague)
}

/// Each layer as in `name health state`, the last being its remote's.
#[track_caller]
fn layers(project: &Project, words: &str) -> Vec<String> {
    let line = |layer: &Value| {
        let parts = [&layer["name"], &layer["health"], &layer["remote"]["state"]];
        Vec::from_iter(parts.into_iter().filter_map(Value::as_str)).join(" ")
    };
    project.json(words, 0)["branches"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_layer_is_ready_only_if_its_remote_has_the_same() {
    let (project, colleague) = published();
    let ready = ["a ready up_to_date", "b ready up_to_date", "c ready up_to_date"];
    assert_eq!(layers(&project, "status"), ready);
    for layer in ["a", "c"] {
        colleague.commit_on(layer, "theirs.txt", "theirs");
        colleague.git("push -q");
    }
    assert_eq!(layers(&project, "status"), ready, "nothing was fetched");
    project.git("fetch -q");
    project.commit("ours.txt", "ours");
    project.git("switch -qc d");
    project.commit("d.txt", "d");
    // Nothing may ask the remote.
    project.git("remote set-url origin ../gone.git");
    assert_eq!(
        layers(&project, "status"),
        ["a behind behind", "b ready up_to_date", "c diverged diverged", "d unpushed missing"]
    );
    let tip = project.tip("origin/c");
    assert_eq!(
        project.json("status", 0)["branches"][2]["remote"],
        json!({ "name": "origin/c", "tip": tip, "state": "diverged", "ahead": 1, "behind": 1 })
    );
    assert_snapshot!(project.run("status").transcript());
}

#[test]
fn work_that_was_added_or_rewritten_here_is_unpushed() {
    let (project, _) = published();
    project.amend("c", "c.txt", "amended");
    project.commit_on("a", "a.txt", "more");
    assert_eq!(
        layers(&project, "status"),
        ["a unpushed ahead", "b needs_restack up_to_date", "c unpushed rewritten"]
    );
    assert_snapshot!(project.run("status").transcript());
}

#[test]
fn a_layer_has_not_diverged_once_a_sync_has_taken_in_its_copy() {
    let (project, colleague) = published();
    colleague.commit_on("c", "theirs.txt", "theirs");
    colleague.git("push -q");
    project.amend("c", "c.txt", "amended");
    project.run("sync").exits(0);
    assert_eq!(layers(&project, "status")[2], "c unpushed rewritten");
    project.run("sync --push").exits(0);
    assert_eq!(layers(&project, "status")[2], "c ready up_to_date");
}

#[test]
fn no_layer_is_ready_on_a_stale_trunk() {
    let (project, colleague) = published();
    colleague.commit("c.txt", "contested");
    colleague.git("push -q");
    project.git("fetch -q");
    let stale = ["a", "b", "c"].map(|layer| format!("{layer} stale_trunk up_to_date"));
    assert_eq!(layers(&project, "status"), stale);
    assert_eq!(project.json("status", 0)["trunks"][0]["remote"]["behind"], 1);
    assert_snapshot!(project.run("status").transcript());

    project.sh("git switch main && git branch -D a b c").exits(0);
    assert!(project.run("status").stdout.contains("1 behind origin/main"));
}

#[test]
fn a_landing_shows_before_the_local_trunk_has_it() {
    let ways = [
        "git merge --squash origin/a && git commit -m squashed",
        "git commit --allow-empty -m other && git cherry-pick origin/a",
        "git merge --no-ff origin/a",
        "git merge --ff-only origin/a",
    ];
    for way in ways {
        let (project, colleague) = published();
        colleague.sh(&format!("{way} && git push origin main :a")).exits(0);
        project.git("fetch -q");
        assert_eq!(layers(&project, "status")[0], "a merged up_to_date", "{way}");
        project.sh("git fetch --prune && git branch begun origin/main").exits(0);
        for step in ["switch -q main", "commit -q --allow-empty -m diverged", "switch -q b"] {
            project.git(step);
            let status = project.json("status", 0);
            let [a, b, _] = &status["branches"].as_array().unwrap()[..] else { panic!("{status}") };
            assert_eq!(
                json!([a["name"], a["health"], a["landed_on"], b["parent"], b["landed_on"]]),
                json!(["a", "merged", "origin/main", "a", null]),
                "{way}"
            );
        }
        let text = project.run("status").stdout;
        assert!(text.contains("landed on origin/main, origin/a was deleted"), "{text}");
    }
}

#[test]
fn a_deleted_branch_has_landed_only_if_the_trunk_has_its_work() {
    let (project, colleague) = published();
    colleague.sh("git cherry-pick origin/b && git push origin main :a :b").exits(0);
    project.git("fetch -q --prune");
    assert_eq!(layers(&project, "status")[..2], ["a unpushed deleted", "b merged deleted"]);
}

#[test]
fn copies_are_found_by_git_s_settings() {
    let (project, _) = published();
    project.git("push -qu origin c:review/c");
    project.commit("c.txt", "more");
    project.git("push -q origin c:review/c");
    assert_eq!(project.json("status", 0)["branches"][2]["remote"]["name"], "origin/review/c");
    assert_eq!(layers(&project, "status")[2], "c ready up_to_date");

    // These clones keep no remote-tracking branch of a layer, so they cannot tell.
    let origin = project.beside("origin.git");
    assert_eq!(layers(&origin.clone_as("bare.git", "--bare"), "status main a"), ["a ready"]);
    let narrow = origin.clone_as("narrow", "--single-branch");
    narrow.git("switch -qc new");
    narrow.commit("new.txt", "new");
    narrow.git("push -qu origin new");
    assert_eq!(layers(&narrow, "status"), ["new ready"]);
}

#[test]
fn a_stack_that_forks_is_one_tree() {
    let project = Project::stack();
    for (name, parent) in [("d", "a"), ("e", "d"), ("f", "d"), ("g", "a"), ("other", "main")] {
        project.git(&format!("switch -qc {name} {parent}"));
        project.commit(name, name);
    }
    project.commit_on("d", "d", "more d");
    project.git("switch -q main");
    assert_snapshot!(project.run("status").transcript());
}

/// Commits on a branch at a time of its own, or else now.
fn commit_at(project: &Project, branch: &str, date: &str) {
    let commit = format!("git commit --allow-empty -m '{branch} {date}'");
    let date = if date.is_empty() { "$(date +%s) +0000" } else { date };
    project.sh(&format!("git switch {branch} && GIT_COMMITTER_DATE=\"{date}\" {commit}")).exits(0);
}

#[test]
fn a_stack_that_the_trunk_has_long_outlived_is_folded_away() {
    let project = Project::stack();
    project.sh("git switch -c old && echo old >old && git add . && git commit -m old").exits(0);
    project.git("switch -q main");
    assert_eq!(project.json("status", 0)["stale"], json!([]), "all dates are equally old");

    commit_at(&project, "c", "2024-03-01T12:00:00");
    commit_at(&project, "main", "2024-03-20T12:00:00");
    assert_eq!(project.json("status", 0)["stale"], json!([["old"]]));
    assert_snapshot!(project.run("status").transcript());
    assert_eq!(layers(&project, "status --all").len(), 4);
    project.git("switch -q old");
    assert_eq!(layers(&project, "status"), ["old needs_restack"]);
    assert_eq!(layers(&project, "status --all").len(), 4);
}

#[test]
fn a_stack_far_beneath_the_trunk_is_folded_away_unless_it_is_being_worked_on() {
    let project = Project::stack();
    let commit = "commit refs/heads/main\ncommitter T <t@example.com> 1700000100 +0000\ndata 0\n";
    let grow = |count: usize| {
        let rest = commit.repeat(count - 1);
        project.write("../commits", format!("{commit}from refs/heads/main^0\n{rest}"));
        project.sh("git fast-import --quiet <../commits").exits(0);
    };
    grow(499);
    assert_eq!(layers(&project, "status").len(), 3);
    grow(1);
    assert_eq!(project.json("status", 0)["stale"], json!([["a", "b", "c"]]));
    assert!(!project.run("status").stdout.contains("No branch has work"));
    commit_at(&project, "b", "");
    project.git("switch -q main");
    assert_eq!(layers(&project, "status").len(), 3);
}

#[test]
fn a_live_layer_keeps_its_old_parent_which_only_files_and_reflogs_show() {
    let probe = Project::nowhere().beside("");
    let has_reftables = probe.sh("git init --ref-format=reftable probe").code == 0;
    for format in [""].into_iter().chain(has_reftables.then_some("--ref-format=reftable")) {
        let project = Project::init(format).with_stack();
        project.sh("git switch a && git reset --soft HEAD~ && git commit -m anew").exits(0);
        commit_at(&project, "c", "");
        commit_at(&project, "main", "");
        assert_eq!(layers(&project, "status"), ["a needs_restack", "b needs_restack", "c ready"]);
    }
}
