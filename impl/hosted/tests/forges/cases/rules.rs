//! The queue lands only what the forge itself would merge.

use stackwright_core::Status;
use stackwright_node::EntryState::{Merged, Removed};
use stackwright_stage::{CHECK, Host, WRITER};

use crate::scene::{Intake, Scene};

pub(crate) fn g3_a_check_that_reports_only_on_heads_is_required_there_and_not_on_staging<
    H: Host,
>() {
    let mut scene = Scene::<H>::new();
    scene.host.protect("main", &[CHECK, "cla"], true);
    scene.set("head_checks", ["cla"]);
    scene.advance_main("later");
    let [a] = scene.queue(["a"]);
    assert_eq!(scene.forge().lack(), "the check cla has not reported");
    scene.host.report(scene.host.page(a).head, "cla", Status::Passed);
    scene.drain();
    assert_eq!((scene.states(), scene.runs.borrow().len()), (vec![Merged], 1));
}

pub(crate) fn g8_a_red_head_stays_out_and_no_skip_stands_in_for_its_failure<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.propose(["a"]);
    let (host, head, failed) =
        (&scene.host, scene.host.page(a).head, format!("the check {CHECK} has failed"));
    host.review(a, WRITER, true);
    host.label(a);
    host.report(head, CHECK, Status::Running);
    assert_eq!(scene.forge().lack(), format!("the check {CHECK} is running"));
    host.report(head, CHECK, Status::Failed);
    assert_eq!(scene.forge().lack(), failed);

    // A push of the same commit runs the workflow again, and the job is skipped there.
    host.push(&[("copy", head)]);
    host.report_skipped(head, CHECK);
    assert_eq!(scene.forge().lack(), failed);
    scene.drain();
    assert_eq!((scene.main(), scene.states()), (scene.root, vec![]));
}

pub(crate) fn a_head_that_turns_red_during_its_batch_leaves_and_comes_back_by_itself<H: Host>() {
    let scene = Scene::<H>::new();
    scene.advance_main("later");
    let [a] = scene.queue(["a"]);
    scene.stage();
    scene.run_ci();
    scene.host.report(scene.host.page(a).head, CHECK, Status::Failed);
    scene.drain();
    let page = scene.host.page(a);
    assert_eq!((scene.landed(), scene.states()), (vec!["later".into()], vec![Removed]));
    assert!(page.labelled && page.comments.is_empty(), "{page:?}");

    scene.host.report(page.head, CHECK, Status::Passed);
    scene.drain();
    assert_eq!(scene.states(), [Removed, Merged]);
}
