//! What the API tells of a change, a job and a queue, and how each is found.

use serde_json::{Value, json};

use crate::project::{CHECK, Project, eventually, text};
use crate::service::{Service, TOKEN};
use crate::slots::{GATED, await_runs};

fn get(service: &Service, path: &str) -> Value {
    service.get(&format!("/api/v1/{path}")).json(200)
}

/// One key of each item of a list.
fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn await_rest(service: &Service) {
    eventually("it drains", || {
        let overview = get(service, "overview");
        overview["queue"] == json!([]) && overview["active_jobs"] == json!([])
    });
}

#[test]
fn a_story_has_each_batch_and_each_check_with_its_own_log() {
    let project = Project::queued(&["a", "bad"]);
    let service =
        Service::checking(&project, 1, &format!("ls; echo $STACKWRIGHT_ATTEMPT; {CHECK}"));
    await_rest(&service);
    let story = get(&service, "entries/2");
    assert_eq!(each(&story["batches"], "id"), json!([1, 2]));
    let (first, second) = (&story["batches"][0], &story["batches"][1]);
    assert_eq!((&first["entries"], &first["landed_branches"]), (&json!([1, 2]), &json!(["a"])));
    assert_eq!(each(&first["checks"], "branches"), json!([["a", "bad"], ["a"]]));
    assert_eq!(each(&first["checks"], "result"), json!(["failed", "passed"]));
    assert_eq!(each(&second["checks"], "result"), json!(["failed", "failed"]));
    let log = |path: &str| service.get(&format!("/api/v1/jobs/{path}/log"));
    assert_eq!(log("1/checks/2").body.lines().take(3).collect::<Vec<_>>(), ["a", "readme", "1"]);
    assert!(log("2/checks/2").body.starts_with("a\nbad\nreadme\n2\n"));
    assert_eq!(["1/checks/0", "1/checks/3", "9/checks/1"].map(|it| log(it).status), [404; 3]);

    service.post("queue/add", json!({ "branches": ["bad"] })).json(202);
    await_rest(&service);
    let again = get(&service, "entries/3");
    assert_eq!(
        (each(&again["batches"], "id"), each(&again["others"], "id")),
        (json!([3]), json!([2]))
    );
    assert_eq!(each(&get(&service, "entries/2")["batches"], "id"), json!([1, 2]));
}

