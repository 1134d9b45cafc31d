//! Responses, with the headers that keep users' text from being run as code.

use std::fmt::Display;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use stackwright_node::{PortError, Refusal};
use stackwright_store::StoreError;

/// Trusted Types make the browser refuse any string that a script hands it as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(super) type Reply = Response<Full<Bytes>>;

pub(super) fn text(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    for (name, value) in [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}

pub(super) fn json(status: StatusCode, document: &Value) -> Reply {
    let mut reply = text("application/json", format!("{document}\n"));
    *reply.status_mut() = status;
    reply
}

/// Why a request was not carried out.
pub(super) struct Problem {
    status: StatusCode,
    pub(super) code: &'static str,
    message: String,
    header: Option<(HeaderName, &'static str)>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        let header =
            (status == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, "Bearer"));
        Self { status, code, message: message.to_string(), header }
    }

    pub(super) fn wrong_method(wanted: &'static str) -> Self {
        let problem = Self::new(StatusCode::METHOD_NOT_ALLOWED, "usage", format!("use {wanted}"));
        Self { header: Some((header::ALLOW, wanted)), ..problem }
    }

    pub(super) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "usage", message)
    }

    pub(super) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    /// The same status and code, without a cause that may name paths or servers.
    pub(super) fn for_a_stranger(self) -> Self {
        Self { message: self.status.canonical_reason().unwrap_or_default().to_lowercase(), ..self }
    }

    pub(super) fn into_reply(self) -> Reply {
        let Self { status, code, message, header } = self;
        let mut reply = json(status, &json!({ "failure": { "code": code, "message": message } }));
        if let Some((name, value)) = header {
            reply.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        reply
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Plan(_)
            | Refusal::IsBase(_)
            | Refusal::Staging(_)
            | Refusal::OutOfOrder { .. }
            | Refusal::NotALayer(_) => StatusCode::BAD_REQUEST,
            Refusal::UnknownBranch { .. }
            | Refusal::NotQueued(_)
            | Refusal::UnknownJob(_)
            | Refusal::NoRestack => StatusCode::NOT_FOUND,
            Refusal::Queued { .. }
            | Refusal::Outdated { .. }
            | Refusal::ParentLeft { .. }
            | Refusal::Reverted(_)
            | Refusal::JobActive { .. }
            | Refusal::CheckNeeded
            | Refusal::Paused
            | Refusal::Behind { .. }
            | Refusal::MovedSince(_)
            | Refusal::MovedMeanwhile(_)
            | Refusal::Conflict(_)
            | Refusal::Clash(_)
            | Refusal::Diverged { .. }
            | Refusal::LandedInPart { .. }
            | Refusal::WorkTree(_)
            | Refusal::Hook(_)
            | Refusal::Unfinished(_)
            | Refusal::NotUndoable { .. }
            | Refusal::Expired(_) => StatusCode::CONFLICT,
            Refusal::NoAnswer(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal.code(), refusal)
    }
}

impl From<PortError> for Problem {
    fn from(error: PortError) -> Self {
        Refusal::from(error).into()
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        PortError::from(error).into()
    }
}
