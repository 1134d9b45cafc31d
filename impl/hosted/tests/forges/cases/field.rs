//! The ways in which merge queues have failed in the field.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pollster::block_on;
use stackwright_core::{Method, PullState, Status, Verdict};
use stackwright_node::EntryState::{Ejected, Merged, Removed, Testing};
use stackwright_node::Forge;
use stackwright_stage::author::run;
use stackwright_stage::server::{Fault, Request, Response};
use stackwright_stage::{CHECK, CI_PAGES, Host, wait_until};

use crate::scene::{DEADLINE, Intake, STAGING, Scene, connect, has, job};

fn is_landing(request: &Request) -> bool {
    request.path().ends_with("/git-receive-pack")
        && String::from_utf8_lossy(&request.body).contains(" refs/heads/main")
}

fn outage() -> Option<Fault> {
    Some(Fault::Answer(Response::empty(502)))
}

pub(crate) fn q1_a_result_that_came_while_the_queue_was_down_is_read<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.queue(["a"]);
    let staged = scene.stage();
    scene.restart();
    scene.run_ci();
    scene.work().unwrap();
    assert_eq!((scene.main(), scene.host.page(a).state), (staged, PullState::Merged));
}

pub(crate) fn q2_errors_and_rate_limits_cost_nobody_a_place<H: Host>() {
    let scene = Scene::<H>::new();
    scene.queue(["a", "b"]);
    let staged = scene.stage();
    scene.run_ci();
    let limit = Response::empty(429).with("retry-after", 30);
    for (part, answer, wait) in [
        ("/statuses", Response::empty(500), None),
        ("/reviews", Response::empty(502), None),
        ("/api/", Response::empty(404), None),
        ("/statuses", limit, Some(30_000)),
    ] {
        let fail = move |request: &Request| {
            request.path().contains(part).then(|| Fault::Answer(answer.clone()))
        };
        scene.host.server().interfere(fail);
        assert_eq!(scene.work().unwrap_err().retry_after, wait);
        assert_eq!(scene.states(), [Testing; 2]);
    }
    scene.host.server().behave();
    scene.restart();
    scene.drain();
    assert_eq!((scene.main(), scene.states()), (staged, vec![Merged; 2]));
}

pub(crate) fn q3_a_landing_whose_reply_was_lost_lands_once<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.queue(["a"]);
    scene.stage();
    scene.run_ci();
    let has_landed = AtomicBool::new(false);
    scene.host.server().interfere(move |request| {
        match has_landed.fetch_or(is_landing(request), SeqCst) {
            true => outage(),
            false => is_landing(request).then_some(Fault::LoseReply),
        }
    });
    scene.work().unwrap_err();
    assert_eq!((scene.landed(), scene.states()), (vec!["a".into()], vec![Testing]));

    scene.host.server().behave();
    scene.advance_main("later");
    let advanced = scene.main();
    scene.restart();
    scene.drain();
    assert_eq!((scene.main(), scene.states()), (advanced, vec![Merged]));
    assert_eq!(scene.host.page(a).state, PullState::Merged);
}

pub(crate) fn q4_a_head_that_nobody_approved_is_never_staged<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.queue(["a"]);
    scene.take_in();
    let unseen = scene.host.author().commit(scene.host.author().tip("a"), "unseen");
    scene.host.update(a, "a", unseen);
    scene.drain();
    let page = scene.host.page(a);
    assert_eq!((scene.states(), page.labelled, page.comments.len()), (vec![Removed], false, 1));

    assert!(scene.forge().set_label("a", true).unwrap());
    scene.drain();
    assert_eq!((scene.main(), scene.runs.borrow().len()), (scene.root, 0));
    scene.host.approve(a);
    scene.drain();
    assert_eq!(scene.landed(), ["a", "unseen"]);
}

pub(crate) fn q5_a_green_head_does_not_vouch_for_its_rebased_copy<H: Host>() {
    let scene = Scene::<H>::new();
    scene.judge_by(|files| {
        if has(files, "a") && has(files, "rival") { Status::Failed } else { Status::Passed }
    });
    scene.queue(["a"]);
    scene.advance_main("rival");
    scene.drain();
    assert_eq!((scene.landed(), scene.states()), (vec!["rival".into()], vec![Ejected]));
}

