//! `stackwright serve` on a hosted forge, by polling alone.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command};

use serde_json::{Value, json};
use stackwright_core::{PullState, Status};
use stackwright_stage::gitea::Gitea;
use stackwright_stage::github::GitHub;
use stackwright_stage::{CHECK, Host, READER, WRITER, wait_until};

struct Service {
    process: Child,
    address: String,
}

impl Service {
    /// Each login's token for the service is the login backwards.
    fn start(folder: &Path, forge: &Value, token: &str) -> Self {
        let config = format!(
            "listen = '127.0.0.1:0'\n\
             tokens = {{ {WRITER} = {{ env = 'WRITER' }}, {READER} = {{ env = 'READER' }} }}\n\
             queue = {{ poll = '1s', method = 'squash' }}\n\
             [forge]\nkind = {}\nurl = {}\nrepository = {}\n\
             token = {{ env = 'FORGE_TOKEN' }}\ndelete_merged_branches = true\n",
            forge["kind"], forge["url"], forge["repository"],
        );
        fs::write(folder.join("config.toml"), config).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_stackwright"));
        command.current_dir(folder).args(["serve", "--config", "config.toml"]);
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("HOME", folder).env("FORGE_TOKEN", token);
        command.env("WRITER", token_of(WRITER)).env("READER", token_of(READER));
        let log = folder.join("service.log");
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut service = Self { process, address: String::new() };
        wait_until("the service starts", || fs::read_to_string(&log).unwrap().contains('\n'));
        let log = fs::read_to_string(&log).unwrap();
        let started: Value = serde_json::from_str(log.lines().next().unwrap()).expect(&log);
        service.address = started["url"].as_str().expect(&log).replace("http://", "");
        service
    }

    fn call(&self, login: &str, method: &str, path: &str, body: &str) -> Value {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let request = format!(
            "{method} /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
             Authorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{body}",
            token_of(login),
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 20"), "{reply}");
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _it_may_have_died = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn token_of(login: &str) -> String {
    login.chars().rev().collect()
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
    host.queue(good);
    host.queue(bad);

    // CI fails every commit that has the file `bad`.
    let seen = Cell::new(0);
    let run_ci_until = |what: &str, is_so: &dyn Fn() -> bool| {
        wait_until(what, || {
            let triggers = host.triggers();
            for &(_, commit) in &triggers[seen.replace(triggers.len())..] {
                if let Some(files) = author.files(commit) {
                    let is_bad = files.iter().any(|file| file == "bad");
                    host.report(
                        commit,
                        CHECK,
                        if is_bad { Status::Failed } else { Status::Passed },
                    );
                }
            }
            std::thread::sleep(std::time::Duration::from_millis(300));
            is_so()
        });
    };
    let token = fs::read_to_string(forge["token"]["file"].as_str().unwrap()).unwrap();
    let service = Service::start(folder.path(), &forge, &token);
    run_ci_until("the culprit is told", &|| !host.page(bad).comments.is_empty());
    run_ci_until("the other has merged", &|| author.tip("good").is_none());
    assert_eq!(host.page(good).state, PullState::Merged);

    let ask = |login, action| {
        let job = service.call(login, "POST", action, &json!({"pull": upper}).to_string());
        let job = || service.call(login, "GET", &format!("jobs/{}", job["id"]), "");
        run_ci_until("the job ends", &|| job()["ended"] == true);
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
    assert_eq!(landed, ["good", "lower", "root", "upper"]);
    assert_eq!([lower, upper].map(|number| host.page(number).state), [PullState::Merged; 2]);
    let culprit = host.page(bad);
    assert_eq!((culprit.state, culprit.labelled), (PullState::Open, false));
    assert_eq!(culprit.comments.len(), 1);
    assert_no_file_holds(folder.path(), token.trim());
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
