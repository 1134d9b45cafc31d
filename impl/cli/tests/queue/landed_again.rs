//! Work that has landed before, and that the base has since lost or changed.

use crate::project::Project;
use crate::ranges::{FORGET, METHODS};

impl Project {
    #[track_caller]
    fn merge(&self, method: &str, layer: &str) {
        self.expect(
            0,
            &["merge", "main", layer, "--through", layer, "--no-check", "--method", method],
        );
    }
}

#[test]
fn a_branch_lands_again_on_a_rewound_base_that_has_a_file_just_like_its_own() {
    for method in METHODS {
        let project = Project::with(
            "on a main; c ours same; git tag head; on main; c theirs same; git tag base",
        );
        project.merge(method, "a");
        project.work("git reset -q --hard base; git branch -f a head");
        project.merge(method, "a");
        assert_eq!(project.files(), "ours readme theirs", "{method}");
    }
}

#[test]
fn a_renamed_branch_brings_back_its_reverted_work() {
    let project = Project::with("on a main; c a; git tag head; on main; c trunk");
    project.merge("squash", "a");
    project.work(
        "git revert --no-edit HEAD; git branch -f a head; git branch -m a again; on again; c fix",
    );
    project.add(0, "again");
    project.land("squash", "8");
    assert_eq!(project.files(), "a fix readme trunk");
}

#[test]
fn a_child_leaves_out_a_parent_that_a_stack_merge_landed_and_the_base_reverted() {
    let project =
        Project::with(&format!("on a main; c one; c two; on b a; c b; on main; c trunk; {FORGET}"));
    project.merge("squash", "a");
    project.work("git revert --no-edit HEAD; git branch -qD a");
    project.add(0, "b");
    project.land("squash", "8");
    assert_eq!(project.files(), "b readme trunk");
}

#[test]
fn a_parent_that_landed_inside_its_child_brings_back_no_file_that_the_base_has_deleted() {
    for (method, (gone, kept)) in
        METHODS.into_iter().flat_map(|it| [(it, ("f", "g")), (it, ("g", "f"))])
    {
        let project = Project::with("on a main; c f; c g; on b a; c b; on main; c trunk");
        project.add(0, "b");
        project.land(method, "8");
        project.work(&format!("git rm -q {gone}; git commit -qm delete; on a; c more"));
        project.add(0, "a");
        project.land(method, "8");
        assert_eq!(project.files(), format!("b {kept} more readme trunk"), "{method}");
    }
}

#[test]
fn a_parent_that_was_reverted_inside_its_child_and_then_amended_lands_whole() {
    let project = Project::with("on a main; c one; c two; on b a; c b; on main; c trunk");
    project.add(0, "b");
    project.land("squash", "8");
    project.work(
        "git revert --no-edit HEAD; on a; echo mended > two; git commit -qa --amend --no-edit",
    );
    project.add(0, "a");
    project.land("squash", "8");
    assert_eq!(project.files(), "one readme trunk two");
}

#[test]
fn with_no_reflog_a_fork_of_a_landed_branch_is_refused_only_once_all_of_that_is_undone() {
    for (undo, code) in
        [("git rm -q one; git commit -qm delete", 0), ("git revert --no-edit HEAD", 1)]
    {
        let project = Project::with(&format!(
            "on a main; c one; on b a; c b; on a; c two; on main; c trunk; {FORGET}"
        ));
        project.add(0, "a");
        project.land("squash", "8");
        project.work(undo);
        project.add(code, "b");
        project.land("squash", "8");
        assert_eq!(project.files(), ["b readme trunk two", "readme trunk"][code as usize]);
    }
}

#[test]
fn an_old_version_of_a_landed_commit_brings_back_no_file_that_a_lower_layer_deletes() {
    for layers in [&["a", "c"][..], &["a", "b", "c"]] {
        // Only their reflogs' first entries are left, as in a fresh clone.
        let project = Project::with(
            "on a main; c f; on c a; c c; on a; echo more >> f; git commit -qa --amend --no-edit
             on main; git merge -q a; on a; git rm -q f; git commit -qm delete; on b a; c b; on main
             for it in a b c; do tip=$(git rev-parse $it); git branch -qD $it; git branch $it $tip; done",
        );
        project.expect(0, &[&["restack", "main"], layers].concat());
        assert_eq!(project.sh("git ls-tree --name-only c c f"), "c");
    }
}

