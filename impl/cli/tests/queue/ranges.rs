//! What lands is each change's own work, whatever its branch is built on.

use serde_json::Value;

use crate::project::{CHECK, Project, text};

pub(crate) const METHODS: [&str; 3] = ["rebase", "merge", "squash"];

/// `c FILE TEXT` commits a file, and `on BRANCH [START]` switches, or starts a branch.
const VERBS: &str = r#"
    c() { echo "${2:-$1}" > "$1"; git add -A; git commit -qm "write $1 ${2:-}"; }
    on() { if [ $# = 2 ]; then git switch -qc "$1" "$2"; else git switch -q "$1"; fi; }
"#;

impl Project {
    pub(crate) fn with(script: &str) -> Self {
        let project = Self::new();
        project.work(script);
        project
    }

    #[track_caller]
    pub(crate) fn work(&self, script: &str) {
        self.sh(&format!("{VERBS}\n{script}\non main"));
    }

    #[track_caller]
    pub(crate) fn add(&self, code: i32, branches: &str) -> Value {
        self.expect(code, &Vec::from_iter(["queue", "add"].into_iter().chain(branches.split(' '))))
    }

    #[track_caller]
    pub(crate) fn land(&self, method: &str, batch: &str) {
        let run = ["queue", "run", "--until-empty", "--check", CHECK];
        self.expect(0, &[&run[..], &["--method", method, "--batch", batch]].concat());
        self.assert_tidy();
    }

    fn reason(&self, branch: &str) -> String {
        let entry = self.entries().into_iter().rfind(|entry| entry["branch"] == branch).unwrap();
        text(&entry["reason"]).to_owned()
    }

    fn has_ever_had(&self, file: &str) -> bool {
        !self.sh(&format!("git log --full-history --format=%H main -- {file}")).is_empty()
    }
}

#[test]
fn a_child_undoes_its_parents_work_in_whatever_order_they_are_queued() {
    let orders: [(&[&str], _); 3] = [(&["a b"], "8"), (&["b a"], "1"), (&["b", "a"], "8")];
    for (method, (adds, batch)) in
        METHODS.into_iter().flat_map(|it| orders.map(|order| (it, order)))
    {
        let project = Project::with(
            "on a main; c gone; c line 1; on b a; git rm -q gone; c b; c line 2; on main; c trunk",
        );
        adds.iter().for_each(|branches| drop(project.add(0, branches)));
        project.land(method, batch);
        assert!(
            project.entries().iter().all(|entry| entry["state"] == "merged"),
            "{method} {adds:?}"
        );
        assert_eq!(project.files(), "b line readme trunk", "{method} {adds:?}");
        assert_eq!(project.sh("git show main:line"), "2");
        if method == "squash" {
            let message = project.sh("git log -1 --format=%B main");
            assert_eq!(message, "Squash branch 'b'\n\n* write b\n\n* write line 2");
        }
    }
}

#[test]
fn a_child_that_is_queued_after_its_parent_has_landed_brings_only_its_own_work() {
    let project = Project::with("on a main; c gone; c line 1; on b a; git rm -q gone; c line 2");
    project.add(0, "a");
    project.land("squash", "8");
    project.add(0, "b");
    project.land("squash", "8");
    assert_eq!(
        (project.files(), project.sh("git show main:line")),
        ("line readme".into(), "2".into())
    );
}

#[test]
fn a_branch_that_is_queued_alone_brings_those_beneath_it_and_moves_none_of_them() {
    let project = Project::with("on a main; c a; on b a; c b");
    let before = project.tip("a");
    project.add(0, "b");
    project.land("squash", "8");
    assert_eq!((project.files(), project.tip("a")), ("a b readme".into(), before));
}

const AMENDED: &str = "on a main; echo > secret; c a; on b a; c b; \
    on a; git rm -q secret; git commit -q --amend --no-edit";

#[test]
fn what_was_amended_out_of_a_parent_is_nowhere_in_the_bases_history() {
    for method in METHODS {
        let project = Project::with(AMENDED);
        assert_eq!(project.add(1, "b")["failure"]["code"], "unhealthy");
        project.add(0, "a b");
        project.land(method, "8");
        assert_eq!(project.files(), "a b readme", "{method}");
        assert!(!project.has_ever_had("secret"), "{method}");
    }
}

#[test]
fn a_stack_merge_that_lists_a_child_before_its_amended_parent_is_refused() {
    let project = Project::with(AMENDED);
    let refused = project.expect(2, &["merge", "main", "b", "a", "--through", "b", "--no-check"]);
    assert_eq!(refused["failure"]["code"], "out_of_order");
    project.expect(1, &["merge", "main", "b", "--through", "b", "--no-check"]);
    assert_eq!(project.files(), "readme");
}

#[test]
fn a_second_stack_merge_knows_where_its_layer_starts() {
    let project = Project::with("on a main; c gone; c line 1; on b a; git rm -q gone; c line 2");
    for through in ["a", "b"] {
        project.expect(
            0,
            &["merge", "main", "a", "b", "--through", through, "--method", "squash", "--no-check"],
        );
    }
    assert_eq!(
        (project.files(), project.sh("git show main:line")),
        ("line readme".into(), "2".into())
    );
}

#[test]
fn a_commit_that_a_queued_parent_gives_up_lands_only_if_the_child_is_queued_again() {
    let project = Project::with("on a main; c a; c handed; on b a; c b");
    project.add(0, "a b");
    project.work("on a; git reset -q --hard HEAD~");
    project.add(0, "a");
    project.land("squash", "8");
    assert_eq!(
        (project.states(), project.files()),
        ("a:removed b:removed a:merged".into(), "a readme".into())
    );
    project.add(0, "b");
    project.land("squash", "8");
    assert_eq!(project.files(), "a b handed readme");
}

#[test]
fn a_branch_that_was_split_off_is_built_on_the_rest_and_a_backup_is_not() {
    let project = Project::with(
        "on a main; c kept; c gone; c top; git branch upper; git reset -q --hard HEAD~
         git rm -q gone; git commit -q --amend --allow-empty --no-edit",
    );
    project.add(0, "upper a");
    project.land("merge", "8");
    assert_eq!(project.files(), "kept readme top");

    let project = Project::with(
        "on a main; c a 1; git branch backup; echo 2 > a; git commit -qa --amend --no-edit",
    );
    project.add(0, "backup");
    project.land("merge", "8");
    assert_eq!(project.sh("git show main:a"), "1");
}

#[test]
fn a_commit_that_was_dropped_before_its_branch_was_fast_forwarded_does_not_land() {
    let project = Project::with("on a main; c a; c dropped; on b a; c b");
    project.work("on a; git rebase -q --onto HEAD~ HEAD; on main; git merge -q a");
    project.add(0, "b");
    project.land("rebase", "8");
    assert_eq!([project.states(), project.files()], ["b:merged", "a b readme"]);
}

#[test]
fn a_change_that_was_reverted_is_not_called_merged() {
    for (method, revert) in [("merge", "-m 1 HEAD"), ("rebase", "HEAD~2..HEAD"), ("squash", "HEAD")]
    {
        let project = Project::with("on a main; c a 1; c a 2; on main; c trunk");
        project.add(0, "a");
        project.land(method, "8");
        project.work(&format!("git revert --no-edit {revert}"));
        project.add(0, "a");
        project.land(method, "8");
        assert_eq!(project.states(), "a:merged a:ejected", "{method}");
        assert!(project.reason("a").contains("main has reverted it"), "{method}");
        project.work("on a; c fix");
        project.add(0, "a");
        project.land(method, "8");
        assert_eq!(project.states(), "a:merged a:ejected a:ejected", "{method}");
    }
}

#[test]
fn a_reverted_change_is_not_called_merged_once_the_base_has_changed_its_lines() {
    for (method, revert) in [("merge", "-m 1 HEAD"), ("rebase", "HEAD~2..HEAD"), ("squash", "HEAD")]
    {
        let project = Project::with("on a main; c a 1; c a 2; on main; c trunk");
        project.add(0, "a");
        project.land(method, "8");
        project.work(&format!("git revert --no-edit {revert}; c a rival"));
        project.add(0, "a");
        project.land(method, "8");
        assert_eq!(project.states(), "a:merged a:ejected", "{method}");
    }
}

#[test]
fn a_branch_that_still_has_its_own_commits_lands_again_after_a_revert() {
    let project = Project::with("on develop main; c a; c b");
    for _ in 0..2 {
        project.add(0, "develop");
        project.land("squash", "8");
        assert_eq!(project.files(), "a b readme");
        project.work("git revert --no-edit HEAD");
    }
}

#[test]
fn a_parent_that_landed_inside_its_child_lands_again_after_a_revert() {
    for (method, revert) in [("rebase", "HEAD~2..HEAD"), ("squash", "HEAD")] {
        for (then, files) in [
            ("true", "a readme trunk"),
            ("git merge -q --no-edit main", "a readme trunk"),
            ("git merge -q --no-edit main; c more", "a more readme trunk"),
            ("c more", "a more readme trunk"),
        ] {
            let project = Project::with("on a main; c a; on b a; c b; on main; c trunk");
            project.add(0, "b");
            project.land(method, "8");
            project.work(&format!("git revert --no-edit {revert}; on a; {then}"));
            project.add(0, "a");
            project.land(method, "8");
            assert_eq!(project.files(), files, "{method}: {then}");
        }
    }
}

#[test]
fn a_conflict_with_an_entry_that_never_lands_ejects_nobody() {
    let project =
        Project::with("on bad main; c bad; c line 1; on good main; c line 2; on last main; c last");
    project.add(0, "bad good last");
    project.land("rebase", "8");
    assert_eq!(project.states(), "bad:ejected good:merged last:merged");
    assert_eq!(project.files(), "last line readme");
}

#[test]
fn a_branch_that_resolved_its_conflict_in_a_merge_lands_with_the_resolution() {
    for method in METHODS {
        let project = Project::with(
            "on a main; c line ours; on main; c line theirs; on a; git merge -q main || c line both; \
             on main; c later",
        );
        project.add(0, "a");
        project.land(method, "8");
        assert_eq!(project.files(), "later line readme", "{method}");
        assert_eq!(project.sh("git show main:line"), "both", "{method}");
    }
}

#[test]
fn a_commit_that_is_purged_from_the_base_does_not_come_back() {
    for method in METHODS {
        let project = Project::with("c secret; on early main; c early; on late main; c late");
        project.add(0, "early");
        project.work("git rm -q secret; echo > clean; git add -A; git commit -q --amend -m clean");
        project.add(0, "late");
        project.land(method, "8");
        assert_eq!(project.files(), "clean early late readme", "{method}");
        assert!(!project.has_ever_had("secret"), "{method}");
    }
}

#[test]
fn a_squash_credits_every_author_in_trailers_that_git_reads() {
    let project = Project::with(
        "on a main; echo > 1; git add -A; git commit -qm one -m 'Why.' -s --trailer 'Co-authored-by: Cy <cy@example.com>'
         echo > 2; git add -A; git commit -qm two -s --author 'Bo <bo@example.com>'",
    );
    project.add(0, "a");
    project.land("squash", "8");
    let trailers = "Signed-off-by: Test <test@example.com>\nCo-authored-by: Cy <cy@example.com>\n\
                    Co-authored-by: Bo <bo@example.com>";
    assert_eq!(project.sh("git log -1 --format='%(trailers)' main"), trailers);
    assert_eq!(
        project.sh("git log -1 --format=%an%n%B main"),
        format!("Test\nSquash branch 'a'\n\n* one\n\nWhy.\n\n* two\n\n{trailers}")
    );
}

#[test]
fn children_leave_with_a_parent_that_is_removed_and_come_back_only_with_it() {
    let project = Project::with("on a main; c a; on b a; c b; on c b; c c");
    project.add(0, "a b c");
    project.expect(0, &["queue", "remove", "a"]);
    assert_eq!(project.states(), "a:removed b:removed c:removed");
    assert_eq!(project.reason("c"), "it is built on b, which has left the queue");
    let failure = &project.add(1, "b")["failure"];
    assert_eq!((text(&failure["code"]), text(&failure["parent"])), ("parent_left", "a"));

    assert!(project.add(1, "c")["failure"]["hints"][0].to_string().contains("queue add a b c"));

    project.add(0, "b a");
    project.land("rebase", "8");
    assert_eq!(project.files(), "a b readme");
}

#[test]
fn a_child_leaves_with_an_ejected_parent_at_no_further_check() {
    let runs = |branches| {
        let project = Project::with("on a main; c bad; on b a; c b");
        project.add(0, branches);
        project.land("rebase", "1");
        (project.read("runs").len(), project)
    };
    let ((alone, _), (together, project)) = (runs("a"), runs("a b"));
    assert_eq!((project.states(), together), ("a:ejected b:removed".into(), alone));
    assert_eq!(project.reason("b"), "it is built on a, which has left the queue");

    // With the parent's branch gone, its commits are the child's.
    project.work("git branch -qD a; on b; git rm -q bad; c mended");
    project.add(0, "b");
    project.land("squash", "1");
    assert_eq!(project.files(), "b mended readme");
}

#[test]
fn branches_that_share_a_commit_land_it_once_and_do_not_depend_on_each_other() {
    for (batch, first, files) in [("8", "x", "x y"), ("1", "x", "x y"), ("8", "bad", "shared y")] {
        let project = Project::with(&format!(
            "on under main; c shared; on x under; git rm -q shared; c {first}; on y under; c y"
        ));
        project.add(0, "x y");
        project.land("squash", batch);
        assert_eq!(project.files(), format!("readme {files}"), "{batch} {first}");
    }
}

/// With this, the repository knows as little as a bare one.
pub(crate) const FORGET: &str = "rm -r .git/logs; git config core.logAllRefUpdates false";

#[test]
fn what_was_amended_away_stays_out_after_the_parent_has_landed_and_is_gone() {
    for method in METHODS {
        let project = Project::with(&format!("{AMENDED}; c more"));
        project.add(0, "a");
        project.land(method, "8");
        project.work("git branch -qD a");
        project.add(0, "b");
        project.land(method, "8");
        assert_eq!(project.files(), "a b more readme", "{method}");
    }
}

#[test]
fn with_no_reflog_an_old_version_or_a_copy_shows_what_a_branch_is_built_on() {
    let project = Project::with(&format!("{AMENDED}; c more; {FORGET}"));
    project.add(0, "a b");
    project.land("squash", "8");
    assert_eq!(project.files(), "a b more readme");

    let project =
        Project::with("on a main; c a; on b a; c b; on main; c trunk; on b; git rebase -q main");
    project.add(0, "a b");
    project.expect(0, &["queue", "remove", "a"]);
    assert_eq!(project.states(), "a:removed b:removed");
}

#[test]
fn a_scripts_branches_are_not_built_on_each_other_for_having_one_author_second_and_subject() {
    let project = Project::with(&format!(
        "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
         c() {{ echo > $1; git add -A; git commit -qm update; }}
         on a main; c bad; on b main; c b; c more; {FORGET}"
    ));
    project.add(0, "a b");
    project.land("squash", "8");
    assert_eq!(
        (project.states(), project.files()),
        ("a:ejected b:merged".into(), "b more readme".into())
    );
}

#[test]
fn neither_a_scratch_copy_nor_a_withdrawn_first_try_is_a_parent() {
    let project = Project::with(
        "on a main; c a good; git branch try; c more; on try; echo bad > a; git commit -qa --amend --no-edit
         on first main; c b; c secret; on second first; git rm -q secret; echo > n; git add n; git commit -q --amend --no-edit",
    );
    project.add(0, "first");
    project.expect(0, &["queue", "remove", "first"]);
    project.add(0, "a second");
    project.land("squash", "8");
    assert_eq!(
        (project.files(), project.sh("git show main:a")),
        ("a b more n readme".into(), "good".into())
    );
}

#[test]
fn a_branch_brings_what_only_the_remotes_trunk_has() {
    for method in METHODS {
        let project = Project::with(
            "git clone -q --bare . ../up; git remote add upstream ../up; on theirs main; c up
             git push -q upstream theirs:main; on main; git branch -qD theirs; c trunk
             on sync main; git merge -q upstream/main -m sync",
        );
        project.add(0, "sync");
        project.land(method, "8");
        assert_eq!(project.files(), "readme trunk up", "{method}");
    }
}

#[test]
fn a_child_lands_though_its_parents_file_has_been_deleted_since() {
    let project = Project::with("on a main; c gone; on b a; c b; on main; c trunk");
    project.add(0, "a");
    project.land("merge", "8");
    project.work("git rm -q gone; c later");
    project.add(0, "b");
    project.land("merge", "8");
    assert_eq!(project.files(), "b later readme trunk");
}
