//! What an operator sees and does.

use axum::Json;
use axum::extract::{Path, State};
use hookyard::plugin::{Control, Status};
use hookyard::{ErrorKind, Runtime};
use serde::{Deserialize, Serialize};

use crate::reply::Refusal;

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

pub(crate) async fn control(
    State(runtime): State<Runtime>,
    Path((id, control)): Path<(String, String)>,
) -> Result<Json<Option<Status>>, Refusal> {
    let control =
        Control::deserialize(serde_json::Value::from(control)).map_err(|error| ErrorKind::NotFound.because(error))?;
    runtime.admission().await?;
    runtime.control(&id, control).await?;
    Ok(Json(runtime.plugin().get(&id)))
}