#[test]
fn a_child_brings_back_no_reverted_parent_whose_commits_were_first_made_on_it() {
    let split = "on b main; c one; c two; c b; git branch a b~";
    let renamed = "on wip main; c one; c two; c b; git branch a wip~; git branch -m b";
    let moved_down =
        "on a main; c one; on b a; c b; c two; on a; git cherry-pick b; git rebase -q a b";
    for (method, stack) in ["rebase", "squash"]
        .into_iter()
        .flat_map(|it| [split, moved_down, renamed].map(|stack| (it, stack)))
    {
        let project = Project::with(&format!("{stack}; on main; c trunk; git tag before"));
        project.add(0, "a");
        project.land(method, "8");
        project.work("git revert --no-edit before..main");
        project.add(0, "b");
        project.land(method, "8");
        assert_eq!(project.files(), "b readme trunk", "{method}: {stack}");
    }
}

#[test]
fn a_child_whose_restack_was_taken_back_lands_nothing_that_its_parent_amended_away() {
    let project = Project::with(
        "on b main; echo junk > junk; git add junk; c one; git branch a; c b; git tag old
         on a; git rm -q junk; git commit -q --amend --no-edit
         git rebase -q --onto a b~ b; git reset -q --hard old; on main; c trunk",
    );
    project.add(0, "a");
    project.land("squash", "8");
    project.work("git branch -qD a");
    project.add(0, "b");
    project.land("squash", "8");
    assert_eq!(project.files(), "b one readme trunk");
}

#[test]
fn merging_the_base_in_brings_back_no_part_of_a_squash_that_it_has_deleted() {
    for method in METHODS {
        for (gone, kept) in [("f", "g "), ("g", "f "), ("f g", "f g ")] {
            let project = Project::with(&format!(
                "on a main; c f; c g; on main; c trunk; git merge -q --squash a; git commit -qm landed
                 git rm -q {gone}; git commit -qm delete; on a; git merge -q --no-edit main; c more"
            ));
            project.add(0, "a");
            project.land(method, "8");
            assert_eq!(project.files(), format!("{kept}more readme trunk"), "{method}");
        }
    }
}

#[test]
fn a_child_brings_back_no_edit_of_its_parent_s_squash_that_the_base_has_undone() {
    for merge in ["git merge -q --no-edit main", "true"] {
        let project = Project::with(&format!(
            "on main; c flag off; on a main; c f; c flag on; c g; on b a; c b; on main; c trunk
             git merge -q --squash a; git commit -qm landed; git branch -qD a; c flag off; on b; {merge}"
        ));
        project.add(0, "b");
        project.land("squash", "8");
        assert_eq!(project.files(), "b f flag g readme trunk");
        assert_eq!(project.sh("git show main:flag"), "off", "{merge}");
    }
}

#[test]
fn a_child_that_restores_its_parent_s_file_after_merging_its_deletion_lands_it() {
    for method in METHODS {
        let project = Project::with("on a main; c f; c g; on b a; c b; on main; c trunk");
        project.add(0, "a");
        project.land("squash", "8");
        project.work(
            "on b; git merge -q --no-edit main; on main; git rm -q g; git commit -qm delete
             on b; git merge -q --no-edit main; git revert --no-edit main",
        );
        project.add(0, "b");
        project.land(method, "8");
        assert_eq!(project.files(), "b f g readme trunk", "{method}");
    }
}

#[test]
fn a_branch_brings_back_a_deleted_part_of_its_squash_in_a_commit_of_its_own() {
    let project = Project::with(
        "on a main; c f; c g; on main; c trunk; git merge -q --squash a; git commit -qm landed
         git rm -q g; git commit -qm delete; on a; git merge -q --no-edit main
         git cherry-pick main; git revert --no-edit HEAD",
    );
    project.add(0, "a");
    project.land("squash", "8");
    assert_eq!(project.files(), "f g readme trunk");
}

#[test]
fn a_reverted_squash_lands_again_though_the_base_has_taken_one_commit_back() {
    let project = Project::with(
        "on main; c flag off; on a main; c f; c flag on; on main; c trunk; git merge -q --squash a
         git commit -qm landed; git revert --no-edit HEAD; git cherry-pick a~; on a; c fix",
    );
    project.add(0, "a");
    project.land("squash", "8");
    assert_eq!(project.sh("git show main:flag"), "on");
}

#[test]
fn a_child_does_not_redo_what_a_merge_of_the_base_has_taken_out_of_it() {
    for method in METHODS {
        let project = Project::with(
            "on main; c old; on a main; c a; on b a; git rm -q old; c b; on main; c trunk",
        );
        project.add(0, "a");
        project.land("squash", "8");
        project.work(
            "git rm -q old; git commit -qm delete; on b; git merge -q --no-edit main
             on main; git revert --no-edit HEAD; on b; git merge -q --no-edit main",
        );
        project.add(0, "b");
        project.land(method, "8");
        assert_eq!(project.files(), "a b old readme trunk", "{method}");
    }
}
