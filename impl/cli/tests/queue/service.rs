//! A running `serve`, and a plain HTTP client for it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::Value;

use crate::project::{Project, Running, eventually, text};

/// Alice's token, which the service finds in `$ALICE`.
pub(crate) const TOKEN: &str = "correct-horse";

/// A token for `read_tokens`, which the service finds in `$READER`.
pub(crate) const READ_TOKEN: &str = "battery-staple";

pub(crate) struct Service {
    pub(crate) process: Running,
    pub(crate) address: String,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Response {
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Service {
    /// Serves on a free port with Alice's token and these tables. Its log is `service.log`.
    pub(crate) fn start(project: &Project, tables: &str) -> Self {
        let head = "listen = '127.0.0.1:0'\n[tokens]\nalice = { env = 'ALICE' }";
        Self::configured(project, &format!("{head}\n{tables}"))
    }

    pub(crate) fn checking(project: &Project, slots: usize, check: &str) -> Self {
        Self::start(project, &format!("[queue]\nslots = {slots}\ncheck = '''{check}'''"))
    }

    pub(crate) fn configured(project: &Project, config: &str) -> Self {
        Self::with_options(project, config, &[])
    }

    pub(crate) fn with_options(project: &Project, config: &str, options: &[&str]) -> Self {
        fs::write(project.path("config.toml"), config).unwrap();
        let mut command = project.command(&["serve", "--config", "../config.toml"]);
        command.args(options).env("ALICE", TOKEN).env("READER", READ_TOKEN).stdout(Stdio::null());
        command.stderr(File::create(project.path("service.log")).unwrap());
        let process = Running(command.spawn().unwrap());
        eventually("the service starts", || project.read("service.log").contains('\n'));
        let log = project.read("service.log");
        let started: Value = serde_json::from_str(log.lines().next().unwrap()).expect(&log);
        let address = text(&started["url"]).replace("http://", "").replace("0.0.0.0", "127.0.0.1");
        Self { process, address }
    }

    /// Sends a request's head, without its empty line, and a body, exactly as given.
    pub(crate) fn exchange(&self, head: &str, body: &[u8]) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{head}Connection: close\r\n\r\n").unwrap();
        // A server that refuses a request may close the connection with its body unread.
        let _refused = stream.write_all(body);
        let mut reply = Vec::new();
        let _reset = stream.read_to_end(&mut reply);
        let reply = String::from_utf8(reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub(crate) fn send(&self, route: &str, headers: &str, body: &str) -> Response {
        let (host, length) = (&self.address, body.len());
        let head = format!("{route} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {length}\r\n");
        self.exchange(&(head + headers), body.as_bytes())
    }

    pub(crate) fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), "", "")
    }

    /// Posts to the API as Alice.
    pub(crate) fn post(&self, path: &str, body: Value) -> Response {
        let token = format!("Authorization: Bearer {TOKEN}\r\n");
        self.send(&format!("POST /api/v1/{path}"), &token, &body.to_string())
    }

    /// Waits for the job in this reply to end, and gives it in full.
    pub(crate) fn ended(&self, admitted: Response) -> Value {
        let path = format!("/api/v1/jobs/{}", admitted.json(202)["id"]);
        eventually("the job ends", || self.get(&path).json(200)["ended"] == true);
        self.get(&path).json(200)
    }
}
