//! Webhooks, with a stand-in for a forge that has no pull requests.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::project::{Project, eventually};
use crate::service::Service;

/// The example in GitHub's guide to validating deliveries.
const SECRET: &str = "It's a Secret to Everybody";
const BODY: &str = "Hello, World!";
const SIGNED: &str = "X-Hub-Signature-256: \
    sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17\r\n";

/// Gives its address, and how often it has been asked for the open pull requests.
fn empty_forge() -> (String, Arc<AtomicUsize>) {
    let (listener, polls) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<AtomicUsize>::default());
    let (address, count) = (listener.local_addr().unwrap(), Arc::clone(&polls));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            count.fetch_add(head.contains("/pulls?state=open").into(), Ordering::SeqCst);
            let status = if head.contains("/pulls") { "200 OK" } else { "404 Not Found" };
            let reply = format!("HTTP/1.1 {status}\r\nContent-Length: 2\r\nConnection: close");
            let _client_left = write!(stream, "{reply}\r\n\r\n[]");
        }
    });
    (format!("http://{address}"), polls)
}

#[test]
fn only_a_signed_webhook_wakes_the_poller() {
    let (project, (url, polls)) = (Project::new(), empty_forge());
    std::fs::write(project.path("secret"), SECRET).unwrap();
    let service = Service::start(
        &project,
        &format!(
            "[queue]\npoll = '1h'\n[forge]\nkind = 'github'\nurl = '{url}'\nrepository = 'o/r'\n\
             token = {{ env = 'ALICE' }}\nwebhook_secret = {{ file = 'secret' }}"
        ),
    );
    eventually("the first poll", || polls.load(Ordering::SeqCst) == 1);
    assert!(project.path("stackwright-mirror.git/objects").is_dir());

    for (headers, body) in [("", BODY), (SIGNED, "Hello, World?")] {
        assert_eq!(service.send("POST /webhook", headers, body).status, 401);
    }
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(polls.load(Ordering::SeqCst), 1);

    assert_eq!(service.send("POST /webhook", SIGNED, BODY).status, 202);
    eventually("the second poll", || polls.load(Ordering::SeqCst) == 2);
    let log = project.read("service.log");
    assert!(!log.contains(SECRET) && !log.contains(crate::service::TOKEN), "{log}");
}
