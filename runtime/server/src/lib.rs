//! The HTTP API of hookyard, as an axum router that an embedder can mount.
//!
//! ```no_run
//! # async fn serve(runtime: hookyard::Runtime) -> std::io::Result<()> {
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:4096").await?;
//! axum::serve(listener, hookyard_server::router(runtime, "a password".into())).await
//! # }
//! ```
//!
//! `axum::serve` has no limits on connections. [`serve()`] has those of `hookyard serve`.

mod auth;
mod bench;
mod body;
mod control;
mod directory;
mod endpoint;
mod events;
mod hooks;
mod metrics;
mod openapi;
mod operations;
mod record;
mod reply;
mod routes;
mod serve;
mod storage;
mod tags;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Router, middleware};
use hookyard::{ErrorKind, Runtime};
use secrecy::SecretString;

use auth::Access;
pub use auth::USER;
pub use control::Report;
pub use metrics::count_dropped_log_line;
pub use record::Recording;
pub use serve::{Limits, serve};
pub use storage::Imported;
use tags::Tagged;

/// Every route. All but `/healthz` and `/readyz` need Basic authentication as [`USER`] with this password.
pub fn router(runtime: Runtime, password: SecretString) -> Router {
    let access = Access::new(&password, &runtime.location().directory);
    let (mut open, mut json, mut uploads) = (Router::new(), Router::new(), Router::new());
    for endpoint in routes::all(&runtime) {
        if endpoint.is_open {
            open = endpoint.add_to(open);
        } else if endpoint.upload.is_some() {
            uploads = endpoint.add_to(uploads);
        } else {
            json = endpoint.add_to(json);
        }
    }
    let open = open.method_not_allowed_fallback(wrong_method);
    let uploads = uploads.route_layer(middleware::from_fn_with_state(access.clone(), admit_upload));
    let json = json
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(access, admit_json));
    json.merge(uploads).merge(open).with_state(runtime)
}

/// One layer checks both the caller and the body, because each layer costs every request several allocations.
async fn admit_json(State(access): State<Access>, request: Request, next: Next) -> Response {
    if let Some(refusal) = access.refusal(&request) {
        return refusal;
    }
    body::run_within_budget(request, next).await.into_response()
}

/// An upload may be of any size, and its handler reads it piece by piece.
async fn admit_upload(State(access): State<Access>, request: Request, next: Next) -> Response {
    if let Some(refusal) = access.refusal(&request) {
        return refusal;
    }
    next.run(request).await
}

async fn no_route() -> Tagged {
    let error = ErrorKind::NotFound.because("there is no such route; GET /openapi.json lists them");
    Tagged::new(StatusCode::NOT_FOUND, "NotFoundError", error)
}

async fn wrong_method() -> Tagged {
    let error = ErrorKind::Invalid.because("this route does not take that method");
    Tagged::new(StatusCode::METHOD_NOT_ALLOWED, "InvalidRequestError", error)
}
