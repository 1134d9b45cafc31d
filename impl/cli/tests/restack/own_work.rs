//! An upper layer loses a commit only on evidence that a lower one replaced that very commit.

use crate::project::Project;

const NOTHING: [&str; 0] = [];

/// `a` has `a1` and `a2`, and is checked out. `main` has moved on.
fn two_commits() -> Project {
    let project = Project::init("");
    project.git("switch -qc a");
    project.commit("one.txt", "a1");
    project.commit("two.txt", "a2");
    project.commit_on("main", "main.txt", "main");
    project.git("switch -q a");
    project
}

#[test]
fn a_commit_that_was_split_off_stays_whatever_the_lower_layer_does_next() {
    for (next, subjects) in [
        (
            "echo fix >one.txt; git commit -am fix; git reset --soft HEAD~; git commit --amend -C @",
            "a1",
        ),
        ("echo fix >one.txt; git commit -a --amend -m other", "other"),
        ("echo new >new.txt; git add .; git commit -m a2", "a1, a2"),
        ("git rebase main", "a1"),
    ] {
        let project = two_commits();
        project.sh(&format!("git branch b; git reset --hard HEAD~; {next}")).exits(0);
        project.run("restack main a b").exits(0);
        project.assert_stack("main", &[("a", subjects), ("b", "a2")]);
    }
}

#[test]
fn redoing_one_commit_says_nothing_of_the_next() {
    let project = two_commits();
    project.git("switch -qc b");
    project.commit("b.txt", "b");
    project.sh("git switch a; git reset --hard HEAD~2").exits(0);
    project.commit("one.txt", "again");
    assert_eq!(project.dropped_by("restack main a b"), ["b: a1 (replaced)"]);
    project.assert_stack("main", &[("a", "again"), ("b", "a2, b")]);
}

#[test]
fn a_commit_that_was_rewritten_and_then_given_up_stays_in_the_layer_above() {
    let project = two_commits();
    project.git("switch -qc b");
    project.commit("b.txt", "b");
    project.sh("git rebase main a; git reset --hard HEAD~").exits(0);
    assert_eq!(project.dropped_by("restack main a b"), ["b: a1 (replaced)"]);
    project.assert_stack("main", &[("a", "a1"), ("b", "a2, b")]);
}

#[test]
fn a_commit_that_a_rebase_split_off_stays_after_its_new_layer_has_grown() {
    let project = two_commits();
    project.sh("git branch b; git rebase --onto a~ a a").exits(0);
    project.commit_on("b", "b.txt", "b");
    assert_eq!(project.dropped_by("restack main a b"), NOTHING);
    project.assert_stack("main", &[("a", "a1"), ("b", "a2, b")]);
}

#[test]
fn a_lower_layer_that_took_the_upper_one_by_mistake_cannot_drop_its_commits() {
    let project = two_commits();
    project.git("switch -qc b");
    project.commit("b.txt", "b1");
    project.sh("git switch a; git merge b").exits(0);
    project.commit_on("b", "b.txt", "b2");
    project.git("rebase -q --onto a~ a a");
    assert_eq!(project.dropped_by("restack main a b"), NOTHING);
    project.assert_stack("main", &[("a", "a1, a2"), ("b", "b1, b2")]);
}

/// Branches `a` and `b` of a bare repository, each with one commit of one author, second and subject.
fn by_a_bot(edit_a: &str, edit_b: &str) -> Project {
    let project = Project::init("");
    project.sh("seq 20 >list; git add .; git commit -m list").exits(0);
    let branch =
        |name, edit| format!("git switch -c {name} main; {edit}; git add .; git commit -m Bump");
    project.sh(&format!("{}; {}", branch("a", edit_a), branch("b", edit_b))).exits(0);
    project.clone_as("bare.git", "--bare")
}

#[test]
fn a_bot_s_commits_are_different_work_though_they_share_author_second_and_subject() {
    for (edit_a, edit_b) in [
        ("echo ours >one", "echo theirs >two"),
        ("(echo ours; seq 20) >list", "echo theirs >>list"),
        ("echo ours >list", "echo ours >list; echo theirs >two"),
    ] {
        let bare = by_a_bot(edit_a, edit_b);
        assert_eq!(bare.dropped_by("restack main a b"), NOTHING);
        bare.assert_stack("main", &[("a", "Bump"), ("b", "Bump")]);
        bare.git("grep -q ours b");
        bare.git("grep -q theirs b");
    }
    let rivals = by_a_bot("echo ours >list", "echo theirs >list");
    rivals.assert_refused("restack main a b", 1, "conflict");
}

