//! Everyday incidents in the queue, and the stories of their reports.

use crate::explanation::{stories, story};
use crate::project::{Project, eventually};

/// Gives the stories of all jobs.
#[track_caller]
fn assert_told(project: &Project, phrases: &[&str]) -> String {
    let told = stories(|| project.command(&[])).concat();
    for phrase in phrases {
        assert!(told.contains(phrase), "no {phrase:?} in\n{told}");
    }
    told
}

/// Runs the queue with a check that does this in the repository, once, and passes.
fn during_the_check(project: &Project, deed: &str) {
    let check = format!(
        r#"if mkdir "$OUT/done"; then cd "$OUT/repo" && unset GIT_DIR GIT_WORK_TREE && {deed}; fi"#
    );
    project.command(&["queue", "run", "--until-empty", "--check", &check]).output().unwrap();
}

#[test]
fn a_queued_branch_is_deleted_during_its_check() {
    let project = Project::queued(&["a", "b"]);
    during_the_check(&project, "git branch -D a");
    let told = assert_told(&project, &["someone deletes pr-1\n", "marks pr-1 removed"]);
    assert!(!told.contains("(guess)"), "{told}");
}

#[test]
fn the_base_is_deleted_during_a_check() {
    let project = Project::queued(&["a"]);
    project.sh("git switch -q --detach");
    during_the_check(&project, "git branch -D main");
    assert_told(&project, &["someone deletes main\n", "no longer targets the base"]);
}

#[test]
fn the_base_is_fast_forwarded_to_a_queued_branch_during_its_check() {
    let project = Project::queued(&["a"]);
    during_the_check(&project, "git merge -q --ff-only a");
    assert_told(&project, &["someone moves main to pr-1.1, the tip of pr-1", "which adds nothing"]);
}

#[test]
fn stacked_branches_and_two_at_one_commit_land_unchanged() {
    let project = Project::new();
    project.commits(&[("a", "main", "a", "1"), ("b", "a", "b", "1"), ("c", "b", "c", "1")]);
    project.sh("git branch twin c");
    project.expect(0, &["queue", "add", "a", "b", "c", "twin"]);
    project.drain(0, "true");
    assert_eq!(project.tip("main"), project.tip("c"));
    assert_told(&project, &["lands pr-3.1 on main", "ended as merged"]);
}

#[test]
fn queue_remove_is_told_as_a_withdrawal() {
    let project = Project::queued(&["a", "b"]);
    let check = r#"touch "$OUT/started"; while [ -e "$OUT/started" ]; do sleep 0.1; done"#;
    let queue = project.spawn(&["queue", "run", "--check", check]);
    eventually("the check has started", || project.path("started").exists());
    drop(queue);
    project.expect(0, &["queue", "remove", "b"]);
    let told =
        assert_told(&project, &["someone takes pr-2 out of the queue", "pr-2 was withdrawn"]);
    assert!(!told.contains("cancel"), "{told}");
}

#[test]
fn a_check_that_times_out_is_not_told_as_one_that_fails() {
    let project = Project::queued(&["slow"]);
    let check = "if [ -e slow ]; then sleep 600; fi";
    let run = ["queue", "run", "--until-empty", "--check-timeout", "2s", "--check", check];
    project.command(&run).output().unwrap();
    let told = assert_told(&project, &["the checks on pr-1.1 are cut off: they timed out"]);
    assert!(!told.contains("fail") && !told.contains("broken"), "{told}");
}

#[test]
fn a_batchs_own_refs_are_refused() {
    for folder in ["stackwright/v1/jobs", "stackwright/v1/outcomes", "heads/mq/staging"] {
        let project = Project::queued(&["a"]);
        // No ref can be made beneath another.
        project.sh(&format!("git update-ref refs/{folder} main"));
        project.command(&["queue", "run", "--until-empty", "--check", "true"]).output().unwrap();
        assert_told(&project, &["blocked, because a request was refused"]);
    }
}

#[test]
fn an_entry_that_was_reverted_is_ejected_as_such() {
    let project = Project::queued(&["a"]);
    project.drain(0, "true");
    project.sh("git revert --no-edit HEAD");
    project.expect(0, &["queue", "add", "a"]);
    project.command(&["queue", "run", "--until-empty", "--check", "true"]).output().unwrap();
    assert_told(&project, &["because pr-1 has landed before, and was reverted"]);
}

#[test]
fn a_layer_is_reset_just_after_it_landed() {
    let project = Project::new();
    project.commits(&[("a", "main", "a", "1"), ("b", "a", "b", "1"), ("main", "main", "m", "1")]);
    project.sh("git reset -q --hard");
    let check = format!(
        r#"[ ! -e b ] || env -u GIT_DIR git -C "$OUT/repo" update-ref refs/heads/a {}"#,
        project.tip("a")
    );
    project.expect(0, &["merge", "main", "a", "b", "--through", "b", "--check", &check]);
    assert_told(&project, &["someone resets layer-1 to layer-1.1\n", "ended as completed"]);
}

#[test]
fn a_chain_is_told_batch_by_batch_or_as_a_whole() {
    let project = Project::queued(&["a", "b", "c"]);
    let check =
        r#"touch "$OUT/$(ls | wc -l | tr -d ' ')"; until [ -e "$OUT/4" ]; do sleep 0.1; done"#;
    project.expect(0, &["queue", "run", "--until-empty", "--slots", "3", "--check", check]);
    assert_told(&project, &["behind a batch that is to leave it at", "the batch ahead"]);
    let whole = story(project.command(&["report", "1-3"]));
    assert!(whole.contains("job 3: worker") && !whole.contains("someone"), "{whole}");
}
