use super::{push_on, team};

#[test]
fn uncommitted_changes_come_along_if_git_is_set_to_stash_them() {
    for words in ["restack", "sync --push", "move c --onto main"] {
        let (project, ..) = team();
        project.sh("echo older > c.txt; git stash -q; echo mine > c.txt").exits(0);
        project.assert_refused(words, 1, "work_tree");
        project.git("config rebase.autoStash true");
        for (words, has_news) in [(words, true), ("undo", false)] {
            project.run(words).exits(0);
            assert_eq!(project.path.join("main.txt").exists(), has_news);
            assert_eq!(
                (project.read("c.txt"), project.git("stash list").lines().count()),
                ("mine\n".into(), 1)
            );
        }
    }
}

#[test]
fn changes_that_conflict_stay_in_the_stash_and_are_applied_only_once() {
    let (project, _, mate) = team();
    push_on(&mate, "main", "base.txt", "theirs");
    project.sh("git config rebase.autoStash true; echo mine > base.txt").exits(0);
    assert_eq!(project.json("sync", 0)["stashed"], true);
    project.git("reset -q --hard");
    project.run("sync").exits(0);
    assert_eq!(
        (project.read("base.txt"), project.git("show stash:base.txt")),
        ("theirs\n".into(), "mine".into())
    );
}

#[test]
fn they_wait_for_a_job_that_has_not_ended() {
    let (project, ..) = team();
    project
        .sh("git config rebase.autoStash true; echo mine > c.txt; touch .git/refs/heads/a.lock")
        .exits(0);
    assert_eq!(project.assert_refused("restack", 1, "locked")["stashed"], true);
    project.sh("rm .git/refs/heads/a.lock; stackwright resume").exits(0);
    project.assert_restacked();
    assert_eq!(
        (project.read("c.txt"), project.git("stash list")),
        ("mine\n".into(), String::new())
    );
}
