//! What only GitHub has: rulesets, Apps, check suites, ETags and its rate limits.

use std::time::UNIX_EPOCH;

use pollster::block_on;
use serde_json::json;
use stackwright_core::Verdict::{self, Green, Pending, Red};
use stackwright_core::{PullState, Status};
use stackwright_fake_github::{ACTIONS, Comment, OTHER_CI};
use stackwright_node::{CommitId, Forge};
use stackwright_stage::github::GitHub;
use stackwright_stage::server::{Fault, Response};
use stackwright_stage::{CHECK, Host, WRITER};

use crate::scene::{Intake, STAGING, Scene, connect, job};

fn verdict(scene: &Scene<GitHub>, commit: CommitId, attempt: u32) -> Verdict {
    block_on(scene.forge().checks(&job(), commit)).unwrap().verdict(attempt)
}

fn staged(scene: &Scene<GitHub>) -> CommitId {
    let commit = scene.host.author().commit(Some(scene.root), "staged");
    scene.host.push(&[(STAGING, commit)]);
    commit
}

/// Starts an attempt from a new process, and lists what that triggered.
fn retry(scene: &Scene<GitHub>, commit: CommitId, attempt: u32) -> Vec<String> {
    let before = scene.host.triggers().len();
    block_on(connect(scene.config.clone()).start_checks(&job(), STAGING, commit, attempt)).unwrap();
    scene.host.triggers().drain(before..).map(|(cause, _)| cause).collect()
}

pub(crate) fn rulesets_add_to_protection_and_an_app_id_pins_the_reporter() {
    let scene = Scene::<GitHub>::new();
    let (commit, before) = (staged(&scene), block_on(scene.forge().rules(&job())).unwrap());
    let checks = json!([{"context": "audit", "integration_id": OTHER_CI.id}]);
    let parameters =
        json!({"required_status_checks": checks, "strict_required_status_checks_policy": false});
    let mut rules = vec![json!({"type": "deletion"}); 100];
    rules.push(json!({"type": "required_status_checks", "parameters": parameters}));
    scene.host.state().rules.insert("main".into(), rules);
    assert_ne!(block_on(scene.forge().rules(&job())).unwrap(), before);

    scene.host.report(commit, CHECK, Status::Passed);
    scene.host.state().run(commit, ACTIONS, "audit", Some("success"));
    for impostor in [WRITER, "github-actions[bot]", "hidden[bot]"] {
        scene.host.state().status(commit, impostor, "audit", "success");
    }
    assert_eq!(verdict(&scene, commit, 1), Pending);
    scene.host.state().status(commit, "other-ci[bot]", "AUDIT", "success");
    assert_eq!(verdict(&scene, commit, 1), Green);
    scene.host.state().status(commit, WRITER, CHECK, "failure");
    assert_eq!(verdict(&scene, commit, 1), Red, "a run and a status of one name must both pass");
}

pub(crate) fn protection_that_cannot_be_read_is_an_error() {
    let mut scene = Scene::<GitHub>::new();
    scene.config["allow_no_checks"] = true.into();
    scene.host.state().summarises_protection = false;
    assert_eq!(verdict(&scene, scene.root, 1), Pending);
    scene.host.state().shows_protection = false;
    assert!(block_on(scene.forge().checks(&job(), scene.root)).is_err());
}

pub(crate) fn every_conclusion_has_its_verdict() {
    let scene = Scene::<GitHub>::new();
    let passing = ["success", "neutral", "skipped"].map(|word| (word, Green));
    let failing = ["failure", "cancelled", "timed_out", "action_required"].map(|word| (word, Red));
    for (conclusion, expected) in passing.into_iter().chain(failing) {
        scene.host.state().run(scene.root, ACTIONS, CHECK, Some(conclusion));
        assert_eq!(verdict(&scene, scene.root, 1), expected, "{conclusion}");
    }
}

