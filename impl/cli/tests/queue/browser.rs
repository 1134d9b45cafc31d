//! Headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::project::{Project, Running, eventually, text};

/// Chromium reads commands from descriptor 3 and writes to 4. As root it has no sandbox to offer.
const LAUNCH: &str = r#"exec chromium --headless --remote-debugging-pipe --disable-gpu \
    --disable-quic --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --hide-scrollbars --user-data-dir="$OUT/chromium" \
    $(test "$(id -u)" = 0 && echo --no-sandbox) about:blank \
    3<&0 4>&1 </dev/null >"$OUT/chromium.log" 2>&1"#;

pub(crate) struct Browser {
    process: Running,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
}

impl Browser {
    pub(crate) fn open(project: &Project, url: &str) -> Self {
        let mut shell = project.program("sh");
        shell.args(["-c", LAUNCH]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Running(shell.spawn().unwrap());
        let replies = BufReader::new(process.0.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, calls: 0 };
        let page = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let target = json!({ "targetId": page["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", target)["sessionId"].take());
        browser.resize(1280);
        browser.visit(url);
        browser
    }

    pub(crate) fn resize(&mut self, width: u32) {
        let screen =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    pub(crate) fn visit(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        let pipe = self.process.0.stdin.as_mut().unwrap();
        pipe.write_all(format!("{call}\0").as_bytes()).expect("`chromium` must be on PATH");
        loop {
            let mut message = Vec::new();
            self.replies.read_until(0, &mut message).unwrap();
            message.pop().expect("`chromium` must be on PATH, and able to start");
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].take();
            }
        }
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true });
        let mut result = self.call("Runtime.evaluate", params);
        assert!(result["exceptionDetails"].is_null(), "{result}");
        result["result"]["value"].take()
    }

    /// Waits until a script is true.
    #[track_caller]
    pub(crate) fn until(&mut self, script: &str) {
        eventually(script, || self.evaluate(script) == true);
    }

    /// Waits until one of the elements that match the selector holds this text.
    #[track_caller]
    pub(crate) fn sees(&mut self, selector: &str, wanted: &str) {
        self.until(&format!("{} !== undefined", holding(selector, wanted)));
    }

    /// The text of all the elements that match the selector, with `|` between them.
    pub(crate) fn text(&mut self, selector: &str) -> String {
        let selector = json!(selector);
        let all =
            format!("[...document.querySelectorAll({selector})].map(e => e.textContent).join('|')");
        text(&self.evaluate(&all)).to_owned()
    }

    /// Waits for such an element, gives it the focus, and presses Enter.
    #[track_caller]
    pub(crate) fn press(&mut self, selector: &str, wanted: &str) {
        let found = holding(selector, wanted);
        self.until(&format!("(it => (it?.focus(), it === document.activeElement))({found})"));
        self.enter("");
    }

    /// Types into whatever has the focus, and presses Enter.
    pub(crate) fn enter(&mut self, typed: &str) {
        if !typed.is_empty() {
            self.call("Input.insertText", json!({ "text": typed }));
        }
        let key =
            json!({ "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 });
        self.call("Input.dispatchKeyEvent", key);
    }

    pub(crate) fn screenshot(&mut self) -> Vec<u8> {
        let picture = self.call("Page.captureScreenshot", json!({}));
        data_encoding::BASE64.decode(text(&picture["data"]).as_bytes()).unwrap()
    }
}

/// A script for the first element that matches the selector and holds this text.
fn holding(selector: &str, wanted: &str) -> String {
    let (selector, wanted) = (json!(selector), json!(wanted));
    format!(
        "[...document.querySelectorAll({selector})].find(e => e.textContent.includes({wanted}))"
    )
}

impl Drop for Browser {
    /// Chromium ends with its pipe, and takes its other processes along.
    fn drop(&mut self) {
        drop(self.process.0.stdin.take());
        let _already_gone = self.process.0.wait();
    }
}
