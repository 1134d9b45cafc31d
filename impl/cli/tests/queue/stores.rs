//! A store that is lost, shared or out of reach.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::project::{Project, eventually, text};
use crate::service::Service;

const FILE: &str = ".git/stackwright/jobs.sqlite";

#[track_caller]
fn refusal(project: &Project, code: i32, reason: &str, arguments: &[&str]) -> Value {
    let failure = project.expect(code, arguments)["failure"].take();
    assert_eq!([&failure["code"], &failure["reason"]], ["store", reason], "{failure}");
    failure
}

/// Has `a` and `b` queued, and `../older` from before `b` was.
fn with_a_backup() -> Project {
    let project = Project::queued(&["a"]);
    project.branches(&["b", "c"]);
    project.sh(&format!("cp {FILE} ../older"));
    project.expect(0, &["queue", "add", "b"]);
    project
}

/// Every command names the loss and leaves the files alone, and `store adopt` is a way on.
#[track_caller]
fn assert_named(reason: &str, damage: &str, states: &str) {
    let project = with_a_backup();
    project.expect(0, &["--store", "../another", "queue", "add", "a"]);
    project.sh(&damage.replace("FILE", FILE));
    let bytes = || fs::read(project.path("repo").join(FILE)).ok();
    let before = bytes();
    for command in [
        "jobs",
        "status",
        "resume",
        "undo",
        "cancel 1",
        "restack main c",
        "queue list",
        "queue add c",
        "queue run --until-empty --check true",
        "serve --listen 127.0.0.1:0 --check true",
    ] {
        let failure = refusal(&project, 1, reason, &command.split(' ').collect::<Vec<_>>());
        assert!(text(&failure["message"]).contains("jobs.sqlite"), "{failure}");
        assert!(text(&failure["hints"][1]).contains("stackwright store adopt"), "{failure}");
        assert!(bytes() == before, "`{command}` changed the file");
    }
    let adopted = project.expect(0, &["store", "adopt"]);
    assert_eq!(adopted["loss"], reason);
    if reason == "damaged" {
        assert!(fs::read(text(&adopted["set_aside"][0])).ok() == before);
    }
    project.expect(0, &["queue", "add", "c"]);
    assert_eq!(project.states(), states);
}

#[test]
fn a_deleted_store_is_named() {
    assert_named("missing", "rm FILE", "c:queued");
}

#[test]
fn an_emptied_store_is_named() {
    assert_named("empty", ": > FILE", "c:queued");
}

#[test]
fn a_damaged_store_is_named_and_set_aside() {
    for damage in [
        "dd if=/dev/null of=FILE bs=1 seek=8192",
        "dd if=/dev/null of=FILE bs=1 seek=1",
        "dd if=/dev/zero of=FILE bs=4096 seek=5 count=4 conv=notrunc",
    ] {
        assert_named("damaged", damage, "c:queued");
    }
}

#[test]
fn an_older_copy_is_named() {
    assert_named("older", "cp ../older FILE", "a:queued c:queued");
}

#[test]
fn another_store_in_its_place_is_named() {
    assert_named("replaced", "cp ../another FILE", "a:queued c:queued");
}

#[test]
fn the_file_alone_is_a_whole_backup() {
    let project = with_a_backup();
    project.sh(&format!("cp {FILE} ../backup; rm {FILE}*"));
    refusal(&project, 1, "missing", &["jobs"]);
    project.sh(&format!("cp ../backup {FILE}"));
    assert_eq!(project.states(), "a:queued b:queued");
    project.sh(&format!("rm -r .git/stackwright; mkdir .git/stackwright; cp ../backup {FILE}"));
    assert_eq!(project.states(), "a:queued b:queued");
}

#[test]
fn adopting_removes_only_the_refs_of_lost_jobs_and_keeps_their_commits() {
    let project = Project::queued(&["a"]);
    let check = r#"touch "$OUT/started"; while [ -e "$OUT/started" ]; do sleep 0.1; done"#;
    let run = project.spawn(&["queue", "run", "--check", check]);
    eventually("the check starts", || project.path("started").exists());
    drop(run);
    project.sh("rm ../started");
    let refs = || project.sh("git for-each-ref refs/stackwright/v1/jobs refs/heads/mq");
    let (before, candidate) = (refs(), project.tip("mq/staging/main"));
    assert_eq!(project.expect(0, &["store", "adopt"])["removed"], json!([]));
    assert_eq!(refs(), before);

    project.sh(&format!("rm {FILE}"));
    assert_eq!(project.expect(0, &["store", "adopt"])["left"], json!([]));
    assert_eq!(refs(), "");
    assert!(project.sh("git rev-list --reflog").contains(&candidate));
    project.expect(0, &["queue", "add", "a"]);
    project.drain(0, "true");
    assert_eq!(project.files(), "a readme");
}