pub(crate) fn q6_only_a_pass_passes_and_a_skip_follows_the_setting<H: Host>() {
    let scene = Scene::<H>::new();
    scene.judge_by(|files| if has(files, "a") { Status::Cancelled } else { Status::Passed });
    scene.queue(["a"]);
    let staged = scene.stage();
    scene.host.report(staged, "not required", Status::Passed);
    scene.work().unwrap();
    assert_eq!(scene.job(1).state().name(), "testing");
    scene.drain();
    assert_eq!((scene.main(), scene.states()), (scene.root, vec![Ejected]));

    let commit = scene.host.author().commit(Some(scene.root), "skipped");
    scene.host.push(&[("skipped", commit)]);
    scene.host.report_skipped(commit, CHECK);
    for (skipped_fails, verdict) in [(false, Verdict::Green), (true, Verdict::Red)] {
        let mut config = scene.config.clone();
        config["skipped_fails"] = skipped_fails.into();
        assert_eq!(block_on(connect(config).checks(&job(), commit)).unwrap().verdict(1), verdict);
    }
}

pub(crate) fn q7_every_page_of_checks_is_read_or_there_is_no_verdict<H: Host>() {
    let scene = Scene::<H>::new();
    let (commit, forge) = (scene.root, scene.forge());
    // Whichever end a forge lists first, one of the required checks is beyond the first page.
    scene.host.protect("main", &["first", "last"], true);
    scene.host.report(commit, "first", Status::Passed);
    (0..100).for_each(|n| scene.host.report(commit, &format!("other {n}"), Status::Failed));
    scene.host.report(commit, "last", Status::Passed);
    assert_eq!(block_on(forge.checks(&job(), commit)).unwrap().verdict(1), Verdict::Green);

    let is_second = |request: &Request| request.query().get("page").is_some_and(|page| page == "2");
    scene.host.server().interfere(move |request| outage().filter(|_| is_second(request)));
    assert!(block_on(forge.checks(&job(), commit)).is_err());
}

pub(crate) fn q9_a_batch_whose_base_moved_is_rebuilt_and_tested_again<H: Host>() {
    let scene = Scene::<H>::new();
    let numbers = scene.queue(["a", "b"]);
    let outdated = scene.stage();
    scene.run_ci();

    // The base moves at the last moment: after the queue has looked, as its push arrives.
    let author = scene.host.author();
    let rival = author.commit(Some(scene.root), "rival");
    let push = Mutex::new(Some(author.push_command(&author.origin, &[("main", rival)])));
    scene.host.server().interfere(move |request| {
        if let Some(mut push) = push.lock().unwrap().take_if(|_| is_landing(request)) {
            run(&mut push);
        }
        None
    });
    scene.work().unwrap();
    assert_eq!((scene.main(), scene.job(1).state().name()), (rival, "superseded"));
    for page in numbers.map(|number| scene.host.page(number)) {
        assert_eq!((page.state, page.standing.as_deref()), (PullState::Open, Some("pending")));
    }

    scene.drain();
    assert_eq!(scene.landed(), ["a", "b", "rival"]);
    assert_ne!(scene.main(), outdated);
    scene.assert_main_was_tested();
}

pub(crate) fn q10_the_culprit_gets_one_comment_and_the_rest_land<H: Host>() {
    let scene = Scene::<H>::new();
    let [a, b, bad, d] = scene.queue(["a", "b", "bad", "d"]);
    scene.drain();
    assert_eq!(scene.states(), [Merged, Merged, Ejected, Merged]);
    assert_eq!(scene.landed(), ["a", "b", "d"]);
    scene.assert_main_was_tested();
    for page in [a, b, d].map(|number| scene.host.page(number)) {
        assert_eq!((page.state, page.comments.len()), (PullState::Merged, 0));
    }
    let page = scene.host.page(bad);
    assert_eq!((page.state, page.labelled), (PullState::Open, false));
    assert_eq!((page.standing.as_deref(), page.comments.len()), (Some("failure"), 1));
    assert!(page.comments[0].contains(&format!("- [` {CHECK} `](<{CI_PAGES}/")), "{page:?}");
    assert_eq!(scene.forge().intake().unwrap(), []);
}

