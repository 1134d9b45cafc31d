//! Reaching any change and any job.

use serde_json::json;

use super::{address, assert_fits_a_phone, look_at, open};
use crate::project::{CHECK, Project};
use crate::service::Service;

#[test]
#[ignore = "needs chromium"]
fn every_change_of_a_long_queue_is_reached_by_paging_and_by_search() {
    let names = Vec::from_iter((1..=260).map(|number| format!("topic-{number}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let project = Project::queued(&names);
    project.expect(0, &["queue", "remove", "topic-30"]);
    let service = Service::start(&project, "");
    let mut browser = look_at(&project, &service);
    assert_eq!(browser.text("#history .branch"), "topic-30");

    browser.press(".queue a", "249 more changes");
    for first in [51, 101, 151, 201, 251] {
        browser.press(".pager a", "Later");
        browser.sees("#waiting li:first-child", &format!("place {first}topic-{}", first + 1));
    }
    assert_eq!(browser.text(".pager a"), "Sooner");
    browser.press("#waiting a", "topic-260");
    browser.sees(".facts", "Place259 of those that wait");

    browser.press("nav a", "Changes");
    for first in [210, 160, 110, 60, 10] {
        browser.press(".pager a", "Older");
        browser.sees("main li:first-child", &format!("topic-{first} "));
    }
    assert_eq!(browser.text(".pager a"), "Newest");
    browser.evaluate("document.querySelector('#search input').focus()");
    browser.enter("WRITE c-77");
    browser.until("document.querySelectorAll('main .rows a').length === 1");
    assert_eq!(browser.text("main .rows a"), "topic-77");
    assert_fits_a_phone(&mut browser);

    for page in ["changes/261", "jobs/1", "nowhere", "queue?base=gone"] {
        browser.visit(&address(&service, "jobs"));
        browser.sees("main .rows", "There are no jobs yet");
        browser.visit(&address(&service, page));
        browser.sees("main h2", "Not found");
    }
}

#[test]
#[ignore = "needs chromium"]
fn stack_merges_are_among_what_landed_and_a_restack_names_what_it_dropped() {
    let project = Project::new();
    project.commits(&[
        ("one", "main", "one", ""),
        ("two", "one", "bad", ""),
        ("three", "two", "3", ""),
    ]);
    let (service, mut browser) = open(&project, 1, CHECK);
    let stack = json!({ "trunk": "main", "layers": ["one", "two", "three"], "through": "three" });
    service.post("merge", stack).json(202);
    browser.sees("#history li", "Stack merge 1 landed one on main, for alice");
    browser.sees("#history .why", "stopped at two: the checks failed on");
    browser.press("#history a", "Stack merge 1");
    browser.sees(".parts", "onelandedtwostoppedthree");
    assert_eq!(browser.text("#checks .badge"), "passed|failed");

    project.sh("git cherry-pick -x two");
    service.post("restack", json!({ "trunk": "main", "layers": ["three"] })).json(202);
    browser.press("nav a", "Jobs");
    browser.press("main a", "Restack 2");
    browser.sees("#dropped", "write bad from three: it has landed");

    browser.resize(320);
    let apart = "[...document.querySelectorAll('.machine li')].map(it => it.getBoundingClientRect()) \
        .every((it, index, all) => index === 0 || it.top >= all[index - 1].bottom)";
    assert_eq!(browser.evaluate(apart), true);
    browser.evaluate("document.querySelector('#repository').textContent = 'x'.repeat(200)");
    assert_fits_a_phone(&mut browser);
}
