//! The page in a browser.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::project::{HOSTILE, Project, late_publish};
use crate::screen::{DESKTOP, Screen};

fn open(project: &Project, trace: &Value) -> Screen {
    project.page(trace, &[], 1);
    let mut screen = Screen::new(project);
    screen.open(DESKTOP, "");
    screen.browser.sees("#position", "Step 17 of 17");
    screen
}

/// The step, the commit that `layer-1` is at, and the job's phase.
fn shown(browser: &mut Browser) -> Value {
    browser.evaluate(
        r#"[slider.valueAsNumber,
            [...document.querySelectorAll(".branch")].find(e => e.textContent == "layer-1")
                .parentNode.firstChild.textContent,
            document.querySelectorAll(".card:has(h2 span:not(:empty)) dd")[1]?.textContent]"#,
    )
}

#[test]
#[ignore = "needs Chromium"]
fn buttons_keys_slider_and_clicks_show_the_graph_and_the_row_of_each_step() {
    let project = Project::new();
    let mut screen = open(&project, &late_publish(&["main", "layer-1", "layer-2"]));
    screen.browser.sees("#wording", "Once a job's ending is decided, it moves no branch.");
    let lanes = json!(["people", "worker 1", "store", "git", "forge"]);
    assert_eq!(screen.texts(".lanes span"), lanes);
    assert_eq!(screen.texts(".steps .tag.fault"), json!(["crash", "late request"]));
    assert_eq!(shown(&mut screen.browser), json!([17, "layer-1.1'", "cleaning_up"]));
    assert!(screen.browser.screenshot().starts_with(b"\x89PNG"));

    let click = |selector| format!("document.querySelector('{selector}').click()");
    let press =
        |key| format!("document.dispatchEvent(new KeyboardEvent('keydown', {{key: '{key}'}}))");
    let slide = "slider.value = 6; slider.dispatchEvent(new Event('input'))";
    for (action, expected) in [
        (click("#reads"), json!([17, "layer-1.1'", "cleaning_up"])),
        (click("#back"), json!([16, "layer-1.1", "cleaning_up"])),
        (press("ArrowLeft"), json!([15, "layer-1.1", "publishing"])),
        (click("#first"), json!([0, "layer-1.1", null])),
        (press("ArrowLeft"), json!([0, "layer-1.1", null])),
        (click("#forward"), json!([1, "layer-1.1", "validating"])),
        (slide.into(), json!([6, "layer-1.1", "rewriting"])),
        (click("#fault"), json!([13, "layer-1.1", "publishing"])),
        (click(".steps li:nth-child(10)"), json!([9, "layer-1.1", "rewriting"])),
        (press("ArrowRight"), json!([10, "layer-1.1", "publishing"])),
        (click("#last"), json!([17, "layer-1.1'", "cleaning_up"])),
    ] {
        screen.browser.evaluate(&action);
        assert_eq!(shown(&mut screen.browser), expected, "after {action}");
        let marked = screen.texts("[aria-current] .number");
        assert_eq!(marked, json!([expected[0].to_string()]));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_names_are_shown_as_text_and_the_policy_runs_nothing_but_the_page() {
    let project = Project::new();
    let mut screen = open(&project, &late_publish(&HOSTILE));
    for name in HOSTILE {
        for place in [".steps p", ".branch", "#graph code", ".card dd"] {
            screen.browser.sees(place, name);
        }
    }
    assert_eq!(screen.texts("img"), json!([]));
    assert_eq!(screen.browser.evaluate("document.scripts.length"), 2);
    assert_eq!(screen.browser.evaluate("getComputedStyle(document.body).display"), "flex");
    assert_eq!(screen.browser.evaluate("performance.getEntriesByType('resource').length"), 0);

    screen.browser.evaluate(
        "document.body.appendChild(document.createElement('script')).text = 'window.pwned = 1'",
    );
    assert_eq!(screen.browser.evaluate("typeof window.pwned"), "undefined");
}
