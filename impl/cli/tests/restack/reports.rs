//! `report`: what it gives away, and what the model makes of it.

use serde_json::Value;

use crate::explanation::stories;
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

    for (job, sign) in [(1, r#""refused":"""#), (2, r#""files":[]"#)] {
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
    assert_told(&project, &["a new rule forbids updates of layer-1", "layer-1 conflicts"]);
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
    for fault in ["crashes", "lost", "someone pushes", "someone resets"] {
        assert!(!stories.concat().contains(fault), "{stories:?}");
    }
}

#[test]
fn a_job_that_does_not_exist_has_no_report() {
    let project = Project::stack();
    project.assert_refused("report 1", 2, "unknown_job");
    project.run(RESTACK).exits(0);
    project.assert_refused("report 2", 2, "unknown_job");
}