pub(crate) fn an_app_is_asked_again_and_may_restart_its_old_run() {
    let scene = Scene::<GitHub>::new();
    let commit = staged(&scene);
    scene.host.state().run(commit, OTHER_CI, CHECK, Some("failure"));
    assert_eq!(retry(&scene, commit, 2), ["suite of other-ci"]);
    assert_eq!(retry(&scene, commit, 2), [""; 0]);
    assert_eq!(verdict(&scene, commit, 2), Pending);
    {
        let mut state = scene.host.state();
        (state.runs[0].started, state.runs[0].conclusion) = (state.tick(), Some("success"));
        state.allows_rerequest = false;
    }
    assert_eq!(verdict(&scene, commit, 2), Green);
    assert_eq!(retry(&scene, commit, 3), [STAGING]);
}

pub(crate) fn a_second_attempt_survives_a_crash_and_ignores_the_first_ones_late_result() {
    let scene = Scene::<GitHub>::new();
    let commit = staged(&scene);
    scene.host.report(commit, CHECK, Status::Running);
    let outage = || Some(Fault::Answer(Response::empty(502)));
    scene
        .host
        .server()
        .interfere(move |request| outage().filter(|_| request.path().ends_with("/git/refs")));
    block_on(scene.forge().start_checks(&job(), STAGING, commit, 2)).unwrap_err();
    scene.host.server().behave();
    scene.host.report(commit, CHECK, Status::Failed);
    assert_eq!(retry(&scene, commit, 2), [STAGING]);
    assert_eq!(verdict(&scene, commit, 2), Pending);

    // A run that the next push cancels is no result either.
    scene.host.report(commit, CHECK, Status::Cancelled);
    scene.host.push(&[(STAGING, scene.root)]);
    scene.host.push(&[(STAGING, commit)]);
    scene.host.report(commit, CHECK, Status::Passed);
    assert_eq!(verdict(&scene, commit, 2), Green);
}

pub(crate) fn an_app_lands_and_comments_and_replaces_an_expired_token() {
    let mut scene = Scene::<GitHub>::new();
    scene.config = scene.host.app_config();
    let [_, bad] = scene.queue(["a", "bad"]);
    scene.stage();
    assert_eq!(std::mem::take(&mut scene.host.state().minted).len(), 1);
    assert!(scene.work().unwrap_err().to_string().contains("401"));
    scene.drain();
    assert_eq!((scene.landed(), scene.host.page(bad).comments.len()), (vec!["a".into()], 1));
    assert_eq!(scene.host.state().minted.len(), 1);
}

pub(crate) fn polling_an_unchanged_repository_costs_nothing_and_misses_no_new_page() {
    let scene = Scene::<GitHub>::new();
    let [a] = scene.queue(["a"]);
    (0..99).for_each(|_| scene.host.state().review(a, WRITER, "COMMENTED"));
    let forge = scene.forge();
    let submissions = [forge.intake().unwrap(), forge.intake().unwrap()];
    let before = scene.host.server().log().len();
    assert_eq!((forge.intake().unwrap(), submissions[0].len()), (submissions[1].clone(), 1));
    let statuses: Vec<_> =
        scene.host.server().log().drain(before..).map(|(_, reply)| reply.status).collect();
    assert!(!statuses.is_empty() && statuses.iter().all(|&status| status == 304), "{statuses:?}");

    scene.host.review(a, WRITER, false);
    assert_eq!(forge.intake().unwrap(), []);
}

pub(crate) fn drafts_dismissals_and_a_rulesets_review_count_keep_a_change_out() {
    let scene = Scene::<GitHub>::new();
    let [a] = scene.queue(["a"]);
    let taken = || scene.forge().intake().unwrap().len();
    scene.host.state().pull(a).is_draft = true;
    assert_eq!(taken(), 0);
    scene.host.state().pull(a).is_draft = false;
    let parameters = json!({
        "required_approving_review_count": 2,
        "dismiss_stale_reviews_on_push": false,
        "require_code_owner_review": false,
        "require_last_push_approval": false,
        "required_review_thread_resolution": false,
    });
    let rule = json!({"type": "pull_request", "parameters": parameters});
    scene.host.state().rules.insert("main".into(), vec![rule]);
    scene.host.review(a, WRITER, true);
    assert_eq!(taken(), 0);
    scene.host.review(a, "writer-2", true);
    assert_eq!(taken(), 1);
    scene.host.state().pull(a).reviews[2].1 = "DISMISSED";
    assert_eq!(taken(), 0);
}

