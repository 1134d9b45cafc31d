//! Working with the queue from the page.

use super::{assert_fits_a_phone, open, sign_in};
use crate::project::{Project, eventually};
use crate::slots::{GATED, await_runs};

#[test]
#[ignore = "needs chromium"]
fn with_a_token_people_queue_prioritise_withdraw_cancel_and_pause() {
    let project = Project::queued(&["a"]);
    project.branches(&["b", "c"]);
    let (_service, mut browser) = open(&project, 1, GATED);
    await_runs(&project, &["a"]);
    browser.sees(".chain .member", "atesting");
    assert_eq!(browser.text("main button"), "");
    sign_in(&mut browser);

    browser.press("main button", "Queue a change");
    browser.enter("b c d");
    browser.sees("#question[open] .error", "Refused: there is no branch `d`");
    assert_fits_a_phone(&mut browser);
    browser.evaluate("document.activeElement.setSelectionRange(3, 5)");
    browser.enter(" ");
    browser.sees("#said", "Queued b, c.");
    browser.sees(".queue .rows > li", "place 2c");
    assert_eq!(browser.text("main :focus"), "Queue a change");

    browser.press("[aria-label='Priority: c']", "");
    browser.enter("7");
    browser.sees(".queue .rows > li", "place 1c  write c priority 7");
    assert_eq!(browser.evaluate("document.activeElement.ariaLabel"), "Priority: c");
    assert_fits_a_phone(&mut browser);

    browser.press("[aria-label='Withdraw: b']", "");
    browser.press("#question[open] button", "Withdraw");
    browser.sees("#history .why", "it was withdrawn");
    assert_eq!(browser.text("#history .why"), "it was withdrawn ");

    browser.press("main button", "Pause landings");
    browser.sees("#notices", "Landings are paused");
    browser.press(".chain button", "Cancel");
    browser.press("#question[open] button", "Cancel the job");
    browser.sees("#ended .why", "it was cancelled");
    assert_eq!(browser.text("#ended .why"), "it was cancelled ");
    assert_eq!(project.states(), "a:queued b:removed c:queued");

    project.sh("touch ../go");
    browser.press("#notices button", "Resume");
    eventually("they land", || project.states() == "a:merged b:removed c:merged");
    browser.until("document.querySelector('#notices li') === null");
    browser.sees("#history", "landed on main");
    browser.press("#history [href='#/changes/2']", "b");
    browser.press("main button", "Queue again");
    browser.enter("");
    browser.sees("#others", "mergedb");
}

#[test]
#[ignore = "needs chromium"]
fn a_blocked_queue_has_a_notice_at_the_top_that_says_what_to_do() {
    let project = Project::queued(&["a", "b"]);
    let check = r#"test -e "$OUT/mended" || { echo the disk is full; false; }"#;
    let (_service, mut browser) = open(&project, 1, check);
    browser.sees("#notices .bad", "The queue for main is blocked: main itself fails the checks at");
    browser.sees("#notices .bad", "Queue a change that fixes main, or push a fix to it.");
    browser.sees("#notices .bad", "sign in or run stackwright queue retry");
    browser.sees("#counts", "testing0blocked2");
    assert!(!browser.text(".queue").contains("lands"));
    assert_fits_a_phone(&mut browser);

    browser.press("#notices a", "Log");
    browser.sees("main pre", "the disk is full");
    sign_in(&mut browser);
    project.sh("touch ../mended");
    browser.press("#notices button", "Retry");
    browser.until("document.querySelector('#notices li') === null");
    eventually("both land", || project.states() == "a:merged b:merged");
}