#[test]
fn a_running_service_says_that_its_store_is_lost() {
    for (damage, words) in [
        ("rm FILE", "is missing"),
        ("rm FILE-wal", "`-wal` file was deleted"),
        (": > FILE", "is empty"),
        ("dd if=/dev/null of=FILE bs=1 seek=8192", "is damaged"),
        ("mv ../older FILE", "has been replaced"),
        ("dd if=../older of=FILE conv=notrunc", "is an older copy"),
    ] {
        let project = with_a_backup();
        project.expect(0, &["queue", "remove", "a", "b"]);
        let service = Service::start(&project, "[queue]\ncheck = 'true'");
        service.get("/healthz").json(200);
        project.sh(&damage.replace("FILE", FILE));
        let health = service.get("/healthz");
        assert_eq!(health.status, 503, "{damage}");
        let overview = service.get("/api/v1/overview").body;
        assert!(overview.contains(words), "{damage}: {overview}");
    }
}

#[test]
fn a_second_repository_is_refused_and_both_are_named() {
    let (first, second) = (Project::new(), Project::new());
    let store = first.path("store.db").display().to_string();
    first.branches(&["a"]);
    first.expect(0, &["--store", &store, "queue", "add", "a"]);
    for command in [&["queue", "list"], &["store", "adopt"]] {
        let arguments = [&["--store", &store], &command[..]].concat();
        let failure = refusal(&second, 2, "other_repository", &arguments);
        for project in [&first, &second] {
            let path = project.path("repo/.git").canonicalize().unwrap();
            assert!(text(&failure["message"]).contains(path.to_str().unwrap()), "{failure}");
        }
    }
    assert_eq!(first.expect(0, &["--store", &store, "queue", "list"])[0]["branch"], "a");
}

#[test]
fn a_repository_may_move_or_be_copied_but_a_copy_shares_no_store() {
    let project = Project::queued(&["a"]);
    project.expect(0, &["--store", "../store.db", "queue", "add", "a"]);
    project.sh("cp -R . ../copy; mv ../copy ../spare; cp -R . ../copy");
    let outside = |folder| ["-C", folder, "--store", "../store.db", "queue", "list"];
    assert_eq!(project.expect(0, &["-C", "../copy", "queue", "list"])[0]["branch"], "a");
    refusal(&project, 2, "other_repository", &outside("../copy"));

    project.sh("mkdir ../moved; mv .git ../moved");
    assert_eq!(project.expect(0, &["-C", "../moved", "queue", "list"])[0]["branch"], "a");
    assert_eq!(project.expect(0, &outside("../moved"))[0]["branch"], "a");
    refusal(&project, 2, "other_repository", &outside("../spare"));
}

#[test]
fn a_shared_repository_shares_its_store() {
    let project = Project::new();
    project.branches(&["a"]);
    let program = env!("CARGO_BIN_EXE_stackwright");
    let unshared = "find .git/stackwright -prune ! -perm -070; \
        find .git/stackwright/stores .git/stackwright/repository-id .git/stackwright/jobs.* ! -perm -060";
    project
        .sh(&format!("git config core.sharedRepository group; umask 077; '{program}' queue add a"));
    assert_eq!(project.sh(unshared), "");
    project.sh(&format!("chmod -R go= .git/stackwright; '{program}' jobs"));
    assert_eq!(project.sh(unshared), "");
}

#[test]
fn a_read_only_store_can_be_read_and_is_not_worth_a_retry() {
    let project = Project::queued(&["a"]);
    project.branches(&["b"]);
    let is_root = project.sh("id -u") == "0";
    let program = project.path("stackwright");
    project.sh(&format!("cp '{}' ..; chmod a-w {FILE}", env!("CARGO_BIN_EXE_stackwright")));
    if is_root {
        project.sh("chown -R 65534:65534 ..");
    }
    let run = |arguments: &[&str]| {
        let mut command = project.program(program.to_str().unwrap());
        if is_root {
            command.uid(65534).gid(65534);
        }
        let output = command.args(arguments).arg("--json").output().unwrap();
        (output.status.code(), serde_json::from_slice::<Value>(&output.stdout).unwrap())
    };
    assert_eq!(run(&["queue", "list"]).1[0]["branch"], "a");
    let (code, refused) = run(&["queue", "add", "b"]);
    assert_eq!((code, &refused["failure"]["reason"]), (Some(1), &json!("read_only")), "{refused}");
    fs::set_permissions(project.path("repo").join(FILE), PermissionsExt::from_mode(0o644)).unwrap();
    assert_eq!(run(&["queue", "add", "b"]).0, Some(0));
}

#[test]
fn the_refs_of_a_lost_job_show_that_the_whole_folder_has_gone() {
    let project = Project::queued(&["a"]);
    let running = project.spawn(&["queue", "run", "--check", "touch \"$OUT/started\"; sleep 600"]);
    eventually("the check starts", || project.path("started").exists());
    drop(running);
    project.sh("rm -r .git/stackwright");
    for command in [&["queue", "list"][..], &["resume"], &["queue", "add", "a"]] {
        refusal(&project, 1, "missing", command);
    }
    project.expect(0, &["store", "adopt"]);
    project.assert_tidy();
}
