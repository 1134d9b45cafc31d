//! What only Gitea has: patterns for required checks, and two states of its own.

use pollster::block_on;
use serde_json::{Value, json};
use stackwright_core::Method;
use stackwright_core::Verdict::{Green, Pending, Red};
use stackwright_node::Forge;
use stackwright_stage::Host;
use stackwright_stage::gitea::Gitea;

use crate::scene::{Intake, STAGING, Scene, job};

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_patterns_need_every_match_to_pass_and_never_match_our_own_statuses() {
    let scene = Scene::<Gitea>::new();
    let (host, commit) = (&scene.host, scene.root);
    let verdict =
        |attempt| block_on(scene.forge().checks(&job(), commit)).unwrap().verdict(attempt);
    host.protect("main", &["*"], true);
    host.post_status(commit, "stackwright/queue", "success");
    assert_eq!(verdict(1), Pending);
    host.post_status(commit, "ci/a (push)", "success");
    assert_eq!(verdict(1), Green);
    host.post_status(commit, "ci/b (push)", "failure");
    assert_eq!(verdict(1), Red);

    block_on(scene.forge().start_checks(&job(), STAGING, commit, 2)).unwrap();
    host.post_status(commit, "ci/a (push)", "success");
    assert_eq!(verdict(2), Pending, "the check that failed has not run again");
    host.post_status(commit, "ci/b (push)", "skipped");
    assert_eq!(verdict(2), Red, "Gitea would let a skip stand for the failure");
    for state in ["error", "success", "warning", "skipped"] {
        host.post_status(commit, "ci/b (push)", state);
        let combined = host.call("GET", &format!("/commits/{commit}/status"), Value::Null);
        assert_eq!(verdict(2) == Green, combined["state"] == "success", "Gitea differs on {state}");
    }
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_drafts_and_its_approval_count_keep_a_change_out_and_a_missing_setting_or_label_is_named() {
    let mut scene = Scene::<Gitea>::new();
    let [a] = scene.queue(["a"]);
    let taken = || scene.forge().intake().unwrap().len();
    for (title, count) in [("WIP: a", 0), ("a", 1)] {
        scene.host.call("PATCH", &format!("/pulls/{a}"), json!({"title": title}));
        assert_eq!(taken(), count);
    }
    scene.host.call("PATCH", "/branch_protections/main", json!({"required_approvals": 2}));
    assert_eq!(taken(), 0);

    let manual_merge = || {
        scene
            .forge()
            .examine(Method::Rebase)
            .into_iter()
            .find(|it| it.name == "manual_merge")
            .unwrap()
    };
    assert!(manual_merge().ok);
    scene.host.call(
        "PATCH",
        "",
        json!({"has_pull_requests": true, "autodetect_manual_merge": false}),
    );
    assert!(manual_merge().message.contains("could lose its diff"));

    scene.config["label"] = "unknown".into();
    scene.restart();
    let error = scene.forge().set_label("a", true).unwrap_err().to_string();
    assert!(error.contains("no label named `unknown`"), "{error}");
}
