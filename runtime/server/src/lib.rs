//! The HTTP API of hookyard, as an axum router that an embedder can mount.
//!
//! ```no_run
//! # async fn serve(runtime: hookyard::Runtime) -> std::io::Result<()> {
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:4096").await?;
//! axum::serve(listener, hookyard_server::router(runtime, "a password".into())).await
//! # }
//! ```

mod auth;
mod bench;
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
mod storage;
mod tags;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::{Router, middleware};
use hookyard::wire::MAX_BYTES;
use hookyard::{ErrorKind, Runtime};
use secrecy::SecretString;

pub use auth::USER;
pub use control::Report;
pub use record::Recording;
pub use storage::Imported;
use tags::Tagged;

/// Every route. All but `/healthz` and `/readyz` need Basic authentication as [`USER`] with this password.
pub fn router(runtime: Runtime, password: SecretString) -> Router {
    let (open, guarded): (Vec<_>, Vec<_>) = routes::all(&runtime).into_iter().partition(|endpoint| endpoint.is_open);
    let guard = auth::Gate::new(&password, &runtime.location().directory);
    let no_route = ErrorKind::NotFound.because("there is no such route; GET /openapi.json lists them");
    let guarded = endpoint::mount(Router::new(), guarded)
        .fallback(async || Tagged::new(StatusCode::NOT_FOUND, "NotFoundError", no_route))
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(guard, auth::check))
        .layer(DefaultBodyLimit::max(MAX_BYTES));
    guarded.merge(endpoint::mount(Router::new(), open).method_not_allowed_fallback(wrong_method)).with_state(runtime)
}

async fn wrong_method() -> Tagged {
    let error = ErrorKind::Invalid.because("this route does not take that method");
    Tagged::new(StatusCode::METHOD_NOT_ALLOWED, "InvalidRequestError", error)
}
