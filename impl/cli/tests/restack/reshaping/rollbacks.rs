//! What someone has rolled back on the remote is not pushed again.

use super::{push_on, team};

#[test]
fn a_commit_that_a_teammate_has_taken_off_is_not_pushed_back() {
    let (project, origin, mate) = team();
    project.commit("secret.txt", "secret");
    project.run("sync --push").exits(0);
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");
    project.git("reset -q --keep origin/c");
    project.commit("more.txt", "more");
    project.run("sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c, more")]);
}

#[test]
fn a_commit_that_one_has_taken_off_the_remote_by_hand_is_not_pushed_back() {
    let (project, ..) = team();
    project.commit("secret.txt", "secret");
    project.sh("git push -q; git push -qf origin HEAD~:c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");

    let (project, ..) = team();
    project.amend("c", "c.txt", "amended");
    project.sh("git push -qf; git push -qf origin origin/c@{1}:c").exits(0);
    project.assert_refused("sync --push", 1, "stale_refs");
}

#[test]
fn a_rollback_to_the_tip_before_a_push_is_not_reversed() {
    for publish in ["stackwright sync --push", "stackwright restack --remote origin", "git push -q"]
    {
        for by_mate in [false, true] {
            let (project, origin, mate) = team();
            push_on(&mate, "c", "mate.txt", "mate");
            project.run("sync --push").exits(0);
            project.commit("secret.txt", "secret");
            project.sh(publish).exits(0);
            let who = if by_mate { &mate } else { &project };
            who.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
            for command in
                ["restack --remote origin", "restack --remote origin --resolve", "sync --push"]
            {
                project.assert_refused(command, 1, "stale_refs");
            }
            project.git("reset -q --keep origin/c");
            project.commit("more.txt", "more");
            project.sh(publish).exits(0);
            origin.assert_stack("b", &[("c", "c, mate, more")]);
        }
    }
}

#[test]
fn two_pushes_that_are_undone_in_turn_are_no_rollback() {
    for publish in ["sync --push", "restack --remote origin"] {
        let (project, origin, mate) = team();
        project.amend("c", "c.txt", "amended");
        project.run(publish).exits(0);
        push_on(&mate, "main", "news.txt", "news");
        for command in [publish, "undo 2", "undo 1", publish] {
            project.run(command).exits(0);
        }
        assert_eq!(origin.git("show c:c.txt"), "amended");
    }
}

#[test]
fn a_rollback_from_a_clone_that_has_not_fetched_is_not_reversed() {
    let (project, origin, mate) = team();
    project.commit("kept.txt", "kept");
    project.commit("secret.txt", "secret");
    project.git("push -q");
    push_on(&mate, "main", "news.txt", "news");
    mate.git("fetch -q");
    project.run("restack --remote origin").exits(0);
    mate.git("push -qf origin origin/c~:refs/heads/c");
    project.assert_refused("restack --remote origin", 1, "stale_refs");
    assert_eq!(origin.git("log -1 --format=%s c"), "kept");
}

#[test]
fn a_restack_goes_on_once_what_was_rolled_back_is_dropped_here_too() {
    let (project, origin, mate) = team();
    project.commit("secret.txt", "secret");
    project.run("restack --remote origin").exits(0);
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    push_on(&mate, "main", "news.txt", "news");
    project.sh("git fetch -q; git rebase -q --update-refs origin/main").exits(0);
    project.sh("git reset -q --soft HEAD~2; git commit -qC c@{1}~").exits(0);
    project.assert_refused("restack --remote origin", 1, "stale_refs");
    project.sh("git reset -q --hard c@{2}~; stackwright restack --remote origin").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c")]);
}

#[test]
fn a_commit_that_was_rolled_back_is_not_pushed_again_once_it_is_amended() {
    let (project, origin, mate) = team();
    project.commit("secret.txt", "secret");
    project.run("sync --push").exits(0);
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    project.amend("c", "secret.txt", "amended");
    for command in ["restack --remote origin", "sync --push"] {
        project.assert_refused(command, 1, "stale_refs");
    }
    project.sh("git reset -q --keep origin/c; git cherry-pick c@{1}").exits(0);
    project.run("sync --push").exits(0);
    assert_eq!(origin.git("show c:secret.txt"), "amended");
}

#[test]
fn a_pull_that_follows_a_rollback_leaves_nothing_to_stop_for() {
    let (project, origin, mate) = team();
    project.commit("secret.txt", "secret");
    project.run("sync --push").exits(0);
    project.commit("more.txt", "more");
    mate.sh("git fetch -q; git push -qf origin origin/c~:refs/heads/c").exits(0);
    project.sh("git pull -q --rebase; stackwright sync --push").exits(0);
    origin.assert_stack("b", &[("c", "c, more")]);
}
