//! Export and import, for a store that the server has open.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures::StreamExt;
use hookyard::Runtime;
use hookyard::storage::Existing;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, duplex};
use tokio::time::timeout;

use crate::body::MAX_LAG;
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
    let mut chunks = body.into_data_stream();
    let (mut writer, archive) = duplex(64 << 10);
    // If the sender stops, the import sees an archive that is cut short, and refuses it.
    let receive = async move {
        while let Ok(Some(Ok(chunk))) = timeout(MAX_LAG, chunks.next()).await {
            // Writing fails once the import has refused the archive. The rest is still read, because a client that is
            // sending would otherwise see a broken connection instead of the refusal.
            writer.write_all(&chunk).await.ok();
        }
    };
    let (entries, ()) = tokio::join!(runtime.import(archive, Existing::Keep), receive);
    Ok(Json(Imported { entries: entries? }))
}