pub(crate) fn a_flake_is_forgiven_by_a_new_run_on_the_same_commit<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.queue(["a"]);
    let staged = scene.stage();
    scene.judge_by(|_| Status::Failed);
    scene.run_ci();
    scene.judge_by(|_| Status::Passed);
    scene.drain();
    assert_eq!((scene.main(), scene.host.page(a).comments.len()), (staged, 0));
    scene.assert_main_was_tested();
}

pub(crate) fn q11_a_check_that_never_ends_times_out_and_the_next_proceeds<H: Host>() {
    let scene = Scene::<H>::new();
    scene.judge_by(|files| if has(files, "hangs") { Status::Running } else { Status::Passed });
    let [hangs, _] = scene.queue(["hangs", "ready"]);
    scene.take_in();
    wait_until("the queue is empty", || {
        let was_busy = scene.work().unwrap();
        scene.run_ci();
        let staged =
            scene.host.author().tip(STAGING).and_then(|tip| scene.host.author().files(tip));
        if staged.is_some_and(|files| has(&files, "hangs")) {
            scene.clock.skip(DEADLINE);
        }
        !was_busy
    });
    assert_eq!((scene.landed(), scene.states()), (vec!["ready".into()], vec![Ejected, Merged]));
    let comments = scene.host.page(hangs).comments;
    assert!(
        matches!(&comments[..], [one] if one.contains("timed out") && one.contains(CHECK)),
        "{comments:?}"
    );
}

pub(crate) fn q12_a_refused_landing_is_reported_once_on_each_change_and_puts_the_heads_back<
    H: Host,
>() {
    let scene = Scene::<H>::new();
    scene.host.protect("main", &[CHECK], false);
    let numbers = scene.queue(["a", "b"]);
    let head = scene.host.author().tip("b");
    scene.stage();
    for _ in 0..3 {
        scene.run_ci();
        scene.work().unwrap();
    }
    assert_eq!((scene.main(), scene.job(1).state().name()), (scene.root, "blocked"));
    let landings =
        scene.host.server().log().iter().filter(|(request, _)| is_landing(request)).count();
    assert_eq!((landings, scene.runs.borrow().len(), scene.host.author().tip("b")), (1, 1, head));
    for page in numbers.map(|number| scene.host.page(number)) {
        assert!(page.labelled && page.comments.len() == 1, "{page:?}");
        assert!(page.comments[0].to_lowercase().contains("protected branch"), "{page:?}");
    }
}

pub(crate) fn q13_a_dependant_is_retargeted_before_its_base_is_deleted<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.method = Method::Squash;
    scene.config["delete_merged_branches"] = true.into();
    let [a, b] = scene.propose_stack(["a", "b"]);
    scene.host.queue(a);
    scene.host.queue(b);
    scene.stage();
    scene.run_ci();
    assert_eq!(scene.states(), [Testing], "the upper layer must wait for the lower");

    scene.host.server().interfere(|request| outage().filter(|_| request.method == "PATCH"));
    scene.work().unwrap_err();
    assert_eq!(scene.landed(), ["a"]);
    assert!(scene.host.author().tip("a").is_some());

    scene.host.server().behave();
    scene.restart();
    scene.work().unwrap();
    assert_eq!((scene.host.page(a).state, scene.host.author().tip("a")), (PullState::Merged, None));
    let page = scene.host.page(b);
    assert_eq!((page.state, page.base.as_str()), (PullState::Open, "main"));
    scene.drain();
    assert_eq!(scene.landed(), ["a", "b"]);
}

pub(crate) fn the_result_that_the_base_landed_with_does_not_vouch_for_it<H: Host>() {
    let scene = Scene::<H>::new();
    scene.queue(["a"]);
    scene.drain();
    scene.judge_by(|_| Status::Failed);
    scene.queue(["b"]);
    scene.take_in();
    wait_until("the batch is blocked", || {
        // The second turn reads the checks before CI has answered.
        scene.work().unwrap();
        scene.work().unwrap();
        scene.run_ci();
        matches!(scene.job(2).state().name(), "blocked" | "ejected")
    });
    assert_eq!(scene.job(2).state().name(), "blocked");
}
