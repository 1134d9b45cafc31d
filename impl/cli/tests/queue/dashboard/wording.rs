//! What the page says is true, and what a check printed is legible.

use serde_json::json;

use super::{address, assert_fits_a_phone, look_at, open};
use crate::project::Project;
use crate::service::Service;
use crate::slots::GATED;
use crate::stories::reshaped;

const CLAIMS: &str = "/testing|passed|running|checking/.test(document.querySelector('main').textContent \
    .replace(document.querySelector('#counts')?.textContent, ''))";

#[test]
#[ignore = "needs chromium"]
fn only_commits_are_shortened_and_a_log_has_colours_in_place_of_codes() {
    let (project, base) = (Project::new(), format!("backport-{}", "0123456789".repeat(4)));
    project.branches(&["a"]);
    project.sh(&format!("git branch {base}"));
    project.expect(0, &["queue", "add", "a", "--base", &base]);
    let check = r"printf '\033[1;31mred\033[0m \033[38;5;2mgreen\033[m\033(B \033[38;2;1;31;0mplain\r\n'
        printf '10%%\r\033[2K100%%\n\033]8;;http://x\033\\link\033]8;;\007\tend\010\n'";
    let (service, mut browser) = open(&project, 1, check);
    browser.sees("#history .why", "landed");
    let landed = format!("landed on {base} as {:.10} ", project.tip(&base));
    assert_eq!(browser.text("#history .why"), landed);

    browser.visit(&address(&service, "jobs/1/checks/1"));
    browser.sees("main pre", "the check passed");
    let shown = "red green plain\n100%\nlink\tend\\u{8}\n\nstackwright: the check passed\n";
    assert_eq!(browser.text("main pre"), shown);
    assert_eq!(browser.text("pre .red.bold, pre .green"), "red|green");
    assert_eq!(browser.text("pre span"), "red|green");
}

/// An unchecked batch is in `testing` too briefly to be seen, so a checked one is held there, and
/// the page is told that it is unchecked.
#[test]
#[ignore = "needs chromium"]
fn what_is_unchecked_is_never_said_to_be_tested() {
    let project = Project::queued(&["a"]);
    let (_service, mut browser) = open(&project, 1, GATED);
    browser.sees(".chain .member", "testing");
    assert_eq!(browser.evaluate(CLAIMS), true);
    browser.evaluate(
        "const real = fetch; \
         const mark = (_, value) => value?.id ? { ...value, unchecked: true, checks: [] } : value; \
         window.fetch = async (...request) => \
             Response.json(JSON.parse(await (await real(...request)).text(), mark))",
    );
    browser.sees(".queue .tag", "unchecked");
    browser.sees("#counts", "testing0merging1");
    assert_eq!(browser.evaluate(CLAIMS), false);
}

#[test]
#[ignore = "needs chromium"]
fn what_lands_under_no_check_is_marked() {
    let project = Project::queued(&["a"]);
    let service = Service::with_options(&project, "listen = '127.0.0.1:0'", &["--no-check"]);
    let mut browser = look_at(&project, &service);
    browser.sees("#history .tag", "unchecked");
    browser.sees("#ended .tag", "unchecked");
    for (page, place, text) in
        [("jobs/1", ".parts", "landed"), ("changes/1", "#story", "It landed")]
    {
        browser.visit(&address(&service, page));
        browser.sees(place, text);
        browser.sees("main h2 .tag", "unchecked");
        assert_eq!(browser.evaluate(CLAIMS), false);
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_sync_an_undo_and_a_move_say_what_became_of_each_branch() {
    let project = reshaped();
    let (service, mut browser) = open(&project, 1, "true");
    browser.sees("#ended", "Move 3 of three onto one");
    browser.sees("#ended", ", back to before job 1");
    browser.press("#ended a", "Sync 1");
    browser.sees("#moves", &format!("one was deleted, at {:.10}", project.tip("one")));
    let joint = "getComputedStyle(document.querySelector('.member'), '::after').display";
    assert_eq!(browser.evaluate(joint), "none");
    browser.visit(&address(&service, "jobs/2"));
    browser.sees("#moves", &format!("one was created at {:.10}", project.tip("one")));
    assert_fits_a_phone(&mut browser);

    browser.visit(&address(&service, "jobs/4"));
    browser.press("main a", "Go to the queues");
    browser.sees("main .empty", "Run stackwright queue add BRANCH, or sign in");
}

#[test]
#[ignore = "needs chromium"]
fn a_stack_merge_is_said_to_be_testing_while_its_check_runs() {
    let project = Project::new();
    project.branches(&["a"]);
    let (service, mut browser) = open(&project, 1, GATED);
    service.post("merge", json!({ "trunk": "main", "layers": ["a"], "through": "a" })).json(202);
    browser.sees("#active .badge", "testing");
}
