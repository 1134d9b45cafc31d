//! A folder to write traces and pages in, with what the browser's driver needs of it.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Names that git allows, and that would be markup if they were not escaped.
pub(crate) const HOSTILE: [&str; 4] = [
    "</script><script>window.pwned=1</script>",
    "<img/src=x/onerror=window.pwned=1>",
    "a\"b'c&amp;d",
    "<!--<script>{data}",
];

pub(crate) struct Project(tempfile::TempDir);

pub(crate) struct Running(pub(crate) Child);

impl Project {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(self.0.path()).env("OUT", self.0.path());
        command
    }

    pub(crate) fn sim(&self) -> Command {
        self.program(env!("CARGO_BIN_EXE_stackwright-sim"))
    }

    /// Saves a trace as `trace.json` and replays it.
    pub(crate) fn replay(&self, trace: &Value, arguments: &[&str]) -> Output {
        fs::write(self.path("trace.json"), trace.to_string()).unwrap();
        self.sim().args(["replay", "trace.json"]).args(arguments).output().unwrap()
    }

    /// Writes a trace's page to `page.html`, in a replay that must exit with this code.
    #[track_caller]
    pub(crate) fn page(&self, trace: &Value, arguments: &[&str], code: i32) -> String {
        let output = self.replay(trace, &[arguments, &["--html", "page.html"]].concat());
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        fs::read_to_string(self.path("page.html")).unwrap()
    }
}

/// A trace that starts with a stack of these branches, on a trunk that has moved on.
pub(crate) fn stack(names: &[&str], steps: &[Value]) -> Value {
    let mut branches = vec![json!({ "name": names[0], "later": ["plain"] })];
    for pair in names.windows(2) {
        branches.push(json!({ "name": pair[1], "on": pair[0], "commits": ["plain"] }));
    }
    json!({
        "stackwright-trace": 1,
        "scenario":
            { "host": "atomic", "workers": 2, "method": "rebase", "batch": 1, "branches": branches },
        "steps": steps,
    })
}

/// A restack is cancelled without a seal, and then a dead worker's publish arrives.
pub(crate) fn late_publish(names: &[&str]) -> Value {
    let read = || json!({ "do": "read", "worker": 1, "job": "restack", "of": names[1] });
    let mut steps = vec![json!({ "do": "restack", "branches": names })];
    let story = "read authorize pin arm write read authorize rewrite write read authorize crash \
        cancel read write late";
    for step in story.split(' ') {
        steps.push(match step {
            "read" => read(),
            "crash" => json!({ "do": "crash", "worker": 1, "request": "publish" }),
            "cancel" => json!({ "do": "cancel", "job": "restack", "of": names[1] }),
            "late" => json!({ "do": "serve-late", "worker": 1, "request": "publish" }),
            request => json!({ "do": "serve", "worker": 1, "request": request }),
        });
    }
    let mut trace = stack(names, &steps);
    trace["flaws"] = json!(["no-seal"]);
    trace["violates"] = json!("quiet-after-end");
    trace
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
