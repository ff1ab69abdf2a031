//! Who may use the API.

use std::path::Path;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hookyard::ErrorKind;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::directory;
use crate::tags::Tagged;

/// The user name, as in OpenCode.
pub const USER: &str = "opencode";

/// The password in the form that a request has it, so that a check costs no decoding.
#[derive(Clone)]
pub(crate) struct Password(Arc<SecretString>);

impl Password {
    pub fn new(password: &SecretString) -> Self {
        let token = BASE64_STANDARD.encode(format!("{USER}:{}", password.expose_secret()));
        Self(Arc::new(token.into()))
    }

    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        const SCHEME: &[u8] = b"basic ";
        let Some(value) = headers.get(header::AUTHORIZATION) else { return false };
        let Some((scheme, token)) = value.as_bytes().split_at_checked(SCHEME.len()) else { return false };
        scheme.eq_ignore_ascii_case(SCHEME) && token.ct_eq(self.0.expose_secret().as_bytes()).into()
    }
}

/// The rules that a request must pass before its body is read.
#[derive(Clone)]
pub(crate) struct Access {
    password: Password,
    directory: Arc<Path>,
}

impl Access {
    pub fn new(password: &SecretString, directory: &Path) -> Self {
        Self { password: Password::new(password), directory: directory.into() }
    }

    /// The answer to a request that breaks a rule.
    pub fn refusal(&self, request: &Request) -> Option<Response> {
        let refuse = |status, tag, why| Tagged::new(status, tag, ErrorKind::Rejected.because(why));
        // This comes first, so that a page cannot have the browser ask for the password either.
        if is_from_a_page(request.headers()) {
            let refusal = refuse(StatusCode::FORBIDDEN, "ForbiddenError", "web pages may not use this server");
            return Some(refusal.into_response());
        }
        if !self.password.is_in(request.headers()) {
            let refusal = refuse(StatusCode::UNAUTHORIZED, "UnauthorizedError", "the password is missing or wrong");
            return Some(([(header::WWW_AUTHENTICATE, "Basic realm=\"hookyard\"")], refusal).into_response());
        }
        if let Err(error) = directory::check_request(request, &self.directory) {
            return Some(Tagged::from(error).into_response());
        }
        None
    }
}

/// A browser that was once given the password sends it along with any page's requests, so pages are turned away.
fn is_from_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none")
}
