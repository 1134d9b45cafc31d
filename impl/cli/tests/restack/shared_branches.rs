//! An inferred stack never holds a long-lived branch, or one of someone else's.

use serde_json::json;

use crate::discovery::found_from;
use crate::project::Project;

/// `a` and `b` on `shared`, on a `main` that has moved on. `b` is checked out.
fn on(shared: &str) -> Project {
    stack_on(Project::init(""), shared, "")
}

/// The same, where `shared` is Ann's.
fn on_anns(shared: &str) -> Project {
    stack_on(Project::init(""), shared, "Ann")
}

fn stack_on(project: Project, shared: &str, author: &str) -> Project {
    project.git(&format!("switch -qc {shared}"));
    commit_as(&project, author, "s1");
    commit_as(&project, author, "s2");
    project.commit_on("main", "main.txt", "main");
    project.git(&format!("switch -q {shared}"));
    for layer in ["a", "b"] {
        project.git(&format!("switch -qc {layer}"));
        project.commit(layer, layer);
    }
    project
}

fn commit_as(project: &Project, author: &str, file: &str) {
    let identity = match author {
        "" => String::new(),
        _ => format!("-c user.name={author} -c user.email={author}@example.com"),
    };
    project.write(file, file);
    project.git("add -A");
    project.git(&format!("{identity} commit -qm {file}"));
}

#[track_caller]
fn choices(project: &Project, words: &str) -> Vec<String> {
    let refusal = project.assert_refused(words, 2, "ambiguous_stack");
    let stacks: Vec<Vec<String>> =
        serde_json::from_value(refusal["failure"]["stacks"].clone()).unwrap();
    stacks.iter().map(|stack| stack.join(" ")).collect()
}

#[test]
fn a_stack_on_develop_is_restacked_on_it_here_and_on_the_remote() {
    let project = on("develop");
    project.commit_on("develop", "later", "later");
    let origin = project.publish();
    let develop = project.tip("develop");
    project.git("switch -q a");
    project.run("restack --remote origin").exits(0);
    for place in [&project, &origin] {
        assert_eq!(place.tip("develop"), develop);
        place.assert_stack("develop", &[("a", "a"), ("b", "b")]);
    }
    project.git("switch -q develop");
    project.assert_refused("restack", 2, "no_stack");
    project.run("restack main develop a b").exits(0);
    project.assert_stack("main", &[("develop", "s1, s2, later"), ("a", "a"), ("b", "b")]);
}

#[test]
fn a_long_lived_branch_counts_with_no_reflog_or_local_branch_or_in_reftables() {
    let project = on("release/1.0");
    project.commit_on("release/1.0", "later", "later");
    project.git("switch -q main");
    let has_reftables = project.sh("git init --ref-format=reftable ../probe").code == 0;
    let formats = [("files", true), ("reftable", has_reftables)];
    for (format, _) in formats.into_iter().filter(|(_, is_known)| *is_known) {
        let clone =
            project.clone_as(format, if format == "files" { "" } else { "--ref-format=reftable" });
        clone.sh("git branch a origin/a && git branch b origin/b").exits(0);
        assert_eq!(found_from(&clone, "b"), "origin/release/1.0 a b");
        clone.git("branch release/1.0 origin/release/1.0~2");
        assert_eq!(found_from(&clone, "b"), "origin/release/1.0 a b");
        clone.git("branch -f release/1.0 origin/release/1.0");
        assert_eq!(found_from(&clone, "b"), "release/1.0 a b");
    }
}

#[test]
fn protected_patterns_and_aliases_make_a_branch_long_lived() {
    let project = on("team/web");
    assert_eq!(found_from(&project, "b"), "main team/web a b");
    project.git("config stackwright.protected 'qa, {ops,team}/* demo'");
    project.git("config --add stackwright.protected other");
    assert_eq!(found_from(&project, "b"), "team/web a b");
    project.git("config --add stackwright.protected 'qa['");
    let refusal = project.assert_refused("restack", 2, "git_config");
    assert!(refusal["failure"]["message"].as_str().unwrap().contains("`qa[`"), "{refusal}");
    project.git("config --unset-all stackwright.protected");
    project.git("symbolic-ref refs/heads/develop refs/heads/team/web");
    project.git("symbolic-ref refs/heads/0-alias refs/heads/a");
    assert_eq!(found_from(&project, "b"), "team/web a b");
}

#[test]
fn a_branch_that_was_merged_into_a_long_lived_one_does_not_sit_on_it() {
    let project = Project::stack();
    project.sh("git switch -c develop main && git merge --no-ff c").exits(0);
    assert_eq!(found_from(&project, "b"), "main a b c");
    project.sh("git switch -c staging main~ && git merge --ff-only c").exits(0);
    assert_eq!(found_from(&project, "a"), "main a b c");
    project.git("branch -f staging main");
    assert_eq!(found_from(&project, "c"), "main a b c");
    // Nothing shows whether `b` was started from `a` or from `staging`.
    project.sh("git branch -f staging a && git switch b").exits(0);
    assert_eq!(choices(&project, "restack"), ["main a b c", "staging b c"]);
}

#[test]
fn merging_develop_into_main_leaves_its_stacks_on_it() {
    let project = on("develop");
    project.sh("git switch main && git merge --no-ff develop").exits(0);
    assert_eq!(found_from(&project, "a"), "develop a b");
    assert_eq!(project.json("restack -n --trunk main", 0)["trunk"], "main");
}

