//! `explore`, asked as its page asks it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::shell::Shell;

struct Explorer {
    child: Child,
    address: String,
    _shell: Shell,
}

impl Explorer {
    /// Starts it, and waits until it has run to completion.
    fn new(flags: &str) -> Self {
        let shell = Shell::new();
        let mut command = shell.command(&format!("explore --port 0 {flags}"));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.split('/').nth(2)?.to_owned())).unwrap();
        let mut explorer = Self { child, address, _shell: shell };
        explorer.wait_until(|it| TcpStream::connect(&it.address).is_ok());
        explorer.ask("POST /.runtocompletion");
        explorer.wait_until(|it| it.ask("GET /.status")["done"] == true);
        explorer
    }

    fn wait_until(&mut self, is_ready: impl Fn(&Self) -> bool) {
        while !is_ready(self) {
            assert_eq!(self.child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn ask(&self, request: &str) -> Value {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    /// Each property's kind, its name, and the route to its counterexample.
    fn properties(&self) -> Vec<(String, String, Option<String>)> {
        serde_json::from_value(self.ask("GET /.status")["properties"].take()).unwrap()
    }

    /// The last step of a property's counterexample, and the state after it.
    fn end_of(&self, property: &str) -> [String; 2] {
        let route = self.properties().into_iter().find(|it| it.1 == property).unwrap().2.unwrap();
        let (most, last) = route.rsplit_once('/').unwrap();
        let place = &self.ask(&format!("GET /.states/{most}"))[last.parse::<usize>().unwrap()];
        ["action", "state"].map(|key| place[key].as_str().unwrap().to_owned())
    }
}

impl Drop for Explorer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn a_flaw_that_only_a_later_repository_shows_is_found_and_told_in_words() {
    let explorer = Explorer::new("--flaw no-base-test");
    let broken = explorer.properties().into_iter().filter(|it| it.2.is_some());
    assert_eq!(Vec::from_iter(broken.map(|it| it.1)), ["eject-is-justified"]);
    let [step, state] = explorer.end_of("eject-is-justified");
    assert!(
        step.starts_with("worker 1 ") && step.ends_with("[breaks eject-is-justified]"),
        "{step}"
    );
    assert!(
        state.contains("main is broken") && state.contains("1. someone queues pr-1"),
        "{state}"
    );
    assert!(!state.contains('{'), "{state}");
}

#[test]
fn a_flaw_that_only_the_second_host_shows_is_found() {
    let explorer = Explorer::new("--flaw no-roll-forward --host both");
    assert!(explorer.end_of("no-half-publish")[1].contains("unfenced host"));
}

#[test]
fn liveness_is_judged() {
    let sound = Explorer::new("restack --workers 1 --layers 1").properties();
    assert!(sound.contains(&("Eventually".into(), "comes-to-rest".into(), None)), "{sound:?}");
    assert!(sound.contains(&("Always".into(), "no-lost-push".into(), None)), "{sound:?}");
    Explorer::new("--flaw bisect-halves").end_of("comes-to-rest");
}

#[test]
fn a_search_that_is_cut_short_clears_nothing() {
    for (kind, name, _) in Explorer::new("restack --max-states 10").properties() {
        assert!(kind == "Sometimes" && name.contains("stopped at 10 states"), "{kind} {name}");
    }
}
