//! Export and import, for a store that the server has open.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures::TryStreamExt;
use hookyard::Runtime;
use hookyard::storage::Existing;
use serde::{Deserialize, Serialize};
use tokio::io::{copy, duplex, sink};
use tokio_util::io::StreamReader;

use crate::reply::Refusal;

pub(crate) const MEDIA_TYPE: &str = "application/jsonl";

/// The answer to `POST /api/storage`.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Imported {
    /// How many keys the export had.
    pub entries: u64,
}

pub(crate) async fn export(State(runtime): State<Runtime>) -> Result<impl IntoResponse, Refusal> {
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], Body::from_stream(runtime.export().await?)))
}

pub(crate) async fn import(State(runtime): State<Runtime>, body: Body) -> Result<Json<Imported>, Refusal> {
    let mut body = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    let (mut inlet, archive) = duplex(64 << 10);
    // A client that is still sending would see a broken connection instead of the refusal.
    let receive = async move {
        if copy(&mut body, &mut inlet).await.is_err() {
            drop(inlet);
            copy(&mut body, &mut sink()).await.ok();
        }
    };
    let (entries, ()) = tokio::join!(runtime.import(archive, Existing::Keep), receive);
    Ok(Json(Imported { entries: entries? }))
}
