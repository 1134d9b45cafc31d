//! The binary, configured for a forge.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command};

use serde_json::Value;
use stackwright_stage::{READER, WRITER, wait_until};

pub(crate) struct Service {
    process: Child,
    pub(crate) address: String,
}

pub(crate) fn token(forge: &Value) -> String {
    fs::read_to_string(forge["token"]["file"].as_str().unwrap()).unwrap()
}

/// Each login's token for the service is the login backwards.
pub(crate) fn stackwright(folder: &Path, forge: &Value, subcommand: &str) -> Command {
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
    command.current_dir(folder).args([subcommand, "--config", "config.toml"]);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command.env("HOME", folder).env("FORGE_TOKEN", token(forge));
    command.env("WRITER", token_of(WRITER)).env("READER", token_of(READER));
    command
}

impl Service {
    pub(crate) fn start(folder: &Path, forge: &Value) -> Self {
        let log = folder.join("service.log");
        let process = stackwright(folder, forge, "serve")
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut service = Self { process, address: String::new() };
        wait_until("the service starts", || fs::read_to_string(&log).unwrap().contains('\n'));
        let log = fs::read_to_string(&log).unwrap();
        let started: Value = serde_json::from_str(log.lines().next().unwrap()).expect(&log);
        service.address = started["url"].as_str().expect(&log).replace("http://", "");
        service
    }

    pub(crate) fn call(&self, login: &str, method: &str, path: &str, body: &str) -> Value {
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
