//! The service on the local forge, through its HTTP API.

use serde_json::{Value, json};

use crate::entries::HANGS;
use crate::project::{CHECK, Project, eventually, text};
use crate::service::{Service, TOKEN};

#[test]
fn a_queue_is_filled_drained_and_explained() {
    let project = Project::new();
    project.branches(&["a", "bad", "c"]);
    // With no check it opens no batch, so that one batch will find all three.
    let service = Service::start(&project, "");
    let queued = service.post("queue/add", json!({ "branches": ["a", "bad", "c"] })).json(202);
    assert_eq!(queued[2]["title"], "write c");
    let accepted = "stackwright_http_requests_total{status=\"202\"} 1\n";
    assert!(service.get("/metrics").body.contains(accepted));
    drop(service);

    let service = Service::checking(&project, 1, CHECK);
    let overview = || service.get("/api/v1/overview").json(200);
    eventually("it drains", || {
        let overview = overview();
        overview["counts"]["merged"] == 2 && overview["active_jobs"] == json!([])
    });
    assert_eq!(project.files(), "a c readme");

    let culprit = &service.get("/api/v1/entries?before=3&limit=1").json(200)[0];
    assert_eq!((&culprit["branch"], &culprit["state"]), (&json!("bad"), &json!("ejected")));
    assert!(overview()["history"].as_array().unwrap().contains(culprit));
    let batch = format!("/api/v1/jobs/{}", culprit["batch"]);
    assert!(service.get(&format!("{batch}/log")).body.contains("the check failed"));
    let timeline = service.get(&batch).json(200)["timeline"].take();
    let probes = timeline.as_array().unwrap().iter().map(|step| &step["bisection"]["probe"]);
    assert_eq!(probes.filter_map(Value::as_u64).collect::<Vec<_>>(), [1, 1]);

    let metrics = service.get("/metrics").body;
    for sample in [
        "stackwright_entries{state=\"merged\"} 2\n",
        "stackwright_jobs_ended_total{kind=\"batch\",state=\"ejected\"} 1\n",
    ] {
        assert!(metrics.contains(sample), "{metrics}");
    }
    assert_eq!(service.get("/healthz").json(200)["status"], "ok");
}

#[test]
fn a_stack_is_restacked_without_checks_and_merged_with_them() {
    let project = Project::new();
    project.commits(&[("one", "main", "one", ""), ("two", "one", "two", "")]);
    project.sh("touch moved && git add . && git commit -qm moved");
    let service = Service::checking(&project, 1, CHECK);
    let mut stack = json!({ "trunk": "main", "layers": ["one", "two"] });
    let restack = service.ended(service.post("restack", stack.clone()));
    assert_eq!((&restack["state"], &restack["requester"]), (&json!("completed"), &json!("alice")));
    assert_eq!(project.sh("git rev-parse two~2"), project.tip("main"));
    assert_eq!(project.read("runs"), "");

    stack["through"] = json!("one");
    assert_eq!(service.ended(service.post("merge", stack))["landed"], 1);
    assert_eq!(project.files(), "moved one readme");
    assert_eq!(project.read("passed").trim(), project.tip("main"));
}

