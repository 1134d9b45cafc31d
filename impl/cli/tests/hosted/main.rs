//! `stackwright serve` and `doctor` on a hosted forge, by polling alone.

mod service;
mod set_up;

use std::cell::Cell;
use std::fs;
use std::path::Path;

use serde_json::json;
use stackwright_core::{PullState, Status};
use stackwright_stage::gitea::Gitea;
use stackwright_stage::github::GitHub;
use stackwright_stage::{CHECK, Host, READER, WRITER, wait_until};

use service::{Service, token};

/// Fails every commit that has the file `bad`, but for the heads that people push.
struct Ci<'a, H> {
    host: &'a H,
    seen: Cell<usize>,
}

impl<'a, H: Host> Ci<'a, H> {
    fn of(host: &'a H) -> Self {
        Self { host, seen: Cell::new(0) }
    }

    fn run_until(&self, what: &str, is_so: impl Fn() -> bool) {
        let (host, author) = (self.host, self.host.author());
        wait_until(what, || {
            let triggers = host.triggers();
            for (branch, commit) in &triggers[self.seen.replace(triggers.len())..] {
                let is_run = branch.starts_with("mq/") || !author.has_written(*commit);
                if let Some(files) = author.files(*commit).filter(|_| is_run) {
                    let is_bad = files.iter().any(|file| file == "bad");
                    host.report(
                        *commit,
                        CHECK,
                        if is_bad { Status::Failed } else { Status::Passed },
                    );
                }
            }
            std::thread::sleep(std::time::Duration::from_millis(300));
            is_so()
        });
    }
}

fn assert_no_file_holds(path: &Path, secret: &str) {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        entries.for_each(|entry| assert_no_file_holds(&entry.unwrap().path(), secret));
    } else {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        assert!(!text.contains(secret), "{} holds the token", path.display());
    }
}

fn serves_a_queue_and_a_stack<H: Host>() {
    let (forge_folder, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let host = H::new(forge_folder.path());
    let (author, forge) = (host.author(), host.config());
    let root = author.tip("main");
    let [good, bad, lower] = ["good", "bad", "lower"].map(|name| (name, author.commit(root, name)));
    host.push(&[good, bad, lower, ("upper", author.commit(Some(lower.1), "upper"))]);
    let [good, bad, lower] = ["good", "bad", "lower"].map(|name| host.open(name, "main"));
    let upper = host.open("upper", "lower");
    host.queue(host.open_from_fork("forked", author.commit(root, "forked")));
    host.queue(good);
    host.queue(bad);

    let (ci, service) = (Ci::of(&host), Service::start(folder.path(), &forge));
    ci.run_until("the culprit is told", || !host.page(bad).comments.is_empty());
    ci.run_until("the other has merged", || author.tip("good").is_none());
    assert_eq!(host.page(good).state, PullState::Merged);

    let get = |path: &str| service.call(READER, "GET", path, "");
    let culprit = get(&format!("entries/{}", get(&format!("entries?q=%23{bad}"))[0]["id"]));
    assert_eq!((&culprit["branch"], &culprit["pull"]["number"]), (&json!("bad"), &json!(bad)));
    let checks = culprit["batches"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["checks"].as_array().unwrap());
    let failed = checks.rev().find(|check| check["result"] == "failed").unwrap();
    let reports = get(&format!("jobs/{}/checks/{}/reports", failed["job"], failed["number"]));
    let report = reports.as_array().unwrap().last().unwrap();
    assert_eq!((&report["name"], &report["status"]), (&json!(CHECK), &json!("failed")));

    let ask = |login, action| {
        let job = service.call(login, "POST", action, &json!({"pull": upper}).to_string());
        let job = || service.call(login, "GET", &format!("jobs/{}", job["id"]), "");
        ci.run_until("the job ends", || job()["ended"] == true);
        job()["state"].clone()
    };
    assert_eq!(ask(READER, "restack"), "failed");
    assert_eq!(ask(WRITER, "restack"), "completed");
    for (number, branch) in [(lower, "lower"), (upper, "upper")] {
        wait_until("the new head shows", || Some(host.page(number).head) == author.tip(branch));
        host.review(number, WRITER, true);
    }
    assert_eq!(ask(WRITER, "merge"), "completed");
    drop(service);

    let landed = author.files(author.tip("main").unwrap()).unwrap();
    assert_eq!(landed, ["forked", "good", "lower", "root", "upper"]);
    assert_eq!([lower, upper].map(|number| host.page(number).state), [PullState::Merged; 2]);
    let culprit = host.page(bad);
    assert_eq!((culprit.state, culprit.labelled), (PullState::Open, false));
    assert_eq!(culprit.comments.len(), 1);
    assert_no_file_holds(folder.path(), token(&forge).trim());
}

#[test]
#[ignore = "slow"]
fn serve_runs_a_queue_and_a_stack_on_the_fake_github() {
    serves_a_queue_and_a_stack::<GitHub>();
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn serve_runs_a_queue_and_a_stack_on_gitea() {
    serves_a_queue_and_a_stack::<Gitea>();
}
