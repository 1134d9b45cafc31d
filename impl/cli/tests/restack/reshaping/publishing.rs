use super::{land, push_on, team, undoably};

#[test]
fn a_new_layer_is_created_in_the_same_push_and_a_landed_one_is_not() {
    let (project, origin, mate) = team();
    land(&mate, "--squash", "a");
    project.git("switch -qc d");
    project.commit("d.txt", "d");
    origin.script("hooks/pre-receive", "grep -c refs/heads/ >> ../pushes; true");
    project.run("restack --remote origin").exits(0);
    assert_eq!(project.read("../pushes"), "0\n3\n0\n");
    origin.assert_stack("main", &[("b", "b"), ("c", "c"), ("d", "d")]);
    assert_eq!(origin.git("branch --list a"), "");
    project.run("undo").exits(0);
    assert_eq!(origin.git("branch --list d"), "");
}

#[test]
fn a_layer_that_someone_creates_meanwhile_stops_the_push() {
    let (project, origin, _) = team();
    project.git("switch -qc d");
    project.commit("d.txt", "d");
    origin.script("hooks/post-receive", "git update-ref refs/heads/d main");
    let before = origin.tip("c");
    project.assert_refused("restack --remote origin", 1, "stale_refs");
    assert_eq!((origin.tip("c"), origin.tip("d")), (before, origin.tip("main")));
}

#[test]
fn the_trunk_may_be_on_another_remote() {
    for words in ["restack --remote origin upstream/main a b c", "sync --push"] {
        let (project, origin, _) = team();
        let upstream = origin.clone_as("upstream", "");
        project
            .sh("git remote add -f upstream ../upstream; git branch -u upstream/main main")
            .exits(0);
        upstream.commit("news.txt", "news");
        let fork = origin.tip("main");
        project.run(words).exits(0);
        origin.assert_stack(&upstream.tip("main"), &[("a", "a"), ("b", "b"), ("c", "c")]);
        assert_eq!((origin.tip("main"), origin.tip("c")), (fork, project.tip("c")));
    }
}

#[test]
fn a_branch_follows_its_upstream_unless_that_is_only_where_it_started() {
    let (project, origin, mate) = team();
    project.sh("git branch -m b local-b; git switch -qc d --track origin/c").exits(0);
    project.commit("d.txt", "d");
    undoably(&project, "restack --remote origin", &[&origin]);
    push_on(&mate, "b", "mate.txt", "mate");
    project.run("sync --push").exits(0);
    origin.assert_stack("main", &[("a", "a"), ("b", "b, mate"), ("c", "c"), ("d", "d")]);
    assert_eq!(
        (origin.git("branch --list local-b"), origin.tip("b")),
        (String::new(), project.tip("local-b"))
    );
}

#[test]
fn swapped_layers_are_not_pushed_while_a_pull_request_could_look_merged() {
    for words in ["sync --push", "restack --remote origin"] {
        let (project, origin, _) = team();
        project.sh("stackwright move b --onto main; stackwright move a --onto b; stackwright move c --onto a").exits(0);
        project.json(&format!("{words} --dry-run"), 0);
        origin.git("update-ref refs/pull/2/head b");
        let before = origin.branches();
        assert_eq!(project.assert_refused(words, 1, "would_look_merged")["failure"]["branch"], "b");
        assert_eq!(origin.branches(), before);
        project.run(&format!("{words} --retargeted")).exits(0);
        origin.assert_stack("main", &[("b", "b"), ("a", "a"), ("c", "c")]);
    }
}
