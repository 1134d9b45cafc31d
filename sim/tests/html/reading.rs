//! What a reader finds on the page: the step, the checks, the commits, and a second run.

use serde_json::{Value, json};

use crate::kept::{kept, replay};
use crate::project::{Project, late_publish, stack, text};
use crate::screen::{DESKTOP, PHONE, Screen};

fn kept_page(name: &str, arguments: &[&str]) -> (Project, Screen) {
    let project = Project::new();
    replay(&project, &kept(name), arguments);
    let mut screen = Screen::new(&project);
    screen.open(DESKTOP, "");
    (project, screen)
}

/// Each of so many workers reads a restack and loses its request, for so many rounds.
fn lost_requests(workers: usize, rounds: usize) -> Value {
    let mut steps = vec![json!({ "do": "restack", "branches": ["main", "a"] })];
    for worker in (1..=workers).cycle().take(workers * rounds) {
        steps.push(json!({ "do": "read", "worker": worker, "job": "restack", "of": "a" }));
        steps.push(json!({ "do": "serve", "worker": worker, "request": "authorize" }));
        steps.push(json!({ "do": "lose-request", "worker": worker, "request": "pin" }));
    }
    let mut trace = stack(&["main", "a"], &steps);
    trace["scenario"]["workers"] = workers.into();
    trace
}

#[test]
#[ignore = "needs Chromium"]
fn the_address_names_the_step_and_the_page_opens_with_it_in_view() {
    let (_project, mut screen) = kept_page("queue-bisection-carries-on.json", &[]);
    for size in [DESKTOP, PHONE] {
        // Step 54 is a row read, which is otherwise folded.
        for (fragment, step) in
            [("", 77), ("#step=0", 0), ("#step=54", 54), ("#step=999", 77), ("#run=7&step=x", 77)]
        {
            screen.open(size, fragment);
            assert_eq!(screen.step_in_view(), step, "{fragment} at {size:?}");
            screen.waits_for(&format!("location.hash == '#step={step}'"));
        }
    }
    screen.browser.evaluate("location.hash = 'step=53'");
    screen.browser.sees("#position", "Step 53 of 77");
    screen.click("#forward");
    assert_eq!(screen.step_in_view(), 55);
    screen.waits_for("location.hash == '#step=55'");
}

#[test]
#[ignore = "needs Chromium"]
fn checks_are_listed_with_their_results_and_commits_with_their_files() {
    let (_project, mut screen) = kept_page("queue-bisection-carries-on.json", &[]);
    let results = json!(["passed", "failed", "failed", "passed", "failed"]);
    assert_eq!(screen.texts("#checks .tag"), results);
    let colours = "new Set([...document.querySelectorAll('.steps .check .mark')]
        .map(e => getComputedStyle(e).backgroundColor)).size";
    assert_eq!(screen.browser.evaluate(colours), 2);
    screen.browser.sees("#graph li", "pr-3.1 (broken)");

    screen.click("#graph summary");
    let contents = json!(["pr-2.1''", "+\u{a0}pr-4.1", "main.1\npr-1.1\npr-2.1\npr-4.1"]);
    assert_eq!(screen.texts("#graph dd"), contents);

    screen.click("#checks li:last-child button");
    assert_eq!(screen.texts("[aria-current] .text"), json!(["the checks on pr-4.1' fail"]));
    assert_eq!(screen.browser.evaluate("document.activeElement.matches('#checks button')"), true);
    screen.click("#back");
    assert_eq!(screen.texts("#checks .tag"), json!(["running"]));
}

#[test]
#[ignore = "needs Chromium"]
fn with_fixed_both_runs_are_shown_and_either_can_be_stepped_through() {
    let project = Project::new();
    project.page(&late_publish(&["main", "a"]), &["--fixed"], 0);
    let mut screen = Screen::new(&project);
    for size in [PHONE, DESKTOP] {
        screen.open(size, "");
        assert_eq!(screen.step_in_view(), 16);
    }
    screen.browser.sees("#wording", "sealed the outcome ref");
    let verdicts =
        json!(["With no-seal Broken: quiet-after-end", "The hardened design Every property holds"]);
    assert_eq!(screen.texts(".story h2"), verdicts);
    let rows =
        ["cancelled, cleaning_up", "sealing"].map(|it| format!("worker 1 writes the row: {it}"));
    assert_eq!(screen.texts(".parted + li .text"), json!(rows));
    assert_eq!(screen.texts(".card dd")[1], "sealing");

    screen.click(".story [data-step='17']");
    screen.waits_for("location.hash == '#run=1&step=17'");
    assert_eq!(screen.texts(".card dd")[1], "cleaning_up");
    screen.click("#parting");
    assert_eq!(screen.step_in_view(), 16);
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_story_of_eight_workers_stays_readable_to_its_first_step() {
    let project = Project::new();
    project.page(&lost_requests(8, 20), &[], 0);
    let mut screen = Screen::new(&project);
    for size in [DESKTOP, PHONE] {
        screen.open(size, "");
        assert_eq!(screen.step_in_view(), 481);
        assert!(screen.fits(), "at {size:?}");
        assert_eq!(screen.texts(".lanes span")[8], "worker 8");
        screen.click(".more button");
        assert_eq!(screen.step_in_view(), 80);
        assert_eq!(screen.texts(".more"), json!(["Later steps"]));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_free_run_has_both_repositories_and_a_campaign_has_each_failure() {
    let (project, mut screen) = kept_page("free/follow-one-by-one.json", &[]);
    screen.browser.sees("[aria-current]", "was left behind");
    for (place, words) in [(".branch", "local a"), (".branch", "remote a"), (".card", "restack")] {
        screen.browser.sees(place, words);
    }

    let campaign =
        "run --flaw no-lease --flaw push-loop --seeds 0..60 --keep-going --html page.html";
    project.sim().args(campaign.split(' ')).output().unwrap();
    screen.open(DESKTOP, "");
    let (labels, first) = (screen.texts("#choice option"), screen.texts("#title"));
    assert!(text(&labels[1]).starts_with("2 of "), "{labels}");
    screen.browser.evaluate("choice.selectedIndex = 1; choice.dispatchEvent(new Event('change'))");
    assert_ne!(screen.texts("#title"), first);
    assert!(screen.step_in_view().is_number());
    screen.waits_for("location.hash.startsWith('#run=2&')");
}

#[test]
#[ignore = "needs Chromium"]
fn a_report_has_the_numbers_of_its_events_and_marks_its_guesses() {
    let (project, mut screen) = kept_page("report-of-a-chain-of-batches.json", &[]);
    screen.browser.sees("#position", "Step 100 of 100");
    assert_eq!(screen.texts(".steps .read"), json!([]));
    screen.click(".steps .guess");
    screen.waits_for("location.hash.startsWith('#step=60&nth=')");
    let address = screen.browser.evaluate("location.hash");
    screen.open(PHONE, text(&address));
    assert_eq!(screen.step_in_view(), 60);
    screen.browser.sees(".guess[aria-current]", "the store is down");

    // This one has 14 workers.
    replay(&project, &kept("report-of-a-batch-with-a-culprit.json"), &[]);
    screen.open(PHONE, "");
    assert!(screen.fits());
}
