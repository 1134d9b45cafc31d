//! Tokens, and users' text.

use serde_json::json;

use super::{address, open, propose, sign_in};
use crate::access::shared;
use crate::browser::Browser;
use crate::project::Project;
use crate::service::READ_TOKEN;
use crate::slots::GATED;

#[test]
#[ignore = "needs chromium"]
fn beyond_loopback_it_asks_for_a_token_and_a_reader_gets_logs_but_no_controls() {
    let project = Project::queued(&["bad"]);
    let service = shared(&project, "! ls bad || { printf '<b>went %s</b>' wrong; false; }");
    let url = address(&service, "changes/1");
    let mut browser = Browser::open(&project, &url);
    browser.sees("#sign-in:not([hidden]) label[for=token]", "Token");
    assert_eq!(browser.text("#refusal"), "");
    for wrong in ["guess", "gu€ss"] {
        browser.enter(wrong);
        browser.sees("#refusal", "refused that token");
        assert_eq!(browser.evaluate("sessionStorage.length"), 0);
    }

    browser.enter(READ_TOKEN);
    browser.sees("#holder", "wall, who only reads");
    browser.sees("#story", "It was ejected");
    assert_eq!(browser.text("main button"), "");
    browser.press("main > .why a", "Log");
    browser.sees("main pre", "<b>went wrong</b>");
    let elsewhere = format!(
        "[localStorage.length, document.cookie, [location.href, ...performance.getEntries() \
          .map(entry => entry.name)].some(name => name.includes('{READ_TOKEN}'))]"
    );
    assert_eq!(browser.evaluate(&elsewhere), json!([0, "", false]));

    browser.evaluate("window.firstLoad = true");
    browser.call("Page.reload", json!({}));
    browser.until("!window.firstLoad && document.querySelector('main pre') !== null");
    browser.press("#sign", "Sign out");
    browser.sees("#connection", "Needs a token");
    assert_eq!(
        (browser.text("main"), browser.evaluate("sessionStorage.length")),
        ("".into(), json!(0))
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_title_a_branch_or_a_file_stays_text_and_cannot_reorder_the_page() {
    let project = Project::new();
    let branch = "<svg/onload=window.ran=1>'\"&amp;#%41";
    let title = "<img src=x onerror=\"window.ran=1\"></li><script>window.ran=1</script>";
    let file = "<img src=x onerror=window.ran=1>";
    propose(&project, branch, file, title);
    propose(&project, "rival", file, title);
    propose(&project, "fix\u{202e}txt", "file", "one\u{2028}two\u{2067}");
    project.expect(0, &["queue", "add", branch, "rival", "fix\u{202e}txt"]);
    let (_service, mut browser) = open(&project, 1, GATED);
    let injected =
        "[window.ran, document.querySelectorAll('body :is(img, svg[onload], script)').length]";

    sign_in(&mut browser);
    browser.sees(".chain .member .branch", branch);
    browser.press(".queue button", "Withdraw");
    browser.sees("#question[open] h2", branch);
    assert_eq!(browser.evaluate(injected), json!([null, 0]));
    browser.press("#question button", "Go back");
    project.sh("touch ../go");
    browser.sees("#history .why", file);
    browser.sees("#history .subject", title);
    browser.sees("#history .branch", r"fix\u{202e}txt");
    browser.sees("#history .subject", r"one\u{2028}two\u{2067}");
    assert_eq!(browser.evaluate(injected), json!([null, 0]));

    browser.press("#search input", "");
    browser.sees("main h2", "Changes");
    browser.evaluate("document.querySelector('.filters input').focus()");
    browser.enter(branch);
    browser.until("document.querySelectorAll('main .rows a').length === 1");
    browser.press("main .rows a", branch);
    browser.sees("#story", "It landed");
    assert_eq!(browser.evaluate(injected), json!([null, 0]));
}
