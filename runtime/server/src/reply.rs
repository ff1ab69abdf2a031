//! Bodies and statuses.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hookyard::wire::{MAX_BYTES, Payload};
use hookyard::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde_json::json;

/// An error, as `{ "error": { "type", "plugin", "message" } }`.
pub(crate) struct Refusal(pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

fn status_of(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Rejected => StatusCode::FORBIDDEN,
        ErrorKind::Errored | ErrorKind::Crashed => StatusCode::BAD_GATEWAY,
        ErrorKind::Unavailable | ErrorKind::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        ErrorKind::Late => StatusCode::GATEWAY_TIMEOUT,
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (status_of(self.0.kind()), axum::Json(json!({ "error": self.0 }))).into_response()
    }
}

/// JSON text, as it is.
pub(crate) fn json(text: impl Into<Bytes>) -> Response {
    ([(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))], text.into()).into_response()
}

/// `{ "data": … }` around JSON text.
pub(crate) fn data(payload: &Payload) -> Response {
    json([b"{\"data\":", &*payload.json, b"}"].concat())
}

/// The path's parameters. Unlike axum's own, this refuses in JSON.
pub(crate) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|rejection| ErrorKind::Invalid.because(rejection.body_text()))?.0))
    }
}

/// A request's body, whatever its content type says. [`crate::body`] has received it and checked its size.
pub(crate) struct Body(pub Payload);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let bytes = axum::body::to_bytes(request.into_body(), MAX_BYTES).await;
        Ok(Self(Payload::from_outside(bytes.map_err(|error| ErrorKind::Invalid.because(error))?)))
    }
}
