//! From a set-up with faults to a first landing.

use std::path::Path;

use serde_json::Value;
use stackwright_core::PullState;
use stackwright_stage::author::{git, run};
use stackwright_stage::gitea::Gitea;
use stackwright_stage::github::GitHub;
use stackwright_stage::{CHECK, Host, WRITER, wait_until};

use crate::Ci;
use crate::service::{Service, stackwright};

/// The name of each check that fails.
fn doctor(folder: &Path, host: &impl Host) -> Vec<String> {
    let output = stackwright(folder, &host.config(), "doctor").arg("--json").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    let failed = Vec::from_iter(failed.map(|check| check["name"].as_str().unwrap().to_owned()));
    assert_eq!(output.status.code(), Some((!failed.is_empty()).into()), "{report}");
    failed
}

fn g7_the_doctor_names_each_fault_and_changes_nothing<H: Host>() {
    let (forge_folder, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (host, folder) = (H::new(forge_folder.path()), folder.path());
    assert_eq!(doctor(folder, &host), [""; 0]);
    host.delete_label();
    host.protect("main", &[], false);
    assert_eq!(doctor(folder, &host), ["label", "required_checks", "bypass"]);
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 1, "it has made a file");
    let log = host.server().log();
    let mut served = log
        .iter()
        .filter(|(request, reply)| reply.status < 300 && request.path().contains("/api/"));
    assert!(served.all(|(request, _)| request.method == "GET"));

    let service = Service::start(folder, &host.config());
    let problems = || service.call(WRITER, "GET", "overview", "")["problems"].to_string();
    wait_until("the service shows it", || {
        problems().contains("has no label named merge-queue; create it")
    });
}

fn g4_g5_g6_a_change_is_told_what_it_lacks_outlasts_a_refusal_and_costs_one_fetch<H: Host>() {
    let (forge_folder, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let host = H::new(forge_folder.path());
    let (author, ci) = (host.author(), Ci::of(&host));
    // Enough objects for git to keep a fetch of them all as a pack.
    let old = (0..60).fold(author.tip("main"), |tip, _| Some(author.commit(tip, "old")));
    host.push(&[
        ("main", old.unwrap()),
        ("a", author.commit(old, "a")),
        ("b", author.commit(old, "b")),
    ]);
    let [a, b] = ["a", "b"].map(|name| host.open(name, "main"));
    host.protect("main", &[CHECK], false);
    host.label(a);
    let service = Service::start(folder.path(), &host.config());
    wait_until("it has a status", || host.page(a).standing.is_some());
    let (page, dashboard) = (host.page(a), format!("http://{}", service.address));
    assert_eq!(
        (page.words.as_str(), &page.link),
        ("Not queued yet: its latest commit needs 1 more approval", &dashboard)
    );

    host.approve(a);
    ci.run_until("its landing is refused", || !host.page(a).comments.is_empty());
    assert_eq!(host.page(a).link, dashboard);
    host.protect("main", &[CHECK], true);
    ci.run_until("it is tried again", || !host.page(a).labelled);
    assert_eq!((host.page(a).state, host.page(a).comments.len()), (PullState::Merged, 1));
    host.queue(b);
    ci.run_until("the next lands", || !host.page(b).labelled);

    let counts =
        run(git(&folder.path().join("stackwright-mirror.git")).args(["count-objects", "-v"]));
    assert!(counts.contains("\npacks: 1\n"), "{counts}");
}

macro_rules! on_both {
    ($($case:ident),*) => {
        mod github {
            $(#[test]
            #[ignore = "slow"]
            fn $case() {
                super::$case::<super::GitHub>();
            })*
        }

        mod gitea {
            $(#[test]
            #[ignore = "needs the server that .ci/gitea starts"]
            fn $case() {
                super::$case::<super::Gitea>();
            })*
        }
    };
}

on_both!(
    g7_the_doctor_names_each_fault_and_changes_nothing,
    g4_g5_g6_a_change_is_told_what_it_lacks_outlasts_a_refusal_and_costs_one_fetch
);
