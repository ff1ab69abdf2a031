//! Who may use the API.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use subtle::ConstantTimeEq;

/// The user name, as in OpenCode.
pub const USER: &str = "opencode";

/// Holds the one token that is accepted, so that a request costs no decoding.
#[derive(Clone)]
pub(crate) struct Gate(Arc<SecretString>);

impl Gate {
    pub fn new(password: &SecretString) -> Self {
        Self(Arc::new(BASE64_STANDARD.encode(format!("{USER}:{}", password.expose_secret())).into()))
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(6));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case(b"basic ") && token.ct_eq(self.0.expose_secret().as_bytes()).into()
        })
    }
}

/// A browser that was once given the password sends it along with any page's requests, so pages are turned away.
fn is_from_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none")
}

pub(crate) async fn check(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let refuse = |status: StatusCode, kind: &str, tag: &str, message: &str| {
        (status, axum::Json(json!({ "error": { "type": kind, "message": message }, "_tag": tag, "message": message })))
    };
    if !gate.admits(request.headers()) {
        let refusal =
            refuse(StatusCode::UNAUTHORIZED, "unauthorized", "UnauthorizedError", "the password is missing or wrong");
        return ([(header::WWW_AUTHENTICATE, "Basic realm=\"hookyard\"")], refusal).into_response();
    }
    if is_from_a_page(request.headers()) {
        return refuse(StatusCode::FORBIDDEN, "forbidden", "ForbiddenError", "web pages may not use this server")
            .into_response();
    }
    next.run(request).await
}
