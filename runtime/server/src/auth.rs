//! Who may use the API.

use std::path::Path;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hookyard::ErrorKind;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::directory;
use crate::tags::Tagged;

/// The user name, as in OpenCode.
pub const USER: &str = "opencode";

#[derive(Clone)]
pub(crate) struct Gate {
    /// The one token that is accepted, so that a request costs no decoding.
    token: Arc<SecretString>,
    directory: Arc<Path>,
}

impl Gate {
    pub fn new(password: &SecretString, directory: &Path) -> Self {
        let token = BASE64_STANDARD.encode(format!("{USER}:{}", password.expose_secret()));
        Self { token: Arc::new(token.into()), directory: directory.into() }
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(6));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case(b"basic ") && token.ct_eq(self.token.expose_secret().as_bytes()).into()
        })
    }
}

/// A browser that was once given the password sends it along with any page's requests, so pages are turned away.
fn is_from_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none")
}

pub(crate) async fn check(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let refuse = |status, tag, why| Tagged::new(status, tag, ErrorKind::Rejected.because(why));
    // This comes first, so that a page cannot have the browser ask for the password either.
    if is_from_a_page(request.headers()) {
        return refuse(StatusCode::FORBIDDEN, "ForbiddenError", "web pages may not use this server").into_response();
    }
    if !gate.admits(request.headers()) {
        let refusal = refuse(StatusCode::UNAUTHORIZED, "UnauthorizedError", "the password is missing or wrong");
        return ([(header::WWW_AUTHENTICATE, "Basic realm=\"hookyard\"")], refusal).into_response();
    }
    match directory::check_request(&request, &gate.directory) {
        Ok(()) => next.run(request).await,
        Err(error) => Tagged::from(error).into_response(),
    }
}
