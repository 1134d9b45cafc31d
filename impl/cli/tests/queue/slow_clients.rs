//! Clients that hold connections open cannot keep the service from the others.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::project::{Project, eventually};
use crate::service::Service;

/// More than the service keeps open.
const CLIENTS: usize = 300;

fn start(project: &Project) -> Service {
    Service::start(project, "[queue]\ncheck = 'true'")
}

/// Each sends this, and then neither sends nor reads.
fn crowd(service: &Service, sent: &str) -> Vec<TcpStream> {
    let client = |_| {
        let mut stream = TcpStream::connect(&service.address).unwrap();
        stream.set_nonblocking(true).unwrap();
        assert_ne!(stream.write(sent.as_bytes()).unwrap(), 0);
        stream
    };
    (0..CLIENTS).map(client).collect()
}

fn assert_answers(service: &Service) {
    assert_eq!(service.get("/healthz").json(200)["status"], "ok");
    service.get("/api/v1/overview").json(200);
    service.post("queue/add", json!({ "branches": ["gone"] })).json(404);
}

#[test]
fn clients_that_pipeline_requests_and_never_read_silence_nothing() {
    let project = Project::new();
    for path in ["/dashboard.js", "/api/v1/overview"] {
        let service = start(&project);
        let _crowd = crowd(&service, &format!("GET {path} HTTP/1.1\r\n\r\n").repeat(1000));
        assert_answers(&service);
    }
}

#[test]
fn clients_that_never_finish_a_request_give_up_their_places() {
    let project = Project::new();
    for sent in ["GET /healthz HT", "POST /webhook HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"] {
        let service = start(&project);
        let mut crowd = crowd(&service, sent);
        assert_answers(&service);
        // An unfinished body that had merely timed out would have been answered with 408.
        crowd[0].set_nonblocking(false).unwrap();
        assert_eq!(crowd[0].read(&mut [0]).unwrap_or(0), 0);
    }
}

#[test]
fn a_burst_of_prompt_clients_is_answered_in_full() {
    let project = Project::new();
    let service = start(&project);
    for mut client in crowd(&service, "GET /api/v1/overview HTTP/1.1\r\n\r\n") {
        let mut status = [0; 12];
        client.set_nonblocking(false).unwrap();
        client.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    }
    eventually("connections are kept alive again", || {
        let mut client = TcpStream::connect(&service.address).unwrap();
        let both =
            "GET /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n";
        client.write_all(both.as_bytes()).unwrap();
        let mut replies = String::new();
        client.read_to_string(&mut replies).is_ok() && replies.matches("200 OK").count() == 2
    });
}
