//! `report`: what it gives away, and what its story says.

use serde_json::Value;

use crate::explanation::{stories, story};
use crate::project::{Project, RESTACK};

#[track_caller]
pub(crate) fn assert_told(project: &Project, phrases: &[&str]) {
    let story = stories(|| project.stackwright("")).join("\n");
    for phrase in phrases {
        assert!(story.contains(phrase), "no {phrase:?} in\n{story}");
    }
}

/// Every string in a value, and its largest number.
fn leaves(value: &Value, strings: &mut Vec<String>) -> u64 {
    let mut of = |parts: Vec<&Value>| parts.into_iter().map(|part| leaves(part, strings)).max();
    match value {
        Value::Array(items) => of(items.iter().collect()).unwrap_or(0),
        Value::Object(fields) => {
            // That is a length of time, and a long one.
            let others = fields.iter().filter(|(key, _)| *key != "check_deadline");
            of(others.map(|(_, value)| value).collect()).unwrap_or(0)
        }
        Value::String(text) => {
            strings.push(text.clone());
            0
        }
        other => other.as_u64().unwrap_or(0),
    }
}

#[test]
fn a_report_has_no_name_path_text_commit_id_or_date() {
    let project = Project::init("");
    project.git("switch -qc secret_branch");
    project.commit("secret_path", "secret_message");
    project.commit_on("main", "main.txt", "main");
    project.git("config user.name secret_person");
    let origin = project.publish();
    project.git("remote rename origin secret_remote");
    let refuse = "[ $1 != refs/heads/secret_branch ] || { echo secret_refusal; exit 1; }";
    origin.script("hooks/update", refuse);
    let refused = project.run("restack main secret_branch --remote secret_remote").exits(1);
    assert!(refused.stderr.contains("secret_refusal"));

    project.commit_on("main", "secret_path", "secret_content");
    project.run("restack main secret_branch").exits(1);

    for (job, sign) in [("1", r#""refused":"""#), ("2", r#""files":[]"#), ("1 2", r#""job":2"#)] {
        let text = project.run(&format!("report {job}")).exits(0).stdout;
        assert!(text.contains(sign), "{text}");
        for private in ["secret", "main", "origin", "Tester", "example.com"] {
            assert!(!text.contains(private), "{private} is in {text}");
        }
        let report: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(report, project.json(&format!("report {job}"), 0));
        let mut strings = Vec::new();
        assert!(leaves(&report["events"], &mut strings) < 1_000_000_000, "a date is in {text}");
        for string in strings {
            let is_word = string.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let is_commit = string.strip_prefix('#').is_some_and(|n| n.parse::<u8>().is_ok());
            assert!(is_word || is_commit, "{string:?} is in {text}");
        }
    }
    assert_told(&project, &["publishes layer-1: refused", "layer-1 conflicts"]);

    let real = story(project.stackwright("report 1-2 --real-names"));
    for kept in
        ["secret_remote/secret_branch", "secret_refusal", "secret_path", &project.tip("main")[..10]]
    {
        assert!(real.contains(kept), "no {kept} in\n{real}");
    }
}

#[test]
fn a_restack_and_its_undo_are_explained_without_a_fault() {
    let project = Project::stack();
    project.run(RESTACK).exits(0);
    project.commit_on("b", "b.txt", "more b");
    project.run(RESTACK).exits(0);
    project.run("undo").exits(0);
    let stories = stories(|| project.stackwright(""));
    assert_eq!(stories.len(), 3);
    assert!(stories[0].contains("publishes layer-1, layer-2 and layer-3\n"), "{}", stories[0]);
    for story in &stories[1..] {
        assert!(story.contains("publishes layer-3\n"), "{story}");
    }
    for fault in ["(guess)", "someone pushes", "someone resets"] {
        assert!(!stories.concat().contains(fault), "{stories:?}");
    }
}

#[test]
fn a_job_that_does_not_exist_has_no_report() {
    let project = Project::stack();
    project.assert_refused("report 1", 2, "unknown_job");
    project.run(RESTACK).exits(0);
    project.assert_refused("report 2", 2, "unknown_job");
    project.assert_refused("report 1-2", 2, "unknown_job");
    for jobs in ["2-1", "1-", "one", "1-18446744073709551615"] {
        project.assert_refused(&format!("report {jobs}"), 2, "usage");
    }
}

#[test]
fn a_remote_refuses_every_push() {
    let project = Project::stack();
    project.publish().script("hooks/pre-receive", "exit 1");
    project.run("restack main a b c --remote origin").exits(1);
    assert_told(&project, &["arms the outcome ref: refused", "ended as failed"]);
}

#[test]
fn a_squashed_layer_is_dropped_and_an_undo_brings_it_back() {
    let project = Project::stack();
    project.sh("git merge -q --squash a && git commit -qm squashed").exits(0);
    project.run(RESTACK).exits(0);
    project.run("undo").exits(0);
    assert_told(&project, &["layer-1 has nothing of its own left", "as an undo"]);
    let both = story(project.stackwright("report 1 2"));
    assert!(both.contains("job 2: someone asks to move layer-1 to layer-1.1,"), "{both}");
}

#[test]
fn another_program_deletes_a_jobs_refs() {
    for (refs, phrase) in [("jobs", "they are gone"), ("outcomes", "deletes the outcome ref")] {
        let project = Project::stack();
        let origin = project.publish();
        let delete = format!(
            "git for-each-ref --format='delete %(refname)' refs/stackwright/v1/{refs} | git update-ref --stdin"
        );
        let hook = format!(
            "grep -q refs/heads/b && mkdir \"$HOME/fired\" 2>/dev/null || exit 0\n\
             unset GIT_DIR GIT_WORK_TREE\n{delete}\ncd '{}'\n{delete}",
            origin.path.display()
        );
        project.script(".git/hooks/pre-push", &hook);
        project.run("restack main a b c --remote origin");
        assert_told(&project, &[phrase]);
    }
}

#[test]
fn a_local_branch_moves_while_its_layer_is_published() {
    let project = Project::stack();
    project.publish();
    let hook = "grep -q refs/heads/b || exit 0\ngit update-ref refs/heads/a main";
    project.script(".git/hooks/pre-push", hook);
    project.run("restack main a b c --remote origin");
    assert_told(&project, &["someone moves local layer-1 to main.1", "moves no local branch"]);
}

#[test]
fn branches_that_are_deleted_created_or_moved_are_told_and_so_is_the_undo() {
    for (command, phrase) in [
        ("sync", "layer-1 to nothing"),
        ("sync --push", "which deletes layer-1"),
        ("move c --onto main", "someone asks to move"),
    ] {
        let project = Project::stack();
        project.sh("git merge -q --squash a && git commit -qm squashed").exits(0);
        project.publish();
        project.git("switch -q c");
        project.run(command).exits(0);
        project.run("undo").exits(0);
        assert_told(&project, &[phrase]);
    }
}

#[test]
fn a_layer_that_is_empty_here_and_not_on_the_remote_is_published() {
    let project = Project::stack();
    project.sh("git merge -q --squash a && git commit -qm squashed").exits(0);
    project.publish();
    project.run(RESTACK).exits(0);
    project.run("restack main a b c --remote origin").exits(0);
    assert_told(&project, &["publishes layer-1, layer-2 and layer-3\n"]);
}