#[test]
fn a_tie_or_a_contradiction_is_for_the_person_to_settle() {
    let project = on("develop");
    assert_eq!(choices(&project, "restack --trunk main"), ["develop a b", "main a b"]);
    project.git("branch release/1.0 develop~");
    assert_eq!(found_from(&project, "b"), "develop a b");
    project.git("branch -f release/1.0 develop");
    assert_eq!(choices(&project, "restack"), ["develop a b", "release/1.0 a b"]);
    let said = project.run("restack --remote .").exits(2).stderr;
    assert!(said.contains("`stackwright restack --remote . develop a b`"), "{said}");
    assert!(project.run("status").exits(0).stdout.contains("The trunk is a guess"));
    assert_eq!(project.json("restack -n --trunk release/1.0", 0)["trunk"], "release/1.0");
}

#[test]
fn a_branch_that_was_rewritten_under_the_stack_stops_it_with_a_way_on() {
    for (project, shared) in [(on("develop"), "develop"), (on_anns("anns"), "anns")] {
        project.git(&format!("rebase -q main {shared}"));
        project.git("switch -q b");
        assert_eq!(choices(&project, "restack")[0], format!("{shared} a b"));
        let said = project.run("restack").stderr;
        let advice = said.split('`').find(|part| part.starts_with("git rebase")).unwrap();
        project.sh(advice).exits(0);
        project.run("restack").exits(0);
        project.assert_stack(shared, &[("a", "a"), ("b", "b")]);
    }
}

#[test]
fn someone_else_s_branch_beneath_is_the_trunk() {
    let project = on_anns("anns");
    assert_eq!(found_from(&project, "b"), "anns a b");
    assert_eq!(choices(&project, "restack --trunk main"), ["anns a b", "main anns a b"]);
    project.git("switch -q anns");
    commit_as(&project, "Ann", "later");
    project.git("switch -qc sibling anns~");
    project.commit("sibling", "sibling");
    let anns = project.tip("anns");
    project.sh("git switch main").exits(0);

    let clone = project.clone_as("clone", "");
    clone.sh("git branch a origin/a && git branch b origin/b").exits(0);
    assert_eq!(found_from(&clone, "b"), "origin/anns a b");
    assert_eq!(found_from(&clone, "a"), "origin/anns a b");
    clone.run("restack --remote origin").exits(0);
    assert_eq!(project.tip("anns"), anns);
    project.assert_stack("anns", &[("a", "a"), ("b", "b")]);
    clone.git("branch fresh origin/anns");
    assert_eq!(found_from(&clone, "fresh"), "origin/anns fresh");
}

#[test]
fn someone_else_s_branch_above_is_left_out_with_all_that_is_on_it() {
    let project = Project::stack();
    project.git("switch -qc anns c");
    commit_as(&project, "Ann", "anns");
    project.git("switch -qc top");
    project.commit("top", "top");
    assert_eq!(found_from(&project, "top"), "anns top");
    project.git("switch -q b");
    assert_eq!(project.json("status", 0)["left_out"], json!(["anns", "top"]));
    let above = project.tip("anns top");
    let said = project.run("restack").exits(0).stdout;
    assert!(said.ends_with("someone else's work or built on it: anns, top.\n"), "{said}");
    project.assert_restacked();
    assert_eq!(project.tip("anns top"), above);
}

#[test]
fn a_layer_stays_mine_with_a_teammate_s_commit_or_under_another_identity() {
    let project = Project::stack();
    project.git("switch -q a");
    commit_as(&project, "Ann", "suggestion");
    project.sh("git switch -c anns main").exits(0);
    commit_as(&project, "Ann", "picked");
    project.sh("git switch -c d c && git cherry-pick anns").exits(0);
    project.commit("d", "d");
    for setting in ["user.email other@example.com", "user.name Robot"] {
        assert_eq!(found_from(&project, "b"), "main a b c d");
        assert_eq!(found_from(&project, "d"), "main a b c d");
        project.git(&format!("config {setting}"));
    }
    assert_eq!(found_from(&project, "b"), "main a b c d");
}

#[test]
fn a_teammate_s_branch_that_i_add_to_does_not_sit_on_those_above_it() {
    let project = on_anns("anns");
    project.git("switch -qc anns-next anns");
    commit_as(&project, "Ann", "next");
    project.git("switch -q main");
    let clone = project.clone_as("clone", "");
    clone.commit_on("anns", "mine", "mine");
    assert_eq!(found_from(&clone, "anns"), "main anns");
}

#[test]
fn status_draws_each_stack_on_its_own_trunk() {
    let project = on("develop");
    project.git("switch -qc fix main");
    project.commit("fix", "fix");
    project.git("switch -q main");
    let status = project.json("status", 0);
    let layers = status["branches"].as_array().unwrap().iter();
    let layers = Vec::from_iter(layers.map(|it| json!([it["parent"], it["name"], it["health"]])));
    let expected =
        json!([["develop", "a", "ready"], ["a", "b", "ready"], ["main", "fix", "ready"]]);
    assert_eq!((json!(layers), &status["trunk"]), (expected, &json!("main")));
    project.git("switch -q a");
    assert_eq!(project.json("status", 0)["trunk"], "develop");
}
