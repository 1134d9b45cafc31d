//! Gitea's rules, its patterns, and what it shows of a landed pull request.

use std::path::Path;
use std::process::Command;

use pollster::block_on;
use serde_json::{Value, json};
use stackwright_core::{Method, PullState};
use stackwright_node::EntryState::{Ejected, Merged, Testing};
use stackwright_node::{Forge, JobSpec};
use stackwright_stage::author::run;
use stackwright_stage::gitea::Gitea;
use stackwright_stage::{CHECK, Host, READER, WRITER, wait_until};

use crate::scene::{DEADLINE, Intake, STAGING, Scene, connect, job};

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_g1_a_landed_pull_request_is_merged_and_still_shows_its_own_diff() {
    let mut scene = Scene::<Gitea>::new();
    for (method, names) in
        [(Method::Rebase, ["a", "b"]), (Method::Squash, ["c", "d"]), (Method::Merge, ["e", "f"])]
    {
        scene.method = method;
        let numbers = scene.queue(names);
        scene.drain();
        for (number, name) in numbers.into_iter().zip(names) {
            let files = scene.host.call("GET", &format!("/pulls/{number}/files"), Value::Null);
            let files = Vec::from_iter(files.as_array().unwrap().iter().map(|it| &it["filename"]));
            assert_eq!(
                (scene.host.page(number).state, files),
                (PullState::Merged, vec![&json!(name)]),
                "{method:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_g2_a_pattern_awaits_its_slow_checks_and_not_those_of_pull_requests() {
    let scene = Scene::<Gitea>::new();
    let host = &scene.host;
    host.protect("main", &["ci / *"], true);
    let [a] = scene.propose(["a"]);
    let head = host.page(a).head;
    for job in ["test", "slow"] {
        host.post_status(head, &format!("ci / {job} (pull_request)"), "success");
    }
    host.review(a, WRITER, true);
    host.label(a);
    assert_eq!(scene.stage(), head);
    let runs =
        |commit| host.triggers().iter().filter(|it| **it == (STAGING.into(), commit)).count();
    host.post_status(head, "ci / slow (push)", "success");
    host.post_status(head, "ci / test (push)", "failure");
    wait_until("the base is checked", || scene.work().is_ok() && runs(scene.root) > 0);
    host.post_status(scene.root, "ci / test (push)", "success");
    let before = runs(head);
    wait_until("the second run is asked for", || scene.work().is_ok() && runs(head) > before);

    host.post_status(head, "ci / test (push)", "success");
    scene.work().unwrap();
    assert_eq!(scene.states(), [Testing], "the slow check has not reported");
    host.post_status(head, "ci / slow (push)", "success");
    scene.work().unwrap();
    assert_eq!((scene.main(), scene.states()), (head, vec![Merged]));
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_a_pattern_is_not_met_by_the_first_check_to_report_on_a_new_commit() {
    let scene = Scene::<Gitea>::new();
    scene.host.protect("main", &["ci/*"], true);
    scene.advance_main("later");
    let [a] = scene.queue(["a"]);
    scene.host.post_status(scene.host.page(a).head, "ci/slow", "success");
    let staged = scene.stage();
    for (check, state) in [(CHECK, Testing), ("ci/slow", Merged)] {
        scene.host.post_status(staged, check, "success");
        scene.work().unwrap();
        assert_eq!(scene.states(), [state]);
    }
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_g9_what_its_own_button_refuses_stays_out_of_the_queue() {
    let mut scene = Scene::<Gitea>::new();
    let [a] = scene.queue(["a"]);
    let [other] = scene.propose(["other"]);
    scene.host.call(
        "POST",
        &format!("/pulls/{a}/requested_reviewers"),
        json!({"reviewers": ["queue"]}),
    );
    for (key, on, off, says, name) in [
        (
            "block_on_official_review_requests",
            json!(true),
            json!(false),
            "requested review",
            "requested_reviews",
        ),
        (
            "protected_file_patterns",
            json!("docs/**;A"),
            json!(""),
            "protected file a",
            "protected_files",
        ),
        ("require_signed_commits", json!(true), json!(false), "verified signature", "signatures"),
        (
            "enable_merge_whitelist",
            json!(true),
            json!(false),
            "those who may merge",
            "merge_allowlist",
        ),
    ] {
        scene.set("waive", json!([]));
        assert_eq!(scene.forge().lack(), "", "{key}");
        scene.host.call("PATCH", "/branch_protections/main", json!({key: on}));
        assert!(scene.forge().lack().contains(says), "{key}: {}", scene.forge().lack());
        assert!(scene.host.try_merge(a) >= 400, "Gitea merges in spite of {key}");
        scene.set("waive", [name]);
        assert_eq!(scene.forge().lack(), "", "{key}");
        scene.host.call("PATCH", "/branch_protections/main", json!({key: off}));
    }

    let (owner, repo) = scene.config["repository"].as_str().unwrap().split_once('/').unwrap();
    let dependency = json!({"owner": owner, "repo": repo, "index": other});
    scene.host.call("POST", &format!("/issues/{a}/dependencies"), dependency);
    assert_eq!(scene.forge().lack(), format!("it depends on #{other}, which is open"));
    scene.host.close(other);
    assert_eq!(scene.forge().lack(), "");
    wait_until("Gitea merges it too", || scene.host.try_merge(a) == 200);
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_a_member_of_a_team_that_writes_approves_objects_and_may_ask_for_a_job() {
    let mut host = Scene::<Gitea>::new();
    let ([a], host) = (host.propose(["a"]), &mut host.host);
    host.hand_to_a_team();
    let forge = connect(host.config());
    host.queue(a);
    assert_eq!(forge.lack(), "");
    host.review(a, WRITER, false);
    assert_eq!(forge.lack(), format!("{WRITER} asks for changes"));
    let may_write = |login: &str| {
        block_on(forge.may_write(&JobSpec { requester: login.into(), ..job() })).unwrap()
    };
    assert_eq!([WRITER, READER].map(may_write), [true, false]);
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_its_empty_list_of_checks_its_styles_and_an_unlisted_writers_objection_count() {
    let scene = Scene::<Gitea>::new();
    let (host, [a]) = (&scene.host, scene.queue(["a"]));
    let (head, rule) = (host.page(a).head, "/branch_protections/main");
    host.post_status(head, CHECK, "skipped");
    host.post_status(head, "optional", "failure");
    assert_eq!(scene.forge().lack(), "", "the skip has nothing to do with that failure");
    host.call("PATCH", rule, json!({"enable_status_check": true, "status_check_contexts": []}));
    assert_eq!(scene.forge().lack(), "the check optional has failed");

    host.call(
        "PATCH",
        rule,
        json!({"enable_approvals_whitelist": true, "approvals_whitelist_username": ["queue"]}),
    );
    host.review(a, WRITER, false);
    assert_eq!(scene.forge().lack(), format!("{WRITER} asks for changes"));

    host.call("PATCH", "", json!({"has_pull_requests": true, "allow_squash_merge": false}));
    let objects = |method| {
        scene.forge().examine(method).iter().any(|it| it.message.contains("merge_methods"))
    };
    assert_eq!([Method::Squash, Method::Rebase].map(objects), [true, false]);
}

/// Queues an up-to-date pull request under the pattern `ci*`, with these jobs passed on its head.
fn stage_with(scene: &Scene<Gitea>, jobs: &[&str]) -> stackwright_node::CommitId {
    let (host, [a]) = (&scene.host, scene.propose(["a"]));
    host.protect("main", &["ci*"], true);
    for job in jobs {
        host.post_status(host.page(a).head, &format!("{job} (pull_request)"), "success");
    }
    host.review(a, WRITER, true);
    host.label(a);
    scene.stage()
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_a_new_job_is_awaited_and_a_head_that_turns_red_while_it_is_staged_does_not_land() {
    let scene = Scene::<Gitea>::new();
    scene.host.post_status(scene.root, "ci / fast (push)", "success");
    let head = stage_with(&scene, &["ci / fast", "ci / slow"]);
    scene.host.post_status(head, "ci / fast (push)", "success");
    scene.work().unwrap();
    assert_eq!(scene.states(), [Testing]);
    scene.host.post_status(head, "ci / fast (pull_request)", "failure");
    scene.host.post_status(head, "ci / slow (push)", "success");
    scene.work().unwrap();
    assert_eq!(scene.main(), scene.root);
    assert_ne!(scene.states(), [Testing]);
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_a_workflow_that_never_runs_on_a_push_ejects_nobody() {
    let scene = Scene::<Gitea>::new();
    let (host, head) = (&scene.host, stage_with(&scene, &["ci / test", "ci-title / lint"]));
    host.post_status(head, "ci / test (push)", "success");
    scene.clock.skip(DEADLINE);
    for commit in [scene.root, head] {
        wait_until("it is staged", || {
            scene.work().is_ok() && host.author().tip(STAGING) == Some(commit)
        });
        host.post_status(commit, "ci / test (push)", "success");
    }
    scene.work().unwrap();
    assert_eq!(scene.states(), [Merged]);
}

fn sh(folder: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(folder)
        .env("HOME", folder)
        .env("no_proxy", "127.0.0.1");
    run(shell
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env_remove("GIT_CONFIG_GLOBAL")
        .env_remove("XDG_CONFIG_HOME"))
}

#[test]
#[ignore = "needs the server that .ci/gitea starts"]
fn gitea_g10_a_forks_lfs_content_lands_with_it_and_a_pointer_to_nothing_does_not_land() {
    let (scene, folder) = (Scene::<Gitea>::new(), tempfile::tempdir().unwrap());
    let (host, author) = (&scene.host, scene.host.author());
    let base = author.write(Some(scene.root), ".gitattributes", "*.bin filter=lfs -text\n");
    host.push(&[("main", base)]);
    let number = host.open_from_fork("data", author.commit(Some(base), "notes"));
    host.share_fork();
    let fork = host.fork_url();
    let propose = {
        let folder = folder.path();
        sh(folder, &format!("git lfs install; git clone -q -b data {fork} fork"));
        move |script: &str| {
            let commit =
                "git add .; git -c user.name=A -c user.email=a@example.com commit -qm data";
            let head = sh(
                folder,
                &format!("cd fork; {}; git rev-parse HEAD", script.replace("COMMIT", commit)),
            );
            wait_until("the new head shows", || {
                head.trim_end().ends_with(&host.page(number).head.to_string())
            });
            host.queue(number);
        }
    };

    // The server finds content that an earlier run has left.
    propose(&format!("echo {base} >big.bin; COMMIT; git push -q --no-verify"));
    scene.drain();
    assert_eq!((scene.main(), scene.states()), (base, vec![Ejected]));
    assert!(host.page(number).comments[0].contains("LFS content of big.bin"));

    propose("git lfs push --all origin data; echo more >more.bin; COMMIT; git push -q");
    scene.drain();
    assert_eq!(scene.states(), [Ejected, Merged]);
    let clone = format!("git clone -q {} base; cat base/*.bin", author.origin);
    assert_eq!(sh(folder.path(), &clone), format!("{base}\nmore\n"));
}
