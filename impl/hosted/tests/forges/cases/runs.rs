//! A result belongs to its run.

use stackwright_core::Status;
use stackwright_node::EntryState::{Merged, Testing};
use stackwright_stage::{CHECK, Host, wait_until};

use crate::scene::{STAGING, Scene};

pub(crate) fn a_heads_old_green_does_not_vouch_for_a_batch_that_stages_it_unchanged<H: Host>() {
    let scene = Scene::<H>::new();
    let [a] = scene.queue(["a"]);
    assert_eq!(scene.stage(), scene.host.page(a).head);
    scene.work().unwrap();
    assert_eq!((scene.main(), scene.states()), (scene.root, vec![Testing]));
    scene.drain();
    assert_eq!((scene.states(), scene.runs.borrow().len()), (vec![Merged], 1));
}

pub(crate) fn a_first_runs_late_failure_does_not_count_for_the_second<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.advance_main("later");
    scene.queue(["a"]);
    scene.set("required_checks", ["slow"]);
    let (staged, host) = (scene.stage(), &scene.host);
    let runs =
        |commit| host.triggers().iter().filter(|it| **it == (STAGING.into(), commit)).count();
    host.report(staged, "slow", Status::Running);
    host.report(staged, CHECK, Status::Failed);

    // The base is green, so the change is checked again, while its first run still goes on.
    let base = scene.main();
    wait_until("the base is checked", || scene.work().is_ok() && runs(base) > 0);
    [CHECK, "slow"].iter().for_each(|check| host.report(base, check, Status::Passed));
    let before = runs(staged);
    wait_until("the second run is asked for", || scene.work().is_ok() && runs(staged) > before);
    host.fail_first_run(staged, "slow");
    scene.work().unwrap();
    assert_eq!(scene.states(), [Testing]);

    [CHECK, "slow"].iter().for_each(|check| host.report(staged, check, Status::Passed));
    scene.work().unwrap();
    assert_eq!((scene.main(), scene.states()), (staged, vec![Merged]));
}
