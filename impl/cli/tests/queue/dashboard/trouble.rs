//! A service that is down, and a forge that hangs.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::json;

use super::{address, open};
use crate::browser::Browser;
use crate::project::{Project, eventually};
use crate::service::Service;

#[test]
#[ignore = "needs chromium"]
fn a_job_that_is_opened_while_the_service_is_down_says_so_and_comes_with_the_service() {
    let project = Project::queued(&["a"]);
    let (service, mut browser) = open(&project, 1, "true");
    browser.sees("#ended a", "Batch 1");
    let signal = |name| project.sh(&format!("kill -s {name} {}", service.process.0.id()));
    // A stopped process keeps its port, and the page is spared the wait for a time-out.
    browser.evaluate(
        "AbortSignal.timeout = (real => () => real(500))(AbortSignal.timeout.bind(AbortSignal))",
    );
    signal("STOP");
    browser.sees("#connection", "Not current: the service does not answer");
    browser.press("#ended a", "Batch 1");
    browser.sees("main", "This page cannot be loaded: the service does not answer");
    signal("CONT");
    browser.sees(".parts", "alanded");
    browser.sees("#connection", "Live");
}

#[test]
#[ignore = "needs chromium"]
fn a_forge_that_hangs_is_not_called_live() {
    let (project, forge) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let service = serve_for(&project, &forge);
    eventually("the API says so", || {
        service.get("/api/v1/status").json(200)["forge_silent_since"].is_u64()
    });
    let mut browser = Browser::open(&project, &address(&service, ""));
    browser.sees("#connection", "Stalled: the forge does not answer");
    browser.sees("#notices", "It has been silent for");
}

#[test]
#[ignore = "needs chromium"]
fn a_forge_that_hangs_only_for_git_is_not_called_live_until_git_ends() {
    let (project, forge) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (service, (hold, held)) = (serve_for(&project, &forge), mpsc::channel());
    std::thread::spawn(move || {
        forge.incoming().flatten().filter_map(answer_all_but_git).try_for_each(|it| hold.send(it))
    });
    let mut browser = Browser::open(&project, &address(&service, ""));
    browser.sees("#connection", "Slow: git waits for the forge");
    browser.sees("#notices", "It has waited for");
    drop(held);
    browser.sees("#connection", "Live");
}

fn serve_for(project: &Project, forge: &TcpListener) -> Service {
    let url = format!("http://{}", forge.local_addr().unwrap());
    let table =
        format!("[forge]\nkind = 'gitea'\nurl = '{url}'\nrepository = 'o/r'\ntoken.env = 'ALICE'");
    Service::start(project, &table)
}

/// Says enough for the doctor to go on to git, and gives git's connection back unanswered.
fn answer_all_but_git(mut stream: TcpStream) -> Option<TcpStream> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
    if head.starts_with("GET /o/r.git/") {
        return Some(stream);
    }
    let body = json!({ "login": "queue", "default_branch": "main", "private": false }).to_string();
    let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}", body.len());
    let _it_may_have_left = write!(stream, "{head}\r\n\r\n{body}");
    None
}
