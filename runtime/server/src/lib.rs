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
mod events;
mod hooks;
mod metrics;
mod operations;
mod record;
mod record_mask;
mod reply;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Router, middleware};
use hookyard::wire::MAX_BYTES;
use hookyard::{ErrorKind, Runtime};
use secrecy::SecretString;

pub use auth::USER;
pub use control::Report;
pub use record::Recording;
use reply::Refusal;

/// Every route. All but `/healthz` and `/readyz` need Basic authentication as [`USER`] with this password.
pub fn router(runtime: Runtime, password: SecretString) -> Router {
    let guarded = Router::new()
        .route("/api/hook/{hook}", post(hooks::fire))
        .route("/api/tool", get(hooks::list_tools))
        .route("/api/tool/{id}", post(hooks::call_tool))
        .route("/api/event", get(events::stream))
        .route("/api/status", get(control::status))
        .route("/api/plugin/{id}/{control}", post(control::control))
        .route("/api/bench/{hook}", post(bench::fire))
        .route("/metrics", get(metrics::scrape))
        .merge(operations::routes())
        .fallback(async || Refusal(ErrorKind::NotFound.because("there is no such route")))
        .layer(middleware::from_fn_with_state(auth::Gate::new(&password), auth::check))
        .layer(DefaultBodyLimit::max(MAX_BYTES));
    let ready = async |State(runtime): State<Runtime>| {
        // This route is open, so it does not say which plugin is at fault.
        runtime.readiness().await.map(|()| "ready\n").map_err(|_| Refusal(ErrorKind::Unavailable.because("not ready")))
    };
    guarded.route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(runtime)
}
