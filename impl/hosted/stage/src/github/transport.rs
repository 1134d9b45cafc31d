//! The fake GitHub's front door: logins, and git over HTTP.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use stackwright_fake_github::State;

use super::login;
use super::origin::Origin;
use crate::author::git;
use crate::server::{Request, Response};

pub(super) fn serve(state: &mut State, origin: &Origin, request: &Request) -> Response {
    if let Some(path) = request.path().strip_prefix("/octo/repo.git") {
        return match login::git_caller(state, request.header("authorization")) {
            Some(_) => serve_git(state, origin, request, path),
            None => Response::empty(401).with("www-authenticate", "Basic"),
        };
    }
    if request.header("user-agent").is_empty() {
        return Response::refusal(403, "Request forbidden by administrative rules");
    }

    let Some(caller) = login::api_caller(state, request.header("authorization")) else {
        return Response::refusal(401, "Bad credentials");
    };
    state.serve(origin, caller, request)
}

/// A hook that refuses what branch protection would.
fn install_protection(state: &State, origin: &Origin) -> String {
    let closed = state.protections.iter().filter(|(_, protection)| !protection.admits_queue);
    let mut script = "#!/bin/sh\nwhile read -r old new name; do case $name in\n".to_owned();
    script.extend(closed.map(|(branch, _)| {
        format!("refs/heads/{branch}) echo \"GH006: Protected branch update failed\"; exit 1;;\n")
    }));
    script += "refs/pull/*) echo 'deny updating a hidden ref'; exit 1;;\nesac; done\n";
    // A file that this process has written cannot be run while a child of another thread holds it
    // open, so a shell writes it.
    let hooks = origin.path().join("protection");
    let hook = hooks.join("pre-receive");
    if std::fs::read_to_string(&hook).ok().as_ref() != Some(&script) {
        std::fs::create_dir_all(&hooks).unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"printf %s "$1" >"$2""#, "sh", &script]).arg(&hook).status().unwrap();
        std::fs::set_permissions(&hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    format!("core.hooksPath={}", hooks.display())
}

fn serve_git(state: &mut State, origin: &Origin, request: &Request, path: &str) -> Response {
    let mut backend = git(origin.path());
    backend.args([
        "-c",
        &install_protection(state, origin),
        "-c",
        "receive.autogc=false",
        "http-backend",
    ]);
    backend.env("GIT_PROJECT_ROOT", origin.path()).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "queue"),
        ("PATH_INFO", path),
        ("REQUEST_METHOD", &request.method),
        ("QUERY_STRING", request.target.split_once('?').map_or("", |(_, query)| query)),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    let mut child = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    if path == "/git-receive-pack" {
        state.notice_pushes(origin);
    }
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let headers =
        str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.into(), value.into())).collect();
    Response { status: 200, headers, body: output[end + 4..].into() }
}
