//! The rules that GitHub switches off for whoever may bypass them.

use pollster::block_on;
use serde_json::{Value, json};
use stackwright_core::{Method, PullState};
use stackwright_fake_github::Pull;
use stackwright_node::Forge;
use stackwright_stage::github::GitHub;
use stackwright_stage::{CHECK, Host, wait_until};

use crate::scene::{Intake, Scene, connect, job};

fn rule(scene: &Scene<GitHub>, kind: &str) {
    scene.host.state().rules.insert("main".into(), vec![json!({"type": kind, "ruleset_id": 3})]);
}

fn review_rule(scene: &Scene<GitHub>, key: &str, value: impl Into<Value>) {
    let mut parameters = json!({
        "required_approving_review_count": 1,
        "dismiss_stale_reviews_on_push": false,
        "require_code_owner_review": false,
        "require_last_push_approval": false,
        "required_review_thread_resolution": false,
    });
    parameters[key] = value.into();
    let rule = json!({"type": "pull_request", "ruleset_id": 3, "parameters": parameters});
    scene.host.state().rules.insert("main".into(), vec![rule]);
}

fn lack_when_waived(scene: &Scene<GitHub>, name: &str) -> String {
    let mut config = scene.config.clone();
    config["waive"] = json!([name]);
    connect(config).lack()
}

pub(crate) fn each_rule_about_a_pull_request_keeps_it_out_until_it_is_met_or_waived() {
    let scene = Scene::<GitHub>::new();
    let [a] = scene.queue(["a"]);
    let unreviewed: fn(&mut Pull) = |pull| pull.decision = Some("REVIEW_REQUIRED");
    for (key, spoil, says, name) in [
        ("require_code_owner_review", unreviewed, "code owner", "code_owners"),
        ("require_last_push_approval", unreviewed, "did not push last", "code_owners"),
        (
            "required_review_thread_resolution",
            |pull| pull.has_open_conversation = true,
            "unresolved",
            "conversations",
        ),
        ("dismiss_stale_reviews_on_push", |pull| pull.verdict = "blocked", "is blocked", "verdict"),
    ] {
        review_rule(&scene, key, true);
        assert_eq!(scene.forge().lack(), "", "{key}");
        let sound = scene.host.state().pull(a).clone();
        spoil(scene.host.state().pull(a));
        assert!(scene.forge().lack().contains(says), "{key}: {}", scene.forge().lack());
        assert_eq!(lack_when_waived(&scene, name), "", "{key}");
        *scene.host.state().pull(a) = sound;
    }
    scene.host.state().pull(a).verdict = "behind";
    assert_eq!(scene.forge().lack(), "", "the queue brings it up to date");
}

pub(crate) fn a_rule_that_cannot_be_enforced_stops_landings_until_it_is_waived_by_name() {
    let scene = Scene::<GitHub>::new();
    scene.queue(["a"]);
    let stops = |name: &str| {
        let (lack, error) =
            (scene.forge().lack(), block_on(scene.forge().rules(&job())).unwrap_err());
        assert!(lack.ends_with(&format!("add \"{name}\" to `waive`")), "{lack}");
        assert_eq!((lack, lack_when_waived(&scene, name)), (error.to_string(), String::new()));
        assert_ne!(lack_when_waived(&scene, "another"), "");
    };
    for kind in ["workflows", "code_scanning", "required_deployments", "update"] {
        rule(&scene, kind);
        stops(kind);
    }
    scene.host.state().rules.clear();
    scene.host.state().protections.get_mut("main").unwrap().switches.push("lock_branch");
    stops("lock_branch");
    scene.host.state().shows_protection = false;
    stops("protection");
}

pub(crate) fn unsigned_commits_and_a_forbidden_method_do_not_land() {
    let mut scene = Scene::<GitHub>::new();
    scene.advance_main("later");
    let ([a], base) = (scene.queue(["a"]), scene.main());
    rule(&scene, "required_signatures");
    assert_eq!(scene.forge().lack(), "each of its commits needs a verified signature");
    scene.host.state().pull(a).is_signed = true;
    scene.take_in();
    assert!(scene.work().unwrap_err().to_string().contains("the mirror does not make them"));
    scene.run_ci();
    scene.work().unwrap_err();

    review_rule(&scene, "allowed_merge_methods", ["squash"]);
    assert!(scene.work().unwrap_err().to_string().contains("does not allow landing by rebase"));
    assert_eq!(scene.main(), base);
    scene.set("waive", ["merge_methods"]);
    scene.drain();
    assert_eq!(scene.landed(), ["a", "later"]);
}

pub(crate) fn a_private_apps_status_counts_once_its_id_is_given() {
    let mut scene = Scene::<GitHub>::new();
    let [a] = scene.queue(["a"]);
    let head = scene.host.page(a).head;
    scene.host.state().protections.get_mut("main").unwrap().checks = vec![(CHECK.into(), Some(99))];
    scene.host.state().status(head, "hidden[bot]", CHECK, "success");
    assert!(scene.forge().lack().contains("private App hidden, whose id `app_ids` lacks"));
    scene.set("app_ids", json!({"hidden": 99}));
    assert_eq!(scene.forge().lack(), "");
}

/// This is why heads move first. Without it, the tests of landings would prove less.
pub(crate) fn a_head_that_moves_with_its_base_is_closed_and_not_merged() {
    let scene = Scene::<GitHub>::new();
    let [a] = scene.propose(["a"]);
    let copy = scene.host.author().commit(Some(scene.root), "a");
    scene.host.push(&[("a", copy), ("main", copy)]);
    wait_until("it is no longer open", || scene.host.page(a).state != PullState::Open);
    assert_eq!(scene.host.page(a).state, PullState::Closed);
}

pub(crate) fn the_doctor_names_what_a_token_an_app_or_a_ruleset_lacks() {
    let scene = Scene::<GitHub>::new();
    let failures = |config: &Value| {
        let findings = connect(config.clone()).examine(Method::Rebase).into_iter();
        findings
            .filter(|it| !it.ok)
            .map(|it| format!("{}: {}", it.name, it.message))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let app = scene.host.app_config();
    review_rule(&scene, "required_approving_review_count", 1);
    assert_eq!((failures(&scene.config), failures(&app)), (String::new(), String::new()));

    scene.host.state().permissions["checks"] = "read".into();
    assert!(failures(&app).starts_with("permissions: give the App write access to checks"));
    scene.host.state().scopes = Some("repo");
    assert!(failures(&scene.config).starts_with("token: the token of queue lacks workflow"));

    let file = scene.config["token"]["file"].as_str().unwrap();
    std::fs::write(file, format!("github_pat_{}", std::fs::read_to_string(file).unwrap())).unwrap();
    scene.host.state().scopes = None;
    assert_eq!(failures(&scene.config), "");
    scene.host.state().is_private = true;
    assert!(failures(&scene.config).starts_with("token: a fine-grained token cannot read"));
    scene.host.state().bypass = "pull_requests_only";
    assert!(
        failures(&scene.config)
            .contains("bypass: queue may not push to main; add it to the bypass list")
    );
}
