//! What an operator sees and does.

use axum::Json;
use axum::extract::State;
use hookyard::plugin::{Control, Status};
use hookyard::{ErrorKind, Location, Runtime};
use serde::{Deserialize, Serialize};

use crate::reply::{Path, Refusal};

/// The body of `GET /api/status`.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Report {
    /// Why the server is not ready, if it is not.
    pub unready: Option<String>,
    /// What is wrong with the project, apart from its plugins.
    pub problems: Vec<String>,
    /// Every plugin, in order.
    pub plugins: Vec<Status>,
}

impl Report {
    /// How things stand now.
    pub async fn of(runtime: &Runtime) -> Self {
        let unready = runtime.readiness().await.err().map(|error| error.to_string());
        Self { unready, problems: runtime.problems(), plugins: runtime.plugin().list() }
    }
}

pub(crate) async fn status(State(runtime): State<Runtime>) -> Json<Report> {
    Json(Report::of(&runtime).await)
}

/// This route is open, so it does not say what is at fault.
pub(crate) async fn readiness(State(runtime): State<Runtime>) -> Result<&'static str, Refusal> {
    runtime.readiness().await.map(|()| "ready\n").map_err(|_| Refusal(ErrorKind::Unavailable.because("not ready")))
}

pub(crate) async fn location(State(runtime): State<Runtime>) -> Json<Location> {
    Json(runtime.location().clone())
}

#[derive(Deserialize, schemars::JsonSchema)]
pub(crate) struct ControlPath {
    id: String,
    control: Control,
}

pub(crate) async fn control(
    State(runtime): State<Runtime>,
    Path(ControlPath { id, control }): Path<ControlPath>,
) -> Result<Json<Option<Status>>, Refusal> {
    runtime.admission().await?;
    runtime.control(&id, control).await?;
    Ok(Json(runtime.plugin().get(&id)))
}