#[test]
fn a_squash_of_a_layer_with_merges_has_landed_though_its_lines_have_changed_since() {
    let project = two_commits();
    project.commit_on("main", "two.txt", "rival");
    project.sh("git switch a; git merge -X ours main -m merge; git switch main").exits(0);
    project.sh("git merge --squash a; git commit -m squash").exits(0);
    project.commit("two.txt", "changed since");
    project.commit_on("a", "more.txt", "more");
    let dropped = project.dropped_by("restack main a");
    assert_eq!(dropped, ["a: a1 (landed)", "a: a2 (landed)", "a: merge (landed)"]);
    project.assert_stack("main", &[("a", "more")]);
}

#[test]
fn a_squash_has_landed_though_the_trunk_renamed_its_file_before_and_changed_its_lines_after() {
    let project = Project::init("");
    project.sh("seq 20 >old; git add .; git commit -m list; git switch -c a").exits(0);
    project.sh("echo 1st >>old; git commit -am a1; echo 2nd >>old; git commit -am a2").exits(0);
    project.sh("git switch main; git mv old new; git commit -m rename").exits(0);
    project.sh("git merge --squash a; git commit -m squash").exits(0);
    project.sh("(seq 20; echo changed) >new; git commit -am later").exits(0);
    assert_eq!(project.dropped_by("restack main a"), ["a: a1 (landed)", "a: a2 (landed)"]);
    assert_eq!(project.tip("a"), project.tip("main"));
}

#[test]
fn a_squash_has_landed_though_its_repeated_lines_would_merge_a_second_time() {
    let project = Project::init("");
    let lines = r"lines() { printf '%s\n' $1 >list; git add list; git commit -qm $2; }";
    let history = "lines 'a c b' list; git switch -c a; lines 'a a a c b' a1; git switch main
        lines 'y y a c b' other; git merge --squash a; git commit -m squash";
    project.sh(&format!("set -e; {lines}; {history}")).exits(0);
    assert_eq!(project.dropped_by("restack main a"), ["a: a1 (landed)"]);
    assert_eq!(project.tip("a"), project.tip("main"));
}

#[test]
fn merging_an_amended_layer_in_does_not_keep_what_it_took_out() {
    let project = two_commits();
    project.git("switch -qc b");
    project.commit("b.txt", "b");
    project.sh("git switch a; git mv two.txt moved.txt; echo new >moved.txt").exits(0);
    project.sh("git commit -a --amend --no-edit; git switch b; git merge a -m merge").exits(0);
    project.git("branch base main~");
    assert_eq!(project.dropped_by("restack base a b"), ["b: a2 (replaced)", "b: merge (merge)"]);
    assert_eq!(project.git("diff --name-only a b"), "b.txt");
}

#[test]
fn a_commit_that_a_rebase_drops_from_beneath_a_split_one_is_dropped() {
    let project = two_commits();
    project.sh("git branch b; git reset --hard HEAD~; git rebase --onto HEAD~ HEAD").exits(0);
    project.amend("b", "two.txt", "amended");
    assert_eq!(project.dropped_by("restack main a b"), ["b: a1 (replaced)"]);
    project.assert_stack("main", &[("a", ""), ("b", "a2")]);
}

#[test]
fn an_amended_commit_is_no_new_version_of_a_later_one_with_its_subject() {
    let project = Project::init("");
    project.git("switch -qc a");
    project.sh("echo one >file; git add .; git commit -m wip").exits(0);
    project.sh("echo two >file; git commit -am wip; git switch -c b").exits(0);
    project.commit("b.txt", "b");
    project.sh("git switch a; git reset --hard HEAD~").exits(0);
    project.amend("a", "file", "rival");
    let document = project.assert_refused("restack main a b", 1, "conflict");
    assert_eq!(document["failure"]["commit"], project.tip("b~"));
}

#[test]
fn a_revert_stays_with_its_commit_when_both_are_given_up() {
    let project = two_commits();
    project
        .sh("git revert HEAD; git branch b; git reset --hard HEAD~; git reset --hard HEAD~")
        .exits(0);
    assert_eq!(project.dropped_by("restack main a b"), NOTHING);
    project.assert_stack("main", &[("a", "a1"), ("b", "a2, Revert \"a2\"")]);
}
