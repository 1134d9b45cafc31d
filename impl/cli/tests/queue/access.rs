//! Who may read and change what, through the service.

use std::fs;

use serde_json::json;

use crate::project::{Project, eventually, text};
use crate::service::{READ_TOKEN, Response, Service, TOKEN};

const READS: [&str; 11] = [
    "/api/v1/status",
    "/api/v1/queue?base=main",
    "/api/v1/trends",
    "/api/v1/entries/1",
    "/api/v1/jobs/1/checks/1/log",
    "/api/v1/overview",
    "/api/v1/entries",
    "/api/v1/jobs",
    "/api/v1/jobs/1",
    "/api/v1/jobs/1/log",
    "/metrics",
];

/// Listens beyond loopback, with a token of each kind.
pub(crate) fn shared(project: &Project, check: &str) -> Service {
    let head = "listen = '0.0.0.0:0'\ntokens.alice.env = 'ALICE'\nread_tokens.wall.env = 'READER'";
    Service::configured(project, &format!("{head}\n[queue]\ncheck = '''{check}'''"))
}

fn bearing(service: &Service, token: &str, route: &str) -> Response {
    service.send(route, &format!("Authorization: Bearer {token}\r\n"), "")
}

#[test]
fn beyond_loopback_every_read_needs_a_token_even_from_this_machine() {
    let project = Project::queued(&["bad"]);
    let service = shared(&project, r#"env > "$OUT/env"; ! ls bad"#);
    eventually("it is ejected", || project.states() == "bad:ejected");
    for path in READS {
        let route = format!("GET {path}");
        assert_eq!(service.get(path).json(401)["failure"]["code"], "unauthorized");
        assert_eq!(service.send(&format!("HEAD {path}"), "", "").status, 401);
        assert_eq!(service.get(&format!("{path}?token={TOKEN}")).status, 401);
        for (token, status) in [("", 401), ("battery", 401), (READ_TOKEN, 200), (TOKEN, 200)] {
            assert_eq!(bearing(&service, token, &route).status, status, "{route} with `{token}`");
        }
    }
    for path in ["/", "/dashboard.js", "/dashboard.css"] {
        assert_eq!(service.get(path).status, 200);
    }
    assert_eq!(service.get("/healthz").json(200), json!({ "status": "ok" }));
    let seen = project.read("env");
    assert!(seen.contains("PATH=") && !seen.contains(READ_TOKEN), "{seen}");
    assert!(!project.read("service.log").contains("no_tokens"));
}

#[test]
fn a_read_token_changes_nothing() {
    let project = Project::new();
    project.branches(&["a"]);
    let service = shared(&project, "true");
    let header = format!("Authorization: Bearer {READ_TOKEN}\r\n");
    for route in ["queue/add", "queue/remove", "restack", "merge", "jobs/1/cancel"] {
        let reply =
            service.send(&format!("POST /api/v1/{route}"), &header, r#"{"branches":["a"]}"#);
        assert_eq!(reply.json(403)["failure"]["code"], "read_only");
    }
    assert_eq!(project.states(), "");
}

#[test]
fn beyond_loopback_with_no_tokens_it_warns_and_shows_nothing() {
    let project = Project::new();
    let service = Service::configured(&project, "listen = '0.0.0.0:0'\nqueue.check = 'true'");
    for path in READS {
        assert!(text(&service.get(path).json(401)["failure"]["message"]).contains("no tokens"));
    }
    assert_eq!(service.get("/healthz").status, 200);
    let warns = |line: &str| line.contains(r#""no_tokens""#) && line.contains(r#""warn""#);
    assert!(project.read("service.log").lines().any(warns));
}

#[test]
fn only_a_reader_learns_why_the_service_is_unhealthy() {
    let project = Project::new();
    let config = "listen = '0.0.0.0:0'\nstore = 'jobs.db'\nread_tokens.wall.env = 'READER'";
    let service = Service::configured(&project, &format!("{config}\nqueue.check = 'true'"));
    // Zeroes in place of the store, of its write-ahead log and of that log's index.
    project.sh(r#"for file in ../jobs.db*; do
        dd if=/dev/zero of="$file" bs="$(wc -c < "$file")" count=1 conv=notrunc || test ! -s "$file"
    done"#);
    eventually("the store fails", || service.get("/healthz").status == 503);
    assert_eq!(service.get("/healthz").json(503)["failure"]["message"], "service unavailable");
    let told = bearing(&service, READ_TOKEN, "GET /healthz").json(503);
    assert_ne!(told["failure"]["message"], "service unavailable");
}

#[test]
fn a_byte_order_mark_is_no_part_of_a_token_or_of_the_configuration() {
    let project = Project::new();
    let marked = format!("\u{feff}{TOKEN}\r\n");
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for bytes in [marked.clone().into_bytes(), wide(&marked)] {
        fs::write(project.path("token"), bytes).unwrap();
        let config = "listen = '127.0.0.1:0'\ntokens.bob.file = 'token'\nqueue.check = 'true'";
        let service = Service::configured(&project, config);
        let refusal = service.post("queue/add", json!({ "branches": ["gone"] })).json(404);
        assert_eq!(refusal["failure"]["code"], "unknown_branch");
    }
    fs::write(project.path("wide.toml"), wide("\u{feff}\r\nworkers = 0\r\n")).unwrap();
    let failure = &project.expect(2, &["serve", "--config", "../wide.toml"])["failure"];
    assert_eq!(failure["message"], "../wide.toml, line 2: 0 is not between 1 and 64");
}

#[test]
fn a_token_that_no_header_can_carry_is_refused_by_name() {
    let project = Project::new();
    for table in ["tokens", "read_tokens"] {
        fs::write(project.path("bad.toml"), format!("[{table}]\nbob.file = 'token'")).unwrap();
        for token in ["hunter2\nmore", "hunter2é", "hunter2\0", &"hunter2".repeat(10_000)] {
            fs::write(project.path("token"), token).unwrap();
            let failure = &project.expect(2, &["serve", "--config", "../bad.toml"])["failure"];
            let said = text(&failure["message"]);
            assert!(said.contains(&format!("line 2: `{table}.bob`")), "{said}");
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}

#[test]
fn a_host_matches_with_or_without_its_port() {
    let project = Project::new();
    let config = "listen = '127.0.0.1:0'\nhosts = ['Queue.test:443', '::1']\nqueue.check = 'true'";
    let service = Service::configured(&project, config);
    let status =
        |host| service.exchange(&format!("GET / HTTP/1.1\r\nHost: {host}\r\n"), b"").status;
    assert_eq!(["queue.test", "queue.test:443", "queue.test.:8443"].map(status), [200; 3]);
    assert_eq!(["other.test:443", "queue.test.other.test"].map(status), [403; 2]);
}

#[test]
fn behind_a_proxy_reading_needs_a_token_on_loopback_too() {
    let project = Project::new();

    for key in ["hosts = ['queue.test']", "read_tokens.wall.env = 'READER'"] {
        let config = format!("listen = '127.0.0.1:0'\nqueue.check = 'true'\n{key}");
        let service = Service::configured(&project, &config);
        for path in READS {
            assert_eq!(service.get(path).status, 401, "{path} with {key}");
        }
        assert_eq!(service.get("/healthz").status, 200);
    }
}