#[test]
fn an_entry_is_removed_and_a_merge_is_cancelled_while_their_checks_run() {
    let project = Project::queued(&["a"]);
    let service = Service::checking(&project, 1, r#"echo $$ > "$OUT/pid"; exec sleep 600"#);
    eventually("the check begins", || project.read("pid").ends_with('\n'));
    let is_alive =
        format!("kill -0 {} 2>/dev/null && echo yes || true", project.read("pid").trim());
    assert_eq!(project.sh(&is_alive), "yes");
    let stack = json!({ "trunk": "main", "layers": ["a"], "through": "a" });
    assert_eq!(service.post("merge", stack.clone()).json(409)["failure"]["code"], "queued");
    let removed = service.post("queue/remove", json!({ "branches": ["a"] })).json(202);
    assert_eq!(removed[0]["state"], "removed");
    eventually("its check is killed", || project.sh(&is_alive).is_empty());

    let cancel = format!("jobs/{}/cancel", service.post("merge", stack).json(202)["id"]);
    assert_eq!(service.ended(service.post(&cancel, json!({})))["state"], "stopped");
    assert_eq!(service.post(&cancel, json!({})).json(409)["failure"]["code"], "job_ended");
    assert_eq!(project.tip("main"), project.first);
}

#[test]
fn nothing_changes_without_the_whole_token() {
    let project = Project::new();
    project.branches(&["a"]);
    let routes = ["queue/add", "queue/remove", "restack", "merge", "jobs/1/cancel"];
    let wrong = ["", "Bearer ", "Bearer correct", "Bearer correct-horse2", "Basic correct-horse"];
    let refuses = |service: &Service, route, token| {
        let header = format!("Authorization: {token}\r\n");
        let reply =
            service.send(&format!("POST /api/v1/{route}"), &header, r#"{"branches":["a"]}"#);
        assert_eq!(reply.json(401)["failure"]["code"], "unauthorized");
    };
    let service = Service::start(&project, "");
    routes.iter().for_each(|route| wrong.iter().for_each(|token| refuses(&service, route, token)));
    assert_eq!(service.send("POST /webhook", "", "{}").status, 401);

    let tokenless = Service::configured(&project, "listen = '127.0.0.1:0'");
    wrong.iter().for_each(|token| refuses(&tokenless, &"queue/add", token));
    assert_eq!(project.states(), "");
}

#[test]
fn a_bad_request_gets_its_cause() {
    let project = Project::new();
    let service = Service::start(&project, "");
    for (path, body, status, says) in [
        ("queue/add", json!({ "branches": ["gone"] }), 404, "no branch `gone`"),
        ("queue/add", json!({ "branches": [] }), 400, "`branches`"),
        ("queue/add", json!({ "branchs": ["a"] }), 400, "unknown field `branchs`"),
        ("queue/add", json!({ "branches": ["a"], "priority": "high" }), 400, "`priority`: invalid"),
        ("queue/remove", json!({ "branches": ["main"] }), 404, "not queued"),
        ("restack", json!({ "trunk": "main", "layers": ["main"] }), 400, "twice"),
        ("restack", json!({ "pull": 1 }), 400, "hosted forge"),
        ("merge", json!({ "trunk": "main", "layers": ["a"] }), 400, "`through`"),
        ("jobs/18446744073709551615/cancel", json!({}), 404, "no job"),
        ("overview", json!({}), 405, "GET"),
    ] {
        let failure = &service.post(path, body).json(status)["failure"];
        assert!(text(&failure["message"]).contains(says), "{failure}");
    }
    for (path, key) in [("jobs?before=x", "`before`: "), ("queue?base=a&offset=-1", "`offset`: ")] {
        let failure = &service.get(&format!("/api/v1/{path}")).json(400)["failure"];
        assert!(text(&failure["message"]).starts_with(key), "{failure}");
    }
    assert_eq!(service.get("/api/v1/jobs?limit=1001").status, 400);
    assert_eq!(service.get("/api/v1/jobs?before=18446744073709551615").json(200), json!([]));
    assert_eq!(service.get("/api/v2/jobs").status, 404);
}

#[test]
fn a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_length() {
    let project = Project::new();
    let service = Service::start(&project, "");
    let head = format!("POST /api/v1/queue/add HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n");
    let declared = format!("{head}Content-Length: 1000000000000\r\n");
    assert_eq!(service.exchange(&declared, b"").status, 413);
    let limit = 2 * 1024 * 1024;
    for (size, status) in [(limit, 400), (limit + 1, 413)] {
        let body = format!("{size:x}\r\n{}\r\n0\r\n\r\n", " ".repeat(size));
        let chunked = format!("{head}Transfer-Encoding: chunked\r\n");
        assert_eq!(service.exchange(&chunked, body.as_bytes()).status, status);
    }
}

#[test]
fn the_page_is_served_under_a_policy_and_only_to_known_names() {
    let project = Project::new();
    let service = Service::configured(&project, "listen = '127.0.0.1:0'\nhosts = ['queue.test']");
    let page = |host| service.exchange(&format!("GET / HTTP/1.1\r\nHost: {host}\r\n"), b"");
    for host in ["localhost:7480", "[::1]:7480", "QUEUE.test"] {
        assert!(page(host).head.contains("content-security-policy: default-src 'none';"));
        assert_eq!(page(host).status, 200);
    }
    assert_eq!(page("other.test").status, 403);
}

#[test]
fn a_token_reaches_no_log_no_check_and_no_file() {
    let project = Project::new();
    project.branches(&["a"]);
    let mut service = Service::checking(&project, 1, r#"env | tee "$OUT/env""#);
    service.post("queue/add", json!({ "branches": ["a"] })).json(202);
    eventually("it lands", || project.states() == "a:merged");
    assert_eq!(service.process.terminate(), Some(0));
    assert!(project.read("env").contains("PATH="));
    assert_eq!(project.sh(&format!("grep -rl {TOKEN} .. || true")), "");
}

#[test]
fn a_stop_is_clean_and_the_next_start_carries_on() {
    let project = Project::queued(&["a"]);
    let check = format!(r#"test -f "$OUT/began" || {{ {HANGS}; }}"#);
    let mut service = Service::checking(&project, 1, &check);
    eventually("the check begins", || project.path("began").exists());
    let _idle_client = std::net::TcpStream::connect(&service.address).unwrap();
    assert_eq!(service.process.terminate(), Some(0));
    let log = project.read("service.log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["level"] == "info" && line["time"].is_string()), "{log}");
    assert_eq!(lines.last().unwrap()["event"], "stopped");

    let _again = Service::checking(&project, 1, &check);
    eventually("it lands", || project.states() == "a:merged");
}
