//! What `queue run` lands, and what it does not.

use std::fs;

use crate::project::{CHECK, Project, text};

#[test]
fn every_method_lands_the_tested_tree_with_every_change() {
    for (method, commits) in [("rebase", "4"), ("merge", "6"), ("squash", "3")] {
        let project = Project::new();
        project.commits(&[("a", "main", "a", "1"), ("a", "a", "a", "2"), ("b", "main", "b", "")]);
        project.expect(0, &["queue", "add", "a", "b"]);
        project.expect(0, &["queue", "run", "--until-empty", "--check", CHECK, "--method", method]);
        assert_eq!(project.states(), "a:merged b:merged");
        assert_eq!(project.read("passed").trim(), project.tip("main"));
        assert_eq!(project.sh("cat a; git rev-list --count main"), format!("2\n{commits}"));
        assert_eq!(project.sh("git branch --merged main").lines().count(), 3);
        project.assert_tidy();
    }
}

#[test]
fn with_the_check_waived_every_bases_queue_lands() {
    let project = Project::queued(&["a"]);
    project.commits(&[("release", "main", "notes", ""), ("fix", "release", "fix", "")]);
    project.expect(0, &["queue", "add", "fix", "--base", "release"]);
    project.expect(0, &["queue", "run", "--until-empty", "--no-check"]);
    assert_eq!(project.files(), "a readme");
    assert_eq!(project.tip("release"), project.tip("fix"));
}

