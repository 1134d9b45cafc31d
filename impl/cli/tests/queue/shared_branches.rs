//! Every way of landing finds the same trunk, and leaves long-lived branches where they are.

use serde_json::json;

use crate::project::{Project, eventually};
use crate::service::Service;

const SQUASH: [&str; 4] = ["--check", "true", "--method", "squash"];

fn drain(project: &Project) {
    project.expect(0, &[&["queue", "run", "--until-empty"][..], &SQUASH].concat());
}

fn merge(project: &Project, trunk: &str, layer: &str) {
    project.expect(0, &[&["merge", trunk, layer, "--through", layer][..], &SQUASH].concat());
}

fn serve(project: &Project) -> Service {
    Service::start(project, "[queue]\ncheck = 'true'\nmethod = 'squash'")
}

fn await_merged(service: &Service, count: usize) {
    eventually("the queue drains", || {
        let overview = service.get("/api/v1/overview").json(200);
        overview["counts"]["merged"] == count && overview["active_jobs"] == json!([])
    });
}

#[test]
fn a_change_with_no_base_lands_on_the_trunk() {
    let origin = "git update-ref refs/remotes/origin/develop develop \
                  && git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/develop";
    for (setup, trunk) in [
        (origin, "develop"),
        ("git config stackwright.trunk develop", "develop"),
        ("git branch -m main master", "master"),
        ("git branch -m main line && git symbolic-ref refs/heads/master refs/heads/line", "line"),
    ] {
        let project = Project::new();
        project.commits(&[("develop", "main", "unreleased", "")]);
        project.sh(setup);
        project.commits(&[("a", trunk, "a", ""), ("b", trunk, "b", "")]);
        assert_eq!(project.expect(0, &["status"])["trunk"], trunk);
        assert_eq!(project.expect(0, &["queue", "add", "a"])[0]["base"], trunk);
        let service = serve(&project);
        assert_eq!(
            service.post("queue/add", json!({ "branches": ["b"] })).json(202)[0]["base"],
            trunk
        );
        await_merged(&service, 2);
        project.sh(&format!("git cat-file -e {trunk}:a && git cat-file -e {trunk}:b"));
        if trunk == "develop" {
            assert_eq!(project.tip("main"), project.first);
        }
    }
}

#[test]
fn a_change_that_was_built_on_another_long_lived_branch_needs_its_base_named() {
    let only_tracked =
        "git update-ref refs/remotes/origin/develop develop && git branch -qD develop";
    for (on, setup) in
        [("develop", ":"), ("release/1.0", ":"), ("master", ":"), ("develop", only_tracked)]
    {
        let project = Project::new();
        project.commits(&[
            (on, "main", "unreleased", ""),
            ("mine", on, "mine", ""),
            ("plain", "main", "plain", ""),
        ]);
        project.sh(&format!("git switch -q {on} && git merge -q --no-ff plain -m trial && git switch -q main && {setup}"));
        let failure = project.expect(2, &["queue", "add", "plain", "mine"])["failure"].take();
        assert_eq!([&failure["code"], &failure["branch"]], ["ambiguous_base", "mine"]);
        assert!(
            failure["hints"][0].as_str().unwrap().contains(&format!("--base {on}")),
            "{failure}"
        );
        serve(&project).post("queue/add", json!({ "branches": ["mine"] })).json(400);
        assert_eq!(project.states(), "");

        assert_eq!(project.expect(0, &["queue", "add", "plain"])[0]["base"], "main");
        project.expect(0, &["queue", "add", "mine", "--base", "main"]);
    }
}

#[test]
fn a_trunk_with_no_local_branch_is_named() {
    let project = Project::new();
    project.branches(&["a"]);
    project.sh("git update-ref refs/remotes/origin/develop main \
        && git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/develop");
    let failure = project.expect(2, &["queue", "add", "a"])["failure"].take();
    assert!(
        failure["hints"][0].as_str().unwrap().contains("git branch develop origin/develop"),
        "{failure}"
    );
}

#[test]
fn a_configured_trunk_that_does_not_exist_is_not_passed_over() {
    let project = Project::new();
    project.branches(&["a"]);
    project.sh("git config stackwright.trunk mian");
    let refusal = project.expect(2, &["queue", "add", "a"]);
    assert!(refusal["failure"]["message"].as_str().unwrap().contains("mian"), "{refusal}");
}

#[test]
fn an_alias_is_no_second_queue_and_no_layer() {
    let project = Project::new();
    project.branches(&["a", "b"]);
    project.sh("git symbolic-ref refs/heads/master refs/heads/main");
    assert_eq!(project.expect(0, &["queue", "add", "a", "--base", "master"])[0]["base"], "main");
    project.expect(2, &["queue", "add", "master"]);
    project.expect(2, &[&["merge", "main", "master", "--through", "master"][..], &SQUASH].concat());
    project.expect(2, &["restack", "main", "b", "master"]);
    assert_eq!((project.states().as_str(), &project.tip("main")), ("a:queued", &project.first));
}

#[test]
fn a_squash_leaves_a_long_lived_branch_where_it_is() {
    let by_queue: fn(&Project, &str) = |project, name| {
        project.expect(0, &["queue", "add", name]);
        drain(project);
    };
    let by_merge: fn(&Project, &str) = |project, name| merge(project, "main", name);
    let by_api: fn(&Project, &str) = |project, name| {
        let service = serve(project);
        let stack = json!({ "trunk": "main", "layers": [name], "through": name });
        assert_eq!(service.ended(service.post("merge", stack))["state"], "completed");
    };
    let lands = |land: fn(&Project, &str), (name, branch): (&str, &str)| {
        let project = Project::new();
        project.branches(&["develop", "release/1.0", "team/web", "aliased", "topic"]);
        project.sh("git config stackwright.protected 'team/*' \
             && git symbolic-ref refs/heads/next refs/heads/aliased \
             && git symbolic-ref refs/heads/nickname refs/heads/release/1.0 \
             && touch moved && git add . && git commit -qm moved");
        let shared = "git rev-parse develop release/1.0 team/web aliased";
        let (before, topic) = (project.sh(shared), project.tip("topic"));
        land(&project, name);
        let mut files = [branch, "moved", "readme"];
        files.sort_unstable();
        assert_eq!(project.files(), files.join(" "));
        assert_eq!(project.sh(shared), before);
        assert_eq!(project.tip("topic") != topic, branch == "topic", "{name}");
    };
    let plain = ["develop", "team/web", "aliased", "topic"].map(|name| (name, name));
    // The service waits out a backoff in each stack merge, so they wait together.
    std::thread::scope(|scope| {
        for land in [by_queue, by_merge, by_api] {
            for case in plain.into_iter().chain([("nickname", "release/1.0")]) {
                scope.spawn(move || lands(land, case));
            }
        }
    });
}

#[test]
fn a_branch_that_has_been_a_base_is_long_lived() {
    let project = Project::new();
    project.commits(&[("epic", "main", "epic", ""), ("part", "epic", "part", "")]);
    merge(&project, "epic", "part");
    project.commits(&[("mine", "epic", "mine", "")]);
    project.sh("touch moved && git add . && git commit -qm moved && git switch -q mine");
    let epic = project.tip("epic");
    assert_eq!(project.expect(0, &["status"])["trunk"], "epic");
    assert_eq!(project.expect(0, &["restack"])["trunk"], "epic");
    merge(&project, "main", "epic");
    assert_eq!((project.files().as_str(), project.tip("epic")), ("epic moved part readme", epic));
}
