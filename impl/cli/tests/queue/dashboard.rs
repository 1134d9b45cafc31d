//! The dashboard in a real browser.

use serde_json::json;

use crate::access::shared;
use crate::browser::Browser;
use crate::project::Project;
use crate::service::{READ_TOKEN, Service};

fn open(project: &Project, check: &str) -> (Service, Browser) {
    let service = Service::start(project, &format!("[queue]\ncheck = '''{check}'''"));
    let mut browser = Browser::open(project, &format!("http://{}/", service.address));
    browser.sees("#connection", "Live");
    (service, browser)
}

/// Types into whatever has the focus, and presses Enter.
fn enter(browser: &mut Browser, typed: &str) {
    browser.call("Input.insertText", json!({ "text": typed }));
    let key =
        json!({ "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 });
    browser.call("Input.dispatchKeyEvent", key);
}

/// Makes a branch from `main` that writes one file, with this subject.
fn propose(project: &Project, branch: &str, file: &str, subject: &str) {
    let script = r#"git checkout -qb "$1" main && echo "$1" > "$2" && git add . \
        && git commit -qm "$3" && git checkout -q main"#;
    let status = project.program("sh").args(["-c", script, "sh", branch, file, subject]).status();
    assert!(status.unwrap().success());
}

/// Set `STACKWRIGHT_SCREENSHOT` to a path to get the picture for the docs.
#[test]
#[ignore = "needs chromium"]
fn follows_a_bisection_and_a_restack_without_reloading() {
    let project = Project::new();
    let changes = [
        ("parser-errors", "parser", "Name the line in parse errors"),
        ("bump-deps", "lock", "Update the dependencies"),
        ("old-lockfile", "lock", "Pin the compiler"),
        ("faster-index", "index", "Build the index in one pass"),
        ("docs-install", "install", "Shorten the install guide"),
        ("retry-uploads", "upload", "Retry an upload that times out"),
        ("dark-theme", "theme", "Follow the system's colour scheme"),
        ("csv-export", "export", "Export reports as CSV"),
        ("new-scheduler", "bad", "Replace the scheduler"),
        ("trim-logs", "logs", "Drop debug lines from the log"),
        ("cache-keys", "cache", "Key the cache by content"),
        ("fix-timezone", "zone", "Show times in the reader's zone"),
        ("search-api", "search", "Add a search endpoint"),
        ("audit-trail", "audit", "Record who changed a setting"),
        ("tls-reload", "tls", "Reload certificates on SIGHUP"),
    ];
    changes.iter().for_each(|(branch, file, subject)| propose(&project, branch, file, subject));
    project.commits(&[("lexer", "main", "lexer", ""), ("grammar", "lexer", "grammar", "")]);
    propose(&project, "warm-cache", "warm", "Warm the cache at start");
    // Holds one batch while the queue fills, and the bisection of the next at its culprit.
    let check = r#"while test -f warm -a ! -f "$OUT/full"; do sleep 0.05; done
        while test -f bad -a ! -f zone -a ! -f "$OUT/go"; do sleep 0.05; done; ! ls bad"#;
    let (service, mut browser) = open(&project, check);
    browser.evaluate("window.firstLoad = true");
    browser.sees("#queue", "Nothing is waiting");

    let branches: Vec<_> = changes.iter().map(|change| change.0).collect();
    service.post("queue/add", json!({ "branches": branches[..5] })).json(202);
    browser.sees("#history", "docs-install");
    browser.sees("#history .why", "conflicts in lock with main");
    service.post("restack", json!({ "trunk": "main", "layers": ["lexer", "grammar"] })).json(202);
    browser.sees("#ended", "completedRestack");

    service.post("queue/add", json!({ "branches": ["warm-cache"] })).json(202);
    browser.sees("#active .members .branch", "warm-cache");
    service.post("queue/add", json!({ "branches": branches[5..] })).json(202);
    project.sh("touch ../full");
    browser.sees("#active .machine .current", "bisecting");
    browser.sees("#active .members .warn", "new-scheduler");
    browser.sees("#active .probes .bad", "first 8 of 8");
    browser.sees("#queue", "Reload certificates on SIGHUP");
    if let Some(path) = std::env::var_os("STACKWRIGHT_SCREENSHOT") {
        std::fs::write(path, browser.screenshot()).unwrap();
    }

    project.sh("touch ../go");
    browser.sees("#history .why", "the checks failed twice");
    browser.sees("#history", "tls-reload");
    browser.evaluate("document.querySelectorAll('#ended summary').forEach(row => row.click())");
    browser.sees("#ended .members .bad", "new-schedulerculprit");
    browser.sees("#ended .probes .bad", "again");
    assert_eq!(browser.evaluate("window.firstLoad"), true);

    drop(service);
    browser.sees("#connection", "Not current");
}

#[test]
#[ignore = "needs chromium"]
fn markup_in_a_title_a_branch_or_a_file_stays_text() {
    let project = Project::new();
    let branch = "<svg/onload=window.ran=1>'\"&amp;";
    let title = "<img src=x onerror=\"window.ran=1\"></li><script>window.ran=1</script>";
    let file = "<img src=x onerror=window.ran=1>";
    propose(&project, branch, file, title);
    propose(&project, "rival", file, title);
    project.expect(0, &["queue", "add", branch, "rival"]);
    let (_service, mut browser) = open(&project, r#"until test -f "$OUT/go"; do sleep 0.05; done"#);
    let injected = "[window.ran, document.querySelectorAll('body :is(img, svg, script)').length]";

    browser.sees("#active .members .branch", branch);
    assert_eq!(browser.evaluate(injected), json!([null, 0]));
    project.sh("touch ../go");
    browser.sees("#history .why", file);
    browser.sees("#history .branch", branch);
    browser.sees("#history .subject", title);
    assert_eq!(browser.evaluate(injected), json!([null, 0]));
}

#[test]
#[ignore = "needs chromium"]
fn a_name_or_a_title_cannot_reorder_the_page() {
    let project = Project::new();
    propose(&project, "fix\u{202e}txt", "file", "one\u{2028}two\u{2067}");
    let (service, mut browser) = open(&project, "true");
    service.post("queue/add", json!({ "branches": ["fix\u{202e}txt"] })).json(202);
    browser.sees("#history .branch", r"fix\u{202e}txt");
    browser.sees("#history .subject", r"one\u{2028}two\u{2067}");
}

#[test]
#[ignore = "needs chromium"]
fn beyond_loopback_it_asks_for_a_token_and_opens_logs_with_it() {
    let project = Project::queued(&["bad"]);
    let service = shared(&project, "! ls bad || { printf '<b>went %s</b>' wrong; false; }");
    let url = format!("http://{}/", service.address);
    let mut browser = Browser::open(&project, &url);
    browser.sees("#sign-in:not([hidden]) label[for=token]", "Token");
    assert_eq!(browser.evaluate("document.querySelector('#refusal').textContent"), "");
    for wrong in ["guess", "gu€ss"] {
        enter(&mut browser, wrong);
        browser.sees("#refusal", "refused that token");
        assert_eq!(browser.evaluate("sessionStorage.length"), 0);
    }

    enter(&mut browser, READ_TOKEN);
    browser.sees("#sign-in[hidden] ~ main #history .why button", "Log");
    browser.evaluate("document.querySelector('#history .why button').click()");
    browser.sees("#log[open] pre", "<b>went wrong</b>");
    let elsewhere = format!(
        "[location.href, localStorage.length, document.cookie, \
          performance.getEntries().some(entry => entry.name.includes('{READ_TOKEN}'))]"
    );
    assert_eq!(browser.evaluate(&elsewhere), json!([url, 0, "", false]));

    browser.visit(&url);
    browser.sees("body:not(:has(#log[open])) #history", "bad");
}

/// An unchecked batch is in `testing` too briefly to be seen, so a checked one is held there, and
/// the page is told that it is unchecked.
#[test]
#[ignore = "needs chromium"]
fn what_is_unchecked_is_marked_and_never_said_to_be_tested() {
    let project = Project::queued(&["a"]);
    let (_service, mut browser) = open(&project, r#"until test -f "$OUT/go"; do sleep 0.05; done"#);
    let claims = "/testing|passed|running/.test(document.querySelector('#active').textContent)";
    browser.sees("#active .members", "testing");
    assert_eq!(browser.evaluate(claims), true);
    browser.evaluate(
        "const real = fetch; \
         const mark = (_, value) => value?.id ? { ...value, unchecked: true } : value; \
         window.fetch = async (...request) => \
             Response.json(JSON.parse(await (await real(...request)).text(), mark))",
    );
    browser.sees("#active .badge", "unchecked");
    browser.sees("#counts", "testing0merging1");
    assert_eq!(browser.evaluate(claims), false);

    project.sh("touch ../go");
    browser.sees("#history .badge", "unchecked");
    browser.sees("#ended .badge", "unchecked");
    browser.evaluate("document.querySelector('#ended summary').click()");
    browser.sees("#ended .members", "landed");
    let ended = "/testing|passed/.test(document.querySelector('#ended').textContent)";
    assert_eq!(browser.evaluate(ended), false);
}

#[test]
#[ignore = "needs chromium"]
fn what_lands_under_no_check_is_marked() {
    let project = Project::queued(&["a"]);
    let service = Service::with_options(&project, "listen = '127.0.0.1:0'", &["--no-check"]);
    let mut browser = Browser::open(&project, &format!("http://{}/", service.address));
    browser.sees("#history .badge", "unchecked");
    browser.sees("#ended .badge", "unchecked");
    browser.evaluate("document.querySelector('#ended summary').click()");
    browser.sees("#ended .members", "landed");
    let claims = "/testing|passed/.test(document.querySelector('main').textContent)";
    assert_eq!(browser.evaluate(claims), false);
}
