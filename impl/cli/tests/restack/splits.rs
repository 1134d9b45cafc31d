//! The order of layers after one was split in two with everyday git commands.

use crate::project::Project;

/// Runs git commands on a repository in which `a` has the commits `1`, `2` and `3`, and `main` has
/// moved on. `on BRANCH NAME` commits a file, and `amend BRANCH` changes the last one.
fn after(story: &str, is_instant: bool) -> Project {
    let project = Project::init("");
    let functions = r#"
        on() { git switch -q $1; echo $2 >$2; git add .; git commit -qm $2; }
        amend() { git switch -q $1; echo more >>$(git log -1 --format=%s); git commit -qa --amend --no-edit; }
    "#;
    let start = "git branch a; on a 1; on a 2; on a 3; on main news; git switch -q a";
    let steps = Vec::from_iter(start.split(';').chain(story.split(';')));
    // Each command of the project's is dated a second later.
    for step in
        if is_instant { vec![steps.join(";")] } else { steps.iter().map(|&it| it.into()).collect() }
    {
        project.sh(&format!("{functions}{step}")).exits(0);
    }
    project
}

/// Restacks the layers in the order given, and expects each to have these subjects.
#[track_caller]
fn assert_accepted(story: &str, layers: &[(&str, &str)]) {
    let list = Vec::from_iter(layers.iter().map(|layer| layer.0)).join(" ");
    for is_instant in [false, true] {
        let project = after(story, is_instant);
        let run = project.run(&format!("restack main {list}"));
        assert_eq!(run.code, 0, "after `{story}`: {}", run.stderr);
        project.assert_stack("main", layers);
    }
}

#[test]
fn a_part_split_off_the_bottom_stays_beneath_when_both_change() {
    assert_accepted("git branch low a~; on low 4; amend a", &[("low", "1, 2, 4"), ("a", "3")]);
    assert_accepted(
        "git branch low a~; on low 4; git rebase main a",
        &[("low", "1, 2, 4"), ("a", "3")],
    );
    assert_accepted(
        "git branch low a~; git rebase main a; on low 4",
        &[("low", "1, 2, 4"), ("a", "3")],
    );
}

#[test]
fn a_part_that_is_split_again_stays_beneath() {
    assert_accepted(
        "git switch -c low a~; on low 4; git rebase main a; git branch mid low; git branch -f low mid~",
        &[("low", "1, 2"), ("mid", "4"), ("a", "3")],
    );
    assert_accepted(
        "git branch mid a~; on mid 4; on mid 5; git branch low mid~; git rebase main a",
        &[("low", "1, 2, 4"), ("mid", "5"), ("a", "3")],
    );
}

#[test]
fn a_copy_that_was_cut_down_is_the_lower_part() {
    assert_accepted(
        "git switch -c low; git rebase --onto a~2 a~; git rebase main a",
        &[("low", "1, 3"), ("a", "2")],
    );
    let project = after("git switch -c low; git reset --hard HEAD~; on low 4", false);
    project.run("restack low a").exits(0);
    project.assert_stack("low", &[("a", "3")]);
}

#[test]
fn a_part_split_off_the_top_stays_beneath_the_next_layer() {
    let layers = [("a", "1, 2"), ("up", "3, 5"), ("b", "4")];
    let split = "git switch a; git branch up; git reset --hard HEAD~";
    assert_accepted(&format!("git branch b; on b 4; {split}; on up 5; git rebase main b"), &layers);
    assert_accepted(
        &format!("git branch b; on b 4; on a 5; {split}; git rebase main b"),
        &[("a", "1, 2, 3"), ("up", "5"), ("b", "4")],
    );
}

#[test]
fn a_branch_that_gave_all_its_commits_away_may_go_on_top() {
    assert_accepted("git branch low; git reset --hard main~", &[("low", "1, 2, 3"), ("a", "")]);
}

#[test]
fn a_layer_that_was_built_on_another_is_still_refused_beneath_it() {
    let stories = [
        ("git branch up; git reset --hard HEAD~; git rebase main; amend up", "up a"),
        ("git branch b; on b 4; on a 5; git rebase main a", "b a"),
        ("git branch b; on b 4; amend a; on b 5", "b a"),
        ("git branch up; git reset --hard HEAD~; git branch b up; on b 4; amend up", "a b up"),
    ];
    for (story, list) in stories {
        for is_instant in [false, true] {
            let project = after(story, is_instant);
            project.assert_refused(&format!("restack main {list}"), 2, "out_of_order");
        }
    }
}
