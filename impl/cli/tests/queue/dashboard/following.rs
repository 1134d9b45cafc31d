//! Following a queue and a change as they move.

use serde_json::json;

use super::{address, assert_fits_a_phone, open};
use crate::project::Project;
use crate::slots::{GATED, await_runs};

/// Set `STACKWRIGHT_SCREENSHOT` to a path to get a picture of the chain.
#[test]
#[ignore = "needs chromium"]
fn each_base_has_its_chain_its_waits_and_its_plots_and_a_change_its_story() {
    let project = Project::queued(&["a", "b", "c", "d"]);
    project.branches(&["e", "hotfix"]);
    project.sh("git branch release main");
    project.expect(0, &["queue", "add", "hotfix", "--base", "release"]);
    let (service, mut browser) = open(&project, 4, GATED);
    await_runs(&project, &["a", "a+b", "a+b+c", "a+b+c+d", "hotfix"]);
    browser.sees("[data-key=main] .parts", "mainaaheadbaheadcaheaddtesting");
    browser.sees("[data-key=release] .chain", "releasehotfixtestingSlot 2 is free");
    assert!(!browser.text(".queue").contains("lands"), "no check has been timed yet");

    project.sh("touch ../go-a ../flake-a+b");
    await_runs(&project, &["a+c", "a+c+d"]);
    browser.sees("[data-key=main] .parts", "mainbsuspect");
    browser.sees("[data-key=main] .parts", "mainbleft outcaheaddtesting");
    browser.sees("[data-key=main] .outlook", "A check takes ");
    browser.sees("[data-key=main] [data-key='entry 3'] .when", "lands");
    project.sh("touch ../go-a+c");
    browser.sees("[data-key=main] .parts", "mainbleft outcpassed");
    assert_fits_a_phone(&mut browser);
    if let Some(path) = std::env::var_os("STACKWRIGHT_SCREENSHOT") {
        std::fs::write(path, browser.screenshot()).unwrap();
    }

    browser.press(".chain .member a", "b");
    browser.sees("#story .check", "runningb at");
    project.sh("touch ../go");
    browser.sees("#story", "It landed after");
    browser.sees("main h2 .tag", "flaky");
    assert_eq!(browser.text("#story .check .badge"), "failed|passed");
    assert_eq!(browser.text("#story .check .tag"), "flake");
    assert_fits_a_phone(&mut browser);
    browser.press("#story .check a", "Log");
    browser.sees("main pre", "checking a+b\n\nstackwright: the check failed");

    service.post("queue/add", json!({ "branches": ["e"] })).json(202);
    browser.visit(&address(&service, "queue?base=main"));
    browser.sees("figcaption", "Throughput 5 merged, 0 ejected");
    browser.sees("figcaption", "Flakes 1 of 5");
    browser.evaluate("fetch = (real => (...it) => new Promise(go => setTimeout(go, 600)).then(() => real(...it)))(fetch)");
    browser.press(".choices a", "week");
    browser.until("document.querySelectorAll('[data-key=Wait] g').length === 28");
    assert_eq!(browser.text("main :focus"), "week");
    let tallest =
        "Math.max(...[...document.querySelectorAll('rect.warn')].map(it => it.getBBox().height))";
    assert_eq!(browser.evaluate(tallest), 100);
}

#[test]
#[ignore = "needs chromium"]
fn a_bisection_is_followed_without_reloading_and_the_keyboard_keeps_its_place() {
    let project = Project::queued(&["a", "b", "bad", "d"]);
    let (_service, mut browser) = open(&project, 1, GATED);
    browser.evaluate("window.firstLoad = true");
    project.sh("touch ../go-a+b+bad+d");
    browser.sees(".chain .badge", "bisecting");
    browser.sees(".chain .check", "runninga, b at");
    assert_eq!(browser.text(".chain .check .badge"), "failed|running");

    browser.press(".chain a", "Batch 1");
    browser.sees("h2:focus", "Batch 1 onto main");
    browser.sees(".machine .current", "bisecting");
    browser.evaluate("document.querySelector('#checks a').focus()");
    project.sh("touch ../go");
    browser.sees(".parts", "alandedblandedbadd");
    assert_eq!(browser.evaluate("document.activeElement.hash"), "#/jobs/1/checks/1");

    browser.evaluate("history.back()");
    browser.sees("#ended a:focus", "Batch 1");
    browser.sees("#history .why", "the checks failed twice");
    browser.press("#history a", "bad");
    browser.sees("#story", "it landed a, b, and not this change");
    browser.sees("#story .check", "without this change");
    browser.sees("#story", "It was ejected after");
    assert_eq!(browser.evaluate("window.firstLoad"), true);
}