pub(crate) fn each_rate_limit_names_its_wait_and_nothing_is_sent_meanwhile() {
    let scene = Scene::<GitHub>::new();
    let refusal = |message| Response::refusal(403, message);
    let reset = UNIX_EPOCH.elapsed().unwrap().as_secs() + 900;
    let spent =
        refusal("Forbidden").with("x-ratelimit-remaining", 0).with("x-ratelimit-reset", reset);
    for (answer, seconds) in [
        (spent.clone().with("retry-after", 200), 200..=200),
        (spent, 600..=900),
        (refusal("You have exceeded a secondary rate limit"), 60..=60),
    ] {
        let forge = connect(scene.config.clone());
        scene.host.server().interfere(move |_| Some(Fault::Answer(answer.clone())));
        assert!(seconds.contains(&(forge.intake().unwrap_err().retry_after.unwrap() / 1000)));
        scene.host.server().behave();
        assert!(forge.clone().intake().unwrap_err().retry_after.is_some());
    }
    assert!(scene.host.server().log().is_empty());
    scene.host.server().interfere(move |_| Some(Fault::Answer(refusal("Must have admin rights"))));
    assert_eq!(scene.forge().intake().unwrap_err().retry_after, None);
}

pub(crate) fn the_token_goes_only_to_the_forge_and_into_no_message() {
    let scene = Scene::<GitHub>::new();
    let elsewhere = stackwright_stage::server::Server::start(|_| Response::json(200, &json!([])));
    let token = std::fs::read_to_string(scene.config["token"]["file"].as_str().unwrap()).unwrap();
    let link = format!(r#"<{}/api/v3/next>; rel="next""#, elsewhere.url());
    let paged = Response::json(200, &json!([])).with("link", link);
    for answer in [paged, Response::empty(302).with("location", elsewhere.url())] {
        scene.host.server().interfere(move |_| Some(Fault::Answer(answer.clone())));
        let forge = scene.forge();
        let said = format!("{:?} {forge:?}", forge.intake().unwrap_err());
        assert!(!said.contains(token.trim()) && !said.contains("Basic"), "{said}");
    }
    scene.read_main().unwrap_err();
    assert!(elsewhere.log().is_empty());
}

pub(crate) fn a_strangers_copy_of_the_marker_does_not_silence_a_notice() {
    let scene = Scene::<GitHub>::new();
    let [a] = scene.queue(["a"]);
    let body = "<!-- stackwright v1 1-removed -->".into();
    scene.host.state().comments.push(Comment { id: 0, number: a, login: "stranger".into(), body });
    let result = &stackwright_core::EntryResult::Removed(stackwright_core::Removal::HeadChanged);
    let notice = stackwright_node::Notice {
        key: "1-removed",
        base: "main",
        branch: "a",
        head: None,
        long_lived: false,
        parent: None,
        result,
    };
    block_on(scene.forge().notify(notice)).unwrap();
    let comments = scene.host.page(a).comments;
    assert!(comments.len() == 2 && comments[1].starts_with(&comments[0]), "{comments:?}");
}

pub(crate) fn an_unnoticed_merge_is_closed_and_a_branch_that_is_still_a_base_stays() {
    let mut scene = Scene::<GitHub>::new();
    scene.config["delete_merged_branches"] = true.into();
    scene.config["merge_wait_seconds"] = 0.into();
    let [a, b] = scene.propose_stack(["a", "b"]);
    scene.host.state().merge_lag = u32::MAX;
    scene.host.state().pull(b).is_pinned = true;
    scene.host.queue(a);
    scene.drain();
    let (lower, upper) = (scene.host.page(a), scene.host.page(b));
    assert_eq!((lower.state, lower.comments.len()), (PullState::Closed, 1));
    assert_eq!((upper.state, scene.host.author().tip("a")), (PullState::Open, Some(scene.main())));
}