#[test]
fn a_culprit_is_ejected_within_its_budget_of_runs_and_the_rest_land() {
    for place in [0, 5, 15] {
        let mut names: Vec<_> = (0..16).map(|number| format!("good-{number}")).collect();
        names[place] = "bad".into();
        let project = Project::queued(&names.iter().map(String::as_str).collect::<Vec<_>>());
        // The culprit is in the last run that fails.
        let check = format!(r#"{CHECK} || {{ wc -l < "$OUT/runs" > "$OUT/spent"; false; }}"#);
        project.expect(0, &["queue", "run", "--until-empty", "--batch", "16", "--check", &check]);
        assert!(project.read("spent").trim().parse::<u32>().unwrap() <= 4 + 4);
        assert_eq!(project.states().matches(":merged").count(), 15);
        let culprit = &project.entries()[place];
        assert_eq!(culprit["state"], "ejected");
        assert!(fs::read_to_string(text(&culprit["log"])).unwrap().starts_with("bad\n"));
        project.assert_every_tip_was_tested();
        project.assert_tidy();
    }
}

#[test]
fn a_change_that_is_green_alone_is_judged_on_the_new_base() {
    let project = Project::queued(&["a"]);
    project.branches(&["b"]);
    project.expect(0, &["queue", "add", "b"]);
    let not_both = "! test -f a -a -f b";
    project.expect(0, &["queue", "run", "--until-empty", "--batch", "1", "--check", not_both]);
    assert_eq!(project.states(), "a:merged b:ejected");
}

#[test]
fn a_conflict_ejects_the_later_change_and_names_the_file() {
    let project = Project::new();
    project.commits(&[("a", "main", "readme", "one"), ("b", "main", "readme", "two")]);
    project.expect(0, &["queue", "add", "a", "b"]);
    project.drain(0, CHECK);
    assert_eq!(project.states(), "a:merged b:ejected");
    assert!(text(&project.entries()[1]["reason"]).contains("conflicts in readme with main"));
}

#[test]
fn a_check_that_is_killed_does_not_pass() {
    let project = Project::queued(&["a"]);
    project.drain(0, "! test -f a || kill -s TERM 0");
    assert_eq!(project.states(), "a:ejected");
}

#[test]
fn a_check_that_never_ends_times_out_and_the_next_change_lands() {
    let project = Project::queued(&["a", "b"]);
    let check = ["--check", "! test -f a || sleep 600", "--check-timeout", "1s"];
    project.expect(0, &[&["queue", "run", "--until-empty", "--batch", "1"], &check[..]].concat());
    assert_eq!(project.states(), "a:ejected b:merged");
    assert!(text(&project.entries()[0]["reason"]).contains("timed out"));
}

#[test]
fn one_flake_ejects_nobody() {
    let project = Project::queued(&["a", "b"]);
    project.drain(0, r#"test -f "$OUT/flaked" || { touch "$OUT/flaked"; false; }"#);
    assert_eq!(project.states(), "a:merged b:merged");
}

#[test]
fn a_base_that_moves_during_the_check_is_built_on_and_tested_again() {
    let project = Project::queued(&["a", "b"]);
    let push = r#"test -f "$OUT/repo/pushed" ||
        (cd "$OUT/repo" && touch pushed && git add pushed && git commit -qm pushed)"#;
    project.drain(0, &format!("{push}; {CHECK}"));
    assert_eq!(project.files(), "a b pushed readme");
    assert_eq!(project.read("passed").lines().nth(1), Some(project.tip("main").as_str()));
}

#[test]
fn a_red_base_blocks_and_blames_nobody_until_a_fix_is_queued() {
    let project = Project::new();
    project.sh("echo no > status && git add . && git commit -qm break");
    project.branches(&["a", "b"]);
    project.expect(0, &["queue", "add", "a", "b"]);
    let run = ["queue", "run", "--until-empty", "--batch", "1", "--check", "grep yes status"];
    for _ in 0..2 {
        let failure = &project.expect(1, &run)["failure"];
        assert_eq!(failure["code"], "red_base");
        assert!(fs::read_to_string(text(&failure["log"])).unwrap().contains("check failed"));
        // `b` is tried too, whatever the batch size, because it might have been the fix.
        assert_eq!(project.states(), "a:testing b:testing");
    }
    project.commits(&[("fix", "main", "status", "yes")]);
    project.expect(0, &["queue", "add", "fix"]);
    project.expect(0, &run);
    assert_eq!(project.states(), "a:merged b:merged fix:merged");
}

#[test]
fn a_machine_that_breaks_blocks_the_queue_until_a_run_finds_it_mended() {
    let project = Project::queued(&["a"]);
    let check = r#"! test -f "$OUT/broken""#;
    project.drain(0, check);
    project.branches(&["b"]);
    project.expect(0, &["queue", "add", "b"]);
    project.sh("touch ../broken");
    project.drain(1, check);
    project.sh("rm ../broken");
    project.drain(0, check);
    assert_eq!(project.states(), "a:merged b:merged");
}

#[test]
fn an_ejected_branch_that_is_queued_again_gets_a_fresh_run() {
    let project = Project::queued(&["a"]);
    let check = r#"test -f "$OUT/mended" || ! test -f a"#;
    project.drain(0, check);
    project.sh("touch ../mended");
    project.expect(0, &["queue", "add", "a"]);
    project.drain(0, check);
    assert_eq!(project.states(), "a:ejected a:merged");
}

#[test]
fn a_dirty_base_is_refused_once_for_every_entry_and_keeps_its_edit() {
    let project = Project::queued(&["a", "b"]);
    project.sh("echo edit > readme");
    assert_eq!(project.drain(1, CHECK)["failure"]["code"], "refused");
    assert_eq!(project.read("runs").lines().count(), 1);
    assert!(project.entries().iter().all(|entry| text(&entry["reason"]).contains("uncommitted")));
    assert_eq!(project.sh("cat readme; git rev-parse main"), format!("edit\n{}", project.first));

    project.sh("git checkout -q readme");
    project.drain(0, CHECK);
    assert_eq!(project.sh("ls"), "a\nb\nreadme");
    project.assert_tidy();
}

#[test]
fn a_clean_member_follows_and_a_dirty_one_lands_without_moving() {
    let project = Project::queued(&["a", "clean", "dirty"]);
    project.sh("git worktree add -q ../clean clean; git worktree add -q ../dirty dirty");
    project.sh("echo edit > ../dirty/readme");
    let before = project.tip("dirty");
    project.drain(0, CHECK);
    assert_eq!(project.files(), "a clean dirty readme");
    assert_eq!((project.tip("dirty"), project.read("dirty/readme")), (before, "edit\n".into()));
    assert_eq!(project.sh("cd ../clean; ls; git status --porcelain"), "a\nclean\nreadme");
}

#[test]
fn results_that_cannot_be_read_cost_no_entry_its_place() {
    let project = Project::queued(&["a", "b"]);
    project.sh("mkdir -p .git/stackwright/checks/v1; touch .git/stackwright/checks/v1/runs");
    assert!(text(&project.drain(1, CHECK)["failure"]["message"]).contains("runs"));
    assert_eq!(project.states(), "a:testing b:testing");
    project.sh("rm .git/stackwright/checks/v1/runs");
    project.drain(0, CHECK);
    assert_eq!(project.states(), "a:merged b:merged");
}

#[test]
fn a_check_gets_no_secret_and_no_git_variable() {
    let project = Project::queued(&["a"]);
    let mut run = project.command(&["queue", "run", "--until-empty", "--check", "env > $OUT/env"]);
    for name in ["GITHUB_TOKEN", "PGPASSWORD", "STACKWRIGHT_API_TOKEN", "GIT_AUTHOR_NAME"] {
        run.env(name, "hush");
    }
    assert!(run.output().unwrap().status.success());
    let environment = project.read("env");
    assert!(environment.contains("STACKWRIGHT_COMMIT=") && !environment.contains("hush"));
}

#[test]
fn two_runs_at_once_land_each_change_once() {
    let project = Project::queued(&["a", "b", "bad", "c", "d", "e"]);
    let run = ["queue", "run", "--until-empty", "--batch", "2", "--check", CHECK];
    for mut run in [project.spawn(&run), project.spawn(&run)] {
        assert!(run.0.wait().unwrap().success());
    }
    assert_eq!(project.files(), "a b c d e readme");
    assert_eq!(project.sh("git rev-list --count main"), "6");
    project.assert_every_tip_was_tested();
}

#[test]
fn a_trunk_or_a_former_base_lands_and_stays_where_it_is() {
    let project = Project::queued(&["a"]);
    project.commits(&[("release", "main", "notes", ""), ("fix", "release", "fix", "")]);
    project.expect(0, &["queue", "add", "fix", "--base", "release"]);
    project.expect(0, &["queue", "run", "--until-empty", "--no-check"]);
    for (branch, base) in [("release", "main"), ("main", "release")] {
        let before = (project.tip(branch), project.tip(base));
        project.expect(0, &["queue", "add", branch, "--base", base]);
        project.expect(0, &["queue", "run", "--until-empty", "--no-check", "--method", "squash"]);
        assert!(project.tip(branch) == before.0 && project.tip(base) != before.1, "{branch}");
    }
}
