//! What an undo needs lives as long as a reflog entry does, and is never pushed.

use crate::project::{Project, RESTACK};

#[test]
fn a_secret_that_was_amended_away_goes_with_the_reflogs() {
    let project = Project::stack();
    let secret = project.tip("a");
    project.amend("a", "a.txt", "harmless");
    project.run(RESTACK).exits(0);

    project.beside("").git("init -q --bare mirror.git");
    project.git("push -q --mirror ../mirror.git");
    let has_secret = |it: &Project| it.sh(&format!("git cat-file -e {secret}")).code == 0;
    assert!(has_secret(&project) && !has_secret(&project.beside("mirror.git")));
    assert_eq!(project.git("for-each-ref refs/stackwright"), "");

    project.sh("git reflog expire --expire=now --all && git gc -q --prune=now").exits(0);
    assert!(!has_secret(&project));
    let refusal = project.assert_refused("undo", 2, "nothing_to_undo");
    assert!(refusal["failure"]["message"].as_str().unwrap().contains("expired"));
}

#[test]
fn a_restack_on_a_remote_can_be_undone_after_a_plain_gc_with_no_local_branch() {
    let origin = Project::stack().publish();
    let (clone, before) = (origin.clone_as("clone", ""), origin.branches());
    clone.run("restack main a b c --remote origin").exits(0);
    clone.sh("rm -r .git/logs/refs && git gc -q --prune=now").exits(0);
    origin.git("gc -q --prune=now");
    clone.run("undo").exits(0);
    assert_eq!(origin.branches(), before);
}

#[test]
fn what_gc_collects_before_the_job_begins_is_made_again() {
    let project = Project::stack();
    project.git("switch -q c");
    // Three markers, and a commit for each layer.
    let stored = "[ $(git fsck --unreachable 2>/dev/null | grep -c commit) = 6 ]";
    let wait = format!("for try in $(seq 200); do {stored} && break; sleep 0.05; done; {stored}");
    let hook = format!("[ $2 = a ] || exit 0\n{wait} && git gc -q --prune=now");
    project.script(".git/hooks/pre-rebase", &hook);
    project.run("restack main a b c").exits(0);
    project.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
    assert_eq!(project.git("status --porcelain") + &project.git("fsck --no-dangling"), "");
}
