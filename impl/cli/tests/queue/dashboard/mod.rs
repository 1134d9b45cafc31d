//! The dashboard in a real browser, used by keyboard.

mod access;
mod controls;
mod finding;
mod following;
mod trouble;
mod wording;

use crate::browser::Browser;
use crate::project::Project;
use crate::service::{Service, TOKEN};

fn address(service: &Service, page: &str) -> String {
    format!("http://{}/#/{page}", service.address)
}

pub(crate) fn look_at(project: &Project, service: &Service) -> Browser {
    let mut browser = Browser::open(project, &address(service, ""));
    browser.sees("#connection", "Live");
    browser
}

fn open(project: &Project, slots: usize, check: &str) -> (Service, Browser) {
    let service = Service::checking(project, slots, check);
    let browser = look_at(project, &service);
    (service, browser)
}

pub(crate) fn sign_in(browser: &mut Browser) {
    browser.press("#sign", "Sign in");
    browser.enter(TOKEN);
    browser.sees("#sign", "Sign out");
}

/// Makes a branch from `main` that writes one file, with this subject.
fn propose(project: &Project, branch: &str, file: &str, subject: &str) {
    let script = r#"git checkout -qb "$1" main && echo "$1" > "$2" && git add . \
        && git commit -qm "$3" && git checkout -q main"#;
    let status = project.program("sh").args(["-c", script, "sh", branch, file, subject]).status();
    assert!(status.unwrap().success());
}

/// The page as it is must fit a phone.
#[track_caller]
fn assert_fits_a_phone(browser: &mut Browser) {
    browser.resize(320);
    let outside = "[...document.querySelectorAll('body *')] \
        .filter(it => it.getBoundingClientRect().right > 320).map(it => it.outerHTML).slice(-1)";
    assert_eq!(browser.evaluate(outside), serde_json::json!([]));
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 320);
    browser.resize(1280);
}
