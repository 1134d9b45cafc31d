//! Commands that cannot work as they were given, and manners.

use insta::assert_snapshot;

use crate::project::{Project, RESTACK, files};

#[test]
fn a_bad_list_gets_exit_2_and_changes_nothing() {
    let project = Project::stack();
    let before = files(&project.path);
    let too_many = String::from_iter((1..=51).map(|n| format!(" layer-{n}")));
    let cases = [
        ("restack main a nope", "unknown_branch"),
        ("restack nope a", "unknown_branch"),
        ("restack main a b a", "repeated_branch"),
        ("restack main refs/heads/main", "repeated_branch"),
        ("restack main b a c", "out_of_order"),
        ("restack main c a", "out_of_order"),
        ("restack main 'a..b'", "invalid_branch"),
        ("restack main", "usage"),
        (&format!("restack main{too_many}"), "too_many_layers"),
        ("restack main a --remote nowhere", "unknown_remote"),
        ("restack main a --store mysql://localhost/jobs", "store"),
        ("undo", "nothing_to_undo"),
        ("cancel 7", "unknown_job"),
    ];
    let mut transcript = String::new();
    for (words, code) in cases {
        project.assert_refused(words, 2, code);
        transcript += &format!("$ {words:.50}\n{}\n", project.run(words).transcript());
    }
    project.assert_refused("restack --no-such-flag", 2, "usage");
    assert_snapshot!(transcript);
    assert_eq!(files(&project.path), before);
}

#[test]
fn a_swap_is_refused_also_after_the_lower_layer_has_changed() {
    let amended = Project::stack();
    amended.amend("a", "a.txt", "amended");
    let grown = Project::stack();
    grown.commit_on("a", "a.txt", "more a");
    for project in [amended.clone_as("bare.git", "--bare"), amended, grown] {
        project.assert_refused("restack main b a", 2, "out_of_order");
        project.run(RESTACK).exits(0);
    }
}

#[test]
fn a_swap_is_refused_beneath_a_layer_that_holds_both() {
    let project = Project::stack();
    project.assert_refused("restack main a c b", 2, "out_of_order");
    project.git("merge -q --no-ff a");
    project.assert_refused("restack main b a", 2, "out_of_order");
}

#[test]
fn layers_that_have_all_merged_are_in_order() {
    let project = Project::stack();
    project.git("merge -q --no-ff b");
    project.run(RESTACK).exits(0);
    project.assert_stack("main", &[("a", ""), ("b", ""), ("c", "c")]);
}

#[test]
fn a_folder_that_is_no_repository_gets_exit_2() {
    let outside = Project::nowhere().beside("");
    for words in [RESTACK, "status", "jobs", "resume", "undo", "cancel 1", "-C missing status"] {
        assert_eq!(outside.json(words, 2)["failure"]["code"], "not_a_repository");
    }
    assert_snapshot!(outside.run(RESTACK).transcript());
}

#[test]
fn global_options_work_on_either_side_of_the_command() {
    let project = Project::stack();
    let outside = project.beside("");
    outside.run(&format!("-C repo {RESTACK} --store jobs.db")).exits(0);
    project.assert_restacked();
    assert_eq!(outside.json("--store jobs.db jobs -C repo", 0)[0]["state"], "completed");
    assert_eq!(project.json("jobs", 0), serde_json::json!([]));
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let project = Project::stack();
    let is_coloured = |variables: &[(&str, &str)]| {
        let run = project.finish(project.stackwright("status").envs(variables.iter().copied()));
        run.exits(0).stdout.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn completions_know_the_commands_and_flags() {
    let outside = Project::nowhere().beside("");
    for shell in ["bash", "zsh", "fish"] {
        let script = outside.run(&format!("completions {shell}")).exits(0).stdout;
        assert!(script.contains("restack") && script.contains("dry-run"), "{shell}");
    }
}