#[test]
fn a_check_keeps_its_log_when_a_later_job_checks_the_same_commit() {
    let project = Project::queued(&["a"]);
    let service = Service::checking(&project, 1, r#"cat "$OUT/mended""#);
    eventually("it blocks", || get(&service, "status")["blocked"][0]["seeking_fix"] == false);
    project.sh("echo well again > ../mended");
    service.post("queue/retry", json!({})).json(202);
    await_rest(&service);
    let checks = &get(&service, "entries/1")["batches"][0]["checks"];
    assert_eq!(get(&service, "jobs/1")["reason"], "it was blocked, and made way for a new try");
    assert!(checks[0]["flake"] == true, "{checks}");
    for number in 1..=checks.as_array().unwrap().len() {
        let log = service.get(&format!("/api/v1/jobs/1/checks/{number}/log"));
        assert!(log.body.contains("the check failed"), "{}", log.body);
    }
    assert!(service.get("/api/v1/jobs/2/checks/1/log").body.starts_with("well again"));
}

#[test]
fn a_change_that_lands_on_the_check_of_a_later_one_names_that_check() {
    let project = Project::queued(&["a", "b"]);
    let service = Service::checking(&project, 2, GATED);
    await_runs(&project, &["a", "a+b"]);
    project.sh("touch ../go-a+b");
    await_rest(&service);
    let story = get(&service, "entries/1");
    let inherited = &story["batches"][1]["inherited"];
    assert_eq!(each(&story["batches"][0]["checks"], "result"), json!(["stopped"]));
    assert_eq!((&inherited["job"], &inherited["result"]), (&json!(2), &json!("passed")));
    let overtaken = "it was overtaken: batch 2 passed with its changes too";
    assert_eq!(story["batches"][0]["reason"], overtaken);
    assert_eq!(text(&inherited["commit"]), project.tip("main"));
    let total = &get(&service, "trends?span=hour&base=main")["total"];
    assert_eq!((&total["merged"], &total["flaky"]), (&json!(2), &json!(0)));
    assert_eq!(get(&service, "trends?base=other")["total"]["median_wait"], Value::Null);
}

#[test]
fn a_queue_gives_places_and_promises_a_wait_only_while_it_can_land() {
    let project = Project::queued(&["a"]);
    project.branches(&["b", "c", "d"]);
    project.sh("touch ../go-a");
    let service = Service::start(&project, &format!("[queue]\nbatch = 1\ncheck = '''{GATED}'''"));
    await_rest(&service);
    service.post("queue/add", json!({ "branches": ["b", "c", "d"] })).json(202);
    await_runs(&project, &["a+b"]);
    service.post("queue/priority", json!({ "branches": ["d"], "priority": 1 })).json(202);

    let queue = get(&service, "queue?base=main");
    assert_eq!(each(&queue["waiting"], "branch"), json!(["d", "c"]));
    let expected = |entry: &Value| entry["expected_at"].as_u64().unwrap();
    let times = [&queue["testing"][0], &queue["waiting"][0], &queue["waiting"][1]].map(expected);
    let usual = queue["usual_check"].as_u64().unwrap();
    assert_eq!([times[1] - times[0], times[2] - times[1]], [usual; 2]);
    assert_eq!(each(&get(&service, "queue?base=main&offset=1")["waiting"], "place"), json!([2]));
    assert_eq!(get(&service, "entries/3")["place"], 2);

    service.post("queue/pause", json!({})).json(202);
    assert_eq!(get(&service, "entries/3")["expected_at"], Value::Null);
}

#[test]
fn entries_and_jobs_are_found_by_what_people_know_of_them() {
    let project = Project::queued(&["Größe_1", "bad", "c"]);
    let service = Service::checking(&project, 1, CHECK);
    await_rest(&service);
    let found = |query: &str| each(&get(&service, query), "id");
    eventually("titles are searched", || found("entries?q=write") == json!([3, 2, 1]));
    assert_eq!(found("entries?q=WRITE+GR%C3%96"), json!([1]));
    assert_eq!(found("entries?q=_"), json!([1]));
    assert_eq!(found("entries?q=%25"), json!([]));
    assert_eq!(found(&format!("entries?q={:.7}", project.tip("main"))), json!([3]));
    assert_eq!(found("entries?state=merged&base=main&before=3"), json!([1]));
    assert_eq!(found("jobs?q=GR&kind=batch&ended=true"), json!([1]));
    assert_eq!(found("jobs?kind=merge"), json!([]));
    let long = format!("entries?q={}", "a+".repeat(9));
    for bad in
        ["entries?kind=batch", "jobs?kind=x", "entries?q=%00", "queue", "trends?span=year", &long]
    {
        assert_eq!(service.get(&format!("/api/v1/{bad}")).json(400)["failure"]["code"], "usage");
    }

    assert_eq!(service.get("/api/v1/token").status, 401);
    let holder =
        service.send("GET /api/v1/token", &format!("Authorization: Bearer {TOKEN}\r\n"), "");
    assert_eq!(holder.json(200), json!({ "name": "alice", "may_change": true }));
}

#[test]
fn a_long_job_is_the_first_of_the_ended_ones_when_it_ends() {
    let project = Project::new();
    project.branches(&["slow", "other"]);
    let service = Service::checking(&project, 1, GATED);
    let stack = json!({ "trunk": "main", "layers": ["slow"], "through": "slow" });
    let merge = service.post("merge", stack).json(202)["id"].take();
    for _ in 0..25 {
        service.ended(service.post("restack", json!({ "trunk": "main", "layers": ["other"] })));
    }
    let ended = service.ended(service.post(&format!("jobs/{merge}/cancel"), json!({})));
    assert_eq!(ended["stopped_at"], "slow");
    let overview = get(&service, "overview");
    assert_eq!([&overview["ended_jobs"][0]["id"], &overview["ended_merges"][0]["id"]], [&merge; 2]);
}

#[test]
fn a_restack_gives_the_commits_that_it_dropped_as_the_command_line_does() {
    let project = Project::new();
    project.commits(&[("one", "main", "landed", ""), ("one", "one", "kept", "")]);
    project.sh("git cherry-pick -x one~");
    let dropped = project.expect(0, &["restack", "--dry-run", "main", "one"])["dropped"].take();
    assert_eq!(each(&dropped, "subject"), json!(["write landed"]));
    let service = Service::start(&project, "");
    let job = service.ended(service.post("restack", json!({ "trunk": "main", "layers": ["one"] })));
    assert_eq!(job["dropped"], dropped);
}

#[test]
fn a_cancelled_batch_names_a_withdrawal_and_blames_no_batch_that_has_not_passed() {
    let project = Project::queued(&["a", "b"]);
    let service = Service::checking(&project, 2, GATED);
    await_runs(&project, &["a", "a+b"]);
    service.post("queue/pause", json!({})).json(202);
    service.post("queue/remove", json!({ "branches": ["b"] })).json(202);
    let cancelled = service.ended(service.post("jobs/1/cancel", json!({})));
    assert_eq!(cancelled["reason"], "it was cancelled");
    let reason = get(&service, "jobs/2")["reason"].take();
    // A worker may notice the withdrawal before the request has cancelled the batch.
    assert!(reason == "`b` was withdrawn" || reason == "`b`: it was withdrawn", "{reason}");
}

/// Job 1 syncs a stack whose first layer has landed, 2 undoes that, and 3 moves `three` onto `one`.
pub(crate) fn reshaped() -> Project {
    let project = Project::new();
    project.commits(&[
        ("one", "main", "1", ""),
        ("two", "one", "2", ""),
        ("three", "two", "3", ""),
    ]);
    project.sh("git clone -q --bare . ../origin && git remote add origin ../origin \
        && git fetch -q origin && git branch -u origin/main \
        && git push -q origin $(git commit-tree -p main -m squashed one^{tree}):main \
        && git checkout -q three");
    project.expect(0, &["sync"]);
    project.expect(0, &["undo"]);
    project.expect(0, &["move", "three", "--onto", "one"]);
    project
}

#[test]
fn a_sync_an_undo_and_a_move_are_told_as_such() {
    let project = reshaped();
    let service = Service::start(&project, "");
    let jobs = get(&service, "jobs");
    assert_eq!(each(&jobs, "command"), json!(["move", "undo", "sync"]));
    assert_eq!(each(&jobs, "onto"), json!(["one", null, "origin/main"]));
    assert_eq!(each(&jobs, "undoes"), json!([null, 1, null]));
    let (sync, undo, one) = (get(&service, "jobs/1"), get(&service, "jobs/2"), project.tip("one"));
    assert_eq!(each(&sync["moves"], "branch"), json!(["main", "one", "two", "three"]));
    assert_eq!(
        sync["moves"][1],
        json!({ "branch": "one", "old": one, "new": null, "remote": null })
    );
    assert_eq!(
        undo["moves"][1],
        json!({ "branch": "one", "old": null, "new": one, "remote": null })
    );
    project.expect(0, &["sync", "--push"]);
    let pushed = get(&service, "jobs/4")["moves"].take();
    let of =
        |name: &str| pushed.as_array().unwrap().iter().find(|it| it["branch"] == name).unwrap();
    assert_eq!((&of("one")["remote"], &of("one")["new"]), (&Value::Null, &Value::Null));
    assert_eq!(of("three")["remote"], "origin");
    assert!(!format!("{pushed}{jobs}{sync}{undo}").contains(&"0".repeat(40)));
}
