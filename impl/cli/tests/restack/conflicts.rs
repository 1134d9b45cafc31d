//! A conflict moves nothing, and its commands really resolve it.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK};

/// Runs a restack that conflicts, then its commands, as a person who writes `resolved` in `file`.
#[track_caller]
fn follow_advice(project: &Project, restack: &str, folder: &Project, file: &str) {
    let failure = project.assert_refused(restack, 1, "conflict")["failure"].take();
    assert_eq!(failure["files"], serde_json::json!([file]));
    let mut has_stopped = false;
    for command in failure["commands"].as_array().unwrap() {
        let command = command.as_str().unwrap();
        if let Some((_, go_on)) = command.split_once("edit the files, then: ") {
            assert!(std::mem::take(&mut has_stopped), "git did not stop: {failure:#}");
            let words = shlex::split(go_on).unwrap();
            let named =
                words.iter().find(|word| word.contains("/resolve-")).map(|it| folder.beside(it));
            named.as_ref().unwrap_or(folder).write(file, "resolved\n");
            project.sh(go_on).exits(0);
        } else {
            assert!(!has_stopped, "a command before `{command}` failed: {failure:#}");
            has_stopped = project.sh(command).code != 0;
        }
    }
    assert!(!has_stopped, "the last command failed: {failure:#}");
}

fn conflicting_in(file: &str) -> Project {
    let project = Project::stack();
    project.commit(file, "contested");
    project
}

#[test]
fn names_the_layer_the_commit_and_the_files() {
    let project = conflicting_in("b.txt");
    assert_snapshot!(project.run(RESTACK).transcript());
    let document = project.assert_refused(RESTACK, 1, "conflict");
    assert_eq!((&document["job"], &document["state"]), (&2.into(), &"failed".into()));
    assert_eq!(document["failure"]["branch"], "b");
    assert_eq!(document["failure"]["commit"], project.tip("b"));
    project.assert_refused(&format!("{RESTACK} --dry-run"), 1, "conflict");
    project.assert_tidy();
}

#[test]
fn the_commands_resolve_a_conflict_in_any_layer() {
    for file in ["a.txt", "b.txt", "c.txt"] {
        let project = conflicting_in(file);
        follow_advice(&project, RESTACK, &project, file);
        project.assert_restacked();
        assert_eq!(project.git(&format!("show c:{file}")), "resolved");
    }
}

#[test]
fn the_commands_work_in_a_bare_repository_named_with_a_flag() {
    for file in ["a.txt", "b.txt"] {
        let bare = conflicting_in(file).clone_as("bare.git", "--bare");
        let scratch = bare.beside("bare.git-resolve");
        bare.beside("").git("init -q elsewhere");
        let restack = format!("-C ../bare.git {RESTACK}");
        follow_advice(&bare.beside("elsewhere"), &restack, &scratch, file);
        bare.assert_restacked();
        assert!(!scratch.path.exists());
    }
}

#[test]
fn the_commands_use_the_work_tree_that_holds_the_layer() {
    let project = conflicting_in("b.txt");
    project.git("worktree add -q '../my tree' b");
    follow_advice(&project, RESTACK, &project.beside("my tree"), "b.txt");
    project.assert_restacked();
}

#[test]
fn the_commands_resolve_a_conflict_with_an_amended_layer() {
    let project = Project::stack();
    project.amend("b", "a.txt", "changed by b");
    project.run(RESTACK).exits(0);
    project.amend("a", "a.txt", "amended");
    follow_advice(&project, "restack", &project, "a.txt");
    project.assert_restacked();
}

#[test]
fn the_commands_keep_a_merge_commit_s_own_edit() {
    let project = Project::stack();
    project.sh("git switch b && git merge --no-commit main").exits(0);
    project.commit("extra.txt", "merge");
    project.commit_on("main", "extra.txt", "contested");
    follow_advice(&project, RESTACK, &project, "extra.txt");
    project.assert_stack("b", &[("c", "c")]);
    project.git("merge-base --is-ancestor a b");
    assert_eq!(project.git("show c:extra.txt"), "resolved");
    assert!(project.subjects("main..b").contains("merge"));
}

#[test]
fn the_commands_resolve_a_conflict_on_a_remote_with_no_local_layers() {
    let origin = conflicting_in("b.txt").publish();
    let clone = origin.clone_as("clone", "");
    follow_advice(&clone, &format!("{RESTACK} --remote origin"), &clone, "b.txt");
    origin.assert_restacked();
    assert_eq!(origin.git("show c:b.txt"), "resolved");
}

#[test]
fn a_file_s_name_cannot_steer_the_terminal() {
    let project = Project::stack();
    let file = "red\x1b[31m.txt";
    project.commit(file, "ours");
    project.commit_on("c", file, "theirs");
    let run = project.finish(project.stackwright(RESTACK).env("CLICOLOR_FORCE", "1")).exits(1);
    assert!(run.stderr.contains("red\\u{1b}[31m.txt"), "{}", run.stderr);
}

#[test]
fn unrelated_history_is_not_grafted_on() {
    let project = Project::stack();
    project.git("switch -q --orphan pages");
    project.commit("index.html", "pages");
    assert_snapshot!(project.run("restack main a pages").transcript());
}

#[test]
fn the_commands_leave_out_a_purged_commit_that_a_merge_brought() {
    let project = Project::stack();
    project.commit("password.txt", "secret");
    project.publish();
    project.sh("git switch a; git merge main; git switch main").exits(0);
    project.sh("git reset --hard HEAD~; git push -f").exits(0);
    project.commit("a.txt", "contested");
    follow_advice(&project, "restack main a", &project, "a.txt");
    project.assert_stack("main", &[("a", "a")]);
}

#[test]
fn the_commands_publish_nothing_before_the_end_and_take_no_tag_for_a_branch() {
    let project = conflicting_in("b.txt");
    let origin = project.publish();
    origin.script("hooks/pre-receive", "grep -c refs/heads/ >> ../pushes; true");
    follow_advice(&project, &format!("{RESTACK} --remote origin"), &project, "b.txt");
    assert_eq!(project.read("../pushes").replace("0\n", ""), "3\n");

    let project = conflicting_in("b.txt");
    project.git("tag a main~2");
    follow_advice(&project, RESTACK, &project, "b.txt");
    project.assert_stack("main", &[("heads/a", "a"), ("b", "b"), ("c", "c")]);
}
