//! Upper layers that hold old versions of a lower layer's commits.

use crate::sandbox::Sandbox;

#[test]
fn amended_commit_replaces_its_old_version_with_or_without_reflogs() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a");
    repo.write("a.txt", "amended\n");
    repo.git("commit -a --amend --no-edit");
    let tips = repo.restack("a b");
    assert_eq!(
        (repo.subjects(tips[1]), repo.show(tips[1], "a.txt")),
        ("a b".into(), "amended\n".into())
    );
    repo.forget_reflogs();
    assert_eq!(repo.restack("a b"), tips);
}

#[test]
fn reflog_reveals_rewrites_that_keep_no_date_or_subject() {
    for (rewrite, subjects) in [
        ("commit -a --amend --reset-author -m new", "new b"),
        ("commit -a --amend -m new; rebase main", "new b"),
        ("reset --soft HEAD~; commit -a -m a", "a b"),
        ("reset --soft HEAD~; commit -a -m new", "new b"),
    ] {
        let repo = Sandbox::new().with_stack();
        repo.git("switch a");
        repo.write("a.txt", "amended\n");
        repo.git(rewrite);
        let tip = repo.restack("a b")[1];
        assert_eq!(
            (repo.subjects(tip), repo.show(tip, "a.txt")),
            (subjects.into(), "amended\n".into())
        );
    }
}

#[test]
fn commits_folded_together_below_are_all_replaced() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a");
    repo.write("a.txt", "fixed\n");
    repo.git("commit -a --fixup HEAD; rebase a b; rebase -i --autosquash main a");
    repo.commit("more", "a.txt", "more\n");
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a more b");
}

#[test]
fn commit_handed_to_the_upper_layer_is_kept() {
    for (handover, subjects) in [
        ("reset --hard HEAD~", "a given"),
        ("reset --hard HEAD~; commit --allow-empty -m next", "a next given"),
        ("switch -d a~; rebase main; switch -C a", "a given"),
        (
            "switch -d a~; commit --allow-empty -m theirs --author=Other<other@example.com>; switch -C a",
            "a theirs given",
        ),
    ] {
        let repo = Sandbox::new().with_stack();
        repo.git("switch a");
        repo.commit("given", "a.txt", "given\n");
        repo.git(&format!("branch upper; {handover}"));
        assert_eq!(repo.subjects(repo.restack("a upper")[1]), subjects, "{handover}");
    }
}

#[test]
fn lower_commit_amended_in_the_upper_layer_is_not_dropped() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch -d a");
    repo.write("extra", "only in b\n");
    repo.git("add -A; commit --amend --no-edit; rebase --onto HEAD a b");
    assert_eq!(repo.show(repo.restack("a b")[1], "extra"), "only in b\n");
    repo.forget_reflogs();
    assert_eq!(repo.show(repo.restack("a b")[1], "extra"), "only in b\n");
}

#[test]
fn copy_from_rebasing_the_upper_layer_by_hand_gives_way_to_an_amendment() {
    let repo = Sandbox::new().with_stack();
    repo.git("rebase main b; switch a");
    repo.write("a.txt", "amended\n");
    repo.git("commit -a --amend --no-edit");
    assert_eq!(repo.show(repo.restack("a b")[1], "a.txt"), "amended\n");
}

#[test]
fn commit_that_only_shares_author_date_and_subject_is_kept() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a");
    repo.write("other", "other\n");
    repo.git("add -A; commit -C b");
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a b b");
}

#[test]
fn commit_that_a_rebase_of_the_lower_layer_dropped_is_dropped_unless_it_was_split_off() {
    for (has_own_commit, subjects) in [(true, "a own"), (false, "a dropped")] {
        let repo = Sandbox::new().with_stack();
        repo.git("switch a");
        repo.commit("dropped", "dropped", "dropped\n");
        repo.git("switch -c upper");
        if has_own_commit {
            repo.commit("own", "own", "own\n");
        }
        repo.git("rebase --onto a~ a a");
        assert_eq!(repo.subjects(repo.restack("a upper")[1]), subjects);
    }
}
