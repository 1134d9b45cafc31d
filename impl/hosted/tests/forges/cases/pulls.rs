//! What gets a pull request into the queue, and what it is told.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pollster::block_on;
use serde_json::json;
use stackwright_core::{Conflict, Ejection, EntryResult, Position, PullState, Removal, Verdict};
use stackwright_node::{CommitId, Forge, Notice, PortError};
use stackwright_stage::server::{Fault, Request};
use stackwright_stage::{Host, READER, WRITER};

use crate::scene::{Intake, Scene, connect, job};

fn tell(
    forge: &impl Forge,
    key: &str,
    branch: &str,
    result: &EntryResult<CommitId>,
) -> Result<(), PortError> {
    block_on(forge.notify(Notice {
        key,
        base: "main",
        branch,
        head: None,
        long_lived: false,
        parent: None,
        result,
    }))
}

fn is_comment(request: &Request) -> bool {
    request.method == "POST" && request.path().ends_with("/comments")
}

pub(crate) fn only_a_writers_standing_approval_and_the_label_queue_a_change<H: Host>() {
    let scene = Scene::<H>::new();
    let ([a], forge) = (scene.propose(["a"]), scene.forge());
    let taken = || forge.intake().unwrap().len();
    scene.host.label(a);
    scene.host.review(a, READER, true);
    assert_eq!(taken(), 0);
    scene.host.approve(a);
    scene.host.review(a, READER, false);
    let one = forge.intake().unwrap().remove(0);
    assert_eq!((one.number, one.branch, one.base), (a, "a".into(), "main".into()));
    assert_eq!((one.head, one.title), (scene.host.page(a).head, "Change a".into()));

    pollster::block_on(stackwright_node::Forge::show_queued(&forge, one.head)).unwrap();
    let mut stricter = scene.config.clone();
    stricter["approvals"] = 2.into();
    assert_eq!(connect(stricter).intake().unwrap(), []);

    assert!(forge.set_label("a", false).unwrap());
    assert_eq!((taken(), scene.host.page(a).standing), (0, Some("error".into())));
    tell(&forge, "1-removed", "a", &EntryResult::Removed(Removal::Withdrawn)).unwrap();
    assert_eq!(scene.host.page(a).comments, [""; 0], "whoever withdrew it knows");
    assert!(forge.set_label("a", true).unwrap() && !forge.set_label("unknown", true).unwrap());
    assert_eq!(taken(), 1);
    scene.host.review(a, WRITER, false);
    assert_eq!(taken(), 0);
}

pub(crate) fn a_race_or_a_lost_reply_leaves_one_comment_in_which_text_stays_text<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.queue(["a"]);
    let files = vec!["```\n@everyone <b>".to_owned()];
    let conflict = Conflict { position: Position(1), commit: scene.root, files };
    let result = EntryResult::Ejected(Ejection::Conflict(conflict));

    // Both workers have looked and found nothing before either comment is made.
    let (both, posted) = (Barrier::new(2), AtomicUsize::new(0));
    scene.host.server().interfere(move |request| {
        if is_comment(request) && posted.fetch_add(1, SeqCst) < 2 {
            both.wait();
        }
        None
    });
    std::thread::scope(|scope| {
        for forge in [connect(scene.config.clone()), connect(scene.config.clone())] {
            let result = &result;
            scope.spawn(move || tell(&forge, "1-ejected", "a", result).unwrap());
        }
    });
    let comments = scene.host.page(a).comments;
    assert_eq!(comments.len(), 1);
    let fenced = comments[0].split("````").nth(1).unwrap();
    assert!(fenced.starts_with("text\n") && fenced.contains("@everyone <b> with main"), "{fenced}");

    scene.host.server().interfere(|request| is_comment(request).then_some(Fault::LoseReply));
    tell(&scene.forge(), "2-ejected", "a", &result).unwrap_err();
    tell(&scene.forge(), "2-ejected", "a", &result).unwrap();
    assert_eq!(scene.host.page(a).comments.len(), 2);
}

pub(crate) fn a_push_after_the_landing_is_neither_closed_nor_deleted<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.config["delete_merged_branches"] = true.into();
    let [a] = scene.queue(["a"]);
    let landed = scene.host.page(a).head;
    let more = scene.host.author().commit(Some(landed), "more");
    scene.host.update(a, "a", more);
    scene.host.push(&[("main", landed)]);
    tell(&scene.forge(), "1-merged", "a", &EntryResult::Merged(landed)).unwrap();
    let page = scene.host.page(a);
    assert_eq!((page.state, scene.host.author().tip("a")), (PullState::Open, Some(more)));
    assert!(matches!(&page.comments[..], [one] if one.contains("have not landed")), "{page:?}");
}

pub(crate) fn a_base_without_required_checks_never_passes_by_default<H: Host>() {
    let scene = Scene::<H>::new();
    scene.host.protect("main", &[], true);
    let with = |key: &str, value| {
        let mut config = scene.config.clone();
        config[key] = value;
        let forge = connect(config);
        let checks = block_on(forge.checks(&job(), scene.root)).unwrap();
        (
            block_on(forge.rules(&job())).map(drop).map_err(|error| error.to_string()),
            checks.verdict(1),
        )
    };
    let (rules, verdict) = with("allow_no_checks", json!(false));
    assert!(rules.unwrap_err().contains("main requires no checks"));
    assert_eq!(verdict, Verdict::Pending);
    assert_eq!(with("required_checks", json!(["ours"])), (Ok(()), Verdict::Pending));
    assert_eq!(with("allow_no_checks", json!(true)), (Ok(()), Verdict::Green));
}

pub(crate) fn a_branch_with_another_open_pull_request_is_kept<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.config["delete_merged_branches"] = true.into();
    scene.host.push(&[("release", scene.root)]);
    scene.queue(["fix"]);
    let backport = scene.host.open("fix", "release");
    scene.drain();
    assert_eq!(scene.landed(), ["fix"]);
    assert_eq!(scene.host.page(backport).state, PullState::Open);
    assert!(scene.host.author().tip("fix").is_some());
}
