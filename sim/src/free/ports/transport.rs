//! The shipped GitHub adapter's HTTP, across the faulty network.

use std::time::Duration;

use serde_json::json;
use stackwright_fake_github as fake;
use stackwright_hosted::{HostedForge, Pending, Request, Response, Transport};
use stackwright_node::PortError;

use crate::free::process::{Link, sleep};
use crate::free::script::{Call, ProcessId};
use crate::free::story::Cue;
use crate::free::world::World;

/// It must be `Send`, so it only names its process.
struct Wire(ProcessId);

pub(in crate::free) fn connect(process: ProcessId) -> HostedForge {
    let config = json!({"kind": "github", "url": "https://github.invalid", "repository": "octo/repo", "protected": ["team/*", "qa"]});
    let config = serde_json::from_value(config).expect("it is a configuration");
    let forge = HostedForge::over(&config, String::from("token").into(), Box::new(Wire(process)))
        .expect("it is valid");
    forge.link_to("https://queue.invalid".into());
    forge
}

/// What the story calls a request.
fn describe(request: &fake::Request) -> &'static str {
    let has = |part| request.path().contains(part);
    match request.method.as_str() {
        "GET" if has("/comments") => "list comments",
        "GET" if request.path().ends_with("/pulls") => "list pull requests",
        "GET" if has("/pulls/") => "read a pull request",
        "GET" if has("/commits/") => "read checks",
        "GET" => "read the repository's rules",
        "DELETE" if has("/comments") => "delete a comment",
        _ if has("/comments") => "comment",
        _ if has("/labels") => "take off a label",
        _ if has("/statuses/") => "post a status",
        _ if has("/git/refs") => "push a staging branch again",
        _ => "edit a pull request",
    }
}

impl Transport for Wire {
    fn exchange(&self, request: Request) -> Pending<'_, Result<Response, PortError>> {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let target = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        let request = fake::Request {
            method: head.method.to_string(),
            target,
            headers: headers.collect(),
            body,
        };
        let (what, call) = (
            describe(&request),
            if request.method == "GET" { Call::ReadForge } else { Call::WriteForge },
        );
        let link = Link::of(self.0);
        Box::pin(async move {
            let served = link.call(call, what, move |at| {
                if call == Call::WriteForge {
                    let said = request.json()["description"]
                        .as_str()
                        .map(|it| format!(": {it}"))
                        .unwrap_or_default();
                    at.world.tell_as(
                        Cue::Posts(at.sender.process),
                        format_args!("GitHub lets {} {what}{said}", at.sender.process),
                    );
                }
                Ok(at.world.serve_github(&request, at.fault))
            });
            let reply = match served.await {
                Err(PortError { retry_after: Some(wait), .. }) => {
                    fake::Response::refusal(403, "You have exceeded a secondary rate limit")
                        .with("retry-after", wait / 1000)
                }
                other => other?,
            };
            let mut response = Response::new(reply.body);
            *response.status_mut() = reply.status.try_into()?;
            for (name, value) in reply.headers {
                response.headers_mut().append(name.parse::<http::HeaderName>()?, value.try_into()?);
            }
            Ok(response)
        })
    }

    fn uptime(&self) -> Duration {
        Duration::from_millis(World::current().now())
    }

    fn sleep(&self, time: Duration) -> Pending<'_, ()> {
        Box::pin(sleep(time.as_millis() as u64))
    }
}
