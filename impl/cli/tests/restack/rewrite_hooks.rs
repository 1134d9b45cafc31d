//! The hooks that git runs around a rebase, and after a push into a bare repository.

use crate::project::{Project, RESTACK};

#[test]
fn pre_rebase_can_stop_a_restack_unless_it_is_not_asked() {
    let project = Project::stack();
    project.script(".git/hooks/pre-rebase", "[ $2 != b ] || { echo b is published; exit 1; }");
    let refusal = project.assert_refused(RESTACK, 1, "refused");
    assert!(refusal["failure"]["message"].as_str().unwrap().contains("b is published"));
    project.run("restack main a b c --no-verify").exits(0);
    project.assert_restacked();
}

#[test]
fn a_job_that_ends_before_its_first_transaction_leaves_no_drafts() {
    let project = Project::stack();
    project.script(".git/hooks/pre-rebase", "git update-ref -d refs/heads/a");
    assert!(project.json(RESTACK, 1)["job"].is_number());
    project.assert_tidy();
}

#[test]
fn an_edit_by_a_hook_stops_the_restack_that_follows() {
    let edited = |hook: &str, before: fn(&Project)| {
        let project = Project::stack();
        before(&project);
        project.git("switch -q c");
        project.script(&format!(".git/hooks/{hook}"), "echo edited >> a.txt");
        let tips = project.branches();
        let document = project.json(RESTACK, 1);
        assert!(document["failure"]["message"].as_str().unwrap().contains("a.txt"), "{document:#}");
        assert_eq!(project.branches(), tips);
    };
    edited("pre-rebase", |_| {});
    // The command first finishes a job that was killed in that hook.
    edited("post-rewrite", |project| {
        project.script(".git/hooks/post-rewrite", "kill -9 $PPID");
        project.sh(&format!("stackwright {RESTACK} || true")).exits(0);
        project.commit_on("main", "later.txt", "later");
    });
}

#[test]
fn post_rewrite_hears_of_each_commit_once_and_of_no_undo() {
    let project = Project::stack();
    project.script(".git/hooks/post-rewrite", "{ echo $1; cat; } >> \"$HOME/heard\"");
    let old = project.tip("a b c");
    project.run(RESTACK).exits(0);
    let new = project.tip("a b c");
    let pairs: String =
        old.lines().zip(new.lines()).map(|(old, new)| format!("{old} {new}\n")).collect();
    project.run("undo").exits(0);
    assert_eq!(project.beside("").read("heard"), format!("rebase\n{pairs}"));
}

#[test]
fn notes_follow_their_commits_when_git_is_set_to_copy_them() {
    let copying = "config notes.rewriteRef 'refs/notes/*'";
    for (settings, copied) in
        [(&[][..], ""), (&[copying], "on b"), (&[copying, "config notes.rewrite.rebase false"], "")]
    {
        let project = Project::stack();
        project.git("notes --ref review add -m 'on b' b");
        settings.iter().for_each(|setting| drop(project.git(setting)));
        project.run(RESTACK).exits(0);
        assert_eq!(project.git("log --notes=review --format=%N main..c").trim(), copied);
        assert_eq!(project.git("log -1 --notes=review --format=%N b").trim(), copied);
    }
}

#[test]
fn a_bare_repository_s_post_receive_keeps_a_mirror_in_step() {
    let bare = Project::stack().clone_as("bare.git", "--bare");
    bare.beside("").git("init -q --bare mirror.git");
    bare.script("hooks/post-receive", "cat >> \"$HOME/heard\"; git push -q --mirror ../mirror.git");
    let in_step = |refs: &str| {
        let list = format!("for-each-ref {refs}");
        assert_eq!(bare.beside("mirror.git").git(&list), bare.git(&list));
    };

    bare.run(RESTACK).exits(0);
    in_step("");
    let old = bare.tip("main");
    bare.run("queue add a").exits(0);
    bare.run("queue run --until-empty --check true").exits(0);
    in_step("");
    let landing = format!("{old} {} refs/heads/main\n", bare.tip("main"));
    assert_eq!(bare.beside("").read("heard").matches(&landing).count(), 1);
    bare.run("merge main b c --through c --check true").exits(0);
    in_step("refs/heads/main");
}
