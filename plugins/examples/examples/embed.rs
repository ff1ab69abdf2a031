//! An agent server that embeds hookyard, with a Rust plugin and the script plugins of `project/`.
//!
//! ```sh
//! cargo run -p hookyard-examples --example embed
//! curl -H 'content-type: application/json' -d '{ "name": "Ada" }' http://127.0.0.1:3000/tools/greet
//! ```

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use hookyard::prelude::*;
use serde_json::Value;

/// Every call passes the hooks and the permission check. Any error means that the tool's result must not be used.
async fn call_tool(
    State(runtime): State<Runtime>,
    Path(tool): Path<String>,
    Json(input): Json<Value>,
) -> Result<Json<ToolResult>, (StatusCode, String)> {
    runtime.tool().call(ToolCall::new(tool, input)).await.map(Json).map_err(|error| match error.kind() {
        ErrorKind::Rejected => (StatusCode::FORBIDDEN, error.to_string()),
        ErrorKind::Invalid | ErrorKind::NotFound => (StatusCode::BAD_REQUEST, error.to_string()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let runtime = Runtime::builder()
        .plugin("no-writes", hookyard_examples::no_writes)
        .plugin("greeter", hookyard_examples::greeter)
        .project(concat!(env!("CARGO_MANIFEST_DIR"), "/project"))
        .throw_away()
        .start()
        .await?;

    // This server has no authentication, so it offers the one tool that is harmless.
    runtime
        .tool()
        .transform(|tools| {
            tools.retain(|tool| tool.id == "greet");
            Ok(())
        })
        .await?;

    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    let app = Router::new().route("/tools/{tool}", post(call_tool)).with_state(runtime.clone());
    axum::serve(listener, app).with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) }).await?;
    runtime.shutdown().await;
    Ok(())
}
